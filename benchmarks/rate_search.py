"""How often the interval of `--rate max` holds the true rate, on simulated services.

    python benchmarks/rate_search.py --searches 100

Time is simulated too, so the figures do not depend on the machine.
"""

import argparse
import heapq
import math
from dataclasses import dataclass
from functools import partial
from statistics import median

import numpy as np

from fwbench.results.result import requests_for
from fwbench.stats.queues import Requests, Seconds
from fwbench.stats.rate_search import Bound, RateBracket

SERVICE, STALL = 0.01, 0.1
BISECTIONS = 10


@dataclass(frozen=True)
class Service:
    """Its times are log-normal around `SERVICE`, and `bound` is on their p99."""

    bound: float
    spread: float = 0.05
    callers: int = 1
    contention: float = 0.0
    """By this share, each other request slows a request, for as long as both are at work."""
    stalling: float = 0.0

    def serve(self, random: np.random.Generator, rate: float, count: int) -> Seconds:
        """The rows are when each request was due, its latency and its service time."""
        due = np.cumsum(random.exponential(1 / rate, count))
        alone = SERVICE * random.lognormal(0, self.spread, count)
        alone += STALL * (random.random(count) < self.stalling)
        starts, ends = self._starts_and_ends(due.tolist(), alone.tolist())
        return np.array([due, ends - due, ends - starts])

    def _starts_and_ends(self, due: list[float], alone: list[float]) -> Seconds:
        """All requests at work advance alike, so each ends at a known total of `progress`."""
        starts: list[float] = []
        ends, now, progress = [0.0] * len(due), 0.0, 0.0
        at_work: list[tuple[float, int]] = []
        while at_work or len(starts) < len(due):
            slowdown = 1 + self.contention * max(0, len(at_work) - 1)
            next_end = now + (at_work[0][0] - progress) * slowdown if at_work else math.inf
            number = len(starts)
            may_start = number < len(due) and len(at_work) < self.callers
            next_start = max(now, due[number]) if may_start else math.inf
            if next_start < next_end:
                progress += (next_start - now) / slowdown
                now = next_start
                starts.append(now)
                heapq.heappush(at_work, (progress + alone[number], number))
            else:
                now = next_end
                progress, ended = heapq.heappop(at_work)
                ends[ended] = now
        return np.array([starts, ends])

    @property
    def capacity(self) -> float:
        return self.callers / SERVICE / (1 + self.contention * (self.callers - 1))


SERVICES = {
    "steady, tight bound": Service(0.03),
    "steady, loose bound": Service(0.2),
    "varying times": Service(0.1, spread=0.5),
    "4 callers who slow each other": Service(0.08, callers=4, contention=0.5),
    "4 callers on one core": Service(0.15, callers=4, contention=1.0),
    "rare stalls": Service(0.15, stalling=0.004),
    "rare stalls, tight bound": Service(0.11, stalling=0.004),
}


def true_rate(service: Service, requests: int) -> float:
    low, high = 0.0, service.capacity
    for _ in range(BISECTIONS):
        rate = (low + high) / 2
        _, latencies, _ = service.serve(np.random.default_rng(0), rate, requests)
        low, high = (rate, high) if np.percentile(latencies, 99) <= service.bound else (low, rate)
    return (low + high) / 2


def search(service: Service, seed: int, budget: float) -> RateBracket:
    random, now = np.random.default_rng(seed), 0.0
    served: dict[float, list[Seconds]] = {}

    def offer(rate: float, count: int) -> Requests:
        nonlocal now
        due, latencies, services = service.serve(random, rate, count)
        served.setdefault(rate, []).append(np.array([now + due, latencies, services]))
        now += (due + latencies).max()
        due, latencies, services = np.concatenate(served[rate], axis=1)
        return Requests(rate, service.callers, due, latencies, services)

    bound = Bound(partial(np.percentile, q=99), service.bound, requests_for(99))
    bracket = RateBracket([bound], service.capacity * random.uniform(0.8, 1.1))
    bracket.narrow(offer, lambda: budget - now)
    return bracket


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=100)
    parser.add_argument("--budget", type=float, default=180)
    parser.add_argument("--requests", type=int, default=1_000_000, help="behind the true rate")
    given = parser.parse_args()
    print("| Service | True rate | Median interval | Too high | Too low | No rate |")
    print("|---|---|---|---|---|---|")
    for name, service in SERVICES.items():
        truth = true_rate(service, given.requests)
        found = [search(service, seed, given.budget) for seed in range(given.searches)]
        lows = [each.highest_met or 0.0 for each in found]
        highs = [each.lowest_missed or np.inf for each in found]
        counts = sum(e > truth for e in lows), sum(e < truth for e in highs), lows.count(0.0)
        cells = [name, f"{truth:.1f}", f"{median(lows):.1f} to {median(highs):.1f}"]
        print("|", " | ".join([*cells, *(f"{e} of {given.searches}" for e in counts)]), "|")


if __name__ == "__main__":
    main()
