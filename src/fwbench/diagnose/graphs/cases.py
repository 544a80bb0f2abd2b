"""One drawn graph: what it must give, and how far rounding could move that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...accuracy.float64 import Float64Evaluator
from ...accuracy.outputs import relative_error
from ...graph.onnx_model import OnnxModel
from ...graph.opsets import in_opset
from ...interfaces.precision import PRECISIONS
from ...worker import Array, Graph
from ..sweep.cases import FLOOR

# A graph that rounding could move by more than so many tolerances tells nothing of a build.
_WIDEST_LIMIT = 5


def computed(graph: Graph, rounding_seed: int | None = None) -> dict[str, Array]:
    """The outputs in float64. It raises `NoOpinion` if the tensors do not fit together."""
    return Float64Evaluator(OnnxModel.of_graph(graph), rounding_seed).run(graph.inputs)


@dataclass(frozen=True)
class GraphCase:
    """A graph for a build to run, with the right answer."""

    graph: Graph
    opset: int | None
    """That of its ONNX file. It is `None` for a backend that reads none."""
    expected: Mapping[str, Array]
    precision: str
    tolerance: float | None = None
    """The user's limit, in place of the precision's."""

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(node.op for node in self.graph.nodes)

    @property
    def usual_limit(self) -> float:
        return self.tolerance or PRECISIONS[self.precision].tolerance

    @property
    def for_the_build(self) -> Graph:
        return in_opset(self.graph, self.opset) if self.opset else self.graph

    @cached_property
    def limit(self) -> float | None:
        """The error that no rounding reaches, or `None` if it is too wide to hold a build to.

        It takes two more evaluations, so it is worked out only for outputs that look wrong.
        """
        precision = PRECISIONS[self.precision]
        noise = 0.0
        for seed in (1, 2):
            moved = computed(self._nudged(precision.rounding, seed), rounding_seed=seed)
            errors = (relative_error(moved[n], each, FLOOR) for n, each in self.expected.items())
            noise = max(noise, *errors)
        allowed = precision.roundings_allowed * noise
        if not allowed <= _WIDEST_LIMIT * precision.tolerance:
            return None
        return self.tolerance or max(precision.tolerance, allowed)

    def _nudged(self, step: float, seed: int) -> Graph:
        noise, graph = np.random.RandomState(seed), self.graph

        def nudged(value: Array) -> Array:
            return np.asarray(value * (1 + step * noise.standard_normal(value.shape)))

        inputs = {name: nudged(value) for name, value in graph.inputs.items()}
        weights = {name: nudged(graph.weights[name]) for name in graph.trainable}
        return replace(graph, inputs=inputs, weights={**graph.weights, **weights})
