"""What a figure of latency would be in the long run, from a short stretch of Poisson arrivals.

A tail under load comes from rare bunches of arrivals, so a short stretch usually flatters it. A
simulated queue tells how lucky the arrivals were, and the measured figure is corrected by that
much. It serves only as a control variate: what the simulation lacks stays in the measured figure.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .intervals import Estimate, trimmed_interval

SECTIONS = 8
_LONG_RUN = 20_000
# So many times the median service time.
_STALL = 3

Seconds = NDArray[np.float64]
Figure = Callable[[Seconds], float]


@dataclass(frozen=True)
class Requests:
    """The requests that were served at one rate, in the order of their arrival."""

    rate: float
    callers: int
    due: Seconds
    latencies: Seconds
    services: Seconds
    """How long each kept its caller from the next request."""
    is_overloaded: bool = False
    """Whether they came faster than they were served, which may have been by chance."""

    def _while_served(self, of_others: Callable[[NDArray[np.intp]], ArrayLike]) -> Seconds:
        """For each request, the integral over its service of a function of the others at work."""
        ends = self.due + self.latencies
        starts = ends - self.services
        moments = np.concatenate([starts, ends])
        order = np.argsort(moments)
        at_work = np.cumsum(np.repeat([1, -1], len(ends))[order])[:-1]
        others = np.clip(at_work - 1, 0, self.callers - 1)
        totals = np.zeros(len(moments))
        totals[order[1:]] = np.cumsum(np.diff(moments[order]) * of_others(others))
        at_start, at_end = np.split(totals, 2)
        integrals: Seconds = at_end - at_start
        return integrals

    def services_alone(self, contention: float) -> Seconds:
        """How long each would have taken with no other at work."""
        return self._while_served(lambda others: 1 / (1 + contention * others))

    @cached_property
    def contention(self) -> float:
        """By this share of its time alone, each other request at work slows a request."""
        beside = self._while_served(lambda others: others)
        mean_others = np.divide(beside, self.services, out=beside, where=self.services > 0)

        def rise_with_others(contention: float) -> float:
            """At the right share, the times alone do not depend on the others at work."""
            return float(np.cov(self.services_alone(contention), mean_others)[0, 1])

        if rise_with_others(0) <= 0:
            return 0.0
        # A request cannot cost the others more than it would if they all took turns.
        if rise_with_others(1) >= 0:
            return 1.0
        from scipy.optimize import brentq  # it is slow to import

        return float(brentq(rise_with_others, 0, 1))

    def sections(self) -> list["Requests"]:
        """Requests in a queue are late together, so only long sections are independent."""
        edges = np.linspace(0, len(self.due), SECTIONS + 1).astype(int)
        spans = (slice(*each) for each in pairwise(edges))
        return [
            replace(self, due=self.due[e], latencies=self.latencies[e], services=self.services[e])
            for e in spans
        ]


def simulated_latencies(
    due: Seconds, services: Seconds, callers: int, contention: float = 0.0
) -> Seconds:
    """Of one queue, from which the first caller that is free takes the oldest request.

    `services` are the times that the requests would take alone.
    """
    # All requests at work advance alike, so each ends at a known total of `progress`.
    at_work: list[tuple[float, int]] = []
    ends, now, progress = [0.0] * len(due), 0.0, 0.0
    # One more, which never comes, lets the last ones end.
    requests = zip([*due.tolist(), math.inf], [*services.tolist(), 0.0], strict=True)
    for number, (arrival, service) in enumerate(requests):
        while at_work:
            slowdown = 1 + contention * (len(at_work) - 1)
            next_end = now + (at_work[0][0] - progress) * slowdown
            if arrival < next_end and len(at_work) < callers:
                progress += max(0.0, arrival - now) / slowdown
                break
            progress, ended = heapq.heappop(at_work)
            ends[ended] = now = next_end
        now = max(now, arrival)
        heapq.heappush(at_work, (progress + service, number))
    latencies: Seconds = np.array(ends) - due
    return latencies


def utilisation(requests: Requests, error_rate: float) -> Estimate:
    """The log of the share of their time that callers need. From 1 up, the queue only grows."""
    logs = [
        math.log(each.services.mean() * each.rate / each.callers)
        for each in (requests, *requests.sections())
    ]
    return _sectioned(logs, error_rate)


def in_the_long_run(
    requests: Requests,
    figures: Sequence[Figure],
    error_rate: float,
    at_other_rates: Sequence[Requests] = (),
) -> list[Estimate]:
    """The log of each figure.

    One stretch may miss a rare stall, so the service times at other rates count too. A rate may
    also have stalls of its own, so each interval holds the figure of this stretch alone.
    """
    corrected = partial(_corrected, np.random.default_rng(len(requests.due)), figures)
    whole = corrected([requests, *at_other_rates], SECTIONS * _LONG_RUN)
    by_itself = corrected([requests], SECTIONS * _LONG_RUN) if at_other_rates else whole
    sections = zip(*(each.sections() for each in (requests, *at_other_rates)), strict=True)
    logs = zip(whole, *(corrected(each, _LONG_RUN) for each in sections), strict=True)
    return [
        _holding(_sectioned(each, error_rate), own)
        for each, own in zip(logs, by_itself, strict=True)
    ]


def _corrected(
    random: np.random.Generator, figures: Sequence[Figure], parts: Sequence[Requests], count: int
) -> list[float]:
    """The logs of the first part's figures, over `count` requests with the times of all parts."""
    part = parts[0]
    # Lucky arrivals shorten the service times too, where callers slow each other.
    contention = part.contention
    times = [each.services_alone(contention) for each in parts]
    alone = times[0]
    # The usual time follows the rate, as caches and clocks do.
    pooled = np.concatenate([each * (np.median(alone) / np.median(each)) for each in times])
    simulated = partial(simulated_latencies, callers=part.callers, contention=contention)
    on_its_arrivals = simulated(part.due, _shuffled_around_stalls(random, alone))
    many = _resized(random, pooled, max(count, len(alone)))
    due = np.cumsum(random.exponential(1 / part.rate, len(many)))
    on_many = simulated(due, _shuffled_around_stalls(random, many))
    return [math.log(of(part.latencies) * of(on_many) / of(on_its_arrivals)) for of in figures]


def _resized(random: np.random.Generator, services: Seconds, count: int) -> Seconds:
    """Repeated or thinned out, in their order. Cutting them short would lose whole rates."""
    if len(services) <= count:
        return np.resize(services, count)
    return services[np.sort(random.choice(len(services), count, replace=False))]


def _shuffled_around_stalls(random: np.random.Generator, services: Seconds) -> Seconds:
    """In their own order, the times would only give the measured latencies back.

    Stalls stay in place: they are so few that the luck of a new place would swamp the figure.
    """
    is_usual = services <= _STALL * np.median(services)
    shuffled = services.copy()
    shuffled[is_usual] = random.permutation(services[is_usual])
    return shuffled


def _holding(estimate: Estimate, value: float) -> Estimate:
    low = min(estimate.centre - estimate.margin, value)
    high = max(estimate.centre + estimate.margin, value)
    return Estimate((low + high) / 2, (high - low) / 2)


def _sectioned(logs: Sequence[float], error_rate: float) -> Estimate:
    """The first is the whole's. Its distance from the sections' mean counts as error too."""
    whole, *sections = logs
    of_sections = trimmed_interval(sections, 0, error_rate)
    return Estimate(whole, math.hypot(of_sections.margin, whole - of_sections.centre))
