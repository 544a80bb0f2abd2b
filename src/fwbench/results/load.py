"""Results from their JSON."""

import json
import math
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any, TypeVar

from ..errors import UsageError
from ..interfaces.case import Case
from .fault import Fault, Sweep
from .result import Accuracy, BatchSearch, Result, Sampling, Scaling, TensorError, Timing, Training
from .store import SCHEMA

_T = TypeVar("_T", BatchSearch, Case, Fault, Sweep, Sampling, Scaling, TensorError, Training)


def load_results(path: str | Path) -> list[Result]:
    """Those of a file that `--json` wrote. Raises `UsageError` if it is not one."""
    try:
        # From bytes, so that a byte-order mark or UTF-16 is understood.
        document = json.loads(Path(path).expanduser().read_bytes(), parse_float=_number)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not whole JSON: {error}.") from None
    schema = document.get("schema") if isinstance(document, dict) else None
    if isinstance(schema, int) and schema > SCHEMA:
        raise UsageError(f"{path} has schema {schema}, from a newer fwbench. Upgrade to read it.")
    if schema != SCHEMA:
        raise UsageError(f"{path} is not a file of fwbench's results: it has no schema {SCHEMA}.")
    try:
        return [_result(each) for each in document["results"]]
    except KeyError as error:
        raise UsageError(f"{path} is damaged: the field {error} is missing.") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise UsageError(f"{path} is damaged: {error}.") from None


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
    )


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
