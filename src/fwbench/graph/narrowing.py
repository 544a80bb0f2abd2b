"""The part of a model that lies between some of its tensors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..worker import Array, Graph, LazyArrays, Native, Node


def needed_for(
    nodes: Sequence[Node], outputs: Collection[str], fed: Collection[str] = ()
) -> list[Node]:
    wanted, kept = {*outputs}, []
    for node in reversed(nodes):
        if wanted.intersection(node.outputs).difference(fed):
            kept.append(node)
            wanted.update(node.inputs)
    return kept[::-1]


def narrowed(
    form: Graph | Native, outputs: Sequence[str], fed: Mapping[str, Array]
) -> Graph | Native:
    """Giving `outputs`, from the tensors in `fed` where it can, or else from its inputs."""
    if isinstance(form, Native) and not form.divisible:
        return replace(form, outputs=(*outputs,))
    nodes = tuple(needed_for(form.nodes, outputs, fed))
    used = {name for node in nodes for name in node.inputs}.union(outputs)

    def among(*sources: Mapping[str, Array]) -> LazyArrays:
        return LazyArrays({n: partial(s.__getitem__, n) for s in sources for n in s if n in used})

    inputs, weights = among(form.inputs, fed), among(form.weights)
    if isinstance(form, Native):
        shapes = {name: value.shape for name, value in inputs.items()}
        return replace(
            form, nodes=nodes, inputs=inputs, weights=weights, outputs=(*outputs,), shapes=shapes
        )
    trainable = tuple(name for name in form.trainable if name in used)
    return Graph(nodes, inputs, weights, (*outputs,), form.shapes, trainable)
