"""The first opinion on a model's outputs: ONNX Runtime in the host, with its optimiser off."""

import os
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Any

import numpy as np

from ..worker import Array
from .outputs import NoOpinion, flattened

if TYPE_CHECKING:
    from ..graph.onnx_model import OnnxModel


def _imported() -> Any:
    # Recent releases would otherwise upload usage events.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def onnx_runtime_version() -> str:
    """A cached reference needs only this, so the import is spared where it can be."""
    try:
        return version("onnxruntime")
    except PackageNotFoundError:  # its other builds have other names, such as onnxruntime-gpu
        return str(_imported().__version__)


class OnnxRuntimeSession:
    """Runs each node as it is written: fused kernels round differently, above all in int8."""

    def __init__(self, model: "OnnxModel") -> None:
        onnxruntime = _imported()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.enable_cpu_mem_arena = False
        # Packing would hold a second copy of the weights.
        options.add_session_config_entry("session.disable_prepacking", "1")
        self._outputs = model.outputs
        try:
            source = str(model.path) if model.path else model.whole().SerializeToString()
            self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # its errors have no common base
            raise NoOpinion.because_of(error) from None

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        wanted = {each.name for each in self._session.get_inputs()}
        feeds = {name: np.asarray(inputs[name], order="C") for name in inputs if name in wanted}
        try:
            values: list[Any] = self._session.run(list(self._outputs), feeds)
        except Exception as error:
            raise NoOpinion.because_of(error) from None
        # For an input, ONNX Runtime gives back a view that does not keep its memory alive.
        pairs = zip(self._outputs, values, strict=True)
        return flattened({name: feeds.get(name, value) for name, value in pairs})
