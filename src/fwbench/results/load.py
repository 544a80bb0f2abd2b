"""Results and comparisons from their JSON."""

import json
import math
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from ..errors import UsageError
from ..interfaces.case import Case
from .comparison import (
    Bisection,
    Comparison,
    Explanation,
    KernelChange,
    Suspect,
    SwitchResult,
    Verdict,
)
from .entry import Alarm, Entry
from .fault import Fault, Sweep
from .result import (
    Accuracy,
    BatchSearch,
    Kernel,
    KernelTime,
    Result,
    Sampling,
    Scaling,
    TensorError,
    Timing,
    Training,
)
from .store import SCHEMA

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_T = TypeVar("_T", bound="DataclassInstance")


@dataclass(frozen=True)
class Saved:
    results: list[Result]
    comparisons: list[Comparison]
    alarms: list[Alarm]
    bisection: Bisection | None


def load_results(path: str | Path) -> list[Result]:
    """Those of a file that `--json` wrote. Raises `UsageError` if it is not one."""
    return load_saved(path).results


def load_comparisons(path: str | Path) -> list[Comparison]:
    """As `load_results`."""
    return load_saved(path).comparisons


def load_saved(path: str | Path) -> Saved:
    try:
        return parse_saved(Path(path).expanduser().read_bytes(), path)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None


def parse_saved(content: bytes, path: str | Path) -> Saved:
    try:
        # From bytes, so that a byte-order mark or UTF-16 is understood.
        document = json.loads(content, parse_float=_number)
    except ValueError as error:
        raise UsageError(f"{path} is not whole JSON: {error}.") from None
    schema = document.get("schema") if isinstance(document, dict) else None
    if isinstance(schema, int) and schema > SCHEMA:
        raise UsageError(f"{path} has schema {schema}, from a newer fwbench. Upgrade to read it.")
    if schema != SCHEMA:
        raise UsageError(f"{path} is not a file of fwbench's results: it has no schema {SCHEMA}.")
    try:
        results = [_result(each) for each in document["results"]]
        comparisons = [_comparison(each, results) for each in document.get("comparisons", ())]
        alarms = [_alarm(each, results) for each in document.get("alarms", ())]
        search = document.get("bisection")
        bisection = search and _made(Bisection, {**search, "comparisons": tuple(comparisons)})
    except KeyError as error:
        raise UsageError(f"{path} is damaged: the field {error} is missing.") from None
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise UsageError(f"{path} is damaged: {error}.") from None
    return Saved(results, comparisons, alarms, bisection)


def _alarm(saved: dict[str, Any], results: Sequence[Result]) -> Alarm:
    ends = {key: Entry(*(saved[key][name] for name in Entry._fields)) for key in ("base", "head")}
    comparison = saved["comparison"] and _comparison(saved["comparison"], results)
    return _made(Alarm, {**saved, **ends, "comparison": comparison})


def _comparison(saved: dict[str, Any], results: Sequence[Result]) -> Comparison:
    if saved["verdict"] not in get_args(Verdict):
        raise ValueError(f"{saved['verdict']!r} is not a verdict")
    sides = {key: results[saved[f"{key}_result"]] for key in ("base", "head")}
    if any(side.target != saved[key] for key, side in sides.items()):
        raise ValueError("a comparison points at the result of another target")
    if why := saved["explanation"]:
        parts = {
            "suspects": tuple(_made(Suspect, each) for each in saved["suspects"]),
            "switches": tuple(_made(SwitchResult, each) for each in why["switches"]),
            "kernels": tuple(_made(KernelChange, each) for each in why["kernels"]),
        }
        why = _made(Explanation, {**why, **parts})
    converted = {
        **{key: tuple(saved[key]) for key in ("set_ratios", "warnings")},
        "ratio": saved["ratio"] and float(saved["ratio"]),
        "interval": saved["interval"]
        and tuple(math.inf if e is None else float(e) for e in saved["interval"]),
        "differences": {name: (e["base"], e["head"]) for name, e in saved["differences"].items()},
    }
    return _made(Comparison, {**saved, **sides, **converted, "explanation": why})


def _number(text: str) -> float:
    """Some tools write every number with a point, sizes too."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _made(kind: type[_T], saved: dict[str, Any]) -> _T:
    """Fields that a user or a later release added are passed over."""
    names = (each.name for each in fields(kind) if each.name in saved or each.default is MISSING)
    return kind(**{name: saved[name] for name in names})


def _result(saved: dict[str, Any]) -> Result:
    case, accuracy = saved["case"], saved["accuracy"]
    if saved["status"] not in ("ok", "wrong", "unsupported", "crashed", "timeout"):
        raise ValueError(f"{saved['status']!r} is not a status")
    if saved["sampling"] and not saved["latency"]:
        raise ValueError("a result was sampled but has no latency")
    inputs = {name: tuple(shape) for name, shape in case["inputs"].items()}
    return Result(
        _made(Case, {"data": {}, **case, "inputs": inputs, "settings": dict(case["settings"])}),
        saved["target"],
        saved["status"],
        saved["message"],
        saved["parameters"],
        saved["unit"],
        latency=_timing(saved["latency"]),
        enqueue=saved["enqueue"] and saved["enqueue"]["median"],
        device_time=_timing(saved["device_time"]),
        sampling=saved["sampling"] and _made(Sampling, saved["sampling"]),
        accuracy=accuracy and _accuracy(accuracy),
        precision_in_effect=saved["precision_in_effect"],
        host_memory=saved["memory"]["host"],
        device_memory=saved["memory"]["device"],
        phases=dict(saved["phases"]),
        warnings=tuple(saved["warnings"]),
        notes=tuple(saved["notes"]),
        log=saved["log"],
        environment=dict(saved["environment"]),
        units_per_step=saved.get("units_per_step", case["batch"]),
        out_of_memory=saved.get("out_of_memory", False),
        training=_training(saved.get("training")),
        scaling=saved.get("scaling") and _made(Scaling, saved["scaling"]),
        batch_search=saved.get("batch_search") and _made(BatchSearch, saved["batch_search"]),
        faults=tuple(
            _made(Fault, {**each, "shapes": tuple(map(tuple, each["shapes"]))})
            for each in saved.get("faults", ())
        ),
        sweep=saved.get("sweep") and _made(Sweep, saved["sweep"]),
        kernel_time=_kernel_time(saved.get("kernel_time")),
    )


def _kernel_time(saved: dict[str, Any] | None) -> KernelTime | None:
    busy = _timing(saved)
    if not (saved and busy):
        return None
    return KernelTime(busy, saved["idle"], tuple(_made(Kernel, each) for each in saved["kernels"]))


def _training(saved: dict[str, Any] | None) -> Training | None:
    if saved is None:
        return None
    figures = {key: tuple(map(float, saved[key])) for key in ("losses", "gradient_norms")}
    if not all(figures.values()):
        raise ValueError("a training run has no first step")
    first = {name: float(norm) for name, norm in saved["first_gradients"].items()}
    return _made(Training, {**saved, **figures, "first_gradients": first})


def _timing(saved: dict[str, Any] | None) -> Timing | None:
    if saved is None:
        return None
    samples, medians = (tuple(map(float, saved[key])) for key in ("samples", "process_medians"))
    if not samples or not all(0 < each < math.inf for each in medians):
        raise ValueError("a time is missing or not positive")
    return Timing(samples, saved["method"], medians)


def _accuracy(saved: dict[str, Any]) -> Accuracy:
    tensors = (
        _made(
            TensorError, {**each, "rel_l2": math.inf if each["rel_l2"] is None else each["rel_l2"]}
        )
        for each in saved["tensors"]
    )
    return Accuracy(saved["reference"], tuple(tensors), saved["from_fp32"])
