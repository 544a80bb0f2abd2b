"""Finds the libraries of the CUDA toolkit that a target may lack."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from contextlib import suppress
from glob import escape, glob

from fwbench.worker import loaded_libraries

HOST_FOLDERS = "FWBENCH_CUDA_LIBRARIES"
"""The variable in which the host names its own folders of them."""


def load_library(names: str, newest: int) -> ctypes.CDLL | None:
    """`names` is a pattern. One that is loaded already is taken: two copies of it would collide.

    `newest` is the driver's major version of CUDA, past which a library does not work.
    """
    pattern = re.compile(rf"lib(?:{names})(?:-\w+)?\.so\.(\d+)")
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    folders = [
        *os.environ.get(HOST_FOLDERS, "").split(":"),
        *(each for path in sys.path for each in glob(f"{escape(path)}/nvidia/*/lib")),
        *os.environ.get("LD_LIBRARY_PATH", "").split(":"),
        *(f"{toolkit}/{each}" for each in ("lib64", "extras/CUPTI/lib64")),
        "/usr/lib/x86_64-linux-gnu",
    ]
    found = [
        (int(match[1]), os.path.join(folder, name))
        for folder in filter(os.path.isdir, folders)
        for name in os.listdir(folder)
        for match in [pattern.match(name)]
        if match and int(match[1]) <= newest
    ]
    found.sort(key=lambda each: -each[0])
    for path in loaded_libraries(pattern) or [path for _, path in found]:
        with suppress(OSError):
            return ctypes.CDLL(path)
    return None
