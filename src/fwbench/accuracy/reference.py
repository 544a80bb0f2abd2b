"""The two opinions on what an ONNX model computes, cached by the model's content."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache as computed_once
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from .. import cache
from ..digests import digest
from ..graph.quantize import tensors_to_calibrate
from ..worker import Array, Graph, write_atomically
from .onnx_runtime import OnnxRuntimeSession, onnx_runtime_version

if TYPE_CHECKING:
    from ..graph.onnx_model import OnnxModel

REFERENCE_MODULE = "onnxruntime"
Values = Mapping[str, Array]
# Raise it when an operator's float64 result changes, so that no cache gives the old one.
_FLOAT64_REVISION = 2
_FEW_VALUES, _RUNS, _RUNS_OF_FEW_VALUES = 1000, 3, 24


class _Session(Protocol):
    def run(self, inputs: Values) -> dict[str, Array]: ...


@dataclass(frozen=True)
class ReferenceModel:
    """A model to get opinions on. It is put into ONNX's form only if the cache lacks them."""

    fingerprint: str
    model: Callable[[], "OnnxModel"]

    @classmethod
    def of_graph(cls, graph: Graph) -> "ReferenceModel":
        def model() -> "OnnxModel":
            from ..graph.onnx_model import OnnxModel  # importing onnx is slow

            return OnnxModel.of_graph(graph)

        return cls(digest(graph.structure(), digest_of_arrays(graph.weights)), computed_once(model))

    def with_outputs(self, tensors: Sequence[str]) -> "ReferenceModel":
        """The same model, with these tensors as its outputs."""
        model = computed_once(lambda: self.model().cut(tensors, {}))
        return ReferenceModel(digest(self.fingerprint, tensors), model)


class Opinion:
    """One way to compute a model's outputs. Its methods raise `NoOpinion`."""

    def __init__(self, name: str, key: object, start: Callable[[], _Session]) -> None:
        """`key` stands for all that decides the outputs, but for the inputs."""
        self.name, self._key, self._start = name, key, start

    @classmethod
    def of_onnx_runtime(cls, reference_model: ReferenceModel) -> "Opinion":
        name = f"{REFERENCE_MODULE} {onnx_runtime_version()}"
        return cls(
            name,
            (name, reference_model.fingerprint),
            lambda: OnnxRuntimeSession(reference_model.model()),
        )

    @classmethod
    def in_float64(
        cls,
        reference_model: ReferenceModel,
        rounding_seed: int | None = None,
        most_values: int | None = None,
    ) -> "Opinion":
        def start() -> _Session:
            from .float64 import Float64Evaluator

            return Float64Evaluator(reference_model.model(), rounding_seed, most_values)

        versions = (_FLOAT64_REVISION, version("fwbench"), version("onnx"))
        return cls(
            "float64 numpy",
            ("float64", versions, reference_model.fingerprint, rounding_seed),
            start,
        )

    def on(self, inputs: Values) -> Values:
        path = cache.section("references") / f"{digest(self._key, digest_of_arrays(inputs))}.npz"
        return _cached(path, lambda: self._session.run(inputs))

    def random_outputs(self, inputs: Values) -> list[str]:
        """The outputs that differ from run to run. An operator that could draw need not do so."""

        def varying() -> Values:
            first, names = self.on(inputs), set[str]()
            # A few coarse values may repeat by chance.
            is_small = any(each.size < _FEW_VALUES for each in first.values())
            for _ in range(_RUNS_OF_FEW_VALUES if is_small else _RUNS):
                again = self._session.run(inputs)
                names.update(n for n in first if n not in again or not _same(again[n], first[n]))
                if len(names) == len(first):
                    break
            return {name: np.empty(0) for name in sorted(names)}

        key = digest(self._key, digest_of_arrays(inputs))
        return list(_cached(cache.section("references") / f"random-{key}.npz", varying))

    def release(self) -> None:
        """Free the session's memory and threads. It starts again if it is needed."""
        vars(self).pop("_session", None)

    @cached_property
    def _session(self) -> _Session:
        return self._start()


def reference_values(graph: Graph) -> Values:
    """The values of the graph's outputs and probes, by ONNX Runtime."""
    return Opinion.of_onnx_runtime(ReferenceModel.of_graph(graph)).on(graph.inputs)


def calibration_ranges(graph: Graph, samples: Iterable[Values] = ()) -> dict[str, float]:
    """The largest magnitude that each tensor to be quantised takes, on any of the samples.

    With no samples, it is on the graph's own inputs.
    """
    reference_model = ReferenceModel.of_graph(graph).with_outputs(tensors_to_calibrate(graph))
    session = computed_once(lambda: OnnxRuntimeSession(reference_model.model()))

    def magnitudes(inputs: Values) -> Values:
        return {name: np.abs(value).max() for name, value in session().run(inputs).items()}

    ranges: dict[str, float] = {}
    for inputs in list(samples) or [graph.inputs]:
        key = digest(reference_model.fingerprint, digest_of_arrays(inputs))
        path = cache.section("references") / f"ranges-{key}.npz"
        for name, value in _cached(path, partial(magnitudes, inputs)).items():
            ranges[name] = max(ranges.get(name, 0.0), float(value))
    return ranges


def digest_of_arrays(arrays: Values) -> str:
    content = hashlib.sha256()
    for name, value in arrays.items():
        content.update(f"{name} {value.dtype} {value.shape}".encode())
        content.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    return content.hexdigest()


def _same(first: Array, second: Array) -> bool:
    return first.shape == second.shape and first.tobytes() == second.tobytes()


def _cached(path: Path, compute: Callable[[], Values]) -> Values:
    # The archive's checksums show a damaged entry, which is then made again.
    damaged = suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with damaged, path.open("rb") as file, np.load(file) as saved:
        return {str(name): saved[f"arr_{at + 1}"] for at, name in enumerate(saved["arr_0"])}
    values = compute()
    archive = io.BytesIO()
    np.savez(archive, np.array(list(values)), *values.values())
    write_atomically(path, archive.getbuffer())
    return values
