"""A portable graph as a list of PyTorch calls."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable, Mapping, Sequence, Tuple

import torch

from fwbench import worker
from fwbench.worker import Array, Graph, Node

Call = Tuple[Callable[..., Any], Sequence[str]]
"""A function, and the tensors to call it on."""


class Layer(worker.Layer):
    def __init__(self, network: Network, graph: Graph, node: Node) -> None:
        super().__init__("PyTorch", graph, node)
        self.network = network

    def call(self, function: Callable[..., Any], *inputs: int, **options: Any) -> Call:
        """With no `inputs`, on all that the node has."""
        names = [self.node.inputs[at] for at in inputs] or [*filter(None, self.node.inputs)]
        return partial(function, **options), names


class Network:
    def __init__(
        self,
        graph: Graph,
        operators: Mapping[str, Callable[[Layer], Call]],
        device: Any,
        dtype: Any,
    ) -> None:
        self.device, self.dtype = device, dtype
        self.dropping = False
        self.parameters: dict[str, Any] = {}
        self._checked = graph.checked
        calls = [self._lower(Layer(self, graph, node), operators) for node in graph.nodes]
        last_use = {name: at for at, (_, names) in enumerate(calls) for name in names}
        self._stored = {
            name: self.placed(graph.weights[name]) for name in last_use if name in graph.weights
        }
        self.parameters.update((n, self._stored[n]) for n in graph.trainable if n in self._stored)
        self.feed(graph.inputs)
        # A tensor is let go after its last use, as it is in a hand-written forward().
        self._steps = [
            (node.name, function, names, {n for n in names if last_use[n] == at} - {*graph.checked})
            for at, (node, (function, names)) in enumerate(zip(graph.nodes, calls))
        ]

    def __call__(self) -> dict[str, Any]:
        tensors = dict(self._stored)
        for output, function, names, spent in self._steps:
            tensors[output] = function(*[tensors[name] for name in names])
            for name in spent:
                del tensors[name]
        return {name: tensors[name] for name in self._checked}

    def feed(self, inputs: Mapping[str, Array]) -> None:
        self._stored.update((name, self.placed(value)) for name, value in inputs.items())

    def placed(self, value: Array) -> Any:
        dtype = {"f": self.dtype, "i": torch.int64}.get(value.dtype.kind)
        return torch.tensor(value, dtype=dtype, device=self.device)

    def _lower(self, layer: Layer, operators: Mapping[str, Callable[[Layer], Call]]) -> Call:
        if layer.node.op not in operators:
            raise layer.refusal()
        call = operators[layer.node.op](layer)
        layer.refuse_the_rest()
        return call
