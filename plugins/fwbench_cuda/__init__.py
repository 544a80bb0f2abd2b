"""The `cuda` hardware."""

from fwbench import Advisory, Hardware, hookimpl

from .advisories import ADVISORIES
from .hardware import Cuda


@hookimpl
def fwbench_hardware() -> list[Hardware]:
    return [Cuda()]


@hookimpl
def fwbench_advisories() -> list[Advisory]:
    return ADVISORIES
