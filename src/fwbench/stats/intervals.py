"""Confidence intervals and verdicts, from one log ratio for each replicate.

A replicate is one new process for each side. The process is the statistical unit, never a sample.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

_TRIMMED_TURNS = 0.2
_LEAST_TURNS_TO_BE_CLEAR = 4
_TRIMMED_REPLICATES = 0.15
# How many beyond the least number there must be before any is trimmed, so that enough are left.
_REPLICATES_TO_SPARE = 2
# Forks are taken to inherit at least this share of the variance. MXNet shows a third of it.
LEAST_INHERITED = 0.2
# They are dense near 0 for the long tails of few degrees of freedom, and near the end for many.
_ANGLES = np.sort(np.append(np.geomspace(1e-15, 0.1, 2000), np.linspace(0, math.pi / 2, 8000)))

Ancestry = Sequence[tuple[int, int]]
"""For each replicate, a number for base's parent and one for head's."""


@dataclass(frozen=True)
class Estimate:
    """A log ratio, and the half-width of its confidence interval."""

    centre: float
    margin: float

    @property
    def ratio(self) -> float:
        return math.exp(self.centre)

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.margin > 50:  # infinite, or too wide to write down
            return None
        return math.exp(self.centre - self.margin), math.exp(self.centre + self.margin)

    def widened(self, share: float) -> "Estimate":
        return Estimate(self.centre, self.margin + math.log1p(share))

    def verdict(self, threshold: float) -> Literal["slower", "faster", "same", "inconclusive"]:
        """A change must be significant, and larger than the threshold."""
        low, high = self.interval or (0.0, math.inf)
        if low > 1 and self.ratio > 1 + threshold:
            return "slower"
        if high < 1 and self.ratio < 1 - threshold:
            return "faster"
        return "same" if 1 - threshold <= low and high <= 1 + threshold else "inconclusive"


def replicate_log_ratio(base: Sequence[float], head: Sequence[float]) -> float:
    """One replicate's log ratio, from the medians of turns that were taken in the same rounds.

    The mean is trimmed, since a burst of other work spoils single turns.
    """
    ratios = np.sort(np.log(np.divide(head, base)))
    cut = round(_TRIMMED_TURNS * len(ratios))
    return float(ratios[cut : len(ratios) - cut].mean())


def variance_from_turns(base: Sequence[float], head: Sequence[float]) -> float:
    """The variance that the luck of its turns gives to `replicate_log_ratio`."""
    ratios = np.log(np.divide(head, base)).tolist()
    if len(ratios) < 2:
        return 0.0
    cut = min(round(_TRIMMED_TURNS * len(ratios)), (len(ratios) - 2) // 2)
    return _trimmed_mean(ratios, cut)[1] ** 2


def variance_of_a_replicate(log_ratios: Sequence[float]) -> float:
    """As it counts in the interval, and so without the replicates that would be trimmed."""
    cuts = {0, int(_TRIMMED_REPLICATES * len(log_ratios))}
    return len(log_ratios) * min(_trimmed_mean(log_ratios, cut)[1] for cut in cuts) ** 2


def ratio_is_clear(base: Sequence[float], head: Sequence[float]) -> bool:
    """Whether these turns give one replicate's ratio to 4%, or to a quarter of a larger change."""
    if len(base) < _LEAST_TURNS_TO_BE_CLEAR:
        return False
    ratios = np.log(np.divide(head, base)).tolist()
    found = trimmed_interval(ratios, round(_TRIMMED_TURNS * len(ratios)), 0.1)
    return found.margin <= max(0.04, abs(found.centre) / 4)


def least_replicates(error_rate: float) -> int:
    """The fewest replicates on which a verdict is given.

    Processes often fall into a fast and a slow kind. A replicate then has base fast and head slow
    up to one time in four, and a few of those in a row look significant to a t-test.
    """
    return math.ceil(math.log(2 / error_rate, 4) + 0.5)


def paired(
    log_ratios: Sequence[float], error_rate: float, ancestry: Ancestry = (), may_trim: bool = True
) -> Estimate:
    """A sequential confidence interval: a t-interval that may be looked at after every replicate.

    One odd process would keep a plain interval wide for long, so later looks take a trimmed one
    where that is narrower. It is wider where replicates share parents.

    `may_trim` must be false where an odd replicate may be the only one that met a slow input.
    """
    count, first = len(log_ratios), least_replicates(error_rate)
    if count < first:
        return Estimate(float(np.mean(log_ratios)), math.inf)
    level = _level(count, error_rate)
    cuts = [0]
    if may_trim and count >= first + _REPLICATES_TO_SPARE:
        cuts.append(max(1, int(_TRIMMED_REPLICATES * count)))
    estimates = (trimmed_interval(log_ratios, cut, level) for cut in cuts)
    best = min(estimates, key=lambda each: each.margin)
    widening = _widening_for_forks(log_ratios, ancestry, level) if ancestry else 1.0
    return Estimate(best.centre, best.margin * widening)


def margin_of_unit_spread(count: int, error_rate: float) -> float:
    """The half-width that `paired` gives to so many replicates with a standard deviation of 1."""
    return _t_quantile(count - 1, _level(count, error_rate)) / math.sqrt(count)


def _level(count: int, error_rate: float) -> float:
    """The significance level of each interval at the look after `count` replicates.

    These sum to more than the error rate, as in a group sequential test: a look that errs mostly
    follows one that erred. The chance that any errs is held to the rate by simulation, in
    tests/stats/test_intervals.py, and not by a proof.
    """
    beyond_the_least = count - least_replicates(error_rate)
    if beyond_the_least < _REPLICATES_TO_SPARE:
        return error_rate * (count - beyond_the_least) / (count * (count + 1))
    return error_rate / (2 * (count + 1))


def _widening_for_forks(values: Sequence[float], ancestry: Ancestry, error_rate: float) -> float:
    """By how much an interval must grow, since forks of one parent are partly alike.

    The variance grows by the design effect of a cluster sample (Kish, 1965). The degrees of freedom
    fall from the replicates' to the parents', as far as the parents explain the spread.
    """
    count, spread = len(values), np.var(values, ddof=1)
    of_sides = np.array(ancestry).T
    members = np.hstack([side[:, None] == np.unique(side) for side in of_sides]).astype(float)
    effects, _, rank, _ = np.linalg.lstsq(members, values, rcond=None)
    if rank == count or spread == 0:
        explained = 0.0
    else:
        unexplained = np.sum((values - members @ effects) ** 2) / (count - rank)
        explained = max(0.0, 1 - unexplained / spread)
    forks_alike = np.sum(members.sum(axis=0) ** 2) / (2 * count)
    design_effect = 1 + (forks_alike - 1) * max(explained, LEAST_INHERITED)
    freedom = count - 1 - explained * (count - rank)
    fewer = _t_quantile(freedom, error_rate) / _t_quantile(count - 1, error_rate)
    return float(fewer * math.sqrt(design_effect * (count - 1) / (count - design_effect)))


def trimmed_interval(log_ratios: Sequence[float], cut: int, error_rate: float) -> Estimate:
    """Confidence interval of a trimmed mean (Tukey and McLaughlin, 1963).

    It leaves out `cut` values at each end. With none cut it is Student's interval.
    """
    centre, error = _trimmed_mean(log_ratios, cut)
    return Estimate(centre, error * _t_quantile(len(log_ratios) - 2 * cut - 1, error_rate))


def _trimmed_mean(values: Sequence[float], cut: int) -> tuple[float, float]:
    """It, and its standard error."""
    kept = np.sort(values)[cut : len(values) - cut]
    winsorised = np.clip(values, kept[0], kept[-1])
    error = math.sqrt(winsorised.var() * len(values) / (len(kept) * (len(kept) - 1)))
    return float(kept.mean()), error


def unpaired(base: Sequence[float], head: Sequence[float], error_rate: float) -> Estimate:
    """Welch's interval, from each process's median. A side with one process borrows a variance."""
    sides = [np.log(base), np.log(head)]
    centre = float(sides[1].mean() - sides[0].mean())
    several = [side for side in sides if len(side) > 1]
    if not several:
        return Estimate(centre, math.inf)
    parts = [(side if len(side) > 1 else several[0]).var(ddof=1) / len(side) for side in sides]
    if sum(parts) == 0:  # copies of one process
        return Estimate(centre, math.inf)
    freedom = len(several[0]) - 1.0
    if len(several) == 2:
        freedom = sum(parts) ** 2 / sum(
            p**2 / (len(s) - 1) for p, s in zip(parts, sides, strict=True)
        )
    return Estimate(centre, math.sqrt(sum(parts)) * _t_quantile(freedom, error_rate))


@lru_cache(maxsize=1024)
def _t_quantile(degrees_of_freedom: float, error_rate: float) -> float:
    """Two-sided. Importing scipy for it would take a twentieth of a quick verdict's time.

    With t = sqrt(freedom) / tan(angle), the angle's density is sin(angle) ** (freedom - 1).
    """
    with np.errstate(under="ignore"):
        density = np.sin(_ANGLES) ** (degrees_of_freedom - 1)
    tails = np.cumsum((density[1:] + density[:-1]) * np.diff(_ANGLES))
    angle = np.interp(error_rate * tails[-1], tails, _ANGLES[1:])
    return math.sqrt(degrees_of_freedom) / math.tan(angle)
