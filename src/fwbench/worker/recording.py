"""Steps with what the device did in each. Recording slows the host, so it is a pass of its own."""

from __future__ import annotations

import time
from typing import Any, Callable

from .meter import Meter
from .runner import Runner

# The first steps under a recorder make it set itself up.
_NOT_KEPT = 2


def record_steps(
    runner: Runner, meter: Meter, count: int, reset: Callable[[], None] | None
) -> list[dict[str, Any]]:
    recording, steps = meter.start_recording(), []
    try:
        for _ in range(_NOT_KEPT + count):
            if reset is not None:
                reset()
                if recording:
                    meter.recorded()  # not the step's
            start = time.monotonic_ns()
            runner.step()
            queued = time.monotonic_ns()
            runner.wait()
            done = time.monotonic_ns()
            work = [vars(each) for each in meter.recorded()] if recording else None
            steps.append({"start": start, "queued": queued, "done": done, "work": work})
    finally:
        if recording:
            meter.stop_recording()
    return steps[_NOT_KEPT:]
