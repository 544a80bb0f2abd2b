"""A known fault of some builds or devices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..worker import Node, Shape


@dataclass(frozen=True)
class Layers:
    """Layers that an advisory affects, by their ONNX operator. As it is, all."""

    operators: Sequence[str] = ()
    but: Sequence[str] = ()
    where: Callable[[Node, Mapping[str, Shape]], bool] | None = None
    """Gets the node, and the shapes that are known."""
    in_training: bool = False


@dataclass(frozen=True)
class Advisory:
    """It applies where all its conditions hold.

    A condition names a fact, and gives a version range such as `>=7.3.1,<7.5`, a value, or an entry
    of a list. One that starts with `!=` holds for a missing fact too.
    """

    name: str
    summary: str
    source: str
    way_out: str
    layers: Sequence[Layers]
    build: Mapping[str, str] = field(default_factory=dict)
    """On the facts that the runner gives of the libraries that it loaded."""
    device: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    case: Mapping[str, str] = field(default_factory=dict)
    """On `hardware`, `precision` and the settings."""
    exposing: Sequence[tuple[str, Mapping[str, Any]]] = ()
    """Operators and their choices, which the sweep adds on a build that this applies to."""
    exposing_variables: Mapping[str, str] = field(default_factory=dict)
