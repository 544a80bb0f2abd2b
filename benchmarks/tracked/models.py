"""Small models, since asv measures each of them in twenty rounds."""

import fwbench_tracking


class Models(fwbench_tracking.Models):
    models = {"mlp": (), "resnet18": ("--set", "size=tiny")}  # noqa: RUF012
    # As long as a replicate of `compare`. Processes differ by more than a longer one would gain.
    options = ("--threads", "1", "--budget", "0.2")
    measures_fwbench = True


# The budget does not change what is measured, so results that were stored with another one count.
# Remove this line with any other change to the models or their flags.
Models.version = "5ffc2ea0ce9f7fc950ad78b93ad21fc78b00decdf3e20feaa70b6d78c31b8901"
