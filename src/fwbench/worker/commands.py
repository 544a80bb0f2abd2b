"""Implements the requests that the host can make of a worker."""

from __future__ import annotations

import gc
import importlib
import math
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Callable, Mapping

from . import trainer
from .arrivals import BackToBack, Poisson
from .callers import Callers, Inputs
from .closed_loop import ClosedLoop
from .cpu_clock import CpuClock
from .files import Array, load_arrays, save_arrays
from .fork_safety import threads_in_use
from .generator import TextGenerator, take_token_times
from .graph import Graph
from .interpreter_lock import lock_share_during
from .job import Job, Unsupported
from .lazy_numpy import np
from .libraries import loaded_libraries
from .load_generator import LoadGenerator
from .marks import Marks
from .memory import PeakMemory
from .meter import Meter
from .native import Native
from .packages import imported_packages, installed_versions
from .pipes import fork_onto_pipes
from .races import RaceSearch
from .recording import record_steps
from .repeats import oddest_outputs
from .runner import Runner
from .slices import sample_in_slices
from .timing import time_steps
from .traffic import Traffic

_FIRST_STEPS = ("first_step", "evaluate")


def _import(entry: str) -> Any:
    module, _, name = entry.partition(":")
    return getattr(importlib.import_module(module), name)


def _form_in(folder: str) -> Graph | Native:
    return Native.load(Path(folder)) if Native.is_in(Path(folder)) else Graph.load(Path(folder))


def _nothing_imported_from(folder: str) -> bool:
    inside = os.path.join(os.path.abspath(folder), "")
    files = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    return not any(os.path.abspath(file).startswith(inside) for file in files if file)


class Commands:
    """The state of one worker, with one public method for each request from the host."""

    _marks: Marks | None = None
    hand_over: Callable[[], None]
    """Returns once the host says to go on with an unfinished request."""
    _job: Job
    _meter: Meter
    _runner: Runner
    _memory: PeakMemory
    _traffic: Traffic
    _cpu: CpuClock
    _closed_loop: ClosedLoop
    _callers: Callers | None = None
    _load_generator: LoadGenerator
    _meter_reset: Callable[[], None] | None
    _reset: Callable[[], None] | None

    def __init__(self, scratch: Path, notify: Callable[[str, str], None]) -> None:
        self._scratch = scratch
        self._notify = notify
        self._ready_at = time.monotonic()
        self._path_folders: list[str] = []

    def answer(self, command: str, phase: str = "", **arguments: Any) -> Any:
        with self._marks.phase(phase or command) if self._marks else nullcontext():
            try:
                reply = getattr(self, command)(**arguments)
            except Exception:
                if command in ("load", *_FIRST_STEPS):  # a wrong path may be the cause
                    self._warn_of_unused_folders()
                raise
        if command in _FIRST_STEPS:
            self._warn_of_unused_folders()
        return reply

    def _warn_of_unused_folders(self) -> None:
        """A model's own code may import as late as its first step."""
        folders, self._path_folders = self._path_folders, []
        for folder in filter(_nothing_imported_from, folders):
            self._job.warn(
                f"nothing was imported from {folder}, which the target puts on PYTHONPATH. "
                "It must be the folder that holds the package."
            )

    def launch(self, arguments: list[str]) -> int:
        """Run a framework's launcher to its end."""
        return subprocess.call([sys.executable, *arguments])

    def ready_at(self) -> float:
        """When the worker began to answer. The host may have been waiting for another."""
        return self._ready_at

    def import_module(self, runner: str) -> float:
        """Import the runner's module, and so the framework. Return the seconds that took."""
        started = time.perf_counter()
        _import(runner)
        return time.perf_counter() - started

    def prepare_to_fork(self, runner: str, model: dict[str, Any], seed: int) -> tuple[bool, float]:
        """Make the model's own imports. Return whether a fork is safe, and the seconds taken."""
        started = time.perf_counter()
        is_safe = _import(runner).prepare_to_fork(Native(shapes={}, **model), seed)
        return is_safe, time.perf_counter() - started

    def fork(self, folders: list[str], directory: str) -> int:
        sys.stdout.flush()
        child = fork_onto_pipes(Path(folders[0]))
        if not child:
            os.chdir(directory)
            gc.freeze()  # until `PeakMemory` has collected, which would copy the parent's pages
        return child

    def reap(self, pid: int) -> int:
        """The exit status of a fork that has ended, as `subprocess` gives it."""
        _, status = os.waitpid(pid, 0)
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def threads(self) -> int:
        return threads_in_use()

    def open_device(self, meter: str, cache: str, **job: Any) -> tuple[dict[str, Any], float]:
        """Return the device's facts, and the seconds that it took to open."""
        started = time.perf_counter()
        self._job = Job(cache=Path(cache), scratch=self._scratch, notify=self._notify, **job)
        if ":" in self._job.device:
            own = f"{self._job.hardware}:{self._job.device_index + self._job.rank}"
            self._job = replace(self._job, device=own)
        meter_class: type[Meter] = _import(meter)
        self._meter = meter_class(self._job)
        self._marks = Marks(self._meter) if self._meter.marking else None
        return self._meter.facts(), time.perf_counter() - started

    def import_framework(self, runner: str, folders: list[str]) -> float:
        """Make the runner, and return the seconds that took.

        The worker times the import, since the host may be waiting for several imports at once.
        """
        started = time.perf_counter()
        self._runner = _import(runner)(self._job, self._meter.facts())
        self._path_folders = folders
        return time.perf_counter() - started

    def facts(self) -> dict[str, Any]:
        return {
            "python": platform.python_version(),
            "interpreter": sys.executable,
            **({"numpy": sys.modules["numpy"].__version__} if "numpy" in sys.modules else {}),
            "build": self._runner.facts(),
            "libraries": loaded_libraries(),
            "packages": installed_versions(sys.path),
        }

    def imported(self) -> list[str]:
        with self._memory.not_counting():
            return imported_packages()

    def load(self, folder: str) -> float:
        """Return the seconds that it took."""
        started = time.perf_counter()
        form = _form_in(folder)
        form = replace(form, inputs=self._inputs_for_rank(form.inputs))
        if isinstance(form, Native):
            if isinstance(self._runner, TextGenerator):
                self._runner.new_tokens = form.arguments["new_tokens"]
            self._runner.load_native(form)
        else:
            self._runner.load(form)
        return time.perf_counter() - started

    def evaluate(self, answers: str, folder: str = "") -> None:
        """Take one step of the model in `folder`, or with none, of the one that is loaded."""
        if folder:
            self.load(folder)
        time_steps(self._runner, 1, reset=self._runner.reset())
        found = dict(self._runner.outputs())
        if isinstance(self._runner, trainer.Trainer):
            for name, gradient in self._runner.gradients():
                if gradient is not None:
                    found[trainer.gradient_name(name)] = gradient
        save_arrays(found, Path(answers))

    def script(self, folder: str, answers: str) -> str:
        script = self._runner.script(_form_in(folder))
        save_arrays(script.arrays, Path(answers))
        return script.source

    def _inputs_for_rank(self, inputs: Mapping[str, Array]) -> Mapping[str, Array]:
        """Give each rank different data, by rotating the inputs.

        Ranks with the same data would keep the same weights even if their collectives did nothing.
        """
        rank = self._job.rank
        return {name: np.roll(each, rank) for name, each in inputs.items()} if rank else inputs

    def resident_memory(self) -> int:
        return PeakMemory().now()

    def first_step(self) -> dict[str, Any]:
        self._meter_reset = self._meter.reset()
        self._cpu = CpuClock()
        self.set_traffic([], 0.0)
        self._memory = PeakMemory()
        (latency,), _ = time_steps(self._runner, 1)
        with self._memory.not_counting():  # a runner may go through its outputs to tell
            precision = self._runner.precision()
        return {
            "seconds": latency,
            "precision": precision,
            "artifact": self._runner.artifact(),
            "parameters": self._runner.parameters(),
            "peak_memory": self._memory.read(),
        }

    def caches(self) -> dict[str, Any]:
        with self._memory.not_counting():
            return asdict(self._runner.caches())

    def uncheckable(self) -> str:
        return self._runner.uncheckable()

    def set_traffic(self, samples: list[str], idle: float) -> None:
        self._traffic = Traffic(self._runner, samples, idle)
        reset = self._traffic.before(self._meter_reset)
        self._reset = self._marks.between_steps(reset) if self._marks else reset
        self._closed_loop = ClosedLoop(self._runner, self._cpu, self._reset, idle)

    def require_use_of(self, folder: str) -> None:
        """Raise `Unsupported` unless a module or a library was loaded from the build's folder.

        Without this, another copy of the framework could be measured under the commit's name.
        """
        inside = os.path.join(os.path.realpath(folder), "")
        libraries = loaded_libraries(re.compile(""))
        if _nothing_imported_from(folder) and not any(
            each.startswith(inside) for each in libraries
        ):
            raise Unsupported(
                f"nothing of the build in {folder} was loaded. Its script must leave wheels or "
                "packages at the top of $OUTPUT, or libraries in $OUTPUT/lib."
            )

    def outputs(self, folder: str) -> None:
        if self._job.rank == 0:
            with self._memory.not_counting():
                save_arrays(self._runner.outputs(), Path(folder))

    def repeat(
        self, usual: str, answers: str, steps: int, seconds: float, names: list[str]
    ) -> bool:
        """Say whether any further step gave other outputs than `usual`, and save the oddest."""
        with self._memory.not_counting():
            saved = load_arrays(Path(usual))
            own = [name for name in names if name in saved]  # a workload's checks may add others
            oddest = oddest_outputs(self._runner, saved, own, steps, seconds)
            if oddest is not None:
                save_arrays(oddest, Path(answers))
        return oddest is not None

    def feed(self, folder: str) -> None:
        self._runner.feed(load_arrays(Path(folder)))

    def cached_logits(self, folder: str) -> None:
        """Replace the tokens in the folder with the scores of the steps that are fed them."""
        assert isinstance(self._runner, TextGenerator)
        with self._memory.not_counting():
            tokens = load_arrays(Path(folder))["tokens"]
            save_arrays({"logits": self._runner.cached_logits(tokens)}, Path(folder))

    def checksums(self) -> dict[str, int]:
        return trainer.checksums(self._trainer)

    def training_step(self) -> dict[str, Any]:
        return trainer.last_step(self._trainer)

    def enable_dropout(self) -> None:
        if self._trainer.enable_dropout():
            time_steps(self._runner, 1)  # The framework may compile the model again.
        self._memory = PeakMemory()  # This leaves out the copies that the checks made.

    @property
    def _trainer(self) -> trainer.Trainer:
        assert isinstance(self._runner, trainer.Trainer)
        return self._runner

    def sample(
        self, count: int, seconds: float, lead_in: int, input_indices: list[int]
    ) -> dict[str, Any]:
        self._traffic.requested.extend(input_indices)
        started = time.perf_counter()
        steps = self._closed_loop.take(count, seconds, lead_in)
        return {
            **steps,
            "seconds": time.perf_counter() - started,
            "peak_memory": self._memory.read(),
            "memory": self._memory.now(),
            "last_input": self._traffic.last_sample,
            "token_times": take_token_times(self._runner, len(steps["latencies"])),
        }

    def start_callers(self, count: int, samples: list[str]) -> None:
        if self._meter_reset is not None:
            raise Unsupported("under load, nothing can empty the device's cache between requests.")
        self._callers = Callers(self._runner, count)
        self._load_generator = LoadGenerator(self._callers, samples, self._cpu)

    def window(
        self,
        count: int,
        seconds: float,
        most: int | None,
        rate: float | None,
        seed: str,
        lead_in: int,
        input_indices: list[int],
    ) -> dict[str, Any]:
        assert self._callers is not None
        arrivals = BackToBack(count, seconds, self._callers.count)
        if rate:
            planned = max(count, round(rate * seconds))
            arrivals = Poisson(planned, most, rate, seed, self._callers.count)
        started = time.perf_counter()
        return {
            **self._load_generator.window(arrivals, lead_in, input_indices),
            "seconds": time.perf_counter() - started,
            "peak_memory": self._memory.read(),
            "memory": self._memory.now(),
        }

    def lock_share(self, **window: Any) -> float | None:
        return lock_share_during(lambda: self.window(**window))

    def race(
        self, folders: list[str], names: list[str], seconds: float, answers: str
    ) -> tuple[int, int, bool]:
        """Give the number of requests, the input of the oddest answer, and whether any was odd.

        Each folder holds `inputs`, and one caller's `outputs` for them.
        """
        assert self._callers is not None
        with self._memory.not_counting():
            inputs = Inputs([os.path.join(each, "inputs") for each in folders])
            usual = [load_arrays(Path(each, "outputs")) for each in folders]
            search = RaceSearch(inputs, usual, names)
            search.run(self._callers, seconds)
            if search.oddest is not None:
                save_arrays(search.oddest, Path(answers))
        return search.requests, search.oddest_input, search.oddest is not None

    def sample_in_slices(self, tokens: int, **turn: Any) -> dict[str, Any]:
        return sample_in_slices(self._runner, tokens, self.hand_over, lambda: self.sample(**turn))

    def figures(self) -> dict[str, float]:
        figures = {name: float(each) for name, each in self._runner.figures().items()}
        return {name: each for name, each in figures.items() if math.isfinite(each)}

    def device_time(self, count: int, latency: float, enqueue: float) -> dict[str, Any] | None:
        measured = self._meter.device_time(self._runner, count, latency, enqueue)
        return None if measured is None else asdict(measured)

    def record(self, count: int) -> list[dict[str, Any]]:
        return record_steps(self._runner, self._meter, count, self._reset)

    def start_profile(self) -> None:
        self._runner.start_profile()

    def stop_profile(self, steps: int) -> list[dict[str, Any]]:
        return [asdict(each) for each in self._runner.stop_profile(steps)]

    def close(self) -> None:
        if self._callers is not None:
            self._callers.close()
        self._runner.close()
