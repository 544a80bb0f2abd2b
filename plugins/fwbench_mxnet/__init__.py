"""The `mxnet` backend."""

from fwbench import Advisory, Backend, hookimpl

from .advisories import ADVISORIES
from .backend import MXNet


@hookimpl
def fwbench_backends() -> list[Backend]:
    return [MXNet()]


@hookimpl
def fwbench_advisories() -> list[Advisory]:
    return ADVISORIES
