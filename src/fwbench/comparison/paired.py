"""Adds replicates until each head's confidence interval decides, or the budget ends."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..measure.interleaving import THOROUGH_REPLICATE_SECONDS, InterleavedComparison
from ..measure.resources import shared_cores
from ..measure.side import Side, ancestry, has_own_model
from ..observer import Observer
from ..planning.plan import Plan
from ..results.comparison import Change, Comparison, Verdict, open_gates_among
from ..results.metrics import ENERGY, GROWTH, LATENCY, MEAN
from ..results.result import Accuracy, Result
from ..stats.intervals import Estimate
from .accepting import straddles_an_accepted_ratio
from .advice import advice, advice_on_gates, estimate_of, threshold_of
from .agreement import Agreement, agreement_of, correctness_verdict, with_agreement
from .alignment import first_difference
from .cache_hits import doubting_hits, why_only_hits_are_timed
from .changes import changes_between, verdict_on
from .differences import differences
from .latency import has_untimed_samples, latency_estimate, slower_samples
from .outlook import look_ahead, looks_like_a_finding, open_ratios
from .overload import are_both_overloaded, with_overload
from .rule import SUSPECT_MEAN, DecisionRule
from .vacuous import vacuous_warnings

_ALTERNATING = (
    "the sides do not fit in memory together, or the card serves one process at a time, so whole "
    "processes took turns. That is slower, and follows a noisy machine less closely."
)
# All forks of one import of PyTorch and transformers have been 4% slower than those of the next.
_LUCK_OF_AN_IMPORT = 0.05


def compare_paired(
    plans: Sequence[Plan], rule: DecisionRule, observer: Observer
) -> list[Comparison]:
    """The first plan is the baseline, and there is one comparison for each of the others."""
    base, *heads = sides_of(plans)
    rule = rule.with_default_gates(base.plan.case)
    with InterleavedComparison(observer, base.plan.options.budget) as interleaved:
        if any(each.needs_long_replicates for each in rule.gated):
            interleaved.least_seconds = THOROUGH_REPLICATE_SECONDS
        replicate_until_decided(interleaved, base, heads, rule, observer)
        observer.forecast("", None)
        # Still inside, since the outputs of several samples are kept in its folder.
        base_result = base.result()
        how = interleaved.warnings, interleaved.together, interleaved.spent
        return [comparison_of(base, base_result, e, rule, observer, *how) for e in heads]


def sides_of(plans: Sequence[Plan], profiling: bool = False, sweeping: bool = False) -> list[Side]:
    """All sides are pinned to the same cores, so that none has the quieter ones."""
    cores = shared_cores(plans)
    plans = [plan.with_options(is_compared=True) for plan in plans]
    return [
        Side(plan, replace(plan.launch_spec, cores=cores, profiling=profiling, sweeping=sweeping))
        for plan in plans
    ]


def replicate_until_decided(
    interleaved: InterleavedComparison,
    base: Side,
    heads: Sequence[Side],
    rule: DecisionRule,
    observer: Observer,
) -> None:
    """The budget does not cut the least number of replicates or imports short, unless it is 0."""
    least = rule.least_replicates if interleaved.budget else 1
    while heads and not base.failure:
        interleaved.needs_new_parents = any(_rests_on_few_imports(base, e, rule) for e in heads)
        has_enough = len(heads[0].log_ratios) >= least and not interleaved.needs_new_parents
        if interleaved.out_of_budget and has_enough:
            return
        if interleaved.budget and heads[0].log_ratios:
            ratios = []
            for head in heads:
                changes = _changes(base, head, rule)
                ratios += open_ratios(base, head, rule, changes, interleaved.pacing)
            interleaved.expects_a_finding = looks_like_a_finding(ratios, rule)
            look_ahead(interleaved, ratios, least, observer)
        interleaved.times_start_up = any(_needs_fresh_processes(base, head, rule) for head in heads)
        interleaved.measures_energy = any(_needs_energy(base, head, rule) for head in heads)
        interleaved.add_replicate(base, heads)
        heads = [head for head in heads if not head.failure and _is_undecided(base, head, rule)]


def _needs_fresh_processes(base: Side, head: Side, rule: DecisionRule) -> bool:
    names = {each.name for each in rule.gated if each.needs_fresh_processes}
    if not (names and head.results):
        return bool(names)
    return any(each.metric in names for each in open_gates_among(_changes(base, head, rule)))


def _needs_energy(base: Side, head: Side, rule: DecisionRule) -> bool:
    """Its pass takes seconds, so it is left out once nothing more is asked of it."""
    if not head.results:
        required = (rule.metrics[each.metric] for each in head.plan.cost_requirements)
        return ENERGY in rule.gated or any(each.unit == ENERGY.unit for each in required)
    return any(each.metric == ENERGY.name for each in open_gates_among(_changes(base, head, rule)))


def _rests_on_few_imports(base: Side, head: Side, rule: DecisionRule) -> bool:
    """Whether the luck of a few parents could have made the verdict, however well forks agree.

    A model that has imports of its own spends its time in Python, where forks inherit the most.
    """
    if not (head.log_ratios and any(side.spec.model_with_imports for side in (base, head))):
        return False
    if min(len(set(side.generations)) for side in (base, head)) >= rule.least_replicates:
        return False
    estimate = latency_estimate(base, head, rule)
    with_luck = estimate.widened(_LUCK_OF_AN_IMPORT)
    if estimate.verdict(rule.threshold) != with_luck.verdict(rule.threshold):
        return True
    return any(_could_be_an_imports_luck(each, rule) for each in _changes(base, head, rule))


def _could_be_an_imports_luck(change: Change, rule: DecisionRule) -> bool:
    """A gated time can be close where the median is clear. The mean only backs the median up."""
    metric = rule.metrics[change.metric]
    is_a_time = metric.is_step_time or metric.follows_latency
    if not (change.gated and is_a_time and change.ratio) or metric == MEAN:
        return False
    estimate, least = estimate_of(change), math.log1p(threshold_of(change, rule))
    with_luck = estimate.widened(_LUCK_OF_AN_IMPORT)
    return verdict_on(metric, estimate, least) != verdict_on(metric, with_luck, least)


def _changes(base: Side, head: Side, rule: DecisionRule) -> tuple[Change, ...]:
    noise = _build_noise(base, head)
    parents, by_turn = ancestry(base, head), head.part_log_ratios
    return changes_between(base.results, head.results, rule, noise, parents, by_turn)


def _is_undecided(base: Side, head: Side, rule: DecisionRule) -> bool:
    if not head.log_ratios:
        return False
    if len(head.log_ratios) == 1 and correctness_verdict(
        base.result(), head.result(), agreement_of(base, head)
    ):
        return False
    if len(head.log_ratios) < rule.least_replicates or has_untimed_samples(base, head):
        return True
    if why_only_hits_are_timed(base, head):
        return False
    estimate = latency_estimate(base, head, rule)
    noise = _build_noise(base, head)
    changes = _changes(base, head, rule)
    if are_both_overloaded(base, head):
        return False
    if open_gates_among(changes) or _rests_on_few_imports(base, head, rule):
        return True
    widened, sides = estimate.widened(noise), (base.results[0], head.results[0])
    verdict, _ = _with_the_mean(widened, changes, rule)
    if straddles_an_accepted_ratio(rule, sides, verdict, widened.interval, changes):
        return True
    if LATENCY.gate not in rule.gates:
        return False
    is_within_noise = abs(estimate.centre) + estimate.margin < math.log1p(noise)
    return verdict == "inconclusive" and not is_within_noise


def _with_the_mean(
    median: Estimate, changes: Sequence[Change], rule: DecisionRule
) -> tuple[Verdict, str]:
    """The verdict on latency, with a message if the mean shows what the median hides."""
    verdict = median.verdict(rule.threshold)
    mean = next((each for each in changes if each.metric == MEAN.name), None)
    if verdict == "slower" or mean is None or mean.ratio is None:
        return verdict, ""
    if mean.verdict == "worse" and mean.ratio > median.ratio * (1 + rule.threshold):
        return "slower", f"some steps stall: the mean is {mean.ratio:.2f} times base's."
    if mean.verdict == "worse":
        return (
            "slower",
            f"the mean is {mean.ratio:.2f} times base's, though the median is in doubt.",
        )
    if mean.verdict == "inconclusive" and mean.ratio > SUSPECT_MEAN * (1 + rule.threshold):
        return "inconclusive", (
            f"the mean is {mean.ratio:.2f} times base's, but varies too much to be sure. "
            "Raise --budget, or stop other work on this machine."
        )
    return verdict, ""


def _build_noise(base: Side, head: Side) -> float:
    """How much of a difference may be the luck of one compilation, which no replicate can show."""
    if len(base.artifacts | head.artifacts) == 1:
        return 0.0
    return max(side.plan.runtime.backend.build_noise(side.plan.case) for side in (base, head))


def comparison_of(
    base: Side,
    base_result: Result,
    head: Side,
    rule: DecisionRule,
    observer: Observer,
    of_processes: Sequence[str] = (),
    together: bool = True,
    seconds: float = 0.0,
) -> Comparison:
    """The verdict on the replicates so far, which took `seconds`.

    `of_processes` are warnings on how they were run.
    """
    agreement = agreement_of(base, head)
    head_result = _with_base_as_reference(head.result(), agreement)
    warnings = [*of_processes, *agreement.warnings]
    if failed := correctness_verdict(base_result, head_result, agreement):
        failed = replace(
            failed, threshold=rule.threshold, gates=rule.gates, warnings=tuple(warnings)
        )
        accuracy = agreement.accuracy
        may_align = has_own_model(base, head) and not head.plan.form.is_a_program
        if accuracy and may_align and _may_have_a_first_layer(accuracy):
            return _with_first_difference(failed, base, head, accuracy, observer)
        return failed
    measured = latency_estimate(base, head, rule)
    noise = _build_noise(base, head)
    estimate = measured.widened(noise)
    changes = _changes(base, head, rule)
    verdict, message = _with_the_mean(estimate, changes, rule)
    if estimate.verdict(rule.threshold) == verdict == "inconclusive":
        threads, spent = head.plan.case.threads, max(seconds, head.plan.options.budget)
        message = advice(measured, len(head.log_ratios), noise, rule, threads, spent)
    elif seconds and verdict in ("same", "faster") and not any(map(_fails_its_gate, changes)):
        message = advice_on_gates(changes, rule, seconds)
    if GROWTH in rule.gated and not any(each.metric == GROWTH.name for each in changes):
        warnings.append("there were too few turns to judge memory growth. Raise --budget.")
    warnings += vacuous_warnings(base.plan, head.plan)
    if not together:
        warnings.append(_ALTERNATING)
    if noise:
        warnings.append(
            f"the interval is widened by {noise:.0%}, by which two builds of one graph can differ."
        )
    timed = Comparison(
        base_result,
        head_result,
        verdict,
        message,
        estimate.ratio,
        estimate.interval,
        rule.threshold,
        "paired" if together else "alternating",
        tuple(map(math.exp, head.log_ratios)),
        agreement.accuracy.rel_l2 if agreement.accuracy else None,
        differences(base_result, head_result),
        warnings=tuple(warnings),
        changes=changes,
        gates=rule.gates,
        slower_samples=slower_samples(head, rule),
    )
    return with_agreement(doubting_hits(with_overload(timed), base, head), agreement)


def _fails_its_gate(change: Change) -> bool:
    return change.gated and change.verdict == "worse"


def _with_base_as_reference(head: Result, agreement: Agreement) -> Result:
    if agreement.accuracy is None or not agreement.replaces_own:
        return head
    notes = head.notes
    if own := head.accuracy:
        notes += (f"by itself, this model is off by {own.rel_l2:.1e} from {own.reference}",)
    return replace(head, accuracy=agreement.accuracy, notes=notes)


def _may_have_a_first_layer(accuracy: Accuracy) -> bool:
    """In a model that draws, the first layer to differ is only the one that draws.

    A generation's fault has a position instead.
    """
    has_no_layer = (each.is_random or each.position for each in accuracy.tensors)
    return not (accuracy.passed or any(has_no_layer))


def _with_first_difference(
    wrong: Comparison, base: Side, head: Side, accuracy: Accuracy, observer: Observer
) -> Comparison:
    sample = [each.name for each in base.plan.samples].index(accuracy.worst_sample or "")
    fault = first_difference(base, head, sample, accuracy.worst, observer)
    if fault is None:
        return replace(wrong, message=f"{wrong.message} The models' layers cannot be aligned.")
    message = f"{wrong.message} {fault.operator} '{fault.tensor}' is {fault.message}."
    return replace(wrong, message=message, head=replace(wrong.head, faults=(fault,)))
