"""Where a model runs: the half that lives in the host."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .case import Case
from .setting import Setting


@dataclass(frozen=True)
class Reading:
    facts: Mapping[str, Any] = field(default_factory=dict)
    peak_memory: int | None = None
    """Bytes of the device's own memory."""
    warnings: tuple[str, ...] = ()


class Monitor:
    """Watches a device from outside while one worker uses it."""

    def observe(self) -> None:
        """Called between rounds of sampling, so that looking cannot disturb a sample."""

    def reading(self) -> Reading:
        return Reading()


class Hardware(ABC):
    name: str
    description: str = ""
    meter: str = "fwbench.worker:Meter"
    """`package:Class` of a `fwbench.worker.Meter`. The package is copied to the target whole."""
    accelerator: bool = False
    """Devices are numbered, and a build may hold no code for one."""
    settings: Sequence[Setting[Any]] = ()
    variable_prefixes: Sequence[str] = ()
    """Environment variables that start with one of these are recorded with each result."""

    @abstractmethod
    def devices(self) -> Sequence[str]:
        """A description of each one in this machine, or `Unsupported` with what is missing."""

    def variables(self, case: Case) -> Mapping[str, str | None]:
        """Environment variables for the worker; `None` unsets one."""
        return {}

    def container_options(self, engine: str) -> Sequence[str]:
        """What `podman run` or `docker run` needs to pass the devices in."""
        return ()

    def monitor(self, pids: Sequence[int], device: Mapping[str, Any]) -> Monitor:
        """Start watching, before the framework is imported.

        `pids` has one worker for each rank, and `device` is the facts of the first one's meter.
        """
        return Monitor()
