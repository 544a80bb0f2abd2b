"""The half of a hardware plugin that runs inside the target."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Sequence

from .job import Job
from .runner import Runner


@dataclass(frozen=True)
class DeviceTime:
    samples: list[float]
    method: str
    missed_stream: bool = False
    """The runner names a stream, and its work was not all on it."""


@dataclass(frozen=True)
class Activity:
    """One kernel or copy on the device, in nanoseconds of `time.monotonic_ns`."""

    name: str
    start: int
    end: int
    stream: int = 0


class Meter:
    """Reads the device's own clock. As it is, it serves hardware that has none.

    It is made before the framework is imported, and raises `Unsupported` if the device is absent.
    """

    marking = False
    """A profiler is watching, and wants `push_range` and `pop_range` for phases and steps."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def facts(self) -> dict[str, Any]:
        """The device as this process sees it, for the runner and the host's monitor."""
        return {}

    def reset(self) -> Callable[[], None] | None:
        """Work to do before each step, off the clock, such as emptying a cache."""
        return None

    def device_time(
        self, runner: Runner, count: int, latency: float, enqueue: float
    ) -> DeviceTime | None:
        """Time `count` steps on the device. The host clock's medians are there to check against."""
        return None

    def start_recording(self) -> bool:
        """Record what the device does from now on, if that can be done. No timed step follows."""
        return False

    def recorded(self) -> Sequence[Activity]:
        """Wait for the device, and give all that it did since the last call."""
        return ()

    def stop_recording(self) -> None:
        pass

    def push_range(self, name: str) -> None:
        pass

    def pop_range(self) -> None:
        pass
