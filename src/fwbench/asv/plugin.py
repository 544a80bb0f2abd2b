"""Extends asv from inside its own process, through `"plugins": [".fwbench.asv.plugin"]`."""

import atexit
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from asv.machine import Machine, MachineCollection
from asv.util import UserError

from ..cleanup import new_temporary_folder
from ..interfaces.case import Case
from ..registry import Registry
from ..results.metrics import LATENCY, MetricTable, default_gates
from ..worker import Unsupported
from .continuous import adjust_gate
from .environment import UvEnvironment
from .fork_server import use_prompt_fork_server
from .repository import GitWithMain

# asv finds these classes by looking for subclasses of its own.
__all__ = ["GitWithMain", "UvEnvironment", "setup"]
# asv keeps a history by the benchmark's name, so these keep the names that they were released with.
_RELEASED_NAMES = {"growth": "memory_growth", "startup": "start_up"}


def setup() -> None:
    """Prepare asv's process for fwbench's benchmarks. asv calls this when it loads the plugin."""
    # The benchmarks run in another interpreter, which finds this one through these variables.
    os.environ["FWBENCH_ASV_PATH"] = str(Path(__file__).parent / "inside")
    servers = str(new_temporary_folder())
    atexit.register(shutil.rmtree, servers, ignore_errors=True)  # That ends the servers too.
    registry = Registry()
    for problem in registry.problems:
        print(f"warning: {problem}", file=sys.stderr)
    outer = {"python": sys.executable, "path": _import_path(), "servers": servers}
    offered = {"places": _places(registry), "benchmarks": benchmarks_of(registry.metrics)}
    os.environ["FWBENCH_ASV"] = json.dumps({**outer, **offered, "pid": os.getpid()})
    _describe_machine()
    adjust_gate(sys.argv[1:])
    use_prompt_fork_server()


def _import_path() -> list[str]:
    """Return `sys.path` without the project's folder, which asv adds while it loads a plugin."""
    return [each for each in sys.path if os.path.isabs(each)]


def benchmarks_of(metrics: MetricTable) -> dict[str, dict[str, Any]]:
    """Describe the benchmark of each metric that has a gate. Peak memory has one of its own."""
    gates = {name: each.gate for name, each in metrics.items()} | {"device_time": LATENCY.gate}
    return {
        f"track_{_RELEASED_NAMES.get(name, name)}": {
            "name": name,
            "unit": f"1/({each.unit})" if each.higher_is_better else each.unit,
            "higher_is_better": each.higher_is_better,
            "floor": each.least_difference if each.is_signed else 0,
            "gate": gates[name],
            "gated_by_default": bool(each.gated_by_default),
            "gated_by_load": each.gate in default_gates(metrics, Case("", "", concurrency=1))
            and each.gate not in default_gates(metrics, Case("", "")),
            "afresh": each.needs_fresh_processes,
        }
        for name, each in metrics.items()
        if gates[name] and not each.is_peak_memory
    }


def _places(registry: Registry) -> dict[str, dict[str, Any]]:
    """Describe each pair of a backend and a kind of device, which the benchmarks call a place.

    Absent devices are included, so that all machines list the same benchmarks.
    """
    places = {}
    for backend in registry.backends.values():
        for kind in filter(registry.hardware.__contains__, backend.hardware):
            hardware = registry.hardware[kind]
            try:
                present = bool(hardware.devices())
            except Unsupported:
                present = False
            places[f"{backend.name}/{kind}"] = {
                "modules": list(backend.modules),
                "present": present,
                "accelerator": hardware.accelerator,
            }
    return places


def _describe_machine() -> None:
    """Record this machine with asv's default answers, which `asv machine` can change.

    Otherwise asv would stop to ask for them, which fails without a terminal.
    """
    name = Machine.get_unique_machine_name()
    try:
        MachineCollection.load(name)
    except UserError:
        MachineCollection.save(name, Machine.get_defaults())
