"""Chooses a model's form, once the backend is known, and a form's editor."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from ..errors import InputError, UsageError
from ..execution.launch import LaunchSpec
from ..interfaces.backend import Backend
from ..interfaces.case import Case
from ..interfaces.model import Model
from ..interfaces.precision import PRECISIONS
from ..interfaces.setting import Setting
from ..models.paths import is_onnx_file
from ..worker import FUNCTION, ONNX, Graph, Unsupported
from ..workloads import workload_of
from .editing import FormEditor, NativeEditor
from .form import AnyForm
from .function import FunctionForm
from .native import NativeForm
from .portable import PortableForm

if TYPE_CHECKING:
    from ..models.onnx_file import OnnxFile

PROBES = Setting("probes", True, "at low precision, check a tensor from before the pooling too")
_CONVERTED = "the file was converted to fwbench's portable graph, with fixed shapes and opset 20"


def form_of(model: Model, case: Case, backend: Backend, others: Iterable[Backend]) -> AnyForm:
    """`others` are all backends, so that a refusal can name one that would take the model."""
    if is_onnx_file(model):
        readers = [each.name for each in others if ONNX in each.native_kinds]
        return _of_onnx_file(model, case, backend, readers)
    built = model.build(case)
    if not isinstance(built, Graph):
        return FunctionForm(built) if built.kind == FUNCTION else NativeForm(built)
    if not (PRECISIONS[case.precision].checks_probes and case.value(PROBES)):
        built = replace(built, probes=())
    return PortableForm(built)


def editor_of(form: AnyForm, spec: LaunchSpec) -> FormEditor:
    """What takes it apart for `reduce`. It raises `Unsupported` if nothing can."""
    if isinstance(form, NativeForm):
        backend = spec.runtime.backend
        if editor := backend.editor(form.payload):
            return NativeEditor(form.payload, editor, spec)
        raise Unsupported(
            f"{backend.name} cannot take a {form.payload.kind} apart. "
            "Give the model as an ONNX file, or as its framework saves it for inference."
        )
    from .onnx_editing import OnnxEditor, PortableEditor
    from .onnx_file import OnnxForm

    if isinstance(form, PortableForm):
        return PortableEditor(form)
    assert isinstance(form, OnnxForm)
    if form.payload.arguments.get("fp32_layers"):
        raise Unsupported(
            "a part of a repaired file would not keep its layers in fp32. Give the original."
        )
    return OnnxEditor(form)


def _of_onnx_file(model: "OnnxFile", case: Case, backend: Backend, readers: list[str]) -> AnyForm:
    from .onnx_file import OnnxForm, reference_model_of

    is_seeded = bool(model.seeded_weights(case))
    notes = (model.SEEDED,) if is_seeded else ()
    must_quantize = PRECISIONS[case.precision].quantized and model.precision != case.precision
    needs_graph = workload_of(case).needs_portable_graph
    if ONNX in backend.native_kinds and not (needs_graph or must_quantize):
        return OnnxForm(model.as_it_is(case), notes, model=model.onnx)
    advice = ""
    if readers and ONNX not in backend.native_kinds and not needs_graph:
        advice = f"--backend {' or '.join(readers)} takes the file as it is."
    try:
        graph = model.build(case)
    except UsageError as error:
        if advice and not isinstance(error, InputError):
            error.args = (f"{error} {advice}",)
        raise
    original = None
    if not is_seeded and model.takes({name: graph.shapes[name] for name in graph.inputs}):
        original = reference_model_of(model.onnx, list(dict.fromkeys(model.files)))
    return PortableForm(graph, (*notes, _CONVERTED), advice, original, model.why_uncheckable)
