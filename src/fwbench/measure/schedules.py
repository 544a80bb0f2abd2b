"""The schedules of sampling: for a worker by itself, and for interleaved ones."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..execution.messages import Turn
from ..stats.intervals import ratio_is_clear
from ..stats.stopping import StoppingCriterion, Turns, median_is_known, medians_are_known
from .sampling import Sampler, Schedule, WarmUp

LEAST_TURNS = 3


@dataclass(frozen=True)
class ContinuousSampling(Schedule):
    """One worker runs until its median is known. It idles only while its samples are looked at."""

    TURNS_BEFORE_CONVERGING = 10
    WARM_UP_SHARE = 0.3
    # The first step after a pause is slow, which matters where steps are shorter than this.
    LEAD_IN_BELOW = 0.01
    pausing = False

    budget: float
    accelerator: bool

    @property
    def turn_seconds(self) -> float:
        """A card's clock takes longer to answer to load than a processor's."""
        return 0.1 if self.accelerator else 0.05

    @property
    def warm_up(self) -> WarmUp:
        budget = self.WARM_UP_SHARE * self.budget
        return WarmUp(budget, min(self.turn_seconds, budget / 5), self.pausing)

    @classmethod
    def of(cls, samplers: Sequence[Sampler]) -> "ContinuousSampling":
        plan = samplers[0].trial.plan
        return cls(plan.options.budget, plan.runtime.hardware.accelerator)

    def criterion(self, sampler: Sampler) -> StoppingCriterion:
        def is_known(turns: Turns) -> bool:
            if sampler.order:
                return medians_are_known(sampler.timing, len(sampler.order))
            return median_is_known(turns)

        least_seconds = self.TURNS_BEFORE_CONVERGING * self.turn_seconds
        return StoppingCriterion(
            sampler.options.iterations, self.budget, is_known, LEAST_TURNS, least_seconds
        )

    def turn(self, sampler: Sampler, elapsed: float) -> Turn:
        options = sampler.options
        lead_in = int(sampler.pace < self.LEAD_IN_BELOW and options.warmup != 0)
        if options.iterations is not None:
            return Turn(sampler.steps_for_a_second(options.iterations), lead_in=lead_in)
        # Turns get longer as samples pile up, since looking at them takes longer too.
        seconds = max(self.turn_seconds, elapsed / 10)
        return Turn(1, min(seconds, self.budget - elapsed), lead_in)


class InterleavedSampling(Schedule):
    """Workers take equally many short turns, so that all of them see the same machine."""

    TURN_SECONDS = 0.01
    MOST_ROUNDS_FOR_ITERATIONS = 25
    SHARE_FOR_WARM_UP = 0.25
    # The other side has emptied the caches, which matters where steps are shorter than this.
    COLD_CACHES_MATTER_BELOW = 0.05
    SHARE_OF_LONG_LEAD_INS = 0.25
    # With fewer, going through many input samples would take mostly lead-in steps.
    LEAST_STEPS_AFTER_A_LEAD_IN = 4

    def __init__(
        self,
        seconds: float,
        samplers: Sequence[Sampler],
        pass_seconds: float = 0.0,
        draw_seconds: float = 0.0,
        in_step: bool = False,
    ) -> None:
        """It lasts about `seconds`, unless `--iterations` says how many steps to take.

        While input samples are left it goes on for `draw_seconds`, and for as long as it is on
        course to reach the last one within `pass_seconds`. With `in_step`, all workers take
        equally many steps, since a state that grows would slow the quicker one down.
        """
        self._pass_seconds, self._draw_seconds = pass_seconds, draw_seconds
        self.warm_up = WarmUp(self.SHARE_FOR_WARM_UP * seconds, self.TURN_SECONDS)
        self._in_step = in_step
        if in_step and samplers:
            steps = max(1, int(self.TURN_SECONDS / max(each.pace for each in samplers)))
            self.warm_up = replace(self.warm_up, steps_per_turn=steps)
        counts = [each.options.iterations for each in samplers if each.options.iterations]
        self._samplers = samplers
        self._seconds = 0.0 if counts else seconds
        self._rounds = min(self.MOST_ROUNDS_FOR_ITERATIONS, *counts) if counts else LEAST_TURNS

    def criterion(self, sampler: Sampler) -> StoppingCriterion:
        seconds = self._seconds
        if 0 < sampler.steps_kept < len(sampler.order):
            on_course = self._pass_seconds * sampler.steps_kept / len(sampler.order)
            seconds = max(seconds, self._draw_seconds, on_course)
        return StoppingCriterion(sampler.options.iterations, seconds, least_turns=self._rounds)

    def turn(self, sampler: Sampler, elapsed: float) -> Turn:
        lead_in = 0
        if sampler.pace < self.COLD_CACHES_MATTER_BELOW:
            # Its length varies, or a stall in every tenth step could always fall into it.
            lead_in = 2 if random.SystemRandom().random() < self.SHARE_OF_LONG_LEAD_INS else 1
        if sampler.options.iterations is None and (sampler.order or self._in_step):
            return Turn(self.steps_on_samples, lead_in=lead_in)
        if sampler.options.iterations is None:
            return Turn(1, self.TURN_SECONDS, lead_in)
        share, left_over = divmod(sampler.options.iterations, self._rounds)
        return Turn(share + 1 if len(sampler.turns) < left_over else share, lead_in=lead_in)

    @cached_property
    def steps_on_samples(self) -> int:
        """Samples differ in cost, so all sides take the same ones in each round."""
        slowest = max(each.seconds_per_step for each in self._samplers)
        has_lead_in = slowest < self.COLD_CACHES_MATTER_BELOW
        least = self.LEAST_STEPS_AFTER_A_LEAD_IN if has_lead_in else 1
        return max(least, int(self.TURN_SECONDS / slowest))


class SideBySideSampling(InterleavedSampling):
    """Workers take short turns until the median of each is known. They pool their budgets."""

    # Turns get longer as samples pile up, since looking at them takes longer too.
    SHARE_OF_THE_TIME_SO_FAR = 0.02

    def __init__(self, samplers: Sequence[Sampler]) -> None:
        super().__init__(sum(each.options.budget for each in samplers), samplers)
        alone = ContinuousSampling.of(samplers).warm_up
        self.warm_up = WarmUp(ContinuousSampling.WARM_UP_SHARE * self._budget, alone.turn_seconds)

    @property
    def _budget(self) -> float:
        return sum(each.options.budget for each in self._samplers if not each.trial.failure)

    def criterion(self, sampler: Sampler) -> StoppingCriterion:
        alone = ContinuousSampling.of([sampler]).criterion(sampler)
        least_seconds = len(self._samplers) * alone.least_seconds
        return replace(alone, budget=self._budget, least_seconds=least_seconds)

    def turn(self, sampler: Sampler, elapsed: float) -> Turn:
        turn = super().turn(sampler, elapsed)
        if sampler.options.warmup == 0:
            turn = replace(turn, lead_in=0)
        if sampler.options.iterations is not None:
            return turn
        # A quick case gets as much time as a slow one takes for its one step.
        slowest = max(each.pace for each in self._samplers if not each.trial.failure)
        grown = self.SHARE_OF_THE_TIME_SO_FAR * elapsed / len(self._samplers)
        return replace(turn, seconds=max(self.TURN_SECONDS, slowest, grown))


class BriefSampling(InterleavedSampling):
    """A single operator's step is short, so a brief look can still hold many turns."""

    TURN_SECONDS = 0.003
    LEAST_SECONDS = 0.06

    def __init__(self, most_seconds: float, samplers: Sequence[Sampler]) -> None:
        super().__init__(most_seconds, samplers)
        self.warm_up = WarmUp(min(self.warm_up.budget, self.LEAST_SECONDS / 2), self.TURN_SECONDS)

    def criterion(self, sampler: Sampler) -> StoppingCriterion:
        usual = super().criterion(sampler)
        return replace(usual, has_converged=self._ratio_is_clear, least_seconds=self.LEAST_SECONDS)

    def _ratio_is_clear(self, _: Turns) -> bool:
        medians = [each.medians for each in self._samplers if not each.trial.failure]
        return len(medians) < 2 or ratio_is_clear(*medians)
