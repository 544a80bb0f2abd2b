"""Each ONNX operator as Paddle's users would write it. Fusing is left to Paddle."""

from __future__ import annotations

from typing import Callable

from ..lowering import Layer
from . import elementwise, layers, shapes, windows

OPERATORS: dict[str, Callable[[Layer], str]] = {
    **elementwise.OPERATORS,
    **layers.OPERATORS,
    **shapes.OPERATORS,
    **windows.OPERATORS,
}
