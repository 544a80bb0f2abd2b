"""Comparisons and alarms as the rows that every format begins with."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from ...interfaces.reporter import Report
from ...results.comparison import Comparison
from ...results.entry import Alarm, details_of, short
from ...results.exit_codes import exit_code

Tone = Literal["finding", "unmeasured", "undecided", "fine"]
_TONES: dict[int, Tone] = {1: "finding", 3: "unmeasured", 4: "undecided", 0: "fine"}


@dataclass(frozen=True)
class Row:
    verdict: str
    tone: Tone
    model: str
    case: str
    base: str
    head: str
    message: str
    comparison: Comparison | None
    is_alarm: bool = False

    @property
    def ratio(self) -> str:
        found = self.comparison
        if not (found and found.ratio):
            return ""
        interval = " ({:.3f} to {:.3f})".format(*found.interval) if found.interval else ""
        return f"{found.ratio:.3f}{interval}"

    @property
    def why(self) -> str:
        explanation = self.comparison and self.comparison.explanation
        return explanation.summary if explanation else ""


def tone_of(status: str) -> Tone:
    return "fine" if status == "ok" else "finding" if status == "wrong" else "unmeasured"


def verdict_rows(report: Report) -> list[Row]:
    """The worst first."""
    rows = [*map(_of_alarm, report.alarms), *map(_of_comparison, report.comparisons)]
    return sorted(rows, key=lambda row: [*_TONES.values()].index(row.tone))


def headline(report: Report) -> list[tuple[Tone, str]]:
    """How many there are of each verdict and status, the worst first."""
    counts = Counter((row.tone, row.verdict) for row in verdict_rows(report))
    counts.update((tone_of(each.status), each.status) for each in report.current)
    ranked = sorted(counts, key=lambda each: [*_TONES.values()].index(each[0]))
    return [(tone, f"{counts[tone, word]:,} {word}") for tone, word in ranked]


def _of_comparison(found: Comparison) -> Row:
    case = found.head.case
    shown = f"{case.backend} {case.device} {case.precision} {details_of(found.head)}"
    sides, tone = (found.base.target, found.head.target), _TONES[exit_code([found])]
    return Row(found.verdict, tone, case.model, shown, *sides, found.message, found)


def _of_alarm(alarm: Alarm) -> Row:
    head, word = alarm.head, "more memory" if alarm.kind == "memory" else alarm.kind
    base_name, head_name = (
        f"{each.track} {short(each.revision)} {each.subject}".strip() for each in (alarm.base, head)
    )
    return Row(
        word if alarm.confirmed else f"{word}, unconfirmed",
        "finding" if alarm.confirmed else "undecided",
        head.model,
        head.case,
        base_name,
        head_name,
        alarm.message,
        alarm.comparison,
        is_alarm=True,
    )
