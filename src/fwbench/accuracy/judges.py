"""Decides whether outputs are right, from references that can themselves be wrong."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..interfaces.precision import PRECISIONS
from ..results.result import Accuracy, TensorError
from ..worker.difference import Expectation, is_exact
from .outputs import (
    HOLDS_NAN,
    Criteria,
    NoOpinion,
    Reference,
    check,
    is_finite,
    moved_by,
    relative_error,
)
from .reference import Opinion, ReferenceModel, Values
from .rounding import noise_of
from .spread import unlike_in_kind

# A second opinion counts as quick if its nodes read and write no more than this.
_QUICK_VALUES = 300_000_000
# Rounding is a random draw. One that could be this far from explaining an error is drawn again.
_DRAWS, _WORTH_ANOTHER_DRAW = 3, 100
# A draw that flips none of a quantiser's roundings shows nothing of one that does.
_DRAWS_WHEN_QUANTIZED = 8
NOTHING_KEPT = "no output is left to check."

SecondOpinion = Literal["on a mismatch", "if quick", "always"]


@dataclass(frozen=True)
class Judgement:
    """What a judge makes of the outputs for one set of inputs."""

    accuracy: Accuracy | None
    weakness: str | None = None
    """Why passing proves nothing. It is empty where that needs no warning."""
    note: str = ""
    repeatable: bool = True
    """False if two right runs may differ by more than the limit, so that none is a reference."""
    doubt: str = ""
    """Why the reference that the outputs miss may itself be the wrong one."""
    random: tuple[str, ...] = ()
    """The outputs that differ from run to run, and that it has therefore not judged."""
    expected: Mapping[str, Expectation] = field(default_factory=dict)
    """For each tensor that failed, what it was held to."""

    @classmethod
    def by(cls, reference: Reference, outputs: Values, criteria: Criteria) -> "Judgement":
        accuracy = check(outputs, reference, criteria)
        failed = (each.name for each in accuracy.tensors if not each.passed)
        expected = {name: reference.expectation(name, criteria) for name in failed}
        return cls(accuracy, reference.weakness, expected=expected)

    @property
    def passed(self) -> bool:
        return self.accuracy is not None and self.accuracy.passed

    @property
    def is_wrong(self) -> bool:
        return self.accuracy is not None and not (self.accuracy.passed or self.doubt)


class Judge(ABC):
    """Holds a model's outputs to its references."""

    @abstractmethod
    def prepare(self, samples: Sequence[Values]) -> None:
        """Compute the references for all of these at once, which is quicker than one by one."""

    def in_one_go(self) -> AbstractContextManager[None]:
        """A context for judging many samples, where `prepare` cannot know what they will need."""
        return nullcontext()

    @abstractmethod
    def judge(self, inputs: Values, outputs: Values, criteria: Criteria) -> Judgement: ...

    def against(
        self, reference: Reference, inputs: Values, outputs: Values, criteria: Criteria
    ) -> Judgement:
        """Hold outputs to this reference, with all that the judge knows of the model's rounding."""
        return Judgement.by(reference, outputs, criteria)

    @abstractmethod
    def inner_values(self, inputs: Values, tensors: Sequence[str]) -> Values:
        """The right values of these tensors, or with none named of the outputs.

        It is empty if they cannot be had.
        """


@dataclass(frozen=True)
class NoJudge(Judge):
    """Stands in where a model has no reference, and says why."""

    reason: str
    repeatable: bool = True

    def prepare(self, samples: Sequence[Values]) -> None:
        pass

    def judge(self, inputs: Values, outputs: Values, criteria: Criteria) -> Judgement:
        return self._judgement

    @cached_property
    def _judgement(self) -> Judgement:
        """One serves thousands of samples."""
        return Judgement(None, self.reason, repeatable=self.repeatable)

    def inner_values(self, inputs: Values, tensors: Sequence[str]) -> Values:
        return {}


@dataclass(frozen=True)
class TwoOpinions(Judge):
    """Judges by ONNX Runtime first. Before any `wrong`, it asks float64 too.

    If the backend is ONNX Runtime itself, agreeing with the first opinion proves little, so
    `second_opinion` then asks for float64 in more cases.
    """

    reference_model: ReferenceModel
    second_opinion: SecondOpinion
    probes: tuple[str, ...] = ()
    unquantized: ReferenceModel | None = None
    on_batch_statistics: bool = False
    layers: ReferenceModel | None = None
    """The model that names the inner tensors, if the reference is the file that it came from."""
    why_random: str = ""
    """Why its outputs may differ from run to run. Whether they do is found by running it."""
    on_given_inputs: bool = False

    def prepare(self, samples: Sequence[Values]) -> None:
        for reference_model in filter(None, (self.reference_model, self.unquantized)):
            opinion = Opinion.of_onnx_runtime(reference_model)
            with suppress(NoOpinion):
                for inputs in samples:
                    opinion.on(inputs)
                    if self.why_random:
                        opinion.random_outputs(inputs)

    def judge(self, inputs: Values, outputs: Values, criteria: Criteria) -> Judgement:
        if not self.why_random:
            return self._judge(inputs, outputs, criteria)
        opinion = Opinion.of_onnx_runtime(self.reference_model)
        try:
            drawn, random = criteria.kept(opinion.on(inputs)), opinion.random_outputs(inputs)
        except NoOpinion:
            return Judgement(None, self.why_random, repeatable=False)
        random = [name for name in random if name in drawn]
        for name in random:
            fault = (
                unlike_in_kind([outputs[name]], [drawn[name]]) if name in outputs else "is missing"
            )
            if fault:
                tensor = TensorError(name, math.inf, 0.0, fault=fault, is_random=True)
                return Judgement(Accuracy(opinion.name, (tensor,)))
        if len(random) == len(drawn):
            return Judgement(None, self.why_random, repeatable=False, random=tuple(random))
        found = self._judge(inputs, outputs, criteria.ignoring(random))
        return replace(found, random=tuple(random))

    def against(
        self, reference: Reference, inputs: Values, outputs: Values, criteria: Criteria
    ) -> Judgement:
        """What rounding explains is slow to work out, so that waits for a mismatch."""
        strict = replace(reference, noise=dict.fromkeys(reference.values, 0.0))
        found = Judgement.by(strict, outputs, criteria)
        if found.passed:
            return found
        strict = self._with_ties_settled(strict, inputs, outputs, found)
        found = Judgement.by(strict, outputs, criteria)
        assert found.accuracy is not None
        if found.passed:
            return found
        failed = [each for each in found.accuracy.tensors if not each.passed]
        is_about_parts = any(each.rel_l2 <= each.tolerance < each.worst_part for each in failed)
        noise = noise_of(self.reference_model, inputs, criteria.precision) if is_about_parts else {}
        fitting = {n: e for n, e in noise.items() if n in strict.values}
        fitting = {n: e for n, e in fitting.items() if e.shape == strict.values[n].shape}
        return Judgement.by(replace(strict, noise=fitting), outputs, criteria)

    def _judge(self, inputs: Values, outputs: Values, criteria: Criteria) -> Judgement:
        first = self._reference(Opinion.of_onnx_runtime(self.reference_model), inputs, criteria)
        by_first = self.against(first, inputs, outputs, criteria) if first.values else None
        agrees = by_first is not None and by_first.passed
        if first.holds_nan and not agrees:
            return Judgement(None, HOLDS_NAN)
        if by_first and agrees and self.second_opinion == "on a mismatch":
            return by_first
        most = _QUICK_VALUES if agrees and self.second_opinion == "if quick" else None
        in_float64 = Opinion.in_float64(self.reference_model, most_values=most)
        second = self._reference(in_float64, inputs, criteria)
        by_second = self.against(second, inputs, outputs, criteria) if second.values else None
        if by_second and by_second.passed:
            return replace(by_second, note=_on_overruling(by_first))
        if second.holds_nan:
            second, by_second = Reference.lacking(f"{second.name} gives NaN."), None
        if by_second is None:
            return _by_one_opinion(by_first, first, second)
        if _overflows(first, second):
            return Judgement(None, "the reference overflows in fp32. Try a real --input.")
        # int8's limit already allows for its rounding, and the user's limit is final.
        if criteria.tolerance is None and not self.unquantized:
            by_second = self._with_rounding(second, inputs, outputs, criteria) or by_second
        assert by_second.accuracy is not None
        is_chaotic = by_second.passed and by_second.weakness is not None
        if agrees and is_chaotic and PRECISIONS[criteria.precision].quantized:
            lacking = Reference.lacking("rounding alone moves float64's outputs too far to tell.")
            return _by_one_opinion(by_first, first, lacking)
        if by_second.passed:
            note = (
                f"the limit is widened to {by_second.accuracy.worst.tolerance:.1e}, because on "
                "this input fp32's rounding alone moves the outputs by more than the usual limit"
            )
            return replace(by_second, note=note, repeatable=not by_second.weakness)
        if doubted := self._doubted_operator(inputs, first, second, criteria.precision):
            why = f"ONNX Runtime does not confirm float64's {doubted}."
            if agrees:
                return Judgement(None, f"the opinions differ: {why}")
            return replace(by_second, doubt=why)
        return by_second

    def inner_values(self, inputs: Values, tensors: Sequence[str]) -> Values:
        part = (
            (self.layers or self.reference_model).with_outputs(tensors)
            if tensors
            else self.reference_model
        )
        for opinion in (Opinion.in_float64(part), Opinion.of_onnx_runtime(part)):
            with suppress(NoOpinion):
                return opinion.on(inputs)
        return {}

    def _reference(self, opinion: Opinion, inputs: Values, criteria: Criteria) -> Reference:
        try:
            values = criteria.kept(opinion.on(inputs))
            exact = (
                Opinion.of_onnx_runtime(self.unquantized).on(inputs) if self.unquantized else None
            )
        except NoOpinion as error:
            return Reference.lacking(f"{opinion.name} gives no reference: {error}")
        finally:
            opinion.release()
        if not values:
            return Reference.lacking(NOTHING_KEPT)
        reference = Reference(opinion.name, values, self.probes, exact, self.on_batch_statistics)
        return replace(reference, on_given_inputs=self.on_given_inputs)

    def _with_ties_settled(
        self, reference: Reference, inputs: Values, outputs: Values, found: Judgement
    ) -> Reference:
        from .ties import with_ties_settled  # importing onnx is slow

        failed = {name: each.value for name, each in found.expected.items()}
        limit = max(each.limit for each in found.expected.values())
        try:
            settled = with_ties_settled(
                self.reference_model.model(), inputs, failed, outputs, limit
            )
        except NoOpinion:
            return reference
        return replace(reference, values={**reference.values, **settled})

    def _with_rounding(
        self, exact: Reference, inputs: Values, outputs: Values, criteria: Criteria
    ) -> Judgement | None:
        """The judgement under limits that allow for how far fp32's rounding moves each tensor."""
        moved = {name: 0.0 for name, value in exact.values.items() if not is_exact(value)}
        found, is_quantized = None, PRECISIONS[criteria.precision].quantized
        draws = _DRAWS_WHEN_QUANTIZED if is_quantized else _DRAWS
        for seed in range(1, draws + 1) if moved else ():
            try:
                noisy = Opinion.in_float64(self.reference_model, seed).on(inputs)
            except NoOpinion:
                break
            moved = {n: max(moved[n], moved_by(noisy.get(n), exact.values[n])) for n in moved}
            found = self.against(replace(exact, rounding=moved), inputs, outputs, criteria)
            assert found.accuracy is not None
            is_far = found.accuracy.rel_l2 > _WORTH_ANOTHER_DRAW * max(moved.values())
            if found.passed or (is_far and not is_quantized):
                break
        return found

    def _doubted_operator(
        self, inputs: Values, first: Reference, second: Reference, precision: str
    ) -> str | None:
        """Where the two opinions part at an operator whose float64 result may be the wrong one."""
        from .own_operators import is_trusted

        if first.values and self.against(second, inputs, first.values, Criteria(precision)).passed:
            return None
        model = self.reference_model.model()
        nodes = list(model.skeleton.graph.node)
        with suppress(NoOpinion):
            used = {*model.outputs, *(name for node in model.nodes for name in node.inputs)}
            made = [name for node in nodes for name in node.output if name and name in used]
            ours = Opinion.in_float64(self.reference_model.with_outputs(made)).on(inputs)
            theirs = Opinion.of_onnx_runtime(self.reference_model.with_outputs(made)).on(inputs)
            limit = PRECISIONS[precision].tolerance
            apart = {n for n in ours if n in theirs and relative_error(theirs[n], ours[n]) > limit}
            nodes = [node for node in nodes if apart.intersection(node.output)][:1] or nodes
        doubted = (node for node in nodes if not is_trusted(node, model.opset or 0))
        return next((node.op_type for node in doubted), None)


def _overflows(first: Reference, second: Reference) -> bool:
    """Whether fp32 has infinities that float64 lacks. Where they begin is then a build's choice."""
    shared = [name for name in first.values if name in second.values]
    return any(
        not is_finite(first.values[name])
        and np.isinf(first.values[name]).sum() > np.isinf(second.values[name]).sum()
        for name in shared
    )


def _on_overruling(by_first: Judgement | None) -> str:
    if by_first is None or by_first.accuracy is None or by_first.passed:
        return ""
    return f"{by_first.accuracy.reference} gives other outputs, but float64 sides with this build"


def _by_one_opinion(by_first: Judgement | None, first: Reference, second: Reference) -> Judgement:
    """The judgement where float64 gives no second opinion."""
    if by_first is None or by_first.accuracy is None:
        reasons = dict.fromkeys(filter(None, (first.weakness, second.weakness)))
        return Judgement(None, " Also, ".join(reasons))
    if by_first.passed and all(each.rel_l2 == 0 for each in by_first.accuracy.tensors):
        reason = f"{first.name} gives the very same bits, and may share kernels."
        return replace(by_first, weakness=first.weakness or f"{reason} Also, {second.weakness}")
    if by_first.passed:
        note = f"the reference shares kernels with this backend, and {second.weakness}"
        return replace(by_first, note=note)
    if math.isinf(by_first.accuracy.rel_l2):  # no rounding explains NaN or another shape
        return by_first
    return replace(by_first, doubt=second.weakness or "")
