"""Writes a portable graph as an ONNX model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..worker import Graph, Layer, Node, Shape
from .stacks import unstacked

if TYPE_CHECKING:
    import onnx

OPSET = 20
_IR_VERSION = 9
# These came later, or meant something else before. No other operator's meaning changed up to them.
_LATER_OPSETS = {"GroupNormalization": 21, "Attention": 23}


def to_onnx(
    graph: Graph, outputs: Sequence[str] | None = None, opset: int | None = None
) -> "onnx.ModelProto":
    """Convert a graph to ONNX. `outputs` may name any tensors in place of the graph's own.

    `opset` only labels the model, so the graph's operators must mean the same in it.
    """
    from onnx import numpy_helper

    model = without_weights(graph, outputs or graph.outputs)
    if opset:
        model.opset_import[0].version = opset
    for name, value in graph.weights.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model


def without_weights(graph: Graph, outputs: Sequence[str]) -> "onnx.ModelProto":
    from onnx import helper

    types = Layer.tensor_types(graph)

    def described(name: str, shape: Shape) -> "onnx.ValueInfoProto":
        element = helper.np_dtype_to_tensor_dtype(np.dtype(types.get(name, "float32")))
        return helper.make_tensor_value_info(name, element, shape)

    body = helper.make_graph(
        [
            helper.make_node(node.op, node.inputs, _outputs(node), node.name, **node.attributes)
            for each in graph.nodes
            for node in unstacked(each)
        ],
        "fwbench",
        [described(name, value.shape) for name, value in graph.inputs.items()],
        [described(name, graph.shapes[name]) for name in outputs],
    )
    opsets = [helper.make_opsetid("", usual_opset(graph))]
    return helper.make_model(body, opset_imports=opsets, ir_version=_IR_VERSION)


def usual_opset(graph: Graph) -> int:
    return max((_LATER_OPSETS.get(node.op, OPSET) for node in graph.nodes), default=OPSET)


def _outputs(node: Node) -> tuple[str, ...]:
    """ONNX demands TopK's indices, and in training BatchNorm's new statistics, as outputs."""
    if node.op == "TopK" and len(node.outputs) == 1:
        return (node.name, f"{node.name}_indices")
    if node.op == "BatchNormalization" and node.attributes.get("training_mode"):
        return (node.name, f"{node.name}_new_mean", f"{node.name}_new_variance")
    return node.outputs
