"""Finds the model that a name on the hub stands for."""

from collections.abc import Callable
from dataclasses import replace

from ...errors import UsageError
from ...interfaces.model import Model
from .names import HubName
from .preprocessor import Preprocessor
from .repository import Repository


class Hub:
    """It asks once what a revision stands for, so every side of a command gets one commit."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self._progress = progress
        self._found: dict[tuple[str, str], Preprocessor] = {}

    def model(self, text: str) -> Model:
        from .model import HubModel
        from .onnx_export import HubFile  # onnx is slow to import

        name = HubName.parse(text)
        if name.path and not name.path.lower().endswith(".onnx"):
            whole = replace(name, path="")
            raise UsageError(f"{text} is no ONNX file. For the whole model, pass {whole}.")
        return (HubFile if name.path else HubModel)(text, self._preprocessor(name))

    def pinned(self, text: str) -> str:
        """A name that means today's commit on any machine, and on any later day."""
        name = HubName.parse(text)
        return str(replace(name, revision=self._preprocessor(name).repository.commit))

    def hold(self, text: str, commit: str) -> None:
        """From now on the name means this commit, as it did for a saved result."""
        name = HubName.parse(text)
        self._found[name.repository, name.revision] = self._preprocessor(
            replace(name, revision=commit)
        )

    def _preprocessor(self, name: HubName) -> Preprocessor:
        key = (name.repository, name.revision)
        if key not in self._found:
            self._found[key] = found = Preprocessor(Repository.find(name), self._progress)
            self._found[name.repository, found.repository.commit] = found
        return self._found[key]
