"""What is computed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ..worker import Graph, Native
from .case import Case
from .setting import Setting

SIZE = Setting("size", "full", "tiny is the same code, narrowed, for tests", ("full", "tiny"))


class Model(ABC):
    name: str
    description: str = ""
    unit: str = "samples"
    """What the first axis of the first input counts; throughput is given in it."""
    counts_steps: bool = False
    """`unit` names a whole step instead."""
    settings: Sequence[Setting[Any]] = ()
    groups: Sequence[str] = ()
    """Names by which `--model` takes it together with others."""
    backend: str | None = None
    """The one to use where the target leaves the choice open."""
    notes: Sequence[str] = ()
    """Added to each of its results."""

    @abstractmethod
    def build(self, case: Case) -> Graph | Native:
        """Its form for the case's shapes, seed and settings, or `UsageError`.

        Every case is built before the first one runs, so leave values lazy, as `Builder` does.
        """
