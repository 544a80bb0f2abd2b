"""Writes a portable graph at an opset other than its own, since runtimes pick kernels by opset."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..worker import Graph, Node
from ..worker.graph import ONNX_FILE
from .onnx_out import OPSET, to_onnx, usual_opset

if TYPE_CHECKING:
    import onnx

OLDEST_OPSET = 11
# Before these, the operator is missing or takes other operands.
_FIRST_OPSETS = {"Resize": 13, "HardSwish": 14, "LayerNormalization": 17, "Gelu": 20}


@dataclass(frozen=True)
class GraphInOpset(Graph):
    """A graph that a backend which reads ONNX gets in an opset where it means the same."""

    opset: int = OPSET

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / ONNX_FILE).write_bytes(at_opset(self, self.opset).SerializeToString())


def in_opset(graph: Graph, opset: int) -> GraphInOpset:
    return GraphInOpset(**{**vars(graph), "opset": opset})


def opset_of(graph: Graph) -> int:
    return graph.opset if isinstance(graph, GraphInOpset) else usual_opset(graph)


def first_opset_of(op: str) -> int:
    return _FIRST_OPSETS.get(op, OLDEST_OPSET)


def at_opset(graph: Graph, opset: int) -> "onnx.ModelProto":
    """The graph must hold only what the opset has. Before 13, Softmax must be on the last axis."""
    from onnx import helper

    nodes = tuple(_with_axes_in_place(node, graph, opset) for node in graph.nodes)
    read = {name for node in nodes for name in node.inputs}
    weights = {name: graph.weights[name] for name in graph.weights if name in read}
    model = to_onnx(replace(graph, nodes=nodes, weights=weights), graph.checked, opset)
    model.ir_version = helper.find_min_ir_version_for(list(model.opset_import))
    return model


def _with_axes_in_place(node: Node, graph: Graph, opset: int) -> Node:
    """A reduction's axes were an attribute before they became an operand."""
    if not node.op.startswith("Reduce") or opset >= (13 if node.op == "ReduceSum" else 18):
        return node
    data, axes = node.inputs
    attributes = {**node.attributes, "axes": graph.weights[axes].tolist()}
    return replace(node, inputs=(data,), attributes=attributes)
