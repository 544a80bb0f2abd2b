"""A portable graph's ONNX file, in the form that this TensorRT's parser reads."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fwbench.worker import Graph, Unsupported

from . import compat

_OLDER_OPSET = 17  # the newest that the parsers of 8.5 to 9 know
_OLDER_IR_VERSION = 8
_OLDER_MODES = {b"linear": b"bilinear", b"cubic": b"bicubic"}
_LATER_MODES = {"Pad": b"wrap", "Resize": b"half_pixel_symmetric"}


def model_for_parser(graph: Graph) -> onnx.ModelProto:
    if graph.onnx_file is None:
        raise Unsupported("the host wrote no ONNX file for this graph.")
    model = onnx.load(str(graph.onnx_file))
    if not compat.PARSES_OPSET_20:
        _OlderOpset(model, graph).rewrite()
    _refuse_unknown_attributes(model)
    return model


def _refuse_unknown_attributes(model: onnx.ModelProto) -> None:
    """The parser would pass over them, and compute something else."""
    opset = model.opset_import[0].version
    for node in model.graph.node:
        try:
            known = onnx.defs.get_schema(node.op_type, opset).attributes
        except onnx.defs.SchemaError:
            refusal = Unsupported(f"{compat.RELEASE} has no operator {node.op_type}.")
            raise refusal.of_layers(*node.output[:1]) from None
        unknown = [each.name for each in node.attribute if each.name not in known]
        if unknown:
            raise Unsupported(
                f"{compat.RELEASE} does not know the attribute '{unknown[0]}' of "
                f"{node.op_type} '{node.output[0]}'."
            ).of_layers(node.output[0])


class _OlderOpset:
    """Rewrites a model in place, with the operators of opset 17 that TensorRT 8 has."""

    def __init__(self, model: onnx.ModelProto, graph: Graph) -> None:
        self._model = model
        self._graph = graph
        self._nodes: list[onnx.NodeProto] = []
        self._origin = ""

    def rewrite(self) -> None:
        body = self._model.graph
        for original in body.node:
            node = onnx.NodeProto()
            node.CopyFrom(original)
            self._origin = node.output[0]
            try:
                self._rewrite_node(node)
            except Unsupported as refusal:
                raise refusal.of_layers(self._origin) from None
        del body.node[:]
        body.node.extend(self._nodes)
        opset = self._model.opset_import[0]
        opset.version = min(opset.version, _OLDER_OPSET)
        self._model.ir_version = _OLDER_IR_VERSION

    def _rewrite_node(self, node: onnx.NodeProto) -> None:
        if node.op_type == "Gelu":
            self._gelu(node)
        elif node.op_type == "LayerNormalization" and not compat.PARSES_LAYER_NORM:
            self._layer_norm(node)
        else:
            self._nodes.append(self._with_older_attributes(node))

    def _with_older_attributes(self, node: onnx.NodeProto) -> onnx.NodeProto:
        _refuse_later_forms(node)
        if node.op_type.startswith("Reduce") and node.op_type != "ReduceSum":
            self._axes_as_attribute(node)
        elif node.op_type in ("AveragePool", "LpPool"):
            dilations = _take(node, "dilations", [1])
            if set(dilations) != {1}:
                raise Unsupported(f"{compat.RELEASE} has no dilated {node.op_type}.")
            if node.op_type == "LpPool" and _take(node, "ceil_mode", 0):
                raise Unsupported(f"{compat.RELEASE} has no LpPool with ceil_mode.")
        elif node.op_type == "Split":
            _take(node, "num_outputs", None)  # with no sizes it splits evenly, or is refused
        elif node.op_type in ("Cast", "QuantizeLinear"):
            _take(node, "saturate", None)  # it bears only on 8-bit floats
        elif node.op_type == "Constant" and node.attribute[0].name == "value_ints":
            values = np.array(_take(node, "value_ints", []), np.int64)  # 8.5 reads only a tensor
            node.attribute.append(helper.make_attribute("value", numpy_helper.from_array(values)))
        elif node.op_type == "GridSample":
            if len(self._graph.shapes[node.input[0]]) != 4:  # the parser of 8.5 would crash
                raise Unsupported(f"{compat.RELEASE} has GridSample only for images.")
            mode = _take(node, "mode", b"linear")
            node.attribute.append(helper.make_attribute("mode", _OLDER_MODES.get(mode, mode)))
        return node

    def _axes_as_attribute(self, node: onnx.NodeProto) -> None:
        source = node.input[1] if len(node.input) > 1 else ""
        if source and source not in self._graph.weights:
            raise Unsupported(f"{compat.RELEASE} has no {node.op_type} over computed axes.")
        axes = self._graph.weights[source].tolist() if source else []
        del node.input[1:]
        keeps_all = _take(node, "noop_with_empty_axes", 0)
        if axes:
            node.attribute.append(helper.make_attribute("axes", axes))
        elif keeps_all:
            raise Unsupported(f"{compat.RELEASE} has no {node.op_type} over no axes.")

    def _gelu(self, node: onnx.NodeProto) -> None:
        data = node.input[0]
        if _take(node, "approximate", b"none") == b"tanh":
            cube = self._add("Mul", self._add("Mul", data, data), data)
            inner = self._add("Add", data, self._add("Mul", cube, self._number(0.044715)))
            curve = self._add("Tanh", self._add("Mul", inner, self._number(math.sqrt(2 / math.pi))))
        else:
            curve = self._add("Erf", self._add("Div", data, self._number(math.sqrt(2))))
        doubled = self._add("Mul", data, self._add("Add", curve, self._number(1)))
        self._add("Mul", doubled, self._number(0.5))
        self._finish(node)

    def _layer_norm(self, node: onnx.NodeProto) -> None:
        data, scale, *bias = filter(None, node.input)
        rank = len(self._graph.shapes[data])
        axes = list(range(_take(node, "axis", -1) % rank, rank))
        epsilon = self._number(_take(node, "epsilon", 1e-5))
        _take(node, "stash_type", None)  # the graph is fp32 throughout
        centred = self._add("Sub", data, self._add("ReduceMean", data, axes=axes))
        variance = self._add("ReduceMean", self._add("Pow", centred, self._number(2)), axes=axes)
        spread = self._add("Sqrt", self._add("Add", variance, epsilon))
        scaled = self._add("Mul", self._add("Div", centred, spread), scale)
        if bias:
            self._add("Add", scaled, bias[0])
        self._finish(node)

    def _add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Named after the node that it is a part of, so that a profile counts it as that one."""
        name = f"{self._origin}/{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def _number(self, value: float) -> str:
        initializers = self._model.graph.initializer
        name = f"{self._origin}/constant_{len(initializers)}"
        initializers.append(numpy_helper.from_array(np.array(value, np.float32), name))
        return name

    def _finish(self, replaced: onnx.NodeProto) -> None:
        """The last node that was added takes the place of `replaced`."""
        if replaced.attribute or any(replaced.output[1:]):
            extra = replaced.attribute[0].name if replaced.attribute else "more than one output"
            raise Unsupported(f"{compat.RELEASE} has no {replaced.op_type} with {extra}.")
        self._nodes[-1].output[0] = replaced.output[0]


def _refuse_later_forms(node: onnx.NodeProto) -> None:
    """The parser may take a mode or an operand that came after its time for another."""
    mode = _LATER_MODES.get(node.op_type)
    if mode and any(each.s == mode for each in node.attribute):
        raise Unsupported(f"{compat.RELEASE} has no {node.op_type} with {mode.decode()}.")
    if node.op_type == "Pad" and any(node.input[3:]):
        raise Unsupported(f"{compat.RELEASE} has no Pad with a list of axes.")


def _take(node: onnx.NodeProto, name: str, default: Any) -> Any:
    """Removes an attribute, and gives its value."""
    for at, attribute in enumerate(node.attribute):
        if attribute.name == name:
            return helper.get_attribute_value(node.attribute.pop(at))
    return default
