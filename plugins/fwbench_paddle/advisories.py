"""Known faults of Paddle builds."""

from collections.abc import Mapping

from fwbench import Advisory, Layers
from fwbench.worker import Node, Shape


def _has_bias(node: Node, _: Mapping[str, Shape]) -> bool:
    return any(node.inputs[2:])


def _keeps_a_window_too_many(node: Node, shapes: Mapping[str, Shape]) -> bool:
    """Paddle rounds up even where ONNX's shape, which a portable graph has, is one smaller."""
    given, sizes = node.attributes, shapes.get(node.inputs[0], ())[2:]
    if not (given.get("ceil_mode") and "kernel_shape" in given and node.name in shapes):
        return False
    pads, strides = given.get("pads", [0] * 2 * len(sizes)), given.get("strides", [1] * len(sizes))
    return any(
        (shapes[node.name][2 + at] - 1) * strides[at] + given["kernel_shape"][at]
        < pads[at] + size + pads[len(sizes) + at]
        for at, size in enumerate(sizes)
    )


def _counts_an_uneven_pad(node: Node, _: Mapping[str, Shape]) -> bool:
    pads = list(node.attributes.get("pads", ()))
    middle = len(pads) // 2
    return bool(node.attributes.get("count_include_pad")) and pads[:middle] != pads[middle:]


def _gathers_past_the_first_axis(node: Node, shapes: Mapping[str, Shape]) -> bool:
    return bool(node.attributes.get("axis") and shapes.get(node.inputs[1]))


_SWEPT = {"framework": "Paddle", "version": ">=2.6.2,<=3.3.1"}

ADVISORIES = [
    Advisory(
        "paddle-wheel-on-hopper",
        "the paddlepaddle-gpu 2.6.2 wheel has no code for this card, so all that it does not hand "
        "to cuBLAS or cuDNN returns wrong values with no error",
        "seen on an H100 and an H200",
        "Use a build compiled for capability 9.0.",
        [
            Layers(but=("Gemm", "MatMul", "Conv")),
            Layers(["Gemm", "Conv"], where=_has_bias),  # Paddle adds it with a kernel of its own
            Layers(in_training=True),
        ],
        build={"framework": "Paddle", "version": "==2.6.2", "cuda": "<12"},
        device={"capability": ">=9"},
    ),
    Advisory(
        "paddle-ceil-pooling",
        "with ceil_mode, a pooling keeps a last window that starts past the input",
        "PaddlePaddle/Paddle#51542",
        "Slice the last row or column off, or pad the input and leave ceil_mode out.",
        [Layers(["MaxPool", "AveragePool"], where=_keeps_a_window_too_many)],
        build=_SWEPT,
    ),
    Advisory(
        "paddle-uneven-average",
        "an average that counts an uneven pad divides by the wrong number",
        "seen with fwbench check",
        "Pad the input in a layer of its own.",
        [Layers(["AveragePool"], where=_counts_an_uneven_pad)],
        build=_SWEPT,
        case={"hardware": "cpu"},
    ),
    Advisory(
        "paddle-predictor-resize",
        "under oneDNN, the predictor can raise on an interpolation",
        "PaddlePaddle/Paddle#77340",
        "Pass --set onednn=off.",
        [Layers(["Resize"])],
        build={"framework": "Paddle", "version": "==3.3.1"},
        case={"hardware": "cpu", "mode": "predictor", "onednn": "!=off"},
    ),
    Advisory(
        "paddle-gather-gradient",
        "the gradient of a gather along any axis but the first is wrong in Paddle 2.6.2 and 3.0",
        "seen with fwbench check",
        "Use Paddle 3.1 or later.",
        [Layers(["Gather"], where=_gathers_past_the_first_axis, in_training=True)],
        build={"framework": "Paddle", "version": ">=2.6.2,<3.1"},
        case={"hardware": "cpu"},
    ),
]
