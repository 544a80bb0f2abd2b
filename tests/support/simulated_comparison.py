"""The real comparison loop on simulated processes, whose costs pass on a simulated clock."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from fwbench import Backend, Case, Observer, Result
from fwbench.comparison.agreement import Agreement
from fwbench.comparison.latency import latency_estimate
from fwbench.comparison.paired import replicate_until_decided
from fwbench.comparison.rule import DecisionRule
from fwbench.measure import generations, interleaving
from fwbench.measure.interleaving import InterleavedComparison
from fwbench.measure.side import Side
from fwbench.workloads.workload import InferenceWorkload

PLAN = SimpleNamespace(
    case=Case("simulated", ""),
    model=SimpleNamespace(name="simulated"),
    options=SimpleNamespace(tolerance=None, iterations=None),
    workload=InferenceWorkload(),
    labelled_task=None,
    cost_requirements=(),
    samples=[None],
    runtime=SimpleNamespace(backend=Backend()),
)
PROCESS = Result(PLAN.case, "", "ok")
CLOCK = SimpleNamespace(now=1.0, monotonic=lambda: CLOCK.now)


def without_real_processes(monkeypatch):
    monkeypatch.setattr(generations, "Parent", lambda: SimpleNamespace(is_usable=True, close=list))
    monkeypatch.setattr("fwbench.comparison.paired.agreement_of", lambda *_: Agreement())
    monkeypatch.setattr(interleaving, "time", CLOCK)


def sampler_with(medians, turn_seconds):
    turn = SimpleNamespace(token_times=(), seconds=turn_seconds)
    return SimpleNamespace(order=[], load=None, turns=[turn] * len(medians), medians=medians)


def normal(random, size):
    return random.normal(size=size)


def heavy_tailed(random, size):
    return random.standard_t(3, size) / np.sqrt(3)


@dataclass(frozen=True)
class Workload:
    """The seconds that a pair of processes takes, and the standard deviations of their ratio."""

    importing: float
    loading: float
    round: float
    of_a_round: float
    of_a_process: float
    inherited: float


# After real ones, on one thread.
ENCODER = Workload(0.4, 0.5, 0.055, 0.03, 0.016, 0.005)
SMALL_NETWORK = Workload(2.4, 0.3, 0.025, 0.02, 0.005, 0.002)
DECODER = Workload(4.5, 3.0, 1.2, 0.025, 0.015, 0.003)


class TimedProcesses(InterleavedComparison):
    """Each replicate samples for as long as the comparison asks."""

    def __init__(self, random, workload, ratio, draw=normal, budget=180):
        super().__init__(Observer(), budget)
        self.random, self.workload, self.ratio, self.draw = random, workload, ratio, draw
        spec = SimpleNamespace(can_fork=True, model_with_imports=None)
        self.sides = [Side(PLAN, spec, [PROCESS]) for _ in range(2)]
        self.imports, self.seconds = {}, 0.0

    def measure(self, origins):
        workload, samplers = self.workload, {}
        self._usual_seconds = self.least_seconds
        rounds = max(3, round(self.sampling_seconds / workload.round))
        is_fresh = (self.sides[0], origins[self.sides[0]].generation) not in self.imports
        self._wait(workload.loading + is_fresh * workload.importing)
        self.workers.launch_seconds += is_fresh * workload.importing
        self._started_at = CLOCK.now
        self._began = self._began or CLOCK.now
        self._wait(rounds * workload.round)
        for side, factor in zip(self.sides, (1, self.ratio), strict=True):
            side.generations.append(origins[side].generation)
            of_parent, of_process, *of_turns = self.draw(self.random, 2 + rounds) / np.sqrt(2)
            of_parent = self.imports.setdefault((side, side.generations[-1]), of_parent)
            offset = workload.inherited * of_parent + workload.of_a_process * of_process
            medians = factor * np.exp(offset + workload.of_a_round * np.array(of_turns))
            samplers[side] = sampler_with(medians, workload.round / 2)
        return samplers

    def decide(self, threshold=0.02, observer=None, accept=()):
        """The interval at which the comparison stops."""
        (base, head), rule = self.sides, DecisionRule(threshold, accept=accept)
        replicate_until_decided(self, base, [head], rule, observer or Observer())
        return latency_estimate(base, head, rule)

    def _wait(self, seconds):
        CLOCK.now += seconds
        self.seconds += seconds
