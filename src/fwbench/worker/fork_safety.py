"""Tells whether a fork would still compute as a fresh process does, after a user's imports."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Callable

# Forks would share the place of the weights in memory, and with it much of a replicate's luck.
_WEIGHTS = {
    ("torch", "Parameter"),
    ("paddle", "Tensor"),
    ("onnxruntime", "InferenceSession"),
}
# Importing PyTorch, transformers and ONNX Runtime takes 5 MB of such blocks.
_MOST_IN_LARGE_BLOCKS = 32 * 2**20
_JEMALLOC_THREAD = b"jemalloc_bg_thd"


class _MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo`."""

    _fields_ = (
        ("before", ctypes.c_uint * 4),
        ("hblkhd", ctypes.c_uint),
        ("after", ctypes.c_uint * 5),
    )


def is_safe_to_fork_after(imports: Callable[[], object]) -> bool:
    """Run `imports`, and say whether they left nothing that a fork would lack or would share.

    That is a thread, a child process, an open file or socket, CUDA, or a loaded model. Native
    threads are counted by the host after the fork, since OpenBLAS ends its own just before one.
    """
    held, in_large_blocks = _resources(), _bytes_in_large_blocks()
    try:
        imports()
    except Exception:  # loading the model reports it
        return False
    return not (
        _resources() - held
        or _cuda_is_initialised()
        or _bytes_in_large_blocks() - in_large_blocks > _MOST_IN_LARGE_BLOCKS
        or _holds_weights()
        or "mxnet" in sys.modules  # in a fork, it computes on one thread whatever was asked for
    )


def threads_in_use() -> int:
    """How many threads the process has, of those whose work a fork would lack."""
    names = []
    for file in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # it has just ended
            names.append(file.read_bytes().strip())
    # transformers imports pyarrow, which starts jemalloc's thread even if it does not use jemalloc.
    pyarrow = sys.modules.get("pyarrow")
    if _JEMALLOC_THREAD in names and pyarrow:
        return len(names) - int(pyarrow.default_memory_pool().backend_name != "jemalloc")
    return len(names)


def _resources() -> set[str]:
    found = {f"thread {each.ident}" for each in threading.enumerate()}
    for file in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):
            found.update(f"process {pid}" for pid in file.read_text().split())
    for number in os.listdir("/proc/self/fd"):
        with suppress(OSError):  # one was the listing's own
            found.add(os.readlink(f"/proc/self/fd/{number}"))
    return found - {os.devnull, "/dev/urandom"}


def _cuda_is_initialised() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)


def _bytes_in_large_blocks() -> int:
    """What malloc has mapped block by block, as it does for arrays of weights."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo", None)
    if mallinfo is None:  # only glibc has it
        return 0
    mallinfo.restype = _MallocInfo
    return int(mallinfo().hblkhd)


def _holds_weights() -> bool:
    classes = {base for each in set(map(type, gc.get_objects())) for base in each.__mro__}
    return any((str(e.__module__).partition(".")[0], e.__name__) in _WEIGHTS for e in classes)
