"""Activations, arithmetic and reductions."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import numpy as np

from .. import compat
from ..compat import mx
from ..lowering import Layer

_LARGEST = float(np.finfo(np.float32).max)


def _unary(name: str, layer: Layer) -> Any:
    if not hasattr(mx.sym, name):
        raise layer.refusal(f"MXNet {mx.__version__}")
    return getattr(mx.sym, name)(layer.input(0), name=layer.name)


def _binary(name: str, scalar_name: str, layer: Layer) -> Any:
    if layer.shape(1) == () and layer.is_constant(1):
        operator = getattr(mx.sym._internal, f"_{scalar_name}_scalar")
        return operator(layer.input(0), scalar=float(layer.stored(1)), name=layer.name)
    alike = layer.shape(0) == layer.shape(1) and hasattr(mx.sym, f"elemwise_{name}")
    operator = getattr(mx.sym, f"{'elemwise' if alike else 'broadcast'}_{name}")
    return operator(*layer.inputs(), name=layer.name)


def _activation(kind: str, layer: Layer) -> Any:
    return mx.sym.Activation(layer.input(0), act_type=kind, name=layer.name)


def _sloped(kind: str, default: float, layer: Layer) -> Any:
    slope = layer.attribute("alpha", default)
    return mx.sym.LeakyReLU(layer.input(0), act_type=kind, slope=slope, name=layer.name)


def _prelu(layer: Layer) -> Any:
    slope = mx.sym.reshape(layer.input(1), shape=(layer.channel_slopes(),))
    return mx.sym.LeakyReLU(layer.input(0), slope, act_type="prelu", name=layer.name)


def _hard_sigmoid(layer: Layer) -> Any:
    line = layer.input(0) * layer.attribute("alpha", 0.2) + layer.attribute("beta", 0.5)
    return mx.sym.clip(line, 0, 1, name=layer.name)


def _hard_swish(layer: Layer) -> Any:
    data = layer.input(0)
    return mx.sym.elemwise_mul(data, mx.sym.clip(data / 6 + 0.5, 0, 1), name=layer.name)


def _clip(layer: Layer) -> Any:
    low = float(layer.stored(1)) if layer.has(1) else -_LARGEST / 2
    high = float(layer.stored(2)) if layer.has(2) else _LARGEST / 2
    return mx.sym.clip(layer.input(0), low, high, name=layer.name)


def _gelu(layer: Layer) -> Any:
    layer.require("approximate", "none")
    return compat.gelu(layer.input(0), layer.name)


def _along_axis(name: str, layer: Layer) -> Any:
    return getattr(mx.sym, name)(layer.input(0), axis=layer.attribute("axis", -1), name=layer.name)


def _reduce(name: str, layer: Layer) -> Any:
    axes, keep = layer.reduced_axes(), bool(layer.attribute("keepdims", 1))
    return getattr(mx.sym, name)(layer.input(0), axis=axes, keepdims=keep, name=layer.name)


def _cast(layer: Layer) -> Any:
    layer.require("to", 1, default=0)
    layer.attribute("saturate", None)
    return mx.sym.Cast(layer.input(0), dtype="float32", name=layer.name)


def _cross_entropy(layer: Layer) -> Any:
    labels = mx.sym.Cast(layer.input(1), dtype="float32")  # older releases pick by floats alone
    chosen = mx.sym.pick(mx.sym.log_softmax(layer.input(0), axis=1), labels, axis=1)
    return mx.sym.negative(mx.sym.mean(chosen), name=layer.name)


OPERATORS: dict[str, Callable[[Layer], Any]] = {
    "Abs": partial(_unary, "abs"),
    "Add": partial(_binary, "add", "plus"),
    "Cast": _cast,
    "Clip": _clip,
    "Div": partial(_binary, "div", "div"),
    "Elu": partial(_sloped, "elu", 1.0),
    "Erf": partial(_unary, "erf"),
    "Exp": partial(_unary, "exp"),
    "Gelu": _gelu,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _hard_swish,
    "Identity": partial(_unary, "identity"),
    "LeakyRelu": partial(_sloped, "leaky", 0.01),
    "Log": partial(_unary, "log"),
    "LogSoftmax": partial(_along_axis, "log_softmax"),
    "Max": partial(_binary, "maximum", "maximum"),
    "Min": partial(_binary, "minimum", "minimum"),
    "Mul": partial(_binary, "mul", "mul"),
    "Neg": partial(_unary, "negative"),
    "PRelu": _prelu,
    "Pow": partial(_binary, "power", "power"),
    "ReduceMax": partial(_reduce, "max"),
    "ReduceMean": partial(_reduce, "mean"),
    "ReduceMin": partial(_reduce, "min"),
    "ReduceSum": partial(_reduce, "sum"),
    "Relu": partial(_activation, "relu"),
    "Sigmoid": partial(_activation, "sigmoid"),
    "Softmax": partial(_along_axis, "softmax"),
    "SoftmaxCrossEntropyLoss": _cross_entropy,
    "Softplus": partial(_activation, "softrelu"),
    "Sqrt": partial(_unary, "sqrt"),
    "Sub": partial(_binary, "sub", "minus"),
    "Tanh": partial(_activation, "tanh"),
}
