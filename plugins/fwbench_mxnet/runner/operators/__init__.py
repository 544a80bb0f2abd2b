"""Each ONNX operator as MXNet's users would write it. Fusing is left to MXNet.

Attributes are spelt out even at their defaults, which the ONNX exporter does not all know.
"""

from __future__ import annotations

from typing import Any, Callable

from ..lowering import Layer
from . import elementwise, layers, shapes, windows

OPERATORS: dict[str, Callable[[Layer], Any]] = {
    **elementwise.OPERATORS,
    **layers.OPERATORS,
    **shapes.OPERATORS,
    **windows.OPERATORS,
}
