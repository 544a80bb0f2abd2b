"""Results as JSON."""

import json
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..worker import write_atomically
from .comparison import Bisection, Comparison
from .result import Accuracy, Result, Timing

SCHEMA = 1


Findings = Sequence[Result] | Sequence[Comparison] | Bisection


def to_json(findings: Findings) -> str:
    listed = findings.comparisons if isinstance(findings, Bisection) else findings
    comparisons = [each for each in listed if isinstance(each, Comparison)]
    results = [each for each in listed if isinstance(each, Result)]
    # One base serves several heads, and must not count as more processes than it had.
    results += {id(side): side for each in comparisons for side in (each.base, each.head)}.values()
    document: dict[str, Any] = {"schema": SCHEMA}
    if isinstance(findings, Bisection):
        names = ("first_bad", "last_good", "message", "releases")
        document["bisection"] = {name: getattr(findings, name) for name in names}
    document["comparisons"] = [_comparison(each) for each in comparisons]
    document["results"] = [_result(each) for each in results]
    return json.dumps(_finite(document), indent=1, default=str) + "\n"


class ResultFile:
    """Always holds all that is finished so far, and is untouched until something is."""

    def __init__(self, path: str | os.PathLike[str] | None, keep: Iterable[str] = ()) -> None:
        """With no path it writes nothing. `keep` are files that it must not replace."""
        self._path = None if path is None else Path(path).expanduser().resolve()
        if self._path is None:
            return
        folder = self._path.parent
        if (path and os.path.exists(path) and not os.path.isfile(path)) or self._path.is_dir():
            raise UsageError(f"cannot write results to {path}: it is not a file. - is stdout.")
        if not folder.is_dir():
            raise UsageError(f"cannot write results to {path}: there is no folder {folder}.")
        if not os.access(folder, os.W_OK):
            raise UsageError(f"cannot write results to {path}: {folder} is not writable.")
        if any(Path(each).expanduser().resolve() == self._path for each in keep):
            raise UsageError(f"cannot write results to {path}: it is being compared.")

    def write(self, findings: Findings) -> None:
        if self._path is not None:
            write_atomically(self._path, to_json(findings).encode())


def _comparison(comparison: Comparison) -> dict[str, Any]:
    base, head = comparison.base, comparison.head
    why = asdict(comparison.explanation) if comparison.explanation else {}
    plain = ("verdict", "message", "ratio", "interval", "threshold", "method", "set_ratios")
    return {
        "model": base.case.model,
        "case": asdict(base.case),
        "head_case": asdict(head.case),
        "base": base.target,
        "head": head.target,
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
