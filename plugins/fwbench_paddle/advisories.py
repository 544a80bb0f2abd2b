"""Known faults of Paddle builds."""

from fwbench import Advisory, Layers

ADVISORIES = [
    Advisory(
        "paddle-wheel-on-hopper",
        "the paddlepaddle-gpu 2.6.2 wheel has no code for this card, and its own kernels return "
        "wrong values with no error",
        "seen on an H100 and an H200",
        "Use a build compiled for capability 9.0.",
        [Layers(but=("Gemm", "MatMul"))],
        build={"framework": "Paddle", "version": "==2.6.2", "cuda": "<12"},
        device={"capability": ">=9"},
    ),
]
