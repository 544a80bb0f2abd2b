"""Results as JSON."""

import json
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..worker import write_atomically
from .comparison import Bisection, Comparison
from .entry import Alarm, SuiteRun
from .result import Accuracy, KernelTime, Result, Timing

SCHEMA = 1


Findings = Sequence[Result] | Sequence[Comparison] | Bisection | SuiteRun


def to_json(findings: Findings, indent: int | None = 1) -> str:
    document: dict[str, Any] = {"schema": SCHEMA}
    alarms: Sequence[Alarm] = ()
    listed: Sequence[Result | Comparison]
    if isinstance(findings, Bisection):
        names = ("first_bad", "last_good", "message", "versions")
        document["bisection"] = {name: getattr(findings, name) for name in names}
        listed = findings.comparisons
    elif isinstance(findings, SuiteRun):
        listed, alarms = (*findings.results, *findings.comparisons), findings.alarms
    else:
        listed = findings
    results = [each for each in listed if isinstance(each, Result)]
    places: dict[int, int] = {}

    def place_of(side: Result) -> int:
        """One base serves several heads, and must not count as more processes than it had."""
        if id(side) not in places:
            places[id(side)] = len(results)
            results.append(side)
        return places[id(side)]

    document["comparisons"] = [
        _comparison(e, place_of) for e in listed if isinstance(e, Comparison)
    ]
    if isinstance(findings, SuiteRun):
        document["alarms"] = [_alarm(each, place_of) for each in alarms]
    document["results"] = [_result(each) for each in results]
    return json.dumps(_finite(document), indent=indent, default=str) + "\n"


def writable(path: str | os.PathLike[str], keep: Iterable[str] = ()) -> Path:
    """Raises `UsageError` now, and not after the work. `keep` are files not to replace."""
    resolved = Path(path).expanduser().resolve()
    folder = resolved.parent
    if (os.path.exists(path) and not os.path.isfile(path)) or resolved.is_dir():
        raise UsageError(f"cannot write to {path}: it is not a file. - is stdout.")
    if not folder.is_dir():
        raise UsageError(f"cannot write to {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK):
        raise UsageError(f"cannot write to {path}: {folder} is not writable.")
    if any(Path(each).expanduser().resolve() == resolved for each in keep):
        raise UsageError(f"cannot write to {path}: this command needs it for something else.")
    return resolved


class ResultFile:
    """Always holds all that is finished so far, and is untouched until something is."""

    def __init__(self, path: str | os.PathLike[str] | None, keep: Iterable[str] = ()) -> None:
        """With no path it writes nothing."""
        self._path = None if path is None else writable(path, keep)

    def write(self, findings: Findings) -> None:
        if self._path is not None:
            write_atomically(self._path, to_json(findings).encode())


def _alarm(alarm: Alarm, place_of: Callable[[Result], int]) -> dict[str, Any]:
    return {
        **{name: getattr(alarm, name) for name in ("kind", "confirmed", "message")},
        "base": alarm.base._asdict(),
        "head": alarm.head._asdict(),
        "comparison": alarm.comparison and _comparison(alarm.comparison, place_of),
    }


def _comparison(comparison: Comparison, place_of: Callable[[Result], int]) -> dict[str, Any]:
    base, head = comparison.base, comparison.head
    why = asdict(comparison.explanation) if comparison.explanation else {}
    plain = ("verdict", "message", "ratio", "interval", "threshold", "method", "set_ratios")
    return {
        "model": base.case.model,
        "case": asdict(base.case),
        "head_case": asdict(head.case),
        "base": base.target,
        "head": head.target,
        "base_result": place_of(base),
        "head_result": place_of(head),
        **{name: getattr(comparison, name) for name in (*plain, "outputs_moved", "warnings")},
        "suspects": why.pop("suspects", []),
        "explanation": why or None,
        "differences": {
            name: {"base": ours, "head": theirs}
            for name, (ours, theirs) in comparison.differences.items()
        },
    }


def _result(result: Result) -> dict[str, Any]:
    case, latency = result.case, result.latency
    return {
        "model": case.model,
        "backend": case.backend,
        "target": result.target,
        "device": case.device,
        "precision": case.precision,
        "precision_in_effect": result.precision_in_effect,
        "parameters": result.parameters,
        "case": asdict(case),
        "status": result.status,
        "message": result.message,
        "warnings": result.warnings,
        "notes": result.notes,
        "accuracy": result.accuracy and _accuracy(result.accuracy),
        "throughput": result.throughput,
        "unit": result.unit,
        "units_per_step": result.units_per_step,
        "out_of_memory": result.out_of_memory,
        "scaling": result.scaling and asdict(result.scaling),
        "batch_search": result.batch_search and asdict(result.batch_search),
        "faults": [asdict(each) for each in result.faults],
        "sweep": result.sweep and asdict(result.sweep),
        "training": result.training and asdict(result.training),
        "memory": {"host": result.host_memory, "device": result.device_memory},
        "phases": dict(result.phases),
        "sampling": result.sampling and asdict(result.sampling),
        "environment": dict(result.environment),
        "log": result.log,
        "enqueue": latency and {"median": result.enqueue},
        "kernel_time": result.kernel_time and _kernel_time(result.kernel_time),
        "device_time": result.device_time and _timing(result.device_time),
        "latency": latency and _timing(latency),
    }


def _timing(timing: Timing) -> dict[str, Any]:
    rank, seconds = timing.tail
    return {
        "median": timing.median,
        "spread": timing.spread,
        "tail": {rank: seconds},
        "method": timing.method,
        "process_medians": timing.process_medians,
        "samples": timing.samples,
    }


def _kernel_time(recorded: KernelTime) -> dict[str, Any]:
    kernels = [asdict(each) for each in recorded.kernels]
    figures = {"idle": recorded.idle, "launches": recorded.launches, "kernels": kernels}
    return {**_timing(recorded.busy), **figures}


def _accuracy(accuracy: Accuracy) -> dict[str, Any]:
    return {
        "rel_l2": accuracy.rel_l2,
        "tolerance": accuracy.worst.tolerance,
        "passed": accuracy.passed,
        **asdict(accuracy),
    }


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return value
