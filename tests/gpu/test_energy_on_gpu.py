"""NVML's energy counter on a card that nothing else uses."""

import subprocess
import sys

import pynvml
import pytest

import fwbench
from fwbench.report.summary import shown_interval

pytestmark = pytest.mark.gpu
RESNET = {"model": "resnet50", "backend": "tensorrt"}
HOLDS_A_CONTEXT = """
from fwbench_cuda.meter.driver import Driver
Driver(0).enter()
print(flush=True)
input()
"""


@pytest.fixture
def target(request):
    return request.config.getoption("--trt-target")


def energy_in(comparison):
    assert not comparison.unmeasured_gates, comparison.head.notes
    (change,) = (each for each in comparison.changes if each.metric == "energy")
    print(change.base, change.head, change.ratio, shown_interval(change.interval), change.verdict)
    return change


def test_the_energy_of_a_request_fits_the_cards_power(target):
    (result,) = fwbench.run(target=target, precision="fp16", **RESNET)
    assert "energy" in result.metrics, (result.message, result.notes)
    card = pynvml.nvmlDeviceGetHandleByUUID(result.environment["device"]["uuid"])
    limit = pynvml.nvmlDeviceGetEnforcedPowerLimit(card) / 1000
    assert 0.05 * limit < result.metrics["energy"] / result.metrics["mean"] < 1.3 * limit


def test_fp32_needs_more_energy_than_fp16(target):
    sides = f"{target},precision=fp16", f"{target},precision=fp32"
    (found,) = fwbench.compare(*sides, gate="energy", budget=300, **RESNET)
    change = energy_in(found)
    assert change.verdict == "worse" and change.interval[0] > 1.2
    assert fwbench.exit_code([found]) == 1


def test_an_engine_against_itself_raises_no_alarm(target):
    (found,) = fwbench.compare(target, target, precision="fp16", gate="energy", **RESNET)
    assert found.base.environment["build"]["engine"] == found.head.environment["build"]["engine"]
    assert energy_in(found).verdict in ("same", "inconclusive")
    assert fwbench.exit_code([found]) != 1


def test_a_shared_card_gives_no_figure(target):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDS_A_CONTEXT], **pipes) as other:
        assert other.stdout.readline()
        (result,) = fwbench.run(target=target, precision="fp16", budget=1, **RESNET)
        other.communicate(b"\n")
    assert result.status == "ok" and "energy" not in result.metrics
    assert result.environment["withheld"] == ["energy"]
