"""Judges the metrics beside the median latency, from the same replicates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from ..measure.coverage import were_drawn
from ..results.comparison import Change, ChangeVerdict
from ..results.metrics import CPU, ENERGY, MEAN, TAIL, TPOT, TTFT, Metric
from ..results.result import Result, requests_for
from ..stats.inputs import Pair, pooled_log_ratios
from ..stats.intervals import Ancestry, Estimate, least_replicates, paired
from .rule import DecisionRule

# With fewer steps in a process, its 99th percentile would be little more than its slowest step.
_STEPS_FOR_P99 = 200
# A tail over all requests that is this many times base's keeps the gate open.
_SUSPECT_TAIL = 1.5
_MEANS_OVER_SAMPLES = (MEAN, TTFT, TPOT, CPU, ENERGY)


def changes_between(
    base: Sequence[Result],
    head: Sequence[Result],
    rule: DecisionRule,
    build_noise: float,
    ancestry: Ancestry = (),
    by_turn: Mapping[str, Sequence[float]] | None = None,
) -> tuple[Change, ...]:
    """`base` and `head` have one result for each replicate, in the same order.

    `by_turn` has each replicate's log ratio for the metrics that could be paired turn by turn.
    """
    steps = min(len(each.latency.samples) if each.latency else 0 for each in (*base, *head))
    steps_for_p99 = requests_for(99) if head[0].load else _STEPS_FOR_P99

    def figure(metric: Metric, result: Result) -> float | None:
        if metric == TAIL and result.latency and steps < steps_for_p99:
            return result.latency.percentile(90)
        return result.metrics.get(metric.name)

    found = []
    for metric in rule.judged:
        read = ((figure(metric, a), figure(metric, b)) for a, b in zip(base, head, strict=False))
        pairs = {at: (a, b) for at, (a, b) in enumerate(read) if a is not None and b is not None}
        if metric.needs_fresh_processes and ancestry:
            pairs = _without_forks(pairs, ancestry, least_replicates(rule.error_rate_of_others))
        values, parents = list(pairs.values()), [ancestry[at] for at in pairs if ancestry]
        if not pairs:
            continue
        if metric.is_signed or min(map(min, values)) <= 0:
            found.append(_by_difference(metric, values, parents, rule))
        else:
            noise = build_noise if metric.is_step_time or metric.follows_latency else 0.0
            is_drawn = metric in _MEANS_OVER_SAMPLES and were_drawn(head)
            log_ratios = (by_turn or {}).get(metric.name, ())
            if len(log_ratios) != len(values):
                log_ratios = _log_ratios(values, is_drawn)
            estimate = paired(log_ratios, rule.error_rate_of_others, parents, not is_drawn)
            change = _by_ratio(metric, values, estimate.widened(noise), rule)
            found.append(_with_rare_stalls(change, base, head) if metric == TAIL else change)
    return tuple(found)


def _with_rare_stalls(tail: Change, base: Sequence[Result], head: Sequence[Result]) -> Change:
    """Under load one stall delays many requests, but a trimmed interval leaves its process out."""

    def of_all_requests(side: Sequence[Result]) -> float:
        latencies = [each.latency.samples for each in side if each.latency]
        return float(np.percentile(np.concatenate(latencies), 99))

    if tail.verdict not in ("same", "better") or not head[0].load:
        return tail
    is_suspect = of_all_requests(head) > _SUSPECT_TAIL * of_all_requests(base)
    # The interval goes too, or it could pass an accepted ratio.
    return replace(tail, verdict="inconclusive", interval=None) if is_suspect else tail


def _without_forks(pairs: dict[int, Pair], ancestry: Ancestry, least: int) -> dict[int, Pair]:
    """Forks only repeat their parent's import, so they count only while fresh processes are few."""
    of_base = [generation for generation, _ in ancestry]
    fresh = {at: pair for at, pair in pairs.items() if of_base[at] not in of_base[:at]}
    return fresh if len(fresh) >= least else pairs


def _log_ratios(pairs: Sequence[Pair], is_drawn: bool) -> Sequence[float]:
    return pooled_log_ratios(pairs) if is_drawn else [math.log(b / a) for a, b in pairs]


def _by_ratio(
    metric: Metric, pairs: Sequence[Pair], estimate: Estimate, rule: DecisionRule
) -> Change:
    base, head = (median(side) for side in zip(*pairs, strict=True))
    least = max(rule.threshold, metric.least_share, metric.least_difference / base)
    verdict, is_gated = verdict_on(metric, estimate, math.log1p(least)), metric in rule.gated
    return Change(metric.name, base, head, verdict, estimate.ratio, estimate.interval, is_gated)


def _by_difference(
    metric: Metric, pairs: Sequence[Pair], ancestry: Ancestry, rule: DecisionRule
) -> Change:
    base, head = (median(side) for side in zip(*pairs, strict=True))
    estimate = paired([b - a for a, b in pairs], rule.error_rate_of_others, ancestry)
    centre, margin = estimate.centre, estimate.margin
    interval = (centre - margin, centre + margin) if math.isfinite(margin) else None
    share = 0 if metric.is_signed else max(rule.threshold, metric.least_share)
    verdict = verdict_on(metric, estimate, max(metric.least_difference, share * abs(base)))
    return Change(metric.name, base, head, verdict, None, interval, metric in rule.gated)


def verdict_on(metric: Metric, estimate: Estimate, least: float) -> ChangeVerdict:
    """A change must be significant and larger than `least`. `same` rules out such a worsening."""
    worsening = -estimate.centre if metric.higher_is_better else estimate.centre
    if abs(worsening) > max(estimate.margin, least):
        return "worse" if worsening > 0 else "better"
    return "same" if worsening + estimate.margin <= least else "inconclusive"
