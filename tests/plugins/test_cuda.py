"""What can be told without a GPU. The clocks themselves are in tests/gpu."""

from types import SimpleNamespace

import pynvml
import pytest

from fwbench import Case
from fwbench_cuda import nvml
from fwbench_cuda.hardware import Cuda
from fwbench_cuda.meter.clocks import encloses

MIB = 2**20


@pytest.mark.parametrize(
    ("gated", "latency", "enqueue", "expected"),
    [
        (103, 112, 4, True),
        (1048, 8355, 8200, True),  # the host is the slower side
        (91, 1128, 100, False),  # most of the work ran elsewhere
        (1.3, 8355, 8300, False),  # none of it was on the stream
    ],
)
def test_a_gated_time_must_be_all_of_the_work(gated, latency, enqueue, expected):
    assert encloses(gated / 1e6, 1.3e-6, latency / 1e6, enqueue / 1e6) == expected


@pytest.mark.parametrize(("precision", "value"), [("fp32", "0"), ("tf32", None)])
def test_fp32_forbids_tf32_and_tf32_allows_it(precision, value):
    assert Cuda().variables(Case("", "", precision=precision))["NVIDIA_TF32_OVERRIDE"] == value


@pytest.fixture
def card(monkeypatch):
    """A card in states that a real one cannot be put in."""
    state = SimpleNamespace(used=100 * MIB, clock=1980, reasons=0, processes={})
    answers = {
        "nvmlDeviceGetHandleByUUID": lambda _: "card",
        "nvmlDeviceGetClockInfo": lambda *_: state.clock,
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda _: state.reasons,
        "nvmlDeviceGetMemoryInfo": lambda _: state,
        "nvmlDeviceGetComputeRunningProcesses": lambda _: [
            SimpleNamespace(pid=pid, usedGpuMemory=used) for pid, used in state.processes.items()
        ],
        "nvmlSystemGetDriverVersion": lambda: "580.1",
        "nvmlDeviceGetMaxClockInfo": lambda *_: 1980,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.setattr(nvml, "_started", lambda: True)
    return state


@pytest.mark.parametrize(
    ("processes", "memory", "crowded"),
    [
        ({7: 300 * MIB}, 300 * MIB, False),
        ({7: 300 * MIB, 8: MIB}, 300 * MIB, True),
        ({9001: None}, 400 * MIB, False),  # in a container, where its number is another
        ({9001: MIB, 9002: MIB}, None, True),
    ],
)
def test_memory_is_the_workers_own_or_not_given(card, processes, memory, crowded):
    monitor = nvml.CardMonitor(7, {"uuid": ""})
    card.processes, card.used = processes, 500 * MIB
    monitor.observe()
    assert monitor.reading().peak_memory == memory
    assert ("other processes" in "".join(monitor.reading().warnings)) == crowded


@pytest.mark.parametrize(
    ("reasons", "said"), [(0x40, "throttled (temperature)"), (0x1, "between 1200 and 1980")]
)
def test_throttling_and_a_moving_clock_are_told(card, reasons, said):
    monitor = nvml.CardMonitor(7, {"uuid": ""})
    monitor.observe()
    card.clock, card.reasons = 1200, reasons
    monitor.observe()
    assert said in monitor.reading().warnings[0]
