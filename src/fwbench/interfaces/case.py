"""One thing to measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from ..errors import UsageError
from .setting import Setting, V, Value

PRECISIONS = ("fp32", "tf32", "fp16", "int8")


def show_shape(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "()"


@dataclass(frozen=True)
class Case:
    """A model sees `batch` and `inputs` as the user gave them. A result holds those that ran."""

    model: str
    backend: str
    device: str = "cpu"
    precision: str = "fp32"
    batch: int | None = None
    inputs: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    threads: int | None = None
    seed: int = 0
    settings: Mapping[str, Value] = field(default_factory=dict, hash=False)
    """Only those that differ from their default, so a new setting does not change an old case."""
    train: bool = False
    data: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The file of each input that is not seeded."""

    @property
    def hardware(self) -> str:
        return self.device.partition(":")[0]

    def value(self, setting: Setting[V]) -> V:
        return cast(V, self.settings.get(setting.name, setting.default))

    def shape(self, name: str, default: tuple[int, ...]) -> tuple[int, ...]:
        """An input's shape, after `--input` and `--batch`."""
        given = self.inputs.get(name)
        if given is not None and len(given) != len(default):
            needed = f"{len(default)} axes, as in {show_shape(default)}"
            raise UsageError(f"input '{name}' needs {needed}.")
        if given and self.batch not in (None, given[0]):
            raise UsageError(f"input '{name}' is {show_shape(given)}, not of batch {self.batch}.")
        shape = given or default
        return (self.batch or shape[0], *shape[1:]) if shape else ()
