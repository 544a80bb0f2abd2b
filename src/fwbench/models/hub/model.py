"""A hub repository's transformers or timm model, and what it shares with an ONNX file there."""

import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from ...errors import MissingShapes, UsageError
from ...interfaces.case import Case
from ...interfaces.file_model import Declared, FileModel, Input
from ...interfaces.model import Model
from ...worker import PRETRAINED, Array, Native, Shape
from ..paths import is_onnx_file
from .config import PIXELS, TOKEN_INPUTS, Config
from .names import HubName, is_inside
from .preprocessor import Preprocessor
from .repository import CONFIG, Repository

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_SEEDED_TOKENS = 32
# With a repository's name for a value, transformers would download a kernel and run it.
_NAMES_A_KERNEL = re.compile(r"(attn|experts)_implementation")


class FromHub(FileModel):
    """A model or a file of a hub repository."""

    repository: Repository
    preprocessor: Preprocessor

    def seeded_inputs(
        self, case: Case, inputs: Mapping[str, Input]
    ) -> tuple[dict[str, Shape], Mapping[str, Array]]:
        """What the case and the file leave open has the size that is usual for the model."""
        try:
            shapes, values = super().seeded_inputs(case, inputs)
        except MissingShapes:
            shapes, values = super().seeded_inputs(self._with_usual_shapes(case, inputs), inputs)
        if "input_ids" in shapes:
            self.preprocessor.require_in_context("input 'input_ids'", shapes["input_ids"][-1])
        return shapes, values

    def _with_usual_shapes(self, case: Case, inputs: Mapping[str, Input]) -> Case:
        config, shapes = self.preprocessor.described, dict(case.inputs)
        tokens = min(_SEEDED_TOKENS, config.context or _SEEDED_TOKENS)
        given = next((shapes[name] for name in TOKEN_INPUTS if name in shapes), None)
        batch = case.batch or next((each[0] for each in shapes.values() if each), 1)
        described = {name: config.token_input(name) for name in TOKEN_INPUTS} | config.inputs
        for name in (each for each in inputs if each in described and each not in shapes):
            usual = [batch, *(each or tokens for each in (described[name].shape or ())[1:])]
            usual = list(given) if given and name in TOKEN_INPUTS else usual
            declared, names = inputs[name].shape or usual, inputs[name].dimension_names
            if len(declared) == len(usual):
                asked = [case.dims.get(each) for each in names] or [None] * len(usual)
                sizes = zip(declared, asked, usual, strict=True)
                shapes[name] = tuple(fixed or chosen or size for fixed, chosen, size in sizes)
        return replace(case, inputs=shapes)


class HubModel(FromHub):
    """A model that transformers or timm builds in the target, from its own code."""

    backend = "torch"

    def __init__(self, name: str, preprocessor: Preprocessor) -> None:
        self.repository, self.preprocessor = preprocessor.repository, preprocessor
        self._weights = _weight_files(name, self.repository, preprocessor.described)
        super().__init__(name, self.repository.fetch(CONFIG))
        for key, value in _settings_in(preprocessor.config):
            if _NAMES_A_KERNEL.search(key) and "/" in str(value):
                raise UsageError(f"{name}: its {key} is code from the hub, which is never run.")
        self.inputs = preprocessor.described.inputs

    @property
    def size_on_disk(self) -> int | None:
        return sum(self.repository.fetch(each).stat().st_size for each in self._weights)

    def taking(self, exported: Mapping[str, Declared]) -> "HubModel":
        """The model with the inputs that an export of it has, and the sizes that this fixes."""
        config = self.preprocessor.described
        known = {name: config.token_input(name) for name in TOKEN_INPUTS} | self.inputs
        is_renamed_image = list(self.inputs) == [PIXELS] and len(exported) == 1
        names = dict.fromkeys(exported, PIXELS) if is_renamed_image else {e: e for e in exported}
        if not set(names.values()) <= known.keys():
            return self
        like = copy(self)
        like.inputs = {
            name: replace(known[name], shape=_fixed_as(exported[theirs], known[name]))
            for theirs, name in names.items()
        }
        return like

    def build(self, case: Case) -> Native:
        inputs = self.inputs or {name: Input() for name in case.inputs}
        if not inputs:
            raise MissingShapes(
                "this kind of model's inputs are not known. Pass --input NAME=SHAPE for each."
            )
        shapes, values = self.seeded_inputs(case, inputs)
        repository, config = self.repository, self.preprocessor.described
        files = [CONFIG, *self._weights, *repository.files & {"generation_config.json"}]
        for file in files:
            repository.fetch(file)
        arguments = {
            "library": config.library,
            "architecture": config.architecture,
            "repository": repository.name,
            "commit": repository.commit,
            "files": files,
        }
        return Native(PRETRAINED, str(self.path.parent), shapes, values, arguments)


def declared_shapes(model: Model) -> dict[str, Declared]:
    """The inputs of a hub model or an ONNX file. Any other model declares none here."""
    if isinstance(model, HubModel):
        return {name: each.shape for name, each in model.inputs.items()}
    values = model.onnx.skeleton.graph.input if is_onnx_file(model) else ()
    axes = {each.name: each.type.tensor_type.shape.dim for each in values}
    return {name: tuple(max(e.dim_value, 0) or None for e in each) for name, each in axes.items()}


def _fixed_as(exported: Declared, own: Input) -> Declared:
    if not (exported and own.shape and len(exported) == len(own.shape)):
        return own.shape
    return tuple(theirs or ours for theirs, ours in zip(exported, own.shape, strict=True))


def _weight_files(name: str, repository: Repository, config: Config) -> list[str]:
    """Only safetensors: a pickle may run code, and older PyTorch cannot prevent that."""
    is_plain = config.library and "transformers_weights" not in config.values
    if is_plain and _WEIGHTS in repository.files:
        return [_WEIGHTS]
    shards = sorted(set(map(str, repository.table(_INDEX).get("weight_map", {}).values())))
    if is_plain and shards and all(e.endswith(".safetensors") and is_inside(e) for e in shards):
        return [_INDEX, *shards]
    exports = sorted((each for each in repository.files if each.endswith(".onnx")), key=len)
    fault = "holds no transformers or timm model"
    if config.library:
        fault = f"holds no {_WEIGHTS}, and pickled weights are never loaded"
    if repository.trouble:
        fault = f"has no weights in the hub's cache, and {repository.trouble}"
    advice = (
        f" Name a file, as in {replace(HubName.parse(name), path=exports[0])}." if exports else ""
    )
    raise UsageError(f"{name} {fault}.{advice}")


def _settings_in(table: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield key, value
        if isinstance(value, Mapping):
            yield from _settings_in(value)
