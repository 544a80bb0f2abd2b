"""Shares a sweep's time among its kinds of case, of which some take far longer to build."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

_Case = TypeVar("_Case")
# A pack cannot be cut short, so this is about how far one can overrun the budget.
_SECONDS_FOR_A_PACK = 4.0
_MOST_GROWTH = 2


@dataclass(eq=False)
class _Lane(Generic[_Case]):
    cases: Iterator[_Case]
    seconds: float = 0.0
    next_size: int = 1


def in_packs(lanes: Iterable[Iterator[_Case]], largest: int) -> Iterator[list[_Case]]:
    """Each pack comes from the lane on whose packs the caller has so far spent the least time.

    A lane's packs grow towards `largest` for as long as they are quick.
    """
    left = [_Lane(cases) for cases in lanes]
    while left:
        lane = min(left, key=lambda each: each.seconds)
        pack = list(islice(lane.cases, lane.next_size))
        if not pack:
            left.remove(lane)
            continue
        began = time.monotonic()
        yield pack
        seconds = time.monotonic() - began
        lane.seconds += seconds
        growth = _SECONDS_FOR_A_PACK / max(seconds, _SECONDS_FOR_A_PACK / _MOST_GROWTH)
        lane.next_size = min(max(1, int(len(pack) * growth)), largest)
