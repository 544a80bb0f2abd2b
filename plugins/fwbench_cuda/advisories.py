"""What a card changes for every framework."""

from fwbench import Advisory, Layers

ADVISORIES = [
    Advisory(
        "tf32-for-fp32",
        "from capability 8.0, float32 runs as TF32 unless that is forbidden",
        "apache/mxnet#19296",
        "Drop the target's NVIDIA_TF32_OVERRIDE, or pass --precision tf32.",
        [Layers(["Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU", "RNN"])],
        device={"capability": ">=8"},
        variables={"NVIDIA_TF32_OVERRIDE": "!=0"},
        case={"precision": "fp32"},
    ),
]
