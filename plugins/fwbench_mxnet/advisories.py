"""Known faults of MXNet builds, and of the libraries that they load."""

from collections.abc import Mapping

from fwbench import Advisory, Layers
from fwbench.worker import Node, Shape


def _even_window_with_stride_2(node: Node, _: Mapping[str, Shape]) -> bool:
    given = node.attributes
    axes = zip(
        given.get("kernel_shape", ()),
        given.get("strides", ()),
        given.get("pads") or (0, 0),
        strict=False,
    )
    return any(stride == 2 and kernel % 2 == pad % 2 == 0 for kernel, stride, pad in axes)


def _broadcasts(node: Node, shapes: Mapping[str, Shape]) -> bool:
    return len({shapes.get(name) for name in node.inputs}) > 1


def _has_bias(node: Node, _: Mapping[str, Shape]) -> bool:
    return any(node.inputs[2:])


def _pads_unevenly(node: Node, _: Mapping[str, Shape]) -> bool:
    pads = list(node.attributes.get("pads", ()))
    axes = len(node.attributes.get("kernel_shape", ()))
    return len(pads) == 2 * axes and pads[:axes] != pads[axes:]


def _is_a_stack(node: Node, _: Mapping[str, Shape]) -> bool:
    """A checkpoint's node has MXNet's own attribute, as text."""
    return int(node.attributes.get("layers", node.attributes.get("num_layers", 1))) > 1


def _takes_past_the_first_axis(node: Node, shapes: Mapping[str, Shape]) -> bool:
    return bool(node.attributes.get("axis") and shapes.get(node.inputs[1]))


def _has_four_channels_in_each_group(node: Node, shapes: Mapping[str, Shape]) -> bool:
    """A checkpoint tells only the filters, of which ResNeXt has as many as channels."""
    given = node.attributes
    if (groups := int(given.get("num_group", 1))) > 1:
        return int(given.get("num_filter", 0)) == 4 * groups
    return given.get("group", 1) > 1 and shapes.get(node.inputs[1], ())[1:2] == (4,)


def _adds_a_bias_to_whole_vectors(node: Node, shapes: Mapping[str, Shape]) -> bool:
    channels = shapes.get(node.inputs[1], ())[:2] or [int(node.attributes.get("num_filter", 1))]
    return _has_bias(node, shapes) and all(each % 8 == 0 for each in channels)


# MXNet hands these to cuBLAS or cuDNN, which hold their own code for each card.
_WINDOWS = ("Conv", "ConvTranspose", "MaxPool", "AveragePool")
_POOLINGS = ("GlobalMaxPool", "GlobalAveragePool", "Pooling")
_RUN_BY_LIBRARIES = ("Gemm", "MatMul", *_WINDOWS, *_POOLINGS, "BatchNormalization", "Tanh")
_FFT_TILING_SHAPES = [
    (
        "Conv",
        {"batch": 32, "channels": 32, "filters": 32, "size": (64, 64), "stride": (2, 2)}
        | {"kernel": kernel, "pad": pad},
    )
    for kernel, pad in (
        ((6, 6), (0, 0)),
        ((6, 6), (1, 1)),
        ((6, 7), (0, 1)),
        ((7, 6), (1, 0)),
        ((7, 7), (0, 0)),
        ((7, 7), (1, 1)),
    )
]
_WITH_MKLDNN = {"framework": "MXNet", "features": "MKLDNN"}

ADVISORIES = [
    Advisory(
        "cudnn-fft-tiling",
        "this cuDNN's FFT tiling gives wrong deconvolutions and convolution gradients where an "
        "axis has stride 2, an even kernel and an even pad",
        "apache/mxnet#14310",
        "Use cuDNN 7.5.0 or later.",
        [
            Layers(["ConvTranspose"], where=_even_window_with_stride_2),
            Layers(["Conv"], where=_even_window_with_stride_2, in_training=True),
        ],
        build={"cudnn": ">=7.3.1,<7.5.0"},
        case={"hardware": "cuda"},
        exposing=_FFT_TILING_SHAPES,
        exposing_variables={"MXNET_CUDNN_AUTOTUNE_DEFAULT": "2"},
    ),
    Advisory(
        "mxnet-gelu-approximation",
        "MXNet 1.7.0 computes GELU by the tanh approximation, which is off by about 1.5e-4",
        "seen with fwbench check",
        "Use MXNet 1.6 or 1.8.",
        [Layers(["Gelu"])],
        build={"framework": "MXNet", "version": "==1.7.0"},
    ),
    Advisory(
        "mxnet-slow-dense",
        "the fused dense layer of MXNet 1.7 and 1.8 is several times slower on AVX2 processors",
        "seen with fwbench compare",
        "Use MXNet 1.9, or MXNET_MKLDNN_ENABLED=0.",
        [Layers(["Gemm"])],
        build={**_WITH_MKLDNN, "version": ">=1.7,<1.9"},
        variables={"MXNET_MKLDNN_ENABLED": "!=0"},
        case={"hardware": "cpu"},
    ),
    Advisory(
        "mxnet-lstm-without-mkldnn",
        "with MKLDNN switched off, an LSTM raises in MXNet 1.7 to 1.9.1",
        "seen with fwbench check",
        "Leave MXNET_MKLDNN_ENABLED unset, or set MXNET_USE_MKLDNN_RNN=0 too.",
        [Layers(["LSTM"])],
        build={**_WITH_MKLDNN, "version": ">=1.7,<=1.9.1"},
        variables={"MXNET_MKLDNN_ENABLED": "0", "MXNET_USE_MKLDNN_RNN": "!=0"},
        case={"hardware": "cpu"},
    ),
    Advisory(
        "mxnet-selu-gradient",
        "the gradient of SELU is wrong for negative values",
        "seen with fwbench check",
        "Write it as an ELU with a slope of 1.6733, times 1.0507.",
        [Layers(["Selu"], in_training=True)],
        build={"framework": "MXNet", "version": ">=1.3,<=1.9.1"},
    ),
    Advisory(
        name="mxnet-stacked-rnn",
        summary="under MKLDNN, MXNet 1.5 gets a stacked RNN or LSTM with first states wrong",
        source="apache/mxnet#17479",
        way_out="Set MXNET_USE_MKLDNN_RNN=0.",
        layers=[Layers(["RNN", "LSTM"], where=_is_a_stack)],
        variables={"MXNET_USE_MKLDNN_RNN": "!=0"},
        case={"hardware": "cpu"},
        build={**_WITH_MKLDNN, "version": "==1.5.*"},
    ),
    Advisory(
        "mxnet-take-gradient",
        "along any axis but the first, take adds its gradient to whatever the buffer held",
        "seen with fwbench check",
        "Use MXNet 1.9.1.",
        layers=[Layers(["Gather"], where=_takes_past_the_first_axis, in_training=True)],
        build={"framework": "MXNet", "version": ">=1.3,<1.9"},
        case={"hardware": "cpu"},
    ),
    Advisory(
        "mxnet-grouped-convolution",
        "with AVX-512, MXNet 1.5.0 raises in a convolution that has four channels in each group",
        "apache/mxnet#15737",
        "Use MXNet 1.6.",
        [Layers(["Conv"], where=_has_four_channels_in_each_group)],
        build={**_WITH_MKLDNN, "version": "==1.5.0"},
        variables={"MXNET_MKLDNN_ENABLED": "!=0"},
        case={"hardware": "cpu"},
    ),
    Advisory(
        "mxnet-deconvolution-bias",
        "under MKLDNN, a deconvolution with a bias can be wrong where its channels are a multiple "
        "of eight",
        "seen with fwbench check --graphs",
        "Add the bias in a layer of its own, or use MXNet 1.9.",
        [Layers(["ConvTranspose"], where=_adds_a_bias_to_whole_vectors)],
        build={**_WITH_MKLDNN, "version": ">=1.5,<1.9"},
        variables={"MXNET_MKLDNN_ENABLED": "!=0"},
        case={"hardware": "cpu"},
    ),
    Advisory(
        "mxnet-fused-branch",
        "MKLDNN fuses a convolution with the layer after it even where another layer needs the "
        "convolution's own result, which then is wrong or raises",
        "seen with fwbench check --graphs",
        "Set MXNET_SUBGRAPH_BACKEND=NONE.",
        [
            Layers(
                ["Relu", "Activation", "BatchNormalization"],
                after=["Conv"],
                shares_its_operand=True,
            )
        ],
        build={**_WITH_MKLDNN, "version": ">=1.6,<=1.9.1"},
        variables={"MXNET_MKLDNN_ENABLED": "!=0", "MXNET_SUBGRAPH_BACKEND": "!=NONE"},
        case={"hardware": "cpu", "subgraph": "!=none"},
    ),
    Advisory(
        "mxnet-slow-broadcast",
        "a broadcast addition is a fifth or more slower in MXNet 1.5 than in 1.4",
        "seen with fwbench compare",
        "Use MXNet 1.4, or add tensors of one shape.",
        [Layers(["Add"], where=_broadcasts), Layers(["broadcast_add"])],
        build={"framework": "MXNet", "version": "==1.5.*"},
        case={"hardware": "cpu"},
    ),
    Advisory(
        "mxnet-cmake-build",
        "FCN-8s has been twice as slow on MXNet 1.4.0 built with cmake as with make",
        "apache/mxnet#14817",
        "If this build is from cmake, compare it with one from make.",
        [Layers(["ConvTranspose"])],
        build={"framework": "MXNet", "version": "==1.4.0"},
        case={"hardware": "cuda"},
    ),
    Advisory(
        "mxnet-tensorrt-conversion",
        "MXNet's own TensorRT converted pads and BatchNorm wrongly until apache/mxnet#13310",
        "apache/mxnet#13113",
        "Use a build with that fix, or --backend mxnet-trt.",
        [
            Layers(["BatchNormalization"]),
            Layers(["Conv"], where=lambda n, _: any(n.attributes.get("pads", ()))),
        ],
        build={"framework": "MXNet", "version": ">=1.3,<1.5"},
        case={"subgraph": "TensorRT"},
    ),
    Advisory(
        "mxnet-wheel-on-hopper",
        "MXNet's wheels have no code for this card, so only the layers that MXNet hands to cuBLAS "
        "or cuDNN run",
        "seen on an H100 and an H200",
        "Use a build compiled for capability 9.0, or --backend mxnet-trt.",
        [
            Layers(but=_RUN_BY_LIBRARIES),
            Layers(["Gemm"], where=_has_bias),
            Layers(_WINDOWS, where=_pads_unevenly),
            Layers(in_training=True),
        ],
        build={"framework": "MXNet", "cuda": "<11.8"},  # 11.8 is the first to compile for 9.0
        device={"capability": ">=9"},
    ),
]
