"""Finds the highest rate that meets some bounds on latency, when each look at a rate is noisy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..results.rate_search import RateVerdict
from .queues import SECTIONS, Figure, Requests, in_the_long_run, utilisation

NARROW_ENOUGH = 0.05
_LEAST_LOOK = 5 * SECTIONS
# Of one look. A search takes dozens, of which several are near enough to the answer to err.
_ERROR_RATE = 0.002
# A lower end is taken back only for a real doubt, and not for the luck of a second analysis.
_ERROR_RATE_OF_A_REVIEW = 0.2
_GOLDEN = (math.sqrt(5) - 1) / 2
# A rate that has been tried stands in for a new one, if it is within this share of the interval.
_NEAR = 0.1
_ROOM_ABOVE = 1.5
# Shares of the time that is left: a look within the first is cheap, and none exceeds the second.
_CHEAP, _LONGEST_LOOK = 0.05, 0.3
# With fewer requests than this at work on average, a lower rate would hardly change their times.
_NEARLY_IDLE = 0.1


@dataclass(frozen=True)
class Bound:
    """The most that a figure of the latencies may be, and how many requests that figure needs."""

    figure: Figure
    most: float
    least_requests: int


def verdict_on(
    requests: Requests,
    bounds: Sequence[Bound],
    at_other_rates: Sequence[Requests] = (),
    error_rate: float = _ERROR_RATE,
) -> RateVerdict:
    """A rate meets them if the callers keep up, and they hold both so far and in the long run."""
    if len(requests.due) < _LEAST_LOOK:
        return "undecided"
    busy = utilisation(requests, error_rate)
    if busy.centre > busy.margin:
        return "misses"
    others = [each for each in at_other_rates if len(each.due) >= _LEAST_LOOK]
    found = in_the_long_run(requests, [each.figure for each in bounds], error_rate, others)
    excesses = [(busy.centre, busy.margin)]
    for bound, estimate in zip(bounds, found, strict=True):
        excesses.append((estimate.centre - math.log(bound.most), estimate.margin))
    if any(excess > margin for excess, margin in excesses):
        return "misses"
    will_hold = all(excess + margin <= 0 for excess, margin in excesses)
    have_held = all(each.figure(requests.latencies) <= each.most for each in bounds)
    return "meets" if will_hold and have_held and not requests.is_overloaded else "undecided"


class RateBracket:
    """Narrows the interval between the highest rate that meets the bounds and the lowest to miss.

    Bisection would stall on a rate close to the answer, which no number of requests decides. So
    two rates inside the interval are sampled in turn: one of them is far from the answer.

    A few requests are enough to steer by. Only the lower end needs all that the bounds ask for.
    """

    def __init__(self, bounds: Sequence[Bound], capacity: float) -> None:
        """`capacity` is a guess of the most that can be served at all."""
        self.least_requests = max(each.least_requests for each in bounds)
        self._served: dict[float, Requests] = {}
        self._verdicts: dict[float, RateVerdict] = {}
        self._judged_after: dict[float, int] = {}
        """How many requests all rates had had at each one's verdict."""
        self._bounds, self._capacity = bounds, capacity
        self._is_too_slow_when_idle = False

    def narrow(
        self, offer: Callable[[float, int], Requests], seconds_left: Callable[[], float]
    ) -> None:
        """`offer` sends so many more requests at a rate, and gives all that the rate has had."""
        while not self.has_converged:
            left = max(0.0, seconds_left())
            rate, count = self._next_look(left)
            if count > rate * left:
                if self.requests:
                    return
                count = max(1, int(rate * left))
            self._record(offer(rate, count))

    @property
    def requests(self) -> dict[float, int]:
        """How many each rate has had."""
        return {rate: len(each.services) for rate, each in self._served.items()}

    def verdict(self, rate: float) -> RateVerdict:
        is_too_soon = self._verdicts[rate] == "meets" and self._lacking(rate)
        return "undecided" if is_too_soon else self._verdicts[rate]

    @property
    def lowest_missed(self) -> float | None:
        return min((e for e in self._verdicts if self.verdict(e) == "misses"), default=None)

    @property
    def highest_met(self) -> float | None:
        return max((each for each in self._promising() if not self._lacking(each)), default=None)

    @property
    def has_converged(self) -> bool:
        return self._is_too_slow_when_idle or self._is_narrow(self.highest_met)

    def _record(self, requests: Requests) -> None:
        rate, services = requests.rate, requests.services
        self._served[rate] = requests
        self._verdicts[rate] = self._judge(rate, _ERROR_RATE)
        # Later requests may have met a stall that the lower end was lucky to miss.
        while (low := max(self._promising(), default=0.0)) and self._is_outdated(low):
            if self._judge(low, _ERROR_RATE_OF_A_REVIEW) != "meets":
                self._verdicts[low] = "undecided"
        if self._verdicts[rate] == "misses" and not self._promising():
            is_too_slow = any(each.figure(services) > each.most for each in self._bounds)
            self._is_too_slow_when_idle = is_too_slow and rate * services.mean() < _NEARLY_IDLE

    def _judge(self, rate: float, error_rate: float) -> RateVerdict:
        others = [each for each in self._served.values() if each.rate != rate]
        self._judged_after[rate] = sum(self.requests.values())
        return verdict_on(self._served[rate], self._bounds, others, error_rate)

    def _is_outdated(self, rate: float) -> bool:
        return sum(self.requests.values()) > 2 * self._judged_after[rate]

    def _next_look(self, left: float) -> tuple[float, int]:
        low = max(self._promising(), default=0.0)
        if low and (lacking := self._lacking(low)):
            is_cheap, is_late = lacking < _CHEAP * left * low, lacking > _LONGEST_LOOK * left * low
            if is_cheap or is_late or self._is_narrow(low):
                return low, lacking
        width = (self.lowest_missed or _ROOM_ABOVE * max(self._capacity, low)) - low
        inside = [self._near(low + share * width, width) for share in (1 - _GOLDEN, _GOLDEN)]
        rate = min(inside, key=lambda each: self.requests.get(each, 0))
        wanted = self.requests.get(rate) or min(self.least_requests, _CHEAP * left * rate)
        return rate, max(_LEAST_LOOK, int(min(wanted, _LONGEST_LOOK * left * rate)))

    def _promising(self) -> list[float]:
        """The rates that have met the bounds so far, perhaps in too few requests."""
        above = self.lowest_missed or math.inf
        return [rate for rate, said in self._verdicts.items() if said == "meets" and rate < above]

    def _lacking(self, rate: float) -> int:
        return max(0, self.least_requests - self.requests[rate])

    def _is_narrow(self, low: float | None) -> bool:
        high = self.lowest_missed
        return bool(low and high and high - low <= NARROW_ENOUGH * high)

    def _near(self, rate: float, width: float) -> float:
        tried = (each for each in self._verdicts if abs(each - rate) <= _NEAR * width)
        return next(tried, float(f"{rate:.3g}"))
