"""How Paddle is built from source."""

from fwbench import SourceRecipe

_SCRIPT = """
"$PYTHON" -m pip install -r python/requirements.txt
version=$("$PYTHON" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
mkdir -p build && cd build
cmake "-DPY_VERSION=$version" "-DPYTHON_EXECUTABLE=$(command -v "$PYTHON")" "${@/#/-D}" ..
cmake --build . -- -j "$JOBS"
cp python/dist/*.whl "$OUTPUT/"
"""
_FLAGS = {"CMAKE_BUILD_TYPE": "Release", "WITH_TESTING": "OFF"}
_IMAGE = "paddlepaddle/paddle:latest-dev-"
# Paddle's own development images.
_TOOLCHAINS = {
    "cuda10.2-cudnn7.6": f"{_IMAGE}cuda10.2-cudnn7.6-trt7.0-gcc8.2",
    "cuda11.2-cudnn8": f"{_IMAGE}cuda11.2-cudnn8-gcc82",
    "cuda11.8-cudnn8.6": f"{_IMAGE}cuda11.8-cudnn8.6-trt8.5-gcc82",
}

SOURCE_RECIPES = (
    SourceRecipe("paddle", _SCRIPT, {**_FLAGS, "WITH_GPU": "OFF"}),
    # A build's container has no GPU, so Paddle cannot detect the architecture.
    SourceRecipe(
        "paddle-gpu",
        _SCRIPT,
        {**_FLAGS, "WITH_GPU": "ON", "CUDA_ARCH_NAME": "All"},
        toolchains=_TOOLCHAINS,
    ),
)
