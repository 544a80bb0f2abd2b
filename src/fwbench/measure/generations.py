"""Decides which replicates of a comparison are forked, and from which parents."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from ..execution.forks import Parent
from ..stats.intervals import LEAST_INHERITED
from .side import Side

# Of the two live generations, the one that base is forked from and the one that the heads are.
# Crossing them shows how far the two parents of each side differ.
_PAIRINGS = ((0, 1), (1, 0), (0, 0), (1, 1))
MOST_FORKED_REPLICATES = 8
# Until so many have been timed, a fork is taken to save the whole launch.
_FORKS_THAT_SHOW_THEIR_COST = 3


@dataclass(frozen=True)
class Origin:
    """Where one side's process comes from in one replicate."""

    generation: int
    """The number of the fresh process that it is, or is a fork of."""
    parent: Parent | None = None


class Generations:
    """Two replicates of fresh processes leave two parents a side, and the next ones are forks.

    A fork saves an import, but widens the interval. So the longer the import takes, the more forks
    a parent gets, and where it is quick all replicates are fresh.

    A spare parent serves one fork, which so shares its import with no other replicate.
    """

    def __init__(self) -> None:
        self._live: list[dict[Side, Origin]] = []
        self._spares: list[dict[Side, Origin]] = []
        self._count = self._forked = self._spares_used = 0
        self._starts: dict[bool, list[float]] = {False: [], True: []}
        """The seconds to the first step, of fresh replicates and of forked ones."""
        self._launch = 0.0
        """The seconds in which the last fresh replicate's processes started and imported."""
        self._rest = 0.0
        """The seconds of the last replicate after its first step."""

    def fresh(self, sides: Sequence[Side], leave_parents: bool) -> dict[Side, Origin]:
        self._count += 1
        if leave_parents and len(self._live) == 2:
            self.close()
        # Only a worker that leaves a parent makes its model's imports while the spares do.
        if not (leave_parents and (self._forks_wanted or self._spares)):
            return dict.fromkeys(sides, Origin(self._count))
        self._live.append({side: Origin(self._count, Parent()) for side in sides})
        return self._live[-1]

    def spares(self, sides: Sequence[Side], count: int) -> list[dict[Side, Origin]]:
        """New parents in place of the last spares. They must import beside the fresh processes."""
        _close(self._spares)
        numbers = range(self._count + 1, self._count + 1 + count)
        self._spares = [{side: Origin(each, Parent()) for side in sides} for each in numbers]
        self._count, self._spares_used = self._count + count, 0
        return self._spares

    def next_spare(self) -> dict[Side, Origin] | None:
        while self._spares_used < len(self._spares):
            spare = self._spares[self._spares_used]
            self._spares_used += 1
            if all(each.parent and each.parent.is_ready for each in spare.values()):
                return spare
        return None

    def forked(self, base: Side, heads: Sequence[Side]) -> dict[Side, Origin] | None:
        """From the live parents. `None` if it is time for fresh processes."""
        if len(self._live) < 2 or self._forked >= self._forks_wanted:
            return None
        of_base, of_heads = (self._live[at] for at in _PAIRINGS[self._forked % len(_PAIRINGS)])
        self._forked += 1
        return {base: of_base[base], **{head: of_heads[head] for head in heads}}

    def took(self, launch: float, start: float, rest: float, forked: bool) -> None:
        """The seconds that a replicate took up to its first step, with its launch, and after it."""
        self._starts[forked].append(start)
        self._rest = rest
        if not forked:
            self._launch = launch

    @property
    def _forks_wanted(self) -> int:
        """Of two parents. `cluster` is the size with the least variance for its cost.

        Each fork adds a degree of freedom too, so in simulation twice its forks decide soonest.
        """
        # The first also made the model and its reference.
        fresh, forked = self._starts[False][1:], self._starts[True]
        if not fresh:
            return MOST_FORKED_REPLICATES
        if len(forked) < _FORKS_THAT_SHOW_THEIR_COST:
            fresh, forked = fresh[-1:], [fresh[-1] - self._launch]
        saved = max(0.0, median(fresh) - median(forked)) / (1 + len(self._spares))
        cluster = math.sqrt(saved / (median(forked) + self._rest) * (1 / LEAST_INHERITED - 1))
        return min(max(0, int(4 * (cluster - 1))), MOST_FORKED_REPLICATES)

    def close(self) -> None:
        _close([*self._live, *self._spares])
        self._live, self._forked, self._spares_used = [], 0, len(self._spares)


def _close(generations: Sequence[Mapping[Side, Origin]]) -> None:
    for generation in generations:
        for origin in generation.values():
            assert origin.parent is not None
            origin.parent.close()
