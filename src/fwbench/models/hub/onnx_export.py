"""One ONNX file of a hub repository."""

from pathlib import Path

from ..onnx_file import OnnxFile
from .model import FromHub
from .names import HubName
from .preprocessor import Preprocessor


class HubFile(FromHub, OnnxFile):
    """An ONNX file of a repository, with its external data."""

    def __init__(self, name: str, preprocessor: Preprocessor) -> None:
        self.repository, self.preprocessor = preprocessor.repository, preprocessor
        super().__init__(name, self.repository.fetch(HubName.parse(name).path))

    def require_beside(self, path: Path) -> Path:
        inside = super().require_beside(path).resolve()
        self.repository.fetch(str(inside.relative_to(self.repository.folder.resolve())))
        return path
