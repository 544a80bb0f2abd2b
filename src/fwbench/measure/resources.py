"""What the machine has room for: which cores to share, and whether two workers fit at once."""

import os
from collections.abc import Sequence

from ..cpu.topology import best_first
from ..execution.launch import LaunchSpec
from ..execution.memory import available_memory, hints_at_memory, says_device_is_taken
from ..planning.plan import Plan
from ..results.result import last_words
from .trial import Trial

# Loading holds the weights twice, and the other side may need more than this one.
_HEADROOM = 1.5
# With the two fresh replicates, these are enough for a clear change.
_MOST_SPARES = 3


def shared_cores(plans: Sequence[Plan]) -> tuple[int, ...]:
    """As many cores as the side with the most threads needs; none if that is all, or not known."""
    needed = []
    for plan in plans:
        threads = plan.runtime.variables(plan.case).get("OMP_NUM_THREADS", "")
        if plan.runtime.hardware.accelerator or not (plan.case.threads and threads.isdecimal()):
            return ()
        needed.append(int(threads) * plan.processes * plan.scenario.callers)
    return last_cores(max(needed))


def last_cores(count: int) -> tuple[int, ...]:
    """The best `count` of the allowed processors; none if that would be all of them."""
    allowed = os.sched_getaffinity(0)
    return tuple(sorted(best_first(allowed)[:count])) if 0 < count < len(allowed) else ()


def can_launch_at_once(specs: Sequence[LaunchSpec]) -> bool:
    """Whether each worker has cores of its own to start on.

    A framework may tune itself by timing things as it is imported.
    """
    # A worker on an accelerator is not pinned, and starts on about one core.
    cores = 2 if specs[0].runtime.hardware.accelerator else len(specs[0].cores)
    return 0 < cores * len(specs) <= len(os.sched_getaffinity(0))


def room_for_spares(specs: Sequence[LaunchSpec], size: int) -> int:
    """How many more sets of these workers, of `size` bytes a set, can import at the same time."""
    if any(each.cores and each.model_with_imports for each in specs):  # they import on one core
        return 0
    fitting = (
        count
        for count in range(1, _MOST_SPARES + 1)
        if can_launch_at_once([*specs] * (1 + count)) and has_memory_for((1 + count) * size)
    )
    return max(fitting, default=0)


def has_memory_for(size: int) -> bool:
    return available_memory() > _HEADROOM * size


def may_have_been_crowded_out(trial: Trial) -> bool:
    """Whether it may have failed only because another worker had the memory or the card."""
    failure = trial.failure
    if failure is None or failure.status not in ("crashed", "unsupported"):
        return False
    if failure.cause == "killed" or failure.out_of_memory:
        return True
    said = "\n".join([failure.detail, *last_words(trial.result())])
    return says_device_is_taken(said) or (failure.status == "crashed" and hints_at_memory(said))
