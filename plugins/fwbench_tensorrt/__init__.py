"""The `mxnet-trt` backend."""

from fwbench import Advisory, Backend, hookimpl

from .advisories import ADVISORIES
from .backend import MXNetTensorRT


@hookimpl
def fwbench_backends() -> list[Backend]:
    return [MXNetTensorRT()]


@hookimpl
def fwbench_advisories() -> list[Advisory]:
    return ADVISORIES
