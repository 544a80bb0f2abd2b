"""A result as a line of a history, and what a history's steps amount to."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..interfaces.case import show_shape
from .comparison import Comparison
from .result import Result

AlarmKind = Literal["slower", "memory", "wrong", "failing"]


class Point(NamedTuple):
    """Where in a history a result belongs."""

    series: str
    """Equal for one case of one track on one machine."""
    track: str
    """The target without its commit or version."""
    revision: str
    """A commit, a version, or the run for a target that has neither."""
    position: str
    """Revisions sort by it."""
    subject: str
    model: str


class Entry(NamedTuple):
    """The figures of a result, without its samples. Read them by name: more may be added.

    It is a tuple so that a long history loads quickly, and starts with the fields of its `Point`.
    """

    series: str
    track: str
    revision: str
    position: str
    subject: str
    model: str
    target: str
    backend: str
    device: str
    precision: str
    batch: int | None
    details: str
    """The rest of the case."""
    hardware: str
    """The processor's and the card's models."""
    status: str
    message: str
    latency: float | None
    device_time: float | None
    host_memory: int | None
    device_memory: int | None
    rel_l2: float | None
    measured_at: str

    @property
    def label(self) -> str:
        """The case but for its model, as one line."""
        return f"{self.backend} {self.device} {self.precision} {self.details}".strip()


@dataclass(frozen=True)
class Alarm:
    kind: AlarmKind
    base: Entry
    head: Entry
    message: str
    confirmed: bool
    """If not, a comparison of the two could neither show it nor rule it out."""
    comparison: Comparison | None = None
    earlier: bool = False
    """In a report: its series has run since, at other revisions or with another outcome."""


@dataclass(frozen=True)
class SuiteRun:
    """It holds what was found in the history too, and so not measured again."""

    results: tuple[Result, ...]
    comparisons: tuple[Comparison, ...]
    """Against the suite's `base`."""
    alarms: tuple[Alarm, ...]
    measured: int
    """How many of the results are new."""


def entry_of(point: Point, result: Result, measured_at: str) -> Entry:
    case, environment = result.case, result.environment
    parts = (environment.get(key, {}).get("model") for key in ("processor", "device"))
    return Entry(
        *point,
        result.target,
        case.backend,
        case.device,
        case.precision,
        case.batch,
        details_of(result),
        ", ".join(dict.fromkeys(filter(None, parts))),
        result.status,
        result.message,
        result.latency.median if result.latency else None,
        result.device_time.median if result.device_time else None,
        result.host_memory,
        result.device_memory,
        result.accuracy.rel_l2 if result.accuracy else None,
        measured_at,
    )


def label_of(result: Result) -> str:
    case = result.case
    return f"{case.backend} {case.device} {case.precision} {details_of(result)}".strip()


def details_of(result: Result) -> str:
    case = result.case
    parts = [
        *map(show_shape, case.inputs.values()),
        *case.data.values(),
        "train" if case.train else "",
        *(f"{name}={value}" for name in ("threads", "seed") if (value := getattr(case, name))),
        *(f"{name}={value}" for name, value in case.settings.items()),
    ]
    return " ".join(filter(None, parts))


def short(revision: str) -> str:
    return revision[:12] if len(revision) == 40 and revision.isalnum() else revision
