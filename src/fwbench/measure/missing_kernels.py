"""Tells a case that fails from a build that holds no code at all for the card."""

import re
from dataclasses import replace

from ..forms.form import Sample
from ..forms.portable import PortableForm
from ..graph.builder import Builder
from ..interfaces.case import Case
from ..observer import Observer
from ..planning.plan import Plan
from ..results.result import Result
from .trial import Trial

# How CUDA's libraries say it.
_NO_CODE = re.compile(r"no kernel image|no binary|invalid device function|ARCH_MISMATCH", re.I)


def result_of_failure(trial: Trial, observer: Observer) -> Result:
    """A failed trial's result. It is `unsupported` if the build runs nothing at all on the card."""
    result, plan = trial.result(), trial.plan
    is_suspect = (
        plan.runtime.hardware.accelerator
        and trial.client.facts
        and result.status in ("wrong", "crashed")
        and result.failure_cause != "internal error"
        and not result.out_of_memory
    )
    cause = _failure_of_simplest_kernel(plan, observer) if is_suspect else None
    if cause is None:
        return result
    card = result.environment["device"].get("model", plan.case.device)
    return replace(
        result,
        status="unsupported",
        failure_cause="refused",
        message=f"this build holds no code for the {card}: even one elementwise kernel fails "
        f"({cause}). Use a build compiled for this card.",
        accuracy=None,
        notes=(*result.notes, f"the case itself: {result.message}"),
    )


def simplest_plan(plan: Plan) -> Plan:
    """One small kernel, on the plan's build and device."""
    case = Case(plan.case.model, plan.case.backend, plan.case.device, threads=plan.case.threads)
    builder = Builder(case)
    # An addition: frameworks hand activations to cuDNN, which has its own code for the card.
    data = builder.input("data", (1, 4, 8, 8))
    graph = builder.finish(builder.add(data, builder.weight("addend", data.shape, 1.0)))
    form, sample = PortableForm(graph), Sample("", graph.inputs, {data.name: data.shape})
    return replace(plan.with_options(tolerance=None), case=case, form=form, samples=(sample,))


def _failure_of_simplest_kernel(plan: Plan, observer: Observer) -> str | None:
    """It is tried in a new process, since the failure may have left the device context unusable."""
    observer.progress("trying one small kernel")
    with Trial(simplest_plan(plan), observer) as trial:
        trial.check_without_timing()
    result = trial.result()
    if result.failure_cause == "internal error":
        return None
    if result.status == "wrong":
        return "it gives wrong values"
    # Failing before the kernel is even launched points elsewhere: a full disk, a broken converter.
    was_launched = "first_step" in result.phases and not result.out_of_memory
    if result.status == "crashed" and (was_launched or _NO_CODE.search(result.message)):
        return result.message
    return None
