"""How a comparison spends its time, and what it says of the time left, on a simulated clock."""

from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pytest

from fwbench import Observer
from fwbench.comparison.accept_file import AcceptEntry
from fwbench.results.acceptance import Acceptance
from simulated_comparison import (
    DECODER,
    ENCODER,
    SMALL_NETWORK,
    TimedProcesses,
    without_real_processes,
)

pytestmark = pytest.mark.quick


@pytest.fixture(autouse=True)
def _no_real_parents_or_outputs(monkeypatch):
    without_real_processes(monkeypatch)


class Forecasts(Observer):
    def __init__(self, processes):
        self.processes, self.texts, self.ends = processes, [], []

    def forecast(self, text, seconds_left):
        self.texts.append(text)
        self.ends.append(seconds_left and self.processes.seconds + seconds_left)


def compared(workload, ratio, threshold=0.02, seed=0, budget=180):
    processes = TimedProcesses(np.random.default_rng(seed), workload, ratio, budget=budget)
    told = Forecasts(processes)
    return processes.decide(threshold, told).verdict(threshold), processes, told


def test_replicates_get_longer_where_the_turns_are_noisy_and_not_where_the_processes_are():
    def lengthening(**noise):
        sampled = compared(replace(ENCODER, **noise), 1)[1].pacing.sampled
        return median(sampled) / sampled[0]

    assert lengthening(of_a_round=0.1, of_a_process=0.002) >= 4
    assert lengthening(of_a_round=0.005, of_a_process=0.02) == 1


def test_a_clear_change_takes_the_fewest_and_shortest_replicates():
    verdict, processes, _ = compared(SMALL_NETWORK, 1.5)
    assert verdict == "slower" and len(processes.pacing.sampled) == 5
    first, *later = processes.pacing.sampled
    assert later == pytest.approx([3 * SMALL_NETWORK.round] * 4) and later[0] < first
    assert len(processes.imports) == 4


def test_a_replicate_is_shortened_only_where_its_turns_are_quiet_enough():
    def second_over_first(of_a_round):
        workload = replace(SMALL_NETWORK, of_a_round=of_a_round, of_a_process=0, inherited=0)
        runs = [compared(workload, 1.1, seed=seed)[1].pacing.sampled for seed in range(5)]
        return median(second / first for first, second, *_ in runs)

    assert second_over_first(0.002) < 0.5 and second_over_first(0.1) >= 1


def test_replicates_are_not_shortened_for_a_change_that_may_be_accepted():
    entry = AcceptEntry(Acceptance("latency", 2, "known"), "simulated", Path("accept.toml"), 1)
    processes = TimedProcesses(np.random.default_rng(0), SMALL_NETWORK, 1.5)
    processes.decide(accept=(entry,))
    assert min(processes.pacing.sampled) == processes.pacing.sampled[0]


def test_replicates_are_not_shortened_while_the_ratio_is_within_the_threshold():
    for ratio in (1, 0.5):
        sampled = compared(SMALL_NETWORK, ratio, threshold=0.05)[1].pacing.sampled
        assert min(sampled) == sampled[0]


def test_no_replicate_samples_for_over_a_twentieth_of_the_budget():
    verdict, processes, _ = compared(replace(ENCODER, of_a_round=0.5), 1, budget=40)
    assert verdict == "inconclusive"
    assert max(processes.pacing.sampled) == pytest.approx(2, abs=ENCODER.round)


def test_the_slower_the_import_the_more_forks_a_parent_gets():
    def replicates_for_each_import(importing):
        _, processes, _ = compared(replace(ENCODER, importing=importing), 1, 0.01, budget=300)
        return 2 * len(processes.pacing.sampled) / len(processes.imports)

    quick, slow, slowest = map(replicates_for_each_import, (0.1, 1, 30))
    assert quick == 1 and 2 < slow < slowest <= 5


def test_five_percent_is_found_within_the_budget_in_slow_steps_that_start_slowly():
    verdicts = [compared(DECODER, 1.05, seed=seed)[0] for seed in range(20)]
    assert verdicts.count("slower") >= 18


@pytest.mark.parametrize(
    ("workload", "ratio", "threshold"), [(ENCODER, 1, 0.02), (SMALL_NETWORK, 1.01, 0.005)]
)
def test_the_end_that_is_told_halfway_is_near_the_true_one(workload, ratio, threshold):
    runs = [compared(workload, ratio, threshold, seed)[1:] for seed in range(8)]
    errors = [told.ends[len(told.ends) // 2] / processes.seconds for processes, told in runs]
    assert 0.75 < median(errors) < 1.5


def test_the_interval_is_told_as_it_closes():
    texts = compared(ENCODER, 1)[2].texts
    assert texts[0] == "1 of the 5 replicates that a verdict needs"
    (_, low, _, high), (_, later_low, _, later_high) = (texts[at].split()[:4] for at in (4, -1))
    assert float(later_high) - float(later_low) < (float(high) - float(low)) / 2
    assert texts[-1].startswith("latency 0.9")
    assert texts[-1].endswith(f" times base's after {len(texts)} replicates")


def test_a_budget_that_the_least_replicates_overrun_is_told_at_the_second():
    _, processes, told = compared(replace(ENCODER, loading=40), 1, budget=15)
    assert told.texts[1] == "2 of the 5 replicates that a verdict needs, whatever --budget says"
    assert told.ends[1] == pytest.approx(processes.seconds, rel=0.05)


def test_the_time_left_ends_with_the_budget():
    verdict, processes, told = compared(ENCODER, 1, 0.002, budget=30)
    assert verdict == "inconclusive"
    assert told.texts[10].endswith("the budget may end before a verdict")
    assert told.ends[10] == pytest.approx(processes.seconds, abs=3)
