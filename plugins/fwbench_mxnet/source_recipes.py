"""How MXNet is built from source. Both give the package as a folder, with its library inside."""

from fwbench import SourceRecipe

# Not a wheel: setup.py puts the library where an installed package does not look for it.
_COLLECT = """
cp -rL python/mxnet "$OUTPUT/"
cp "$library" "$OUTPUT/mxnet/"
mkdir "$OUTPUT/lib"
# Those that were built with it, such as MKLDNN and OpenMP, and would go with the source tree.
find . \\( -name 'lib*.so' -o -name 'lib*.so.*' \\) ! -name libmxnet.so ! -name 'libgomp.so*' \\
  -xtype f -exec cp -Lf {} "$OUTPUT/lib/" \\;
"""
_CMAKE = """
mkdir -p build
(cd build && cmake "${@/#/-D}" ..)
cmake --build build --target mxnet -- -j "$JOBS"
library=build/libmxnet.so
"""
_MAKE = """
make -j "$JOBS" "$@" lib/libmxnet.so
library=lib/libmxnet.so
"""
_NEEDS = ("numpy<1.24", "requests", "graphviz")
_PLAIN = {"USE_CUDA": "0", "USE_CUDNN": "0", "USE_OPENCV": "0", "USE_LAPACK": "0"}

# No CMAKE_BUILD_TYPE is added: MXNet's own default may be what is being measured.
SOURCE_RECIPES = (
    SourceRecipe("mxnet-cmake", _CMAKE + _COLLECT, {**_PLAIN, "USE_MKL_IF_AVAILABLE": "0"}, _NEEDS),
    SourceRecipe("mxnet-make", _MAKE + _COLLECT, {**_PLAIN, "USE_BLAS": "openblas"}, _NEEDS),
)
