"""Measures several builds in alternating turns."""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from ..errors import UsageError
from ..execution.forks import ForkFailed, gave_way
from ..observer import Observer
from ..results.result import START_UP_PHASES, Result
from .checks import MOST_REPEATS
from .coverage import a_part_stands_for_all, samples_timed
from .energy import Energy, measure_energy
from .exits import with_checked_exit
from .generations import Generations
from .load_schedules import InterleavedWindows, any_under_load
from .pacing import Pacing
from .replicates import Replicates
from .resources import room_for_spares
from .sampling import Sampler
from .schedules import InterleavedSampling
from .side import Side, has_own_model
from .trial import Trial
from .worker_group import DoNotFitTogether, WorkerGroup, shuffled

# A median needs few turns. A tail or a leak needs more, and so does a replicate that costs more.
QUICK_REPLICATE_SECONDS, THOROUGH_REPLICATE_SECONDS = 0.2, 0.6
# Sampling much shorter than start-up wastes the start-up; much longer, and replicates are too few.
_SAMPLING_TO_START_UP = 0.4
_SHARE_THAT_CONFIRMS_A_FINDING = 0.25
# Where turns are noisy a replicate samples for longer, but the budget must hold enough of them.
_MOST_SHARE_OF_THE_BUDGET = 0.05
# A longer one may be compiling, and timing kernels as it does.
_LONGEST_PLAIN_LOAD = 2.0
_SLOW_IMPORT = 2.0
# Device time gets no verdict, so further processes would only delay the one on latency.
_MOST_DEVICE_STEPS, _PROCESSES_WITH_DEVICE_TIME = 20, 5
# Further steps are checked for this share of the time that was sampled.
_CHECK_SHARE = 0.25
_WELL_CHECKED_PROCESSES, _WELL_CHECKED_SECONDS = 2, 0.5
# So many replicates time every input sample, if the budget holds them all.
_WHOLE_REPLICATES = 5
# If it does not, each times a random draw of the samples for this share of the budget.
_SHARE_FOR_A_DRAW = 0.025


class InterleavedComparison(Replicates):
    """Measures base and heads in alternating turns, with new processes for each replicate."""

    def __init__(
        self, observer: Observer, budget: float, together: bool = True, seconds: float = 0
    ) -> None:
        """`seconds` is how long each replicate samples. By default that follows the start-up."""
        super().__init__(observer, WorkerGroup(observer, may_not_fit=True))
        self.together = together
        """Whether the workers live at the same time. If they do not fit, processes alternate."""
        self.times_start_up = False
        """If so, workers are not forked, and start one at a time so as not to slow each other."""
        self.needs_new_parents = False
        self.measures_energy = False
        self.least_seconds = QUICK_REPLICATE_SECONDS
        self.wanted_seconds = 0.0
        """How long the next replicate should sample, if that is longer than usual."""
        self.expects_a_finding = False
        """If so, a replicate may be shorter than usual: a pass must look for rare stalls too."""
        self.pacing = Pacing()
        self.checks_exits = True
        self.warnings: list[str] = []
        self.budget = budget
        self._seconds = seconds
        self._began: float | None = None
        self._started_at = 0.0
        """When the last replicate's workers had taken their first step."""
        self._usual_seconds = 0.0
        self._checked_steps: Counter[Side] = Counter()
        self._replicates = 0
        self._generations = Generations()
        self._forks_work = True
        self._base_leads = False
        self._keeps_state = False
        self._pass_seconds = budget / _WHOLE_REPLICATES
        """How long a replicate may take to time every input sample."""
        self._draw_seconds = _SHARE_FOR_A_DRAW * budget

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._generations.close()

    @property
    def spent(self) -> float:
        """The budget runs from the first sample, so installing and first builds are not in it."""
        return 0.0 if self._began is None else time.monotonic() - self._began

    @property
    def budget_left(self) -> float:
        return max(0.0, self.budget - self.spent)

    @property
    def out_of_budget(self) -> bool:
        return self._began is not None and not self.budget_left

    @property
    def longest_sampling(self) -> float:
        """The most for `wanted_seconds`. A state that grows would make the ratio depend on it."""
        if self._keeps_state:
            return 0.0
        return min(_MOST_SHARE_OF_THE_BUDGET * self.budget, self.budget_left)

    @property
    def shortest_sampling(self) -> float:
        """The least that a forecast may choose: the shortest so far, or a brief replicate."""
        so_far = min(self.pacing.sampled)
        if not self._may_be_brief:
            return so_far
        brief = _SHARE_THAT_CONFIRMS_A_FINDING * self._usual_seconds
        return min(so_far, max(brief, self.pacing.least_rounds_seconds))

    @property
    def sampling_seconds(self) -> float:
        """Of this replicate."""
        share = _SHARE_THAT_CONFIRMS_A_FINDING if self._may_be_brief else 1
        return max(share * self._usual_seconds, self.wanted_seconds)

    @property
    def _may_be_brief(self) -> bool:
        needs_its_length = self._keeps_state or self.least_seconds > QUICK_REPLICATE_SECONDS
        return self.expects_a_finding and not (needs_its_length or self._seconds)

    def add_replicate(self, base: Side, heads: Sequence[Side]) -> str:
        self._replicates += 1
        if failure_of_a_fork := super().add_replicate(base, heads):
            self.warnings.append(gave_way(failure_of_a_fork))
        _raise_bad_input(base, heads)
        for head in heads:
            # If base ends badly too, the cause may be the model, and their speed can still differ.
            if head.failed_exit and not base.failed_exit:
                head.failure = head.failed_exit
        self._plan_coverage(base, heads)
        return failure_of_a_fork

    def _plan_coverage(self, base: Side, heads: Sequence[Side]) -> None:
        """Settle how many of the input samples the next replicates time."""
        if self._replicates == 1:
            sides = [each for each in (base, *heads) if not each.failure]
            if all(samples_timed(each.results) == len(each.plan.samples) for each in sides):
                self._pass_seconds, self._draw_seconds = math.inf, 0.0
            else:
                self._pass_seconds = 0.0
        # A verdict that is still open now needs many processes, more than it needs long ones.
        elif self._replicates == _WHOLE_REPLICATES and all(
            a_part_stands_for_all(head.paired_inputs) for head in heads
        ):
            self._pass_seconds = 0.0

    def _attempt(self, base: Side, heads: Sequence[Side], fresh: bool) -> dict[Side, Sampler]:
        started = time.monotonic()
        samplers = self._measure_sides(base, heads, fresh)
        self.pacing.add(samplers, time.monotonic() - started)
        can_lengthen = self.together and base.plan.options.iterations is None
        for head in heads:
            if can_lengthen and base in samplers and head in samplers:
                self.pacing.add_turns(head, samplers[base], samplers[head])
        return samplers

    def _measure_sides(self, base: Side, heads: Sequence[Side], fresh: bool) -> dict[Side, Sampler]:
        if fresh:
            self._stop_forking()
        # The other sides are fed the text that the first one generates.
        self._base_leads = base.plan.workload.has_prompts and not base.results
        sides = [base, *heads] if self._base_leads else shuffled([base, *heads])
        fitted_so_far = self.together
        if self.together:
            try:
                return self._measure_together(base, heads, sides)
            except DoNotFitTogether:
                self._stop_forking()
        samplers: dict[Side, Sampler] = {}
        for side, origin in self._generations.fresh(sides, leave_parents=False).items():
            samplers |= self.measure({side: origin})
        # A side that fails by itself too did not fail for want of the other's memory.
        self.together = fitted_so_far and any(side.failure for side in sides)
        return samplers

    def _measure_together(
        self, base: Side, heads: Sequence[Side], sides: Sequence[Side]
    ) -> dict[Side, Sampler]:
        # All sides are forks or none is, so that being one favours no side.
        may_fork = self._may_fork(sides) and not self.times_start_up
        forked = self._generations.next_spare() if may_fork else None
        if may_fork and not (forked or self.needs_new_parents):
            forked = self._generations.forked(base, heads)
        origins = forked or self._generations.fresh(sides, leave_parents=may_fork)
        if may_fork and not forked:
            self._add_spares(sides)
        started, launched_before = time.monotonic(), self.workers.launch_seconds
        samplers = self.measure({side: origins[side] for side in sides})
        if may_fork:
            start, rest = self._started_at - started, time.monotonic() - self._started_at
            launch = self.workers.launch_seconds - launched_before
            self._generations.took(launch, start, rest, forked is not None)
        if any(each.parent and not each.parent.is_usable for each in origins.values()):
            self._stop_forking()
        return samplers

    def _add_spares(self, sides: Sequence[Side]) -> None:
        """Where the import is slow, idle cores make it for later replicates too."""
        for spare in self._generations.spares(sides, _spares_wanted(sides)):
            for side, origin in spare.items():
                assert origin.parent is not None
                self.workers.add_spare(side.plan, side.spec, origin.parent)

    def _may_fork(self, sides: Sequence[Side] | Sequence[Trial]) -> bool:
        return self._forks_work and all(side.spec.can_fork for side in sides)

    def _stop_forking(self) -> None:
        self._forks_work = False
        self._generations.close()

    def _start(self, trials: Mapping[Side, Trial]) -> None:
        for side, trial in trials.items():
            trial.checks_every_sample = trial.client.lists_imports = not side.results
        merely_load = all(map(_merely_loads, trials))
        self.workers.start(
            at_once=not self.times_start_up, load_at_once=merely_load, in_order=self._base_leads
        )
        self.workers.introduce()
        self._started_at = time.monotonic()
        self._began = self._began or self._started_at

    def _conclude(self, trials: Mapping[Side, Trial], results: dict[Side, Result]) -> None:
        if failure := self.workers.failure_of_a_copy():
            raise ForkFailed(failure)
        self.workers.require_fit()
        for side, result in results.items():
            if self.checks_exits and not (side.results or side.spec.profiling):
                results[side] = self._after_exit(side, trials[side], result)
            trials[side].client.begin_to_stop()
        self.workers.stop()

    def _after_exit(self, side: Side, trial: Trial, result: Result) -> Result:
        """Only a side's first process exits by itself. The others are killed, which is quicker."""
        checked = with_checked_exit(trial, result, self._observer)
        if checked.status == "ok":
            return checked
        side.failed_exit = checked
        return replace(result, warnings=(*result.warnings, checked.message))

    def _schedule(self, samplers: Sequence[Sampler]) -> InterleavedSampling:
        phases = [each.trial.client.journal.phases for each in samplers]
        start_up = sum(each[name] for each in phases for name in ("start", *START_UP_PHASES))
        if self._may_fork(self.workers.trials):  # Forks import nothing, and load side by side.
            start_up = min((each["build"] + each["first_step"] for each in phases), default=0.0)
        usual = max(self.least_seconds, _SAMPLING_TO_START_UP * start_up)
        self._usual_seconds = self._seconds or min(usual, self.budget / 10)
        seconds = self.sampling_seconds
        self._observer.progress(f"taking turns: replicate {self._replicates}")
        schedule: InterleavedSampling
        if any_under_load(samplers):
            schedule = InterleavedWindows(seconds, samplers)
        else:
            self._keeps_state = self._keeps_state or any(_shows_state(e.trial) for e in samplers)
            coverage = self._pass_seconds, self._draw_seconds
            schedule = InterleavedSampling(seconds, samplers, *coverage, in_step=self._keeps_state)
        # A longer replicate needs no longer a warm-up.
        warm_up = schedule.SHARE_FOR_WARM_UP * self._usual_seconds
        schedule.warm_up = replace(schedule.warm_up, budget=warm_up)
        return schedule

    def _finish(self, side: Side, sampler: Sampler) -> Result:
        trial, client, device_time = sampler.trial, sampler.trial.client, None
        trial.observe_device()
        energy = measure_energy(sampler) if self.measures_energy else Energy()
        if not side.spec.profiling and len(side.results) < _PROCESSES_WITH_DEVICE_TIME:
            count = max(1, min(_MOST_DEVICE_STEPS, len(sampler.latencies) // 4))
            device_time = trial.device_time(count, sampler.pace, median(sampler.turns[-1].enqueues))
        trial.finish(self._seconds_of_checks(side, sampler))
        if not (side.results or side.spec.profiling):  # only the first process's kernels are kept
            trial.record_kernels(sampler.pace)
        client.pause()
        # Noise gets no warning: it widens the interval, and the other side is no intruder.
        return energy.added_to(sampler.result("fixed", device_time))

    def _seconds_of_checks(self, side: Side, sampler: Sampler) -> float:
        """The first processes check more steps, and later ones until there have been enough."""
        seconds = _CHECK_SHARE * sum(turn.seconds for turn in sampler.turns)
        if self.wanted_seconds > self._usual_seconds:  # noise is no reason for more checks
            seconds *= self._usual_seconds / self.wanted_seconds
        if len(side.results) < _WELL_CHECKED_PROCESSES:
            seconds = max(seconds, _WELL_CHECKED_SECONDS)
        elif self._checked_steps[side] >= MOST_REPEATS:
            return 0.0
        self._checked_steps[side] += max(1, int(seconds / sampler.pace))
        return seconds


def _shows_state(trial: Trial) -> bool:
    further_runs = trial.output_checks.further_runs.values() if trial.output_checks else ()
    return trial.plan.form.is_a_program and any(each.varying for each in further_runs)


def _spares_wanted(sides: Sequence[Side]) -> int:
    last = [side.results[-1] for side in sides if side.results]
    if max((each.phases.get("import", 0.0) for each in last), default=0.0) < _SLOW_IMPORT:
        return 0
    size = sum(each.host_memory or 0 for each in last)
    return room_for_spares([side.spec for side in sides], size)


def _merely_loads(side: Side) -> bool:
    """Whether earlier processes have shown that its model can load beside another."""
    is_quick = bool(side.results) and side.results[-1].phases["build"] <= _LONGEST_PLAIN_LOAD
    return is_quick and side.plan.workload.repeats  # else checks come before the first step


def _raise_bad_input(base: Side, heads: Sequence[Side]) -> None:
    """A model that base runs is not at fault when head's runner says that it is."""
    for side in (base, *heads):
        failure = side.failure
        is_own_model = side is base or has_own_model(base, side)
        if failure and failure.failure_cause == "bad input" and is_own_model:
            raise UsageError(f"{failure.case.model}: {failure.message}")
