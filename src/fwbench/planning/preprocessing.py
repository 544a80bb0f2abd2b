"""Lets the sides of a case share a hub model's tokenizer or image processor."""

from collections.abc import Sequence
from dataclasses import replace

from ..accuracy.matching import Shapes
from ..accuracy.reference import digest_of_arrays
from ..errors import UsageError
from ..interfaces.model import Model
from ..models.hub.model import FromHub, HubModel, declared_shapes
from ..models.hub.preprocessor import Preprocessor
from ..models.hub.samples import prepare
from ..models.paths import is_onnx_file
from ..models.records import UNNAMED
from .building import ModelBuilder
from .plan import Unplanned


def sharing_a_preprocessor(sides: Sequence[Unplanned]) -> list[Unplanned]:
    """A side that has none, such as a local export, gets that of the first side that has one."""
    shared = next(filter(None, (_own_preprocessor(side.builder.model) for side in sides)), None)
    return [replace(side, builder=_with_preprocessor(side.builder, shared)) for side in sides]


def _with_preprocessor(builder: ModelBuilder, shared: Preprocessor | None) -> ModelBuilder:
    model = builder.model
    length = _fixed_tokens(declared_shapes(model))
    return replace(builder, preprocessor=_own_preprocessor(model) or shared, fixed_tokens=length)


def _own_preprocessor(model: Model) -> Preprocessor | None:
    return model.preprocessor if isinstance(model, FromHub) else None


def fitted_to_exports(sides: Sequence[Unplanned]) -> list[Unplanned]:
    """For a comparison: a hub model takes an export's inputs, and all pad text to one length."""
    _require_same_preparation(sides)
    models = [side.builder.model for side in sides]
    exports = [declared_shapes(each) for each in models if is_onnx_file(each)]
    export = max(exports, key=lambda each: _fixed_tokens(each) or 0, default={})
    fitted = []
    for side in sides:
        model = side.builder.model
        if export and isinstance(model, HubModel):
            model = model.taking(export)
        builder = replace(side.builder, model=model, fixed_tokens=_fixed_tokens(export))
        fitted.append(replace(side, builder=builder))
    return fitted


def _fixed_tokens(shapes: Shapes) -> int | None:
    return (shapes.get("input_ids") or (None,))[-1]


def _require_same_preparation(sides: Sequence[Unplanned]) -> None:
    """Base's tokens would mean nothing to a model with another vocabulary."""
    text = sides[0].options.data.get(UNNAMED)
    owners = {side.builder.preprocessor: side.builder.model.name for side in reversed(sides)}
    if text is None or len(owners) < 2:
        return
    prepared = {
        tuple(map(digest_of_arrays, prepare(text, each, None).samples.values())): name
        for each, name in owners.items()
        if each
    }
    if len(prepared) > 1:
        raise UsageError(
            f"{' and '.join(prepared.values())} prepare {text} differently, so they cannot get "
            "the same inputs. Measure each with fwbench run."
        )
