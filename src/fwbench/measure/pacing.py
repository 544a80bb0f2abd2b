"""Keeps what the replicates of a comparison have cost, and how noisy their turns were."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from ..results.metrics import LATENCY
from ..stats.forecast import Noise
from ..stats.intervals import variance_from_turns
from .sampling import Sampler
from .schedules import LEAST_TURNS
from .side import Side
from .token_times import parts_of


class Pacing:
    """The measured costs and variances, by which time is split between turns and replicates."""

    def __init__(self) -> None:
        self.sampled: list[float] = []
        """The seconds for which each replicate sampled, on all sides together."""
        self.least_rounds_seconds = math.inf
        """For the fewest rounds that a replicate may have, if nothing else sets its length."""
        self._overheads: list[float] = []
        self._from_turns: dict[tuple[Side, str], list[float]] = defaultdict(list)

    @property
    def overhead(self) -> float:
        """A replicate's other seconds. The first also makes the model and its reference."""
        return fmean(self._overheads[1:] or self._overheads)

    def add(self, samplers: Mapping[Side, Sampler], seconds: float) -> None:
        """Count a replicate that took `seconds` in all."""
        self.sampled.append(sum(turn.seconds for e in samplers.values() for turn in e.turns))
        self._overheads.append(max(0.0, seconds - self.sampled[-1]))

    def add_turns(self, head: Side, of_base: Sampler, own: Sampler) -> None:
        """Only turns that pair up on one input tell their noise from that of the processes."""
        if of_base.order or own.order or len(of_base.turns) != len(own.turns):
            return
        self.least_rounds_seconds = LEAST_TURNS * self.sampled[-1] / len(own.turns)
        sides = _medians(of_base), _medians(own)
        for name in sides[0].keys() & sides[1].keys():
            variance = variance_from_turns(sides[0][name], sides[1][name])
            self._from_turns[head, name].append(variance)

    def noise(self, head: Side, metric: str, log_ratios: Sequence[float]) -> Noise:
        return Noise.of(log_ratios, self._from_turns[head, metric], self.sampled)


def _medians(sampler: Sampler) -> dict[str, list[float]]:
    """Each turn's, of the latency and of its parts."""
    by_turn = [parts_of(each) for each in sampler.turns]
    of_parts = {name: [median(each[name]) for each in by_turn] for name in by_turn[0]}
    return {LATENCY.name: sampler.medians, **of_parts}
