"""The `paddle` backend, and the workloads of Paddle's nightly benchmark."""

from fwbench import Advisory, Backend, Model, hookimpl

from .advisories import ADVISORIES
from .backend import Paddle
from .models import MODELS


@hookimpl
def fwbench_backends() -> list[Backend]:
    return [Paddle()]


@hookimpl
def fwbench_models() -> list[Model]:
    return [*MODELS]


@hookimpl
def fwbench_advisories() -> list[Advisory]:
    return ADVISORIES
