"""What a comparison still waits for: how to get there first, and what to tell the user."""

import math
from collections.abc import Sequence

from ..measure.interleaving import InterleavedComparison
from ..measure.pacing import Pacing
from ..measure.side import Side
from ..observer import Observer
from ..results.comparison import Change, open_gates_among
from ..results.metrics import LATENCY
from ..stats.forecast import Forecast, Noise, OpenRatio, forecast
from .advice import estimate_of, threshold_of
from .latency import latency_estimate
from .rule import DecisionRule


def open_ratios(
    base: Side, head: Side, rule: DecisionRule, changes: Sequence[Change], pacing: Pacing
) -> list[OpenRatio]:
    """The latency and the gated metrics that have no verdict, as far as they are ratios."""
    count, found = len(head.log_ratios), []
    estimate = latency_estimate(base, head, rule)
    if LATENCY.gate in rule.gates and estimate.verdict(rule.threshold) == "inconclusive":
        noise = pacing.noise(head, LATENCY.name, head.log_ratios)
        error_rate = rule.error_rate_of_the_median
        found.append(OpenRatio(LATENCY.title, estimate, count, noise, rule.threshold, error_rate))
    for change in open_gates_among(changes):
        if change.ratio is None:
            continue
        metric, error_rate = rule.metrics[change.metric], rule.error_rate_of_others
        estimate = estimate_of(change)
        by_turn = head.part_log_ratios.get(metric.name, ())
        if len(by_turn) == count:
            noise = pacing.noise(head, metric.name, by_turn)
        elif 0 < estimate.margin < math.inf:
            noise = Noise.behind(estimate, count, error_rate)
        else:
            continue
        threshold = threshold_of(change, rule)
        found.append(OpenRatio(metric.title, estimate, count, noise, threshold, error_rate))
    return found


def look_ahead(
    interleaved: InterleavedComparison, ratios: Sequence[OpenRatio], least: int, observer: Observer
) -> None:
    """Set the length of the next replicate, and tell the observer how far the verdict is."""
    pacing, expected = interleaved.pacing, None
    interleaved.wanted_seconds = 0.0
    shortest, done = interleaved.shortest_sampling, len(pacing.sampled)
    budget_left = interleaved.budget_left
    if ratios:
        longest = interleaved.longest_sampling
        expected = forecast(ratios, pacing.overhead, shortest, longest, budget_left)
        if expected.sampling_seconds > shortest:
            interleaved.wanted_seconds = expected.sampling_seconds
    if done == 1:  # its time says little of the others'
        observer.forecast(_too_few(done, least), None)
        return
    # A replicate that has begun is finished, and so are the least number.
    each = pacing.overhead + max(shortest, interleaved.wanted_seconds)
    unavoidable = max(1, least - done) * each
    most = max(unavoidable, budget_left)
    left = min(max(expected.seconds_left, unavoidable), most) if expected else None
    text = _too_few(done, least) if done < least else _state(done, expected)
    if done < least and unavoidable > budget_left:
        text += ", whatever --budget says"
    elif expected is None:
        text += f"; the budget ends within {math.ceil(most / 60)} min"
    elif done >= least and expected.seconds_left > most:
        text += "; the budget may end before a verdict"
    observer.forecast(text, left)


def looks_like_a_finding(ratios: Sequence[OpenRatio], rule: DecisionRule) -> bool:
    """The median looks slower, and no open ratio may yet end as a pass, as an accepted one does."""
    has_latency = any(each.name == LATENCY.title for each in ratios)
    return has_latency and not rule.accept and all(each.is_past_its_threshold for each in ratios)


def _too_few(done: int, least: int) -> str:
    return f"{done} of the {least} replicates that a verdict needs"


def _state(done: int, expected: Forecast | None) -> str:
    interval = expected.last.estimate.interval if expected else None
    if not (expected and interval):
        return f"no verdict after {done} replicates"
    low, high = interval
    return f"{expected.last.name} {low:.3f} to {high:.3f} times base's after {done} replicates"
