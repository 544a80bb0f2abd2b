"""They need fwbench-torch to be installed."""

import json

import pytest

import fwbench
from fwbench import testing

pytestmark = pytest.mark.gpu
IDLE_STREAM = """
import torch
from fwbench_torch.runner import TorchRunner

class Runner(TorchRunner):
    def stream(self):
        return torch.cuda.Stream().cuda_stream
"""


class TestTorch(testing.BackendConformance):
    backend, device = "torch", "cuda"


class TestCuda(testing.HardwareConformance):
    backend, device = "torch", "cuda"


def test_the_kit_catches_a_wrong_stream(tmp_path, monkeypatch):
    from fwbench_torch import Torch

    (tmp_path / "idle_stream.py").write_text(IDLE_STREAM)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(Torch, "runner", "idle_stream:Runner")
    monkeypatch.setattr(Torch, "runner_needs", ("fwbench_torch.runner",))
    with pytest.raises(AssertionError, match="not on the stream"):
        TestTorch().test_its_stream_holds_the_work()


def test_a_trace_has_each_kernel_inside_its_step(tmp_path):
    (result,) = fwbench.run("mlp", backend="torch", iterations=20, trace=tmp_path / "t.json")
    spans = [e for e in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if "ts" in e]
    names = {each.name for each in result.kernel_time.kernels}
    steps = [(e["ts"], e["ts"] + e["dur"]) for e in spans if e["name"] == "step"]
    kernels = [each["ts"] for each in spans if each["name"] in names]
    assert len(kernels) == round(len(steps) * result.kernel_time.launches) > 0
    slack = 50  # microseconds, for the two clocks' offset
    assert all(any(start - slack < at < end + slack for start, end in steps) for at in kernels)
