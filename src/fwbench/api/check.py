"""`fwbench.check`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from typing_extensions import Unpack

from ..accuracy.requirements import cost_requirements
from ..api.arguments import PathText, listed
from ..diagnose.faults.check import check_plan
from ..diagnose.faults.scripts import ScriptWriter
from ..errors import UsageError
from ..measure.shared_parents import sharing_parents
from ..observer import Observer
from ..planning.flags import require_taken, with_defaults
from ..planning.jobs import Job
from ..planning.keywords import expand
from ..planning.options import CaseOptions, Options
from ..planning.planner import Planner
from ..results.result import Result
from ..results.store import ResultFile


@sharing_parents()
def check(
    model: PathText | Sequence[PathText] | None = None,
    *,
    target: PathText | Sequence[PathText] | None = None,
    operator: str | Sequence[str] = (),
    scripts: PathText | None = None,
    json: PathText | None = None,
    observer: Observer | None = None,
    plugins: Iterable[object] = (),
    repair: bool = False,
    output: PathText | None = None,
    graphs: bool = False,
    **options: Unpack[CaseOptions],
) -> list[Result]:
    """Check each model on each target, or with no `model`, sweep the operators.

    The arguments are those of `fwbench check`. A result's `faults` say what is wrong, and each has
    a script in the folder `scripts`, which is made only if one is found.

    With `repair`, the one result's `repair` names the layers that must stay in fp32, and the model
    that keeps them so is written to `output`.

    With `graphs`, it sweeps drawn graphs instead, and of those the ones that hold every `operator`.
    """
    observer = observer or Observer()
    picked = {Job.REPAIR: repair, Job.GRAPH_SWEEP: graphs, Job.CHECK_MODEL: model}
    job = next(filter(picked.get, picked), Job.OPERATOR_SWEEP)
    require_taken(job, {"model": model, "graphs": graphs, "operator": operator, "output": output})
    given = with_defaults(job, target=target, scripts=scripts)
    if repair and not model:
        raise UsageError("--repair needs a --model, and the --precision in which it is wrong.")
    file, planner = ResultFile(json), Planner(observer, plugins)
    targets, variants = listed(given.target), expand(Options.of(job), options)
    if not repair:
        writer = ScriptWriter(Path(given.scripts))
    if model:
        plans = planner.plans(targets, listed(model), *variants)
        if any(cost_requirements(e.options.require, planner.registry.metrics) for e in plans):
            raise UsageError(
                "check measures no cost. --require a metric of run, compare or bisect."
            )
    elif graphs:
        from ..diagnose.sweep.graphs.drawing import graph_operators_named
        from ..diagnose.sweep.graphs.sweep import sweep_graphs

        operators = graph_operators_named(listed(operator))
        plans = planner.sweep_plans(targets, *variants, of="graphs")
    else:
        from ..diagnose.sweep.operators.families import operators_named
        from ..diagnose.sweep.operators.sweep import sweep_operators

        operators = operators_named(listed(operator))
        plans = planner.sweep_plans(targets, *variants)
    if repair:
        # Only now, since importing onnx is slow.
        from ..diagnose.repair.repair import check_and_repair
        from ..diagnose.repair.request import RepairRequest

        request = RepairRequest.checked(plans, output, json)
    results: list[Result] = []
    for number, plan in enumerate(plans, 1):
        observer.started(plan.case, plan.runtime.target.text, number, len(plans))
        if repair:
            results.append(check_and_repair(request, observer))
        elif model:
            results.append(check_plan(plan, observer, writer))
        elif graphs:
            results.append(sweep_graphs(plan, operators, writer, observer))
        else:
            results.append(sweep_operators(plan, operators, writer, observer))
        observer.finished(results[-1])
        file.write(results)
    return results
