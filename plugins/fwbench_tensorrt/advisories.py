"""Known limits of TensorRT releases."""

from fwbench import Advisory, Layers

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
]
