"""Builds a model for `--generate`, with its prompts: seeded, or a file's lines in batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, UsageError
from ..forms.form import Sample
from ..forms.generation import GenerationForm
from ..interfaces.case import Case
from ..interfaces.file_model import FileModel, Input
from ..interfaces.model import Model
from ..models.hub.preprocessor import Preprocessor
from ..models.hub.samples import texts_in
from ..models.paths import is_onnx_file
from ..worker import Array, Graph, Native, Shape, TextLimits

_IDS, _MASK = "input_ids", "attention_mask"
_AXES = ("batch", "sequence")
_SEEDED_TOKENS = 32
# Seeded prompts stay below this where no side tells the vocabulary.
_SMALLEST_VOCABULARY = 100


@dataclass(frozen=True)
class Prompter:
    """Gives one model its prompts. Sides that share a preprocessor get the very same ones."""

    model: Model
    preprocessor: Preprocessor | None
    new_tokens: int

    def seeded(self, case: Case) -> GenerationForm:
        model, limits = self.model, self._limits
        if not isinstance(model, FileModel):
            raise _cannot_generate()
        declared = {
            _IDS: Input((None, None), "int64", limits.vocabulary or _SMALLEST_VOCABULARY, _AXES),
            _MASK: Input((None, None), "int64", None, _AXES),
        }
        if not (case.inputs or "sequence" in case.dims):
            case = replace(case, dims={**case.dims, "sequence": _SEEDED_TOKENS})
        shapes, inputs = model.seeded_inputs(case, declared)
        if shapes[_IDS] != shapes[_MASK]:
            raise InputError(f"inputs '{_IDS}' and '{_MASK}' must have one shape.")
        native = self._native(replace(case, inputs=shapes, dims={}, data={}), shapes)
        arguments = {**native.arguments, "new_tokens": self.new_tokens}
        return GenerationForm(
            replace(native, shapes=shapes, inputs=inputs, arguments=arguments),
            decode=self.preprocessor.decode if self.preprocessor else None,
        )

    def from_lines(self, file: str, batch: int) -> tuple[list[Sample], tuple[str, ...]]:
        """Each sample is a batch of the file's next lines. It also gives notes for the result."""
        if self.preprocessor is None:
            raise UsageError(
                f"{file} holds text, and no side has a tokenizer. Name a model as hf:ORG/NAME, "
                f"or give token ids, as in --input {_IDS}=ids.npy."
            )
        prompts = {}
        for name, (text, _) in texts_in(file).items():
            prompts[name] = self.preprocessor.encode(text)
            if not prompts[name]:
                raise UsageError(f"{file}, {name} has no tokens.")
            self._require_fit(np.array([prompts[name]]), f"{file}, {name}: ")
        names, samples = list(prompts), []
        for start in range(0, len(names), batch):
            rows = [names[at % len(names)] for at in range(start, start + batch)]
            inputs = self._padded([prompts[name] for name in rows])
            name = rows[0] if batch == 1 else f"the batch from {rows[0]}"
            shapes = {key: each.shape for key, each in inputs.items()}
            samples.append(Sample(name if len(names) > batch else "", inputs, shapes))
        filled = "the last batch is filled up with the first prompts"
        return samples, (filled,) if len(names) % batch else ()

    def require_fit(self, samples: Sequence[Sample]) -> None:
        for sample in samples:
            ids = sample.inputs[_IDS]
            if ids.dtype.kind not in "iu":
                raise InputError(f"input '{_IDS}' must hold whole numbers, not {ids.dtype}.")
            self._require_fit(ids, f"{sample.name}: " if sample.name else "")

    @property
    def _limits(self) -> TextLimits:
        """Without a preprocessor only the runner knows them."""
        if self.preprocessor is None:
            return TextLimits()
        has_encoder = bool(self.preprocessor.config.get("is_encoder_decoder"))
        return TextLimits(self.preprocessor.vocabulary, self.preprocessor.context, has_encoder)

    def _require_fit(self, ids: Array, place: str) -> None:
        if refusal := self._limits.refusal(ids, self.new_tokens):
            raise InputError(place + refusal)

    def _native(self, case: Case, shapes: Mapping[str, Shape]) -> Native:
        if is_onnx_file(self.model):
            return self.model.as_a_decoder(shapes)
        built = self.model.build(case)
        if isinstance(built, Graph):
            raise _cannot_generate()
        return built

    def _padded(self, rows: Sequence[Sequence[int]]) -> dict[str, Array]:
        """A decoder's prompts must end together, and an encoder's start together."""
        ids, mask = np.zeros((2, len(rows), max(map(len, rows))), np.int64)
        for at, row in enumerate(rows):
            real = slice(len(row)) if self._limits.has_encoder else slice(-len(row), None)
            ids[at, real], mask[at, real] = row, 1
        return {_IDS: ids, _MASK: mask}


def _cannot_generate() -> UsageError:
    return UsageError(
        "it generates no text. For --generate, name a language model: hf:ORG/NAME, "
        "file.py:function, or an ONNX decoder."
    )
