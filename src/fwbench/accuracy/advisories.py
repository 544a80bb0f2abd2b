"""Which advisories apply."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from ..errors import first_of
from ..interfaces.advisory import Advisory, Layers
from ..interfaces.case import Case
from ..worker import Graph, Native, Node


def for_build(
    advisories: Iterable[Advisory], case: Case, environment: Mapping[str, Any]
) -> list[Advisory]:
    """The advisories that apply to this build and device, whatever the model."""
    of_case = {"hardware": case.hardware, "precision": case.precision, **case.settings}
    return [
        each
        for each in advisories
        if _hold(each.case, of_case)
        and all(
            _hold(getattr(each, part), environment.get(part, {}))
            for part in ("build", "device", "variables")
        )
    ]


def warnings_for(
    advisories: Iterable[Advisory], case: Case, form: Graph | Native, environment: Mapping[str, Any]
) -> list[str]:
    applying = for_build(advisories, case, environment)
    if not applying:
        return []
    found, neighbours = [], _Neighbours(form)
    for advisory in applying:
        affected = [
            node.name
            for node in form.nodes
            if any(
                _affects(e, node, case, form) and neighbours.fit(e, node) for e in advisory.layers
            )
        ]
        if affected:
            found.append(describe(advisory, f" It affects {first_of(affected)}."))
    return found


def describe(advisory: Advisory, affected: str = "") -> str:
    return (
        f"advisory {advisory.name}: {advisory.summary} ({advisory.source}).{affected} "
        + advisory.way_out
    )


def _affects(layers: Layers, node: Node, case: Case, form: Graph | Native) -> bool:
    return (
        (node.op in layers.operators or not layers.operators)
        and node.op not in layers.but
        and (case.train or not layers.in_training)
        and (layers.where is None or layers.where(node, form.shapes))
    )


class _Neighbours:
    """Which operator makes each tensor of a model, and how many need it."""

    def __init__(self, form: Graph | Native) -> None:
        self._makers = {name: node.op for node in form.nodes for name in node.outputs}
        self._uses = Counter(name for node in form.nodes for name in set(node.inputs))
        self._uses.update(form.outputs)

    def fit(self, layers: Layers, node: Node) -> bool:
        operand = node.inputs[0] if node.inputs else ""
        is_after = not layers.after or self._makers.get(operand) in layers.after
        return is_after and (not layers.shares_its_operand or self._uses[operand] > 1)


def _hold(conditions: Mapping[str, str], facts: Mapping[str, Any]) -> bool:
    return all(_holds(wanted, facts.get(name)) for name, wanted in conditions.items())


def _holds(wanted: str, fact: Any) -> bool:
    if wanted.startswith("!="):
        return not _holds(wanted[2:], fact)
    if not wanted.startswith(("<", ">", "=")):
        return wanted in fact if isinstance(fact, list | tuple) else str(fact) == wanted
    text = ".".join(map(str, fact)) if isinstance(fact, list | tuple) else str(fact)
    try:
        return Version(text).base_version in SpecifierSet(wanted)
    except (InvalidVersion, InvalidSpecifier):
        return False
