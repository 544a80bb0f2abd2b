"""The search for the highest rate, on simulated queues with a simulated clock."""

from functools import partial

import numpy as np
import pytest

from fwbench.stats.queues import Requests, in_the_long_run, simulated_latencies
from fwbench.stats.rate_search import NARROW_ENOUGH, Bound, RateBracket, verdict_on

SERVICE = 0.01
P99 = partial(np.percentile, q=99)


def served(rate, gaps, callers=1):
    """`gaps` are in mean gaps."""
    due, services = np.cumsum(gaps) / rate, np.full(len(gaps), SERVICE)
    return Requests(rate, callers, due, simulated_latencies(due, services, callers), services)


def search(bound, budget, capacity=100, callers=1):
    random, gaps = np.random.default_rng(0), {}

    def offer(rate, count):
        gaps[rate] = np.append(gaps.get(rate, []), random.exponential(size=count))
        return served(rate, gaps[rate], callers)

    def spent():
        return sum(len(each) / rate for rate, each in gaps.items())

    bracket = RateBracket([bound], capacity)
    bracket.narrow(offer, lambda: budget - spent())
    return bracket, spent()


@pytest.mark.quick
def test_the_first_free_caller_takes_the_oldest_request():
    due, services = np.array([0.0, 0, 1, 1]), np.array([5.0, 2, 2, 2])
    assert simulated_latencies(due, services, 2).tolist() == [5, 2, 3, 5]


@pytest.mark.quick
def test_lucky_arrivals_do_not_flatter_the_tail():
    evenly_spaced, bounds = served(90, np.ones(500)), [Bound(P99, 5 * SERVICE, 459)]
    assert P99(evenly_spaced.latencies) == pytest.approx(SERVICE)
    assert verdict_on(evenly_spaced, bounds) == "misses"


@pytest.mark.quick
def test_what_the_simulated_queue_lacks_stays_in_the_figure():
    plain = served(50, np.random.default_rng(0).exponential(size=500))
    delayed = Requests(50, 1, plain.due, 3 * plain.latencies, plain.services)
    (estimate,) = in_the_long_run(delayed, [np.mean], 0.01)
    assert estimate.ratio == pytest.approx(3 * 1.5 * SERVICE, rel=0.02)


@pytest.mark.quick
def test_lucky_arrivals_do_not_flatter_callers_who_slow_each_other():
    def served_with_contention(gaps):
        due = np.cumsum(gaps) / 130
        latencies = simulated_latencies(due, np.full(len(due), SERVICE), 4, contention=0.5)
        ends, services = due + latencies, []
        for at, arrival in enumerate(due[:500]):
            start = max(arrival, np.sort(ends[:at])[-4] if at >= 4 else 0)
            services.append(ends[at] - start)
        return latencies, Requests(130, 4, due[:500], latencies[:500], np.array(services))

    gaps = np.random.default_rng(0).exponential(size=200_000)
    in_truth, _ = served_with_contention(gaps)
    _, lucky = served_with_contention(0.5 + gaps[:500] / 2)
    assert P99(lucky.latencies) < P99(in_truth) / 2
    assert lucky.contention == pytest.approx(0.5)
    (estimate,) = in_the_long_run(lucky, [P99], 0.01)
    assert estimate.ratio == pytest.approx(P99(in_truth), rel=0.1)


@pytest.mark.quick
def test_a_rate_past_capacity_misses_however_loose_the_bound():
    requests = served(105, np.random.default_rng(0).exponential(size=500))
    assert verdict_on(requests, [Bound(P99, 1000.0, 459)]) == "misses"


@pytest.mark.parametrize("guess", [100, 45])
def test_the_interval_holds_the_rate_of_pollaczek_and_khinchine(guess):
    """With a fixed service time, the mean latency is three times that at 80% of capacity."""
    bracket, spent = search(Bound(np.mean, 3 * SERVICE, 100), 600, capacity=guess)
    low, high = bracket.highest_met, bracket.lowest_missed
    assert low <= 80 <= high <= low / (1 - NARROW_ENOUGH)
    assert bracket.has_converged and spent < 600


def test_a_bound_under_the_service_time_ends_the_search_early():
    bracket, spent = search(Bound(P99, SERVICE / 2, 459), 600)
    assert bracket.has_converged and bracket.highest_met is None
    assert spent < 100


@pytest.mark.quick
@pytest.mark.parametrize("budget", [0, 3])
def test_too_few_requests_show_no_rate_to_meet_a_tail(budget):
    bracket, spent = search(Bound(P99, 1.0, 459), budget)
    assert bracket.highest_met is None and not bracket.has_converged
    assert {bracket.verdict(rate) for rate in bracket.requests} == {"undecided"}
    assert spent <= budget + 0.1


@pytest.mark.quick
def test_a_request_is_slowed_by_those_that_come_after_it_too():
    due, alone = np.array([0.0, 1.0]), np.array([3.0, 1.0])
    latencies = simulated_latencies(due, alone, 2, contention=1.0)
    assert latencies.tolist() == [4, 2]
    served = Requests(1.0, 2, due, latencies, services=latencies)
    assert served.services_alone(1.0).tolist() == [3, 1]


def served_with_stalls(rate, count, stalls):
    due = np.cumsum(np.random.default_rng(0).exponential(1 / rate, count))
    services = np.full(count, SERVICE)
    services[np.linspace(0, count, stalls, endpoint=False).astype(int)] = 20 * SERVICE
    return Requests(rate, 1, due, simulated_latencies(due, services, 1), services)


@pytest.mark.quick
def test_a_stall_that_a_look_was_lucky_to_miss_counts_if_another_rate_met_it():
    lucky, bounds = served_with_stalls(50, 500, 0), [Bound(P99, 10 * SERVICE, 459)]
    assert verdict_on(lucky, bounds) == "meets"
    assert verdict_on(lucky, bounds, [served_with_stalls(60, 4000, 16)]) == "undecided"
    after_many = [served_with_stalls(20, 200_000, 0), served_with_stalls(60, 200_000, 1600)]
    assert verdict_on(lucky, bounds, after_many) == "undecided"


@pytest.mark.quick
def test_steady_times_at_other_rates_do_not_excuse_a_rates_own_stalls():
    stalling, steady = served_with_stalls(50, 4000, 16), served_with_stalls(20, 100_000, 0)
    (alone,) = in_the_long_run(stalling, [P99], 0.01)
    (beside_it,) = in_the_long_run(stalling, [P99], 0.01, [steady])
    assert beside_it.interval[1] >= 0.95 * alone.ratio > 10 * SERVICE


def test_a_lower_end_is_taken_back_once_later_looks_show_stalls():
    counts = {}

    def offer(rate, count):
        counts[rate] = counts.get(rate, 0) + count
        is_first_look = len(counts) == 1
        return served_with_stalls(rate, counts[rate], 0 if is_first_look else counts[rate] // 200)

    bracket = RateBracket([Bound(P99, 8 * SERVICE, 459)], 100)
    bracket.narrow(offer, lambda: 180 - sum(count / rate for rate, count in counts.items()))
    assert (bracket.highest_met or 0) < 30 < next(iter(counts))
