"""Known limits of TensorRT releases, and faults of MXNet's conversion for them."""

from collections.abc import Mapping

from fwbench import Advisory, Layers
from fwbench.worker import Node, Shape


def _is_linear_between_centres(node: Node, _: Mapping[str, Shape]) -> bool:
    coordinates = node.attributes.get("coordinate_transformation_mode", "half_pixel")
    return node.attributes.get("mode") == "linear" and coordinates.endswith("half_pixel")


ADVISORIES = [
    Advisory(
        "tensorrt-int8-before-volta",
        "MXNet's int8 test of TensorRT hung on cards below capability 7.0",
        "apache/mxnet#19296",
        "Use fp16 or fp32 on this card.",
        [Layers(["Conv", "Gemm"])],
        device={"capability": "<7"},
        case={"precision": "int8"},
    ),
    Advisory(
        "tensorrt-without-volta",
        "TensorRT dropped Volta cards in 10.5",
        "TensorRT's release notes",
        "Use TensorRT 10.4 or earlier.",
        [Layers()],
        build={"framework": "TensorRT", "version": ">=10.5"},
        device={"capability": "<7.5"},
    ),
    Advisory(
        "tensorrt-rtx-on-hopper",
        "TensorRT-RTX builds engines for this card, and then refuses to run them",
        "seen on an H200",
        "Use TensorRT itself.",
        [Layers()],
        build={"framework": "TensorRT-RTX"},
        device={"capability": "==9.0"},
    ),
    Advisory(
        "mxnet-export-bilinear",
        "MXNet's ONNX exporter writes every bilinear resizing with aligned corners",
        "seen with fwbench check",
        "Set the node's coordinate_transformation_mode to half_pixel after the export.",
        [Layers(["Resize"], where=_is_linear_between_centres)],
        build={"mxnet": "==1.9.1"},
    ),
]
