from fwbench_tensorrt.runner.runner import TensorRTRunner

from .exporter import plant


class PlantedTensorRT(TensorRTRunner):
    def _load(self, form, probes):
        plant(self.job.settings["fault"], form)
        super()._load(form, probes)

    def script(self, form):
        plant(self.job.settings["fault"], form)
        return super().script(form)
