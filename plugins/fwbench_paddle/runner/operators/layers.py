"""Dense, normalising, recurrent and dropout layers."""

from __future__ import annotations

from functools import partial
from typing import Callable

from ..lowering import Layer

_LAYOUTS = {2: "NC", 3: "NCL", 4: "NCHW", 5: "NCDHW"}
_RECURRENT_WEIGHTS = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def _batch_norm(layer: Layer) -> str:
    return layer.call(
        "F.batch_norm",
        *map(layer.input, (0, 3, 4, 1, 2)),
        training=bool(layer.attribute("training_mode", 0)),
        momentum=layer.attribute("momentum", 0.9),
        epsilon=layer.attribute("epsilon", 1e-5),
        data_format=_LAYOUTS[len(layer.shape(0))],
    )


def _layer_norm(layer: Layer) -> str:
    width, epsilon = layer.normalised_width(), layer.attribute("epsilon", 1e-5)
    return layer.call(
        "F.layer_norm", layer.input(0), repr(width), *layer.inputs(1), epsilon=epsilon
    )


def _instance_norm(layer: Layer) -> str:
    data, gain, bias = layer.inputs()
    epsilon = layer.attribute("epsilon", 1e-5)
    return layer.call("F.instance_norm", data, f"weight={gain}", f"bias={bias}", eps=epsilon)


def _response_norm(layer: Layer) -> str:
    return layer.call(
        "F.local_response_norm",
        size=layer.attribute("size"),
        alpha=layer.attribute("alpha", 1e-4),
        beta=layer.attribute("beta", 0.75),
        k=layer.attribute("bias", 1.0),
    )


def _gemm(layer: Layer) -> str:
    weight = layer.lowering.tensor(layer.node.inputs[1], layer.weights_by_unit())
    return layer.call("F.linear", layer.input(0), weight, *layer.inputs(2))


def _dropout(layer: Layer) -> str:
    dropout = layer.lowering.sublayer(f"nn.Dropout({layer.dropout_ratio()!r})")
    return layer.call(dropout, layer.input(0))


def _recurrent(kind: str, layer: Layer) -> str:
    hidden, parts = layer.recurrent_weights()
    made = layer.call(kind, repr(layer.shape(0)[2]), repr(hidden), time_major=True)
    network = layer.lowering.sublayer(made, **dict(zip(_RECURRENT_WEIGHTS, parts)))
    return f"{layer.call(network, layer.input(0))}[0].unsqueeze(1)"


OPERATORS: dict[str, Callable[[Layer], str]] = {
    "BatchNormalization": _batch_norm,
    "Dropout": _dropout,
    "GRU": partial(_recurrent, "nn.GRU"),
    "Gemm": _gemm,
    "InstanceNormalization": _instance_norm,
    "LRN": _response_norm,
    "LSTM": partial(_recurrent, "nn.LSTM"),
    "LayerNormalization": _layer_norm,
    "MatMul": lambda layer: layer.call("paddle.matmul"),
    "RNN": partial(_recurrent, "nn.SimpleRNN"),
}
