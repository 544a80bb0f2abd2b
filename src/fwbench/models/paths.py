"""Finds out what kind of model a `--model PATH` names, and reads it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard

from ..errors import UsageError
from ..interfaces.backend import Backend
from ..interfaces.file_model import FileModel, read_file
from ..interfaces.model import Model
from .function import Factory, names_a_function

if TYPE_CHECKING:
    from .onnx_file import OnnxFile

_SUFFIXES = (".json", ".onnx", ".params", ".pdmodel", ".pdiparams", ".py")


def model_at(text: str, backends: Iterable[Backend]) -> Model | None:
    """Return the model at a path, or `None` if the text does not even look like a path."""
    if names_a_function(text):
        return Factory(text)
    if not text or "\0" in text:
        return None
    path = Path(os.path.expanduser(text))
    try:
        return _read(text, path, backends)
    except OSError as error:
        raise UsageError(f"{error.filename or text}: {error.strerror}.") from None


def is_onnx_file(model: Model) -> TypeGuard["OnnxFile"]:
    """Its class imports onnx, which is slow, so no other model pays for the question."""
    if not (isinstance(model, FileModel) and model.path.suffix.lower() == ".onnx"):
        return False
    from .onnx_file import OnnxFile

    return isinstance(model, OnnxFile)


def _read(text: str, path: Path, backends: Iterable[Backend]) -> Model | None:
    if path.suffix.lower() == ".onnx":
        return _onnx(text, path)
    for backend in backends:
        if model := backend.read_model(text, path):
            return model
    if path.is_dir():
        found = sorted(each for each in path.iterdir() if each.suffix.lower() == ".onnx")
        if len(found) == 1:
            return _onnx(text, found[0])
        what = f"several models. Name one, such as {found[0]}" if found else "no model's files"
        raise UsageError(f"{path} holds {what}.")
    if path.suffix == ".py" and path.exists():
        raise UsageError(f"name the function that makes the model, as in {text}:build.")
    if path.exists() or os.sep in text or path.suffix.lower() in _SUFFIXES:
        read_file(path)
        raise UsageError(f"{path} is no ONNX file, and no backend reads it as a model.")
    return None


def _onnx(text: str, path: Path) -> Model:
    from .onnx_file import OnnxFile

    return OnnxFile(text, path)
