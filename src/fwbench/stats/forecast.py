"""How many replicates a verdict still needs, and how long each should sample to get there first."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .intervals import Estimate, least_replicates, margin_of_unit_spread, variance_of_a_replicate

# Until replicates show otherwise, processes are taken to differ by 1%, as they commonly do.
_USUAL_VARIANCE_OF_PROCESSES = 0.01**2
_MOST_REPLICATES = 4096
# What forks add to the variance is overstated while there are few parents.
_MOST_WIDENING = 2.0
_LENGTHENINGS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32)


@dataclass(frozen=True)
class Noise:
    """The variance of a replicate's log ratio is `of_processes + of_turns / seconds`."""

    of_processes: float
    of_turns: float
    so_far: float
    """That of the replicates which were taken."""

    @classmethod
    def of(
        cls, log_ratios: Sequence[float], from_turns: Sequence[float], seconds: Sequence[float]
    ) -> "Noise":
        """Each replicate has sampled for `seconds`, and its turns give it a variance."""
        count = len(log_ratios)
        of_turns = 0.0
        if len(from_turns) == count:
            rates = np.multiply(from_turns, seconds)
            # A replicate that met a burst gets trimmed, so it should not lengthen all the others.
            of_turns = float(np.minimum(rates, np.quantile(rates, 0.9)).mean())
        explained = of_turns * float(np.mean(np.reciprocal(seconds)))
        seen = variance_of_a_replicate(log_ratios) if count > 1 else 0.0
        unexplained = max(0.0, seen - explained)
        of_processes = (_USUAL_VARIANCE_OF_PROCESSES + (count - 1) * unexplained) / count
        return cls(of_processes, of_turns, of_processes + explained)

    @classmethod
    def behind(cls, estimate: Estimate, replicates: int, error_rate: float) -> "Noise":
        """For a figure of which only the interval is known."""
        variance = (estimate.margin / margin_of_unit_spread(replicates, error_rate)) ** 2
        return cls(variance, 0.0, variance)


@dataclass(frozen=True)
class OpenRatio:
    """A metric's ratio whose interval gives no verdict yet."""

    name: str
    estimate: Estimate
    replicates: int
    noise: Noise
    threshold: float
    error_rate: float

    @property
    def is_past_its_threshold(self) -> bool:
        return self.estimate.ratio > 1 + self.threshold

    @property
    def needed_margin(self) -> float:
        """An estimate near the threshold is taken to move away, as far as it is still free to."""
        distance, limit = abs(self.estimate.centre), math.log1p(self.threshold)
        if distance > limit:
            return distance
        return max(limit - distance, min(limit / 2, self.estimate.margin / 4))

    def replicates_left(self, seconds: float) -> float:
        """Until its verdict, if each samples for `seconds`."""
        done, noise = self.replicates, self.noise
        first = max(done + 1, least_replicates(self.error_rate))
        each = noise.of_processes + noise.of_turns / seconds
        allowed = self.needed_margin**2 / self._widening()

        def excess(count: int) -> float:
            variance = (done * noise.so_far + (count - done) * each) / count
            return variance * margin_of_unit_spread(count, self.error_rate) ** 2 / allowed

        def decides(count: int) -> bool:
            return count >= first and excess(count) <= 1

        most = max(_MOST_REPLICATES, first)
        if not decides(most):
            return most * excess(most) - done
        return bisect_left(range(most), True, key=decides) - done

    def _widening(self) -> float:
        if math.isinf(self.estimate.margin):
            return 1.0
        shown = Noise.behind(self.estimate, self.replicates, self.error_rate).so_far
        return min(max(shown / self.noise.so_far, 1.0), _MOST_WIDENING)


@dataclass(frozen=True)
class Forecast:
    """The quickest way to a verdict on every open ratio."""

    sampling_seconds: float
    """For each further replicate."""
    seconds_left: float
    last: OpenRatio
    """The ratio that will take longest."""


def forecast(
    ratios: Sequence[OpenRatio], overhead: float, shortest: float, longest: float, budget: float
) -> Forecast:
    """A replicate costs `overhead` seconds, and samples for between `shortest` and `longest`.

    The verdicts that `budget` seconds can give come first, before any that it cannot.
    """

    def times(seconds: float) -> list[float]:
        return [each.replicates_left(seconds) * (overhead + seconds) for each in ratios]

    def cost(seconds: float) -> tuple[int, float]:
        in_time = [each for each in left[seconds] if each <= budget]
        return -len(in_time), max(in_time or left[seconds])

    choices = sorted({max(shortest, min(shortest * each, longest)) for each in _LENGTHENINGS})
    left = {seconds: times(seconds) for seconds in choices}
    best = min(choices, key=cost)
    return Forecast(best, max(left[best]), ratios[left[best].index(max(left[best]))])
