"""The real comparison loop, from turns to verdict, on simulated machines."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fwbench import Observer, Timing
from fwbench.comparison.changes import changes_between
from fwbench.comparison.paired import replicate_until_decided
from fwbench.comparison.rule import DecisionRule, parse_gates
from fwbench.measure.generations import Generations
from fwbench.measure.interleaving import InterleavedComparison
from fwbench.measure.side import Side, ancestry
from fwbench.results.result import Generation
from fwbench.stats.intervals import paired
from simulated_comparison import (
    ENCODER,
    PLAN,
    PROCESS,
    SMALL_NETWORK,
    TimedProcesses,
    heavy_tailed,
    normal,
    sampler_with,
    without_real_processes,
)

ROUNDS, MOST_REPLICATES = 25, 20


def drift(random, shape):
    walk = np.cumsum(random.normal(0, 0.02, (shape[0], shape[1] * 2)), axis=1).reshape(shape)
    return random.permuted(walk, axis=2)  # the turns of a round come in shuffled order


def bursts(random, shape):
    return (random.random(shape) < 0.15) * random.exponential(0.7, shape)


def two_humped_steps(random, shape):
    return 0.3 * (random.random(shape) < 0.5)


def offset_per_process(random, shape):
    return random.normal(0, 0.02, (shape[0], 1, 2))


def two_kinds_of_process(random, shape):
    return 0.08 * (random.random((shape[0], 1, 2)) < 0.5)


def an_odd_process(random, shape):
    return random.uniform(0.05, 0.1, (shape[0], 1, 2)) * (random.random((shape[0], 1, 2)) < 0.06)


def all_at_once(random, shape):
    return sum(noise(random, shape) for noise in MACHINES[:-1])


MACHINES = [drift, bursts, two_humped_steps, offset_per_process, two_kinds_of_process]
MACHINES += [an_odd_process, all_at_once]


class SimulatedProcesses(InterleavedComparison):
    """Only the processes are replaced: their turns' medians come from a table.

    With `inherited`, most are forks, and each has the offset of its generation in that table.
    """

    def __init__(self, times, inherited=None):
        super().__init__(Observer(), budget=0)
        self.left, self.inherited = list(times), inherited
        spec = SimpleNamespace(can_fork=inherited is not None, model_with_imports=None)
        self.sides = [Side(PLAN, spec, [PROCESS]) for _ in range(2)]
        self._generations.took = self.took

    def took(self, launch, start, rest, forked):
        """The import is so slow that each parent gets the most forks."""
        Generations.took(self._generations, 99, 1 if forked else 100, 1, forked)

    @property
    def out_of_budget(self):
        return not self.left

    def measure(self, origins):
        medians = dict(zip(self.sides, self.left.pop(0).T, strict=True))
        if self.inherited is not None:
            for at, side in enumerate(self.sides):
                side.generations.append(origins[side].generation)
                medians[side] = medians[side] * self.inherited[origins[side].generation, at]
        return {side: sampler_with(each, 0.01) for side, each in medians.items()}


@pytest.fixture(autouse=True)
def _no_real_parents_or_outputs(monkeypatch):
    without_real_processes(monkeypatch)


def simulate(random, machine, ratio, cases=1, threshold=0.02, inherited=None):
    shape = (MOST_REPLICATES, ROUNDS, 2)
    times = np.exp(random.normal(0, 0.005, shape) + machine(random, shape)) * [1, ratio]
    offsets = inherited and np.exp(random.normal(0, inherited, (MOST_REPLICATES, 2)))
    processes, rule = SimulatedProcesses(times, offsets), DecisionRule(threshold).shared_by(cases)
    base, head = processes.sides
    replicate_until_decided(processes, base, [head], rule, Observer())
    return paired(head.log_ratios, rule.error_rate_of_the_median, ancestry(base, head))


@pytest.mark.parametrize(
    ("machine", "inherited"),
    [(offset_per_process, 0.005), (offset_per_process, 0.015), (all_at_once, 0.015)],
)
def test_what_forks_inherit_raises_no_more_alarms(machine, inherited):
    """Measured offsets are a quarter of what each fork draws anew, as in the first case."""
    random = np.random.default_rng(0)
    found = (simulate(random, machine, 1, 1, 0.001, inherited) for _ in range(500))
    assert sum(each.verdict(0.001) in ("slower", "faster") for each in found) <= 5


def test_the_budget_does_not_leave_a_programs_verdict_to_two_imports():
    class OutOfBudget(SimulatedProcesses):
        out_of_budget = True

    times = np.exp(np.random.default_rng(0).normal(0, 0.001, (8, ROUNDS, 2))) * [1, 1.04]
    processes = OutOfBudget(times, np.ones((MOST_REPLICATES, 2)))
    base, head = processes.sides
    processes.budget, base.spec.model_with_imports = 1e-9, {"source": "f.py:f"}
    replicate_until_decided(processes, base, [head], DecisionRule(0.02), Observer())
    assert len(set(head.generations)) == 5


@pytest.mark.parametrize(("ttft", "is_close"), [(1, True), (1.04, True), (0.5, False), (2, False)])
def test_a_close_gate_gets_its_imports_though_the_median_is_clear(ttft, is_close):
    class Generating(SimulatedProcesses):
        def measure(self, origins):
            for side, seconds in zip(self.sides, (1.0, ttft), strict=True):
                tokens = Generation((seconds,), Timing((seconds,), "host clock"))
                result = replace(PROCESS, generation=tokens)
                side.results[:] = [result] * (len(side.generations) + 1)
            return super().measure(origins)

    times = np.exp(np.random.default_rng(0).normal(0, 0.001, (16, ROUNDS, 2))) * [1, 0.5]
    processes = Generating(times, np.ones((MOST_REPLICATES, 2)))
    base, head = processes.sides
    base.spec.model_with_imports = {"source": "f.py:f"}
    rule = DecisionRule(0.02, gates=("latency", "ttft"))
    replicate_until_decided(processes, base, [head], rule, Observer())
    assert len(set(head.generations)) == (rule.least_replicates if is_close else 2)


@pytest.mark.parametrize(("ratio", "wrong"), [(1, {"slower", "faster"}), (1.04, {"same"})])
def test_a_program_is_not_judged_by_a_few_imports_of_which_some_are_slow(ratio, wrong):
    """As on a real Llama: one import in five leaves all its forks 4% slower."""
    random, rule, verdicts = np.random.default_rng(0), DecisionRule(0.02), []
    for _ in range(300):
        times = np.exp(random.normal(0, 0.004, (24, 1, 2))).repeat(ROUNDS, axis=1) * [1, ratio]
        processes = SimulatedProcesses(
            times, 1 + 0.04 * (random.random((MOST_REPLICATES, 2)) < 0.2)
        )
        base, head = processes.sides
        base.spec.model_with_imports = {"source": "f.py:f"}
        replicate_until_decided(processes, base, [head], rule, Observer())
        found = paired(head.log_ratios, rule.error_rate_of_the_median, ancestry(base, head))
        verdicts.append(found.verdict(rule.threshold))
    assert sum(each in wrong for each in verdicts) <= 3


@pytest.mark.parametrize("draw", [normal, heavy_tailed])
@pytest.mark.parametrize(
    ("workload", "ratio", "threshold"),
    [(replace(ENCODER, inherited=0.008), 1, 0.04), (SMALL_NETWORK, 1.015, 0.005)],
    ids=["same", "slower"],
)
def test_the_interval_covers_though_replicates_and_forks_follow_the_data(
    workload, ratio, threshold, draw
):
    """A fifth and a seventh of the processes' variance are inherited."""
    random = np.random.default_rng(0)
    found = [TimedProcesses(random, workload, ratio, draw).decide(threshold) for _ in range(200)]
    assert sum(low <= ratio <= high for low, high in (each.interval for each in found)) >= 198


def test_parents_that_differ_count_as_few_however_many_forks_agree():
    ancestors = [(1, 1), (2, 2), (1, 2), (2, 1), (1, 1), (2, 2), (1, 2), (2, 1), (1, 1), (2, 2)]
    noise = np.random.default_rng(0).normal(0, 0.002, len(ancestors))
    log_ratios = noise + [0.05 if head == 1 else 0.02 for _, head in ancestors]
    assert paired(log_ratios, 0.01).verdict(0.02) == "slower"
    assert paired(log_ratios, 0.01, ancestors).verdict(0.02) == "inconclusive"


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(("cases", "commands"), [(1, 1000), (5, 400)])
def test_at_most_one_command_in_a_hundred_raises_a_false_alarm(machine, cases, commands):
    random = np.random.default_rng(cases)

    def alarm():
        # So low a threshold leaves it all to the interval.
        return simulate(random, machine, 1, cases, 0.001).verdict(0.001) in ("slower", "faster")

    alarms = sum(any([alarm() for _ in range(cases)]) for _ in range(commands))  # noqa: C419
    assert alarms <= commands / 100


@pytest.mark.parametrize("machine", MACHINES)
def test_the_interval_covers_wherever_it_stops(machine):
    random = np.random.default_rng(0)
    intervals = [simulate(random, machine, 1.03).interval for _ in range(1000)]
    assert sum(low <= 1.03 <= high for low, high in intervals) >= 990


@pytest.mark.parametrize("machine", [drift, bursts])
@pytest.mark.parametrize(("ratio", "verdict"), [(1.03, "slower"), (1, "same"), (0.97, "faster")])
def test_three_percent_is_found_through_drift_and_bursts(machine, ratio, verdict):
    random = np.random.default_rng(0)
    assert sum(simulate(random, machine, ratio).verdict(0.02) == verdict for _ in range(100)) >= 90


def stalling_process(random):
    """Its steps stall now and then, and so does its start, as on any side of a busy machine."""
    steps = 1 + (random.random(200) < random.uniform(0, 0.1)) * random.exponential(10, 200)
    late = random.exponential(2) * (random.random() < 0.2)
    phases = {"start": 0.1, "import": random.lognormal(0, 0.1) + late, "build": 0, "first_step": 0}
    return replace(
        PROCESS,
        latency=Timing(tuple(steps), ""),
        phases=phases,
        host_memory=int(random.choice([100, 110]) * 2**20),
        memory_growth=random.exponential(4000) * (random.random() < 0.2),
    )


def test_the_other_metrics_keep_to_their_share_of_the_error_rate():
    random, rule, alarms = np.random.default_rng(0), DecisionRule(0.02, gates=parse_gates("all")), 0
    for _ in range(500):
        base, head = ([stalling_process(random) for _ in range(12)] for _ in range(2))
        looks = (changes_between(base[:n], head[:n], rule, 0) for n in (7, 8, 10, 12))
        alarms += any(each.verdict == "worse" for changes in looks for each in changes)
    assert alarms <= 500 * (rule.error_rate - rule.error_rate_of_the_median) + 1e-9
