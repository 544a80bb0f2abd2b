"""What the host knows about NVIDIA GPUs."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

from fwbench import Case, Hardware, Monitor, Setting, Unsupported

COLD_L2 = Setting("cold_l2", False, "overwrite the L2 cache before each step, off the clock")


class Cuda(Hardware):
    name = "cuda"
    description = "an NVIDIA GPU"
    meter = "fwbench_cuda.meter:CudaMeter"
    accelerator = True
    settings = (COLD_L2,)
    variable_prefixes = ("CUDA_", "CUDNN_", "CUBLAS_", "NVIDIA_TF32_")

    def devices(self) -> list[str]:
        from .nvml import card_names

        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise Unsupported(
                "no NVIDIA GPU can be used here: the driver's libcuda.so.1 is missing."
            ) from None
        names = card_names()
        if names == []:
            raise Unsupported("the NVIDIA driver finds no GPU.")
        # Without NVML, as on Jetson, the worker finds out.
        return names or ["a CUDA driver, but no NVML to name the card"]

    def variables(self, case: Case) -> dict[str, str | None]:
        # From capability 8.0, NVIDIA's libraries run float32 as TF32 unless this forbids it.
        overrides: dict[str, str | None] = {"fp32": "0", "tf32": None}
        if case.precision not in overrides:
            return {}
        return {"NVIDIA_TF32_OVERRIDE": overrides[case.precision]}

    def monitor(self, pids: Sequence[int], device: Mapping[str, Any]) -> Monitor:
        from .nvml import CardMonitor

        return CardMonitor(pids[0], device)
