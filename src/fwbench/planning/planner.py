"""Works out every case of a command, so that bad usage is found before anything is measured."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..config import Table
from ..errors import NotInModel, UsageError, unknown
from ..execution.client import WorkerClient
from ..execution.failure import WorkerFailure
from ..execution.launch import LaunchSpec
from ..execution.runtime import Runtime
from ..interfaces.backend import Backend
from ..interfaces.case import Case
from ..interfaces.file_model import FileModel
from ..interfaces.hardware import Hardware
from ..interfaces.model import Model
from ..interfaces.setting import Setting
from ..models.function import Factory, Function
from ..models.paths import is_onnx_file
from ..observer import Observer
from ..registry import Registry
from ..targets.interpreters import Interpreters
from ..targets.named import NamedTargets
from ..targets.target import Target, overrides_in
from ..worker import FACTORY, FUNCTION, ONNX, Graph, Unsupported
from ..workloads import workload_of
from .building import ModelBuilder
from .keywords import overridden
from .options import OPTIONS, Options
from .pairing import paired_plans
from .plan import Plan, Unplanned, case_of, settings_of
from .preprocessing import fitted_to_exports, sharing_a_preprocessor


class _Sweep(Model):
    """Stands in for the model in the plan of a sweep, which draws its own graphs."""

    def __init__(self, name: str) -> None:
        self.name = name

    def build(self, case: Case) -> Graph:
        return Graph((), {}, {}, (), {})


_Placement = tuple[Runtime, Options]
"""Where a target's cases run. The options have the overrides, backend and device filled in."""
_PlanGroup = Callable[[Sequence[Unplanned]], list[Plan]]
_MODEL_OVERRIDE = re.compile(r",\s*(input|dim)=")


def split_model(text: str) -> tuple[str, str]:
    """A model's name, and the overrides after it with their comma."""
    found = _MODEL_OVERRIDE.search(text)
    return (text[: found.start()].strip(), text[found.start() :]) if found else (text, "")


class Planner:
    """Makes the plans of one command from its targets, models and options."""

    def __init__(
        self,
        observer: Observer,
        plugins: Iterable[object] = (),
        files: Sequence[Table] | None = None,
    ) -> None:
        """`files` define named targets, in place of the nearest fwbench.toml."""
        self.registry = registry = Registry(plugins, observer.progress)
        for problem in registry.problems:
            observer.problem(problem)
        self._observer = observer
        self.targets = NamedTargets(registry.backends, files)
        self._interpreters = Interpreters(
            registry.backends.values(), observer.progress, observer.problem
        )
        self._placements: dict[tuple[str, str, str | None, str | None], _Placement] = {}

    def plans(
        self, targets: Sequence[str], models: Sequence[str], *variants: Options
    ) -> list[Plan]:
        """By model, then by variant, then by target, so that rows to compare are neighbours."""
        groups = self._groups(targets, models, variants)
        return [plan for group in self._planned(groups, _each_by_itself) for plan in group]

    def comparisons(
        self, targets: Sequence[str], models: Sequence[str], *variants: Options
    ) -> list[list[Plan]]:
        """For each case, the plans of base and the heads, all on the same inputs."""
        return self._planned(self._groups(targets, models, variants), _on_the_same_inputs)

    def plan(self, target: str, model: str, options: Options) -> Plan:
        return self.sides([target], model, options)[0]

    def sides(self, targets: Sequence[str], model: str, options: Options) -> list[Plan]:
        """One of the cases that `plans` has checked. Options for the others are passed over."""
        (group,) = self._groups(targets, [model], [options])
        return _without_strangers(group, _on_the_same_inputs, [])

    def sweep_plans(
        self, targets: Sequence[str], *variants: Options, of: str = "operators"
    ) -> list[Plan]:
        sides = [self._side(text, _Sweep(of), each) for each in variants for text in targets]
        return self._planned([sides], _each_by_itself)[0]

    def sides_of(self, targets: Sequence[str], model: Model, options: Options) -> list[Plan]:
        """Each target's plan for a model that the registry does not know."""
        sides = [self._side(text, model, options) for text in targets]
        return self._planned([sides], _each_by_itself)[0]

    def backends_and_devices(self, text: str) -> list[tuple[str, str]]:
        """Each backend with each kind of device, the CPU first. Packages imply one backend."""
        target, backends = self.targets.parse(text), list(self.registry.backends.values())
        backends = [each for each in backends if FUNCTION not in each.native_kinds]  # no model fits
        if not target.python:
            backends = [self._interpreters.implied_backend(target)]
        kinds = self.registry.hardware
        return [(b.name, kind) for b in backends for kind in reversed(b.hardware) if kind in kinds]

    def names_in(self, models: Sequence[str]) -> list[str]:
        """The names, with each group replaced by its models. Other names need not be known."""
        groups = {name: [m.name for m in each] for name, each in self.registry.groups.items()}
        return [each for name in models for each in groups.get(name, [name])]

    def settings_of(self, case: Case) -> list[Setting[Any]]:
        """The settings of a saved case, as far as its plugins are installed."""
        registry = self.registry
        owners: tuple[Model | Backend | Hardware | None, ...] = (
            registry.models.get(case.model),
            registry.backends.get(case.backend),
            registry.hardware.get(case.hardware),
        )
        return settings_of(*filter(None, owners))

    def build_noise(self, case: Case) -> float:
        backend = self.registry.backends.get(case.backend)
        return backend.build_noise(case) if backend else 0.0

    def _groups(
        self, targets: Sequence[str], models: Sequence[str], variants: Sequence[Options]
    ) -> list[list[Unplanned]]:
        """For each model and variant, one side for each target. A target may name its own model."""
        if not targets or not models:
            raise UsageError("there is nothing to measure: name a target and a model.")
        own = [self.targets.parse(text).options.get("model") for text in targets]
        own_models = {name: self._one_model(str(name)) for name in set(own) if name}
        groups = []
        for text in models[:1] if all(own) else models:
            name, rest = split_model(text)
            _, variables, overrides = overrides_in(rest)
            if strangers := [*variables, *overrides.keys() - {"input", "dim"}]:
                raise UsageError(f"{name}: a model takes ,input= and ,dim=, not ,{strangers[0]}=.")
            for model in [None] if all(own) else self.registry.models_named(name):
                chosen = [own_models[each] if each else model for each in own]
                for options in (overridden(each, overrides) for each in variants):
                    pairs = zip(targets, filter(None, chosen), strict=True)
                    has_shapes = not all(isinstance(each, Factory) for each in chosen)
                    sides = [self._side(*pair, options, has_shapes) for pair in pairs]
                    groups.append(sharing_a_preprocessor(sides))
        return groups

    def _one_model(self, name: str) -> Model:
        first, *more = self.registry.models_named(name)
        if more:
            raise UsageError(f"a target's own model is one model, and '{name}' is a group.")
        return first

    def _planned(self, groups: Sequence[Sequence[Unplanned]], plan: _PlanGroup) -> list[list[Plan]]:
        """An input or a dimension is for the models that have it, and must be for at least one."""
        _check_setting_names([side for group in groups for side in group])
        strangers: list[list[NotInModel]] = [[] for _ in groups]
        is_alone = len({tuple(side.builder.model.name for side in group) for group in groups}) == 1
        planned = [
            plan(group) if is_alone else _without_strangers(group, plan, left_out)
            for group, left_out in zip(groups, strangers, strict=True)
        ]
        for error in strangers[0]:
            if all(any(each.name == error.name for each in left_out) for left_out in strangers):
                raise error
        # Variants that differ only in another model's inputs are one case for this model.
        distinct = {}
        for at, (plans, left_out) in enumerate(zip(planned, strangers, strict=True)):
            distinct[repr([each.case for each in plans]) if left_out else at] = plans
        return list(distinct.values())

    def _side(
        self, target: str, model: Model, options: Options, has_shapes: bool = False
    ) -> Unplanned:
        """With `has_shapes`, another side's model may give a factory the shapes of its inputs."""
        model = self._as_committed(model, self.targets.parse(target))
        kind = ONNX if is_onnx_file(model) else None
        if isinstance(model, Factory):
            kind = FUNCTION if model.is_plainly_no_factory else None if has_shapes else FACTORY
        runtime, options = self._placement(target, options, model.backend, kind)
        if isinstance(model, Factory) and FUNCTION in runtime.backend.native_kinds:
            model = model.as_a_function()
        builder = ModelBuilder(model, runtime.backend, tuple(self.registry.backends.values()))
        advisories = tuple(self.registry.advisories.values())
        metrics, scorers = self.registry.metrics, self.registry.scorers
        return Unplanned(builder, runtime, options, advisories, metrics, scorers)

    def _as_committed(self, model: Model, target: Target) -> Model:
        """A commit runs its own copy of the model's file. One that it lacks is taken as it is."""
        checkout = target.checkout
        if not (checkout and checkout.revision and isinstance(model, FileModel)):
            return model
        file, colon, function = model.name.rpartition(":")
        if not (colon and os.path.isfile(os.path.expanduser(file))):
            file, colon, function = model.name, "", ""
        if not (own := checkout.own(file)):
            return model
        committed = self._one_model(f"{own}{colon}{function}")
        committed.name = f"{file}@{checkout.revision.commit.hash[:12]}{colon}{function}"
        return committed

    def _placement(
        self, text: str, options: Options, favoured: str | None, kind: str | None
    ) -> _Placement:
        """It is remembered, since finding the default device may start a worker."""
        key = (text, repr(options), favoured, kind)
        if key not in self._placements:
            self._placements[key] = self._choose_placement(
                self.targets.parse(text), options, favoured, kind
            )
        return self._placements[key]

    def _choose_placement(
        self, target: Target, options: Options, favoured: str | None, kind: str | None
    ) -> _Placement:
        options = overridden(options, target.options)
        self._interpreters.validate(target)
        if options.backend is None:
            backend = self._implied_backend(target, options, favoured, kind)
        else:
            backend = self.registry.backends[options.backend]
        if options.device is not None:
            return self._on_device(options.device, target, backend, options)
        kinds = [each for each in backend.hardware if each in self.registry.hardware]
        devices = kinds or backend.hardware
        *preferred, last = [self._on_device(each, target, backend, options) for each in devices]
        return next(filter(self._build_has_device, preferred), last)

    def _implied_backend(
        self, target: Target, options: Options, favoured: str | None, kind: str | None
    ) -> Backend:
        """A function is a framework's factory if it has shapes, and the target that framework."""
        callers = [
            each for each in self.registry.backends.values() if FUNCTION in each.native_kinds
        ]
        if kind not in (FACTORY, FUNCTION) or target.backend or not callers:
            return self._interpreters.implied_backend(target, favoured, kind)
        if kind == FACTORY and options.inputs:
            with suppress(UsageError):
                backend = self._interpreters.implied_backend(target, kind=FACTORY)
                if FACTORY in backend.native_kinds:
                    return backend
        return callers[0]

    def _on_device(
        self, device: str, target: Target, backend: Backend, options: Options
    ) -> _Placement:
        kind, _, index = device.lower().partition(":")
        if kind == "gpu" and "cuda" in self.registry.hardware:
            raise UsageError(f"unknown device '{device}'. Did you mean 'cuda:{index or 0}'?")
        hardware = self.registry.hardware[kind]
        if not re.fullmatch("[0-9]*" if hardware.accelerator else "0?", index):
            example = f"{kind}:0" if hardware.accelerator else kind
            raise UsageError(f"device '{device}' is not valid. Write it as {example}.")
        device = f"{kind}:{int(index or 0)}" if hardware.accelerator else kind
        self._interpreters.expect(target, backend)
        runtime = Runtime(target, backend, hardware, self._interpreters)
        return runtime, replace(options, backend=backend.name, device=device)

    def _build_has_device(self, placement: _Placement) -> bool:
        runtime, options = placement
        case = case_of(options)
        if not runtime.hardware.accelerator:
            return True
        try:
            runtime.hardware.devices()
            question = f"asking whether {runtime.target.text} is a build for {case.hardware}"
            self._observer.progress(question)
            spec = LaunchSpec.of(runtime, case, options.timeout)
            with WorkerClient(spec, self._observer) as client:
                client.launch()
        except Unsupported:
            return False
        except WorkerFailure as failure:
            # Only a clear "not made for it" moves on. A broken GPU build must not pass on the CPU.
            return failure.cause != "refused"
        return True


def _each_by_itself(sides: Sequence[Unplanned]) -> list[Plan]:
    return [side.plan(side.options) for side in sides]


def _on_the_same_inputs(sides: Sequence[Unplanned]) -> list[Plan]:
    is_one_model = len({side.builder.model.name for side in sides}) == 1
    are_functions = all(isinstance(side.builder.model, Function) for side in sides)
    have_prompts = workload_of(case_of(sides[0].options)).has_prompts
    if is_one_model or are_functions or have_prompts:
        return _each_by_itself(sides)
    return paired_plans(fitted_to_exports(sides))


def _without_strangers(
    sides: Sequence[Unplanned], plan: _PlanGroup, left_out: list[NotInModel]
) -> list[Plan]:
    """Plan without the inputs and dimensions that the model lacks, and add those to `left_out`."""
    while True:
        try:
            return plan(sides)
        except NotInModel as error:
            if any((each.kind, each.name) == (error.kind, error.name) for each in left_out):
                raise
            left_out.append(error)
            sides = [replace(side, options=_without(side.options, error)) for side in sides]


def _without(options: Options, stranger: NotInModel) -> Options:
    fields = ("dims",) if stranger.kind == "dimension" else ("inputs", "data")
    kept: dict[str, Any] = {
        field: {name: e for name, e in getattr(options, field).items() if name != stranger.name}
        for field in fields
    }
    return replace(options, **kept, cycle=tuple(_without(e, stranger) for e in options.cycle))


def _check_setting_names(sides: Sequence[Unplanned]) -> None:
    """A setting must apply to some case, and a target's own override to that target."""
    models = {side.builder.model.name: side.builder.model for side in sides}.values()

    def known_to(runtime: Runtime) -> set[str]:
        return {each.name for each in settings_of(*models, runtime.backend, runtime.hardware)}

    known = {name for side in sides for name in known_to(side.runtime)}
    for side in sides:
        for name in side.options.settings:
            if name in side.runtime.target.options and name not in known_to(side.runtime):
                raise unknown("option or setting", name, known_to(side.runtime).union(OPTIONS))
            if name in OPTIONS:
                raise UsageError(f"{name} is an option, not a setting. Pass --{name}.")
            if name not in known:
                raise unknown("setting", name, known)
