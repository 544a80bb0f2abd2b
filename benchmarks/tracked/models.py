"""Small models, since each of twenty rounds starts each framework anew."""

import fwbench_tracking


class Models(fwbench_tracking.Models):
    models = {"mlp": (), "resnet18": ("--set", "size=tiny")}  # noqa: RUF012
    options = ("--threads", "1", "--budget", "0.4")
    measures_fwbench = True
