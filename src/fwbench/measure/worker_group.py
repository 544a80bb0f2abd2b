"""The one way to start workers that live together, and to give each a turn."""

import random
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from ..cleanup import new_temporary_folder
from ..execution.client import Journal, WorkerClient
from ..execution.forks import Parent
from ..execution.launch import LaunchSpec
from ..observer import Observer
from ..planning.plan import Plan
from . import resources
from .staging import StagedModels
from .trial import Trial

_T = TypeVar("_T")


class DoNotFitTogether(Exception):
    """The workers need more memory together than there is, or the card serves one at a time."""


class WorkerGroup:
    """A worker for each side. `add` a trial for each, `start` them, and have them `take_turns`.

    After `next_model` the same workers serve the next trials, and after `stop` new ones do.
    """

    def __init__(self, observer: Observer, *shared: Path, may_not_fit: bool = False) -> None:
        """Workers see the `shared` folders. `may_not_fit` lets `start` raise `DoNotFitTogether`."""
        self.trials: list[Trial] = []
        self.clients: list[WorkerClient] = []
        self.launch_seconds = 0.0
        """How long its imports have taken in all."""
        self._observer, self._shared, self._may_not_fit = observer, shared, may_not_fit
        self._spares: list[Trial] = []
        self._are_used = False
        self._stack = ExitStack()

    def __enter__(self) -> "WorkerGroup":
        self.folder = new_temporary_folder()
        """For the models that its workers share."""
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def add(
        self,
        plan: Plan,
        spec: LaunchSpec,
        models: StagedModels | None = None,
        parent: Parent | None = None,
    ) -> Trial:
        """The next side's trial. `parent` counts only if that side needs a new worker."""
        if len(self.clients) == len(self.trials):
            client = WorkerClient(spec, self._observer, self.folder, *self._shared, parent=parent)
            self.clients.append(self._stack.enter_context(client))
        client = self.clients[len(self.trials)]
        self.trials.append(Trial(plan, self._observer, spec, models, client=client))
        return self.trials[-1]

    def add_spare(self, plan: Plan, spec: LaunchSpec, parent: Parent) -> None:
        """A worker that imports beside the next ones to launch, only to make `parent` ready."""
        client = WorkerClient(spec, self._observer, self.folder, *self._shared, parent=parent)
        self._stack.enter_context(client)
        self._spares.append(Trial(plan, self._observer, spec, client=client))

    def start(
        self,
        checked: bool = True,
        at_once: bool = True,
        load_at_once: bool = False,
        in_order: bool = False,
    ) -> None:
        """Take the new trials through their first step, and pause them.

        With `at_once` they launch side by side, if that disturbs none of them.
        """
        new = [each for each in self.trials if not (each.first_step or each.failure)]
        if not in_order:  # in case the first process to start gets the better memory
            new = shuffled(new)
        are_forks = all(each.client.is_fork for each in new)
        if at_once and (are_forks or resources.can_launch_at_once([each.spec for each in new])):
            self._launch(new)
        else:
            load_at_once = False
        for trial in new:
            if load_at_once and trial.models and not trial.failure:
                trial.client.start_ahead(trial.models.of(trial.plan).folder)
        # The others are built one at a time: TensorRT's builder times kernels, and the second side
        # may find the first one's engine in the cache.
        for trial in new:
            if self._may_not_fit and not load_at_once:
                self._require_room_for_one_more()
            self._launch([trial])
            if not trial.failure:
                with trial.catching():
                    trial.start(checked)
                    trial.client.pause()

    def introduce(self) -> None:
        """Tell each worker's monitor of the others on its device. Call it once, when all are up."""
        launched = [each for each in self.clients if each.facts]
        for client in launched:
            device = client.spec.case.device
            others = [e for e in launched if e is not client and e.spec.case.device == device]
            client.monitor.share_with([pid for each in others for pid in each.pids])

    def raise_failure(self) -> None:
        """Raise the `WorkerFailure` of the first trial that has one."""
        for trial in self.trials:
            if trial.failure:
                raise trial.failure

    def failure_of_a_copy(self) -> str:
        """What a fork or a used worker said as it crashed or hung, which a fresh one may not."""
        for trial in self.trials:
            if (self._are_used or trial.client.is_fork) and trial.status in ("crashed", "timeout"):
                return str(trial.failure)
        return ""

    def require_fit(self) -> None:
        if len(self.trials) > 1 and any(map(resources.may_have_been_crowded_out, self.trials)):
            raise DoNotFitTogether

    def next_model(self) -> None:
        """Keep the workers for new trials, unless a failure may have spoilt one."""
        is_spoilt = any(each.status not in ("ok", "unsupported", "wrong") for each in self.trials)
        if is_spoilt or not all(each.facts for each in self.clients):
            self.stop()
        for client in self.clients:
            client.journal = Journal()
        self.trials, self._are_used = [], bool(self.clients)

    def stop(self) -> None:
        for client in self.clients:
            client.begin_to_stop()
        self._stack.close()
        self.trials, self.clients, self._spares, self._are_used = [], [], [], False

    def _launch(self, trials: Sequence[Trial]) -> None:
        started = time.monotonic()
        new = [each for each in trials if not (each.client.facts or each.failure)]
        for trial in new:
            with trial.catching():
                trial.plan.require_support()
                trial.plan.runtime.interpreter()
        spares, self._spares = self._spares, []
        pending = {trial: trial.client.launching() for trial in new}
        pending |= {each: each.client.importing() for each in spares}
        while pending := {trial: rest for trial, rest in pending.items() if not trial.failure}:
            for trial, launching in list(pending.items()):
                with trial.catching():
                    try:
                        next(launching)
                    except StopIteration:
                        trial.client.pause()
                        del pending[trial]
        for spare in spares:
            spare.client.stop()
            # Its import is one of its side's, and a crash or a hang in it counts as in any other.
            for trial in (each for each in self.trials if each.spec is spare.spec):
                trial.failure = trial.failure or spare.failure
        if not all(each.client.is_fork for each in new):
            self.launch_seconds += time.monotonic() - started

    def _require_room_for_one_more(self) -> None:
        needed = max((each.host_memory or 0 for each in self.trials if not each.failure), default=0)
        if needed and not resources.has_memory_for(needed):
            raise DoNotFitTogether


def take_turns(
    trials: Iterable[Trial], turn: Callable[[Trial], _T], pausing: bool = True
) -> dict[Trial, _T]:
    """One round, in shuffled order. Gives what each turn gave, but for the trials that failed.

    A worker is paused after its turn, so that it takes no time from the other sides.
    """
    found = {}
    for trial in shuffled(each for each in trials if not each.failure):
        with trial.catching():
            found[trial] = turn(trial)
        if pausing or trial.failure:
            trial.client.pause()
    return found


def shuffled(items: Iterable[_T]) -> list[_T]:
    listed = list(items)
    return random.SystemRandom().sample(listed, len(listed))
