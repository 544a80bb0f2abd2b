from dataclasses import replace
from importlib.util import find_spec

import pytest

import fwbench_torch
from fwbench import testing
from fwbench.registry import Registry
from workloads import errors_over

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
# Unless it is installed, and so loads by itself.
PLUGINS = () if "torch" in Registry().backends else (fwbench_torch,)


class TestTorch(testing.BackendConformance):
    backend, device, plugins = "torch", "cpu", PLUGINS
    models = ("resnet18",)


def test_every_portable_workload():
    assert errors_over(1e-4, ".", "torch", PLUGINS) == {}


def test_its_profile_names_operators():
    plan = TestTorch()._plan("mlp")
    with TestTorch()._running(replace(plan, setup=replace(plan.setup, profiling=True))) as session:
        session.start_profile()
        session.sample("sampling", 4)
        calls = {each.kind: each.calls for each in session.stop_profile(4) if each.seconds > 0}
    assert (calls["Gemm"], calls["Relu"]) == (3, 3)
