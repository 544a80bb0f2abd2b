"""The host's end of one worker: a typed method for each request."""

import math
import shutil
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .. import cache
from ..accuracy.training import TrainingStep
from ..cleanup import new_temporary_folder
from ..graph.onnx_out import to_onnx
from ..interfaces.hardware import Monitor
from ..observer import Observer
from ..redaction import Redactor
from ..results.environment import Environment, WorkerFacts
from ..results.serving import Window
from ..targets.workspaces import require_nothing_loaded_from_one
from ..worker import Activity, Array, BadInput, DeviceTime, Graph, Native, OperatorTime, Script
from ..worker.arrivals import longest_extension
from ..worker.caches import Caches
from ..worker.files import load_arrays, save_arrays
from ..worker.graph import ONNX_FILE
from . import tracing
from .failure import OutOfTime, WorkerFailure, reason_in
from .forks import Parent
from .launch import LaunchSpec
from .messages import FirstStep, RecordedStep, Samples, Turn
from .process import WorkerProcess

_EXIT_SECONDS = 20.0


@dataclass
class Journal:
    """What a worker's life adds to its result: the seconds of each phase, and its notices."""

    phases: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class WorkerClient:
    """Sends requests to one worker process, each under the time-out.

    Any request may raise `WorkerFailure`. Leaving the `with` block always ends the worker.
    """

    def __init__(
        self, spec: LaunchSpec, observer: Observer, *shared: Path, parent: Parent | None = None
    ) -> None:
        """The `shared` folders are not this worker's, but it removes them if the host is killed.

        The worker is a fork of `parent` if that is ready, and otherwise makes it so.
        """
        self.spec = spec
        self._parent = parent if parent and parent.is_usable else None
        self.is_fork = bool(parent and parent.is_ready)
        self.lists_imports = not self.is_fork
        """A comparison turns it off after a side's first process, whose facts its result has."""
        self.journal = Journal()
        self.facts: WorkerFacts = {}
        self.monitor = Monitor()
        self.timeline = tracing.current_timeline()
        self._observer = observer
        self._shared = shared
        self._paused = self._stopped = self._is_ahead = False
        self._idle = 0.0
        self._callers = 1
        self._exit_failure: WorkerFailure | None = None
        self._process: WorkerProcess | None = None

    def __enter__(self) -> "WorkerClient":
        self.scratch = new_temporary_folder()
        """A folder that is removed with the worker, even if the host is killed."""
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.scratch, ignore_errors=True)

    @property
    def log(self) -> str:
        return self._process.log if self._process else ""

    @property
    def pids(self) -> list[int]:
        """The process of each rank, once it is launched."""
        return self._worker.pids

    def environment(self) -> Environment:
        return self.spec.environment(self.facts, self.monitor.reading())

    def launch(self) -> None:
        """Start the worker, open the device and import the framework."""
        for _ in self.launching():
            pass

    def importing(self) -> Generator[None, None, dict[str, float]]:
        """The part of `launching` that makes a parent ready. Gives the seconds of its phases."""
        spec, case, runtime = self.spec, self.spec.case, self.spec.runtime
        parent = self._parent
        runtime.interpreter()  # it may have to be made, which is no part of the start-up
        spawned = time.monotonic()
        self._process = spec.start(self.scratch, self._shared, self._on_event, parent)
        self._process.keep_secret(spec.settings)
        self._observer.progress("importing the framework")
        earlier = dict(parent.phases) if parent and self.is_fork else {"start": 0.0, "import": 0.0}
        yield
        ready = self._ask("start", "ready_at")
        if not spawned < ready < time.monotonic():  # a container may have a clock of its own
            ready = time.monotonic()
        earlier["start"] += ready - spawned
        if parent and not self.is_fork:
            # The import comes first, since a fork cannot use a device that is already open.
            self._send("import_module", runner=spec.runner)
            yield
            earlier["import"] = self._receive("import")[0]
            is_safe = True
            if model := spec.model_with_imports:
                self._pin()  # as for loading, since a library may count its cores as it is imported
                self._send("prepare_to_fork", runner=spec.runner, model=model, seed=case.seed)
                yield
                is_safe, seconds = self._receive("import")[0]
                earlier["import"] += seconds
            if is_safe:
                parent.copy(self._process, earlier)
            else:
                parent.give_up()
        return earlier

    def launching(self) -> Iterator[None]:
        """Like `launch`, but it yields while the worker is busy, so several can launch at once."""
        spec, case, runtime = self.spec, self.spec.case, self.spec.runtime
        earlier = yield from self.importing()
        self._send(
            "open_device",
            meter=runtime.hardware.meter,
            device=case.device,
            precision=case.precision,
            precision_is_default=case.precision_is_default,
            settings=spec.settings,
            cache=str(cache.section("engines")),
            profiling=spec.profiling,
            sweeping=spec.sweeping,
            threads=case.threads,
            seed=case.seed,
            ranks=spec.processes,
        )
        yield
        device, opening = self._receive("start")[0]
        self.monitor = runtime.hardware.monitor(self.pids, device)
        folders = runtime.target.variables.get("PYTHONPATH", "").split(":")
        self._send("import_framework", runner=spec.runner, folders=list(filter(None, folders)))
        yield
        self.journal.phases["import"] = earlier["import"] + self._receive("import")[0]
        self.journal.phases["start"] = earlier["start"] + opening
        self.facts = self._ask("facts", "facts")

    def start_ahead(self, folder: Path) -> None:
        """Have the worker load the model and take its first step while the host attends to others.

        The next two requests must be `load` and `first_step`, which then only fetch the replies.
        """
        self._send("load", phase="build", folder=str(folder))
        self._send("first_step", phase="first_step")
        self._is_ahead = True

    def pause(self) -> None:
        """Give the worker no processor time at all until the next request."""
        if not self._stopped:
            self._worker.pause()
            self._paused = True

    def load(self, folder: Path) -> None:
        self._observer.progress("building")
        if not self._is_ahead:
            self._pin()
            self._add_onnx(folder)
            self._send("load", phase="build", folder=str(folder))
        seconds = self._receive("build")[0]
        if self._is_ahead:
            self.journal.phases["build"] = seconds
        else:  # the first step may not survive to tell them
            self.facts = self._ask("facts", "facts")

    def resident_memory(self) -> int:
        """The bytes that it holds now. Ask only before the first step, since it resets the peak."""
        return int(self._ask("facts", "resident_memory"))

    def first_step(self) -> FirstStep:
        self._observer.progress("first step")
        if not self._is_ahead:
            self._send("first_step", phase="first_step")
        reply = FirstStep(**self._receive("first_step")[0])
        if self._is_ahead:
            self._pin()
        self.journal.phases["first_step"] = reply.seconds
        self.facts = self._ask("facts", "facts")
        if self.lists_imports:
            self.facts["imported"] = self._ask("facts", "imported")
        if self.spec.runtime.target.source:
            require_nothing_loaded_from_one(self._worker.pids)
        if build := self.spec.runtime.interpreter().build:
            self._ask("facts", "require_use_of", folder=str(build))
        return reply

    def caches(self) -> Caches:
        return Caches(**self._ask("check", "caches"))

    def uncheckable(self) -> str:
        """Why two right runs of the loaded model may differ. It is empty if they must agree."""
        return str(self._ask("check", "uncheckable"))

    def sample(self, phase: str, turn: Turn) -> Samples:
        planned = turn.seconds + self._idle * (turn.steps + max(1, turn.lead_in))
        which = {"lead_in": turn.lead_in, "input_indices": list(turn.input_indices)}
        self._send("sample", phase=phase, count=turn.steps, seconds=turn.seconds, **which)
        ranks = [Samples(**each) for each in self._receive(phase, planned)]
        return replace(ranks[0], cpu_seconds=sum(each.cpu_seconds for each in ranks))

    def sample_in_slices(
        self, phase: str, turn: Turn, tokens: int
    ) -> Generator[None, None, Samples]:
        """Yields after each so many tokens. No other request may be made until it has ended."""
        size = {"count": turn.steps, "seconds": turn.seconds, "tokens": tokens}
        which = {"lead_in": turn.lead_in, "input_indices": list(turn.input_indices)}
        reply = self._ask(phase, "sample_in_slices", **size, **which)
        while reply is None:
            yield
            reply = self._ask(phase, "go_on")
        return Samples(**reply)

    def set_traffic(self, samples: Sequence[Path], idle: float) -> None:
        """From now on each step runs on another of the samples, after `idle` seconds."""
        self._idle = idle
        self._ask("check", "set_traffic", samples=list(map(str, samples)), idle=idle)

    def start_callers(self, count: int, samples: Sequence[Path]) -> None:
        """From now on it can take windows of load, whose requests go through the samples."""
        self._callers = count
        self._ask("check", "start_callers", count=count, samples=list(map(str, samples)))

    def window(self, phase: str, turn: Turn, rate: float | None) -> Samples:
        """Without a `rate`, each caller waits for its answer."""
        reply = self._under_load(phase, "window", turn, rate)
        return Samples(**reply | {"window": Window(**reply["window"])})

    def lock_share(self, turn: Turn, rate: float | None) -> float | None:
        """The share of such a window's time for which the interpreter's lock is held."""
        share: float | None = self._under_load("check", "lock_share", turn, rate)
        return share

    def _under_load(self, phase: str, command: str, turn: Turn, rate: float | None) -> Any:
        planned = turn.seconds
        if rate:  # twice the mean, as the gaps are random
            planned += 2 * (turn.steps / rate + longest_extension(rate, self._callers))
        size = {"count": turn.steps, "seconds": turn.seconds, "most": turn.most_steps}
        which = {"lead_in": turn.lead_in, "input_indices": list(turn.input_indices)}
        return self._ask(phase, command, planned, rate=rate, seed=turn.seed, **size, **which)

    def race(
        self, folders: Sequence[Path], names: Sequence[str], seconds: float
    ) -> tuple[int, int, Mapping[str, Array] | None]:
        """Have all callers ask at once. Each folder holds `inputs`, and one caller's `outputs`.

        Gives the number of requests, and the folder and outputs of the one that differed most.
        """
        odd = self.scratch / "odd"
        arguments = {"folders": list(map(str, folders)), "names": list(names), "answers": str(odd)}
        requests, index, found = self._ask("check", "race", seconds, seconds=seconds, **arguments)
        return requests, index, dict(load_arrays(odd)) if found else None

    def outputs(self, folder: Path | None = None) -> Mapping[str, Array]:
        folder = folder or self.scratch / "outputs"
        self._ask("check", "outputs", folder=str(folder))
        return dict(load_arrays(folder))

    def oddest_outputs(
        self, steps: int, seconds: float, names: Sequence[str]
    ) -> Mapping[str, Array] | None:
        """Take more steps after `outputs`, and give the outputs that differ most from those.

        Only the outputs with these `names` decide which step that is.
        """
        usual, odd = self.scratch / "outputs", self.scratch / "odd"
        arguments = {"usual": str(usual), "answers": str(odd), "steps": steps, "seconds": seconds}
        found = self._ask("check", "repeat", seconds, names=list(names), **arguments)
        return dict(load_arrays(odd)) if found else None

    def feed(self, inputs: Mapping[str, Array]) -> None:
        save_arrays(inputs, self.scratch / "fed")
        self.feed_from(self.scratch / "fed")

    def feed_from(self, folder: Path) -> None:
        self._ask("check", "feed", folder=str(folder))

    def evaluate(self, folder: Path, until: float = math.inf) -> Mapping[str, Array]:
        """Load a model, take one step, and give its outputs and a trainer's gradients."""
        self._add_onnx(folder)
        self._send("evaluate", phase="check", folder=str(folder), answers=str(folder / "answers"))
        self._receive("check", until=until)
        return dict(load_arrays(folder / "answers"))

    def evaluate_again(self) -> Mapping[str, Array]:
        self._ask("check", "evaluate", answers=str(self.scratch / "again"))
        return dict(load_arrays(self.scratch / "again"))

    def script(self, folder: Path) -> Script:
        self._add_onnx(folder)
        source = self._ask("check", "script", folder=str(folder), answers=str(folder / "answers"))
        secrets = Redactor()  # a script gets shared, and may spell out the case's settings
        secrets.learn(self.spec.settings)
        return Script(secrets.redact(source), dict(load_arrays(folder / "answers")))

    def cached_logits(self, tokens: Array) -> Array:
        """The scores of each step of a generation that is fed these tokens."""
        folder = self.scratch / "cached"
        save_arrays({"tokens": tokens}, folder)
        self._ask("check", "cached_logits", folder=str(folder))
        logits: Array = load_arrays(folder)["logits"]
        return logits

    def checksums(self) -> list[dict[str, int]]:
        """The checksum of each trainable tensor, from each rank."""
        self._send("checksums")
        return self._receive("check")

    def training_step(self) -> TrainingStep:
        """The loss and gradients of the last step."""
        return TrainingStep(**self._ask("check", "training_step"))

    def enable_dropout(self) -> None:
        self._ask("check", "enable_dropout")

    def figures(self) -> dict[str, float]:
        return dict(self._ask("facts", "figures"))

    def device_time(self, count: int, latency: float, enqueue: float) -> DeviceTime | None:
        if self.spec.processes > 1:  # a meter may take more steps on one rank than on another
            return None
        arguments = {"count": count, "latency": latency, "enqueue": enqueue}
        reply = self._ask("device_time", "device_time", count * latency, **arguments)
        return DeviceTime(**reply) if reply else None

    def record(self, count: int, latency: float) -> list[RecordedStep]:
        """Record the device's work. That may slow the worker for good, so time nothing after it."""
        self._observer.progress("recording steps")
        steps = []
        for step in self._ask("record", "record", count * (latency + self._idle), count=count):
            if step["work"]:
                step["work"] = [Activity(**each) for each in step["work"]]
            steps.append(RecordedStep(**step))
        if self.timeline is not None:
            self.timeline += tracing.spans_of(steps)
        return steps

    def start_profile(self) -> None:
        self._ask("profile", "start_profile")

    def stop_profile(self, steps: int) -> list[OperatorTime]:
        return [OperatorTime(**each) for each in self._ask("profile", "stop_profile", steps=steps)]

    def close(self, waits_for_a_fork: bool = True) -> WorkerFailure | None:
        """Let the worker exit by itself, and give what went wrong as it did.

        A fork copies most of its parent's pages to free them, which takes up to half a second.
        """
        if self._process and not self._stopped:
            self._exit_failure = self._exit(waits_for_a_fork)
            self.stop()
        return self._exit_failure

    def _exit(self, waits_for_a_fork: bool) -> WorkerFailure | None:
        allowed, started = min(self.spec.timeout, _EXIT_SECONDS), time.monotonic()
        try:
            self._send("close")
            self._worker.receive(allowed)
            if waits_for_a_fork or not self.is_fork:
                self._worker.wait(allowed)
        except TimeoutError:
            text = f"the worker had not exited after {allowed:g} s, and was killed."
            return WorkerFailure("hung at exit", text)
        except WorkerFailure as failure:
            is_the_builds = failure.cause in ("died", "killed", "raised")
            return replace(failure, cause="died at exit") if is_the_builds else failure
        finally:
            self.journal.phases["exit"] = time.monotonic() - started
        return None

    def begin_to_stop(self) -> None:
        """Kill the worker without waiting, so that several can let go of a device at once."""
        if self._process and not self._stopped:
            self._process.signal_to_die()

    def stop(self) -> None:
        """End the worker now. Its log and its folder stay."""
        if self._process and not self._stopped:
            self._stopped = True
            self._process.kill()

    @property
    def _worker(self) -> WorkerProcess:
        assert self._process is not None
        return self._process

    def _pin(self) -> None:
        if self.spec.cores:
            self._worker.pin(self.spec.cores)

    def _add_onnx(self, folder: Path) -> None:
        if self.spec.runtime.backend.needs_onnx and not Native.is_in(folder):
            graph = Graph.load(folder)
            if not graph.onnx_file:
                (folder / ONNX_FILE).write_bytes(to_onnx(graph, graph.checked).SerializeToString())

    def _ask(self, phase: str, command: str, planned: float = 0.0, /, **arguments: Any) -> Any:
        """Send a request, and give the first rank's reply."""
        self._send(command, phase=phase, **arguments)
        return self._receive(phase, planned)[0]

    def _send(self, command: str, /, **arguments: Any) -> None:
        if self._paused:
            self._worker.resume()
            self._paused = False
        self._worker.send(command, **arguments)

    def _receive(self, phase: str, planned: float = 0.0, until: float = math.inf) -> list[Any]:
        """`planned` is time that the request is meant to take, and so no part of the time-out.

        It raises `OutOfTime` if the monotonic clock reaches `until` before the time-out.
        """
        timeout, started = self.spec.timeout, time.monotonic()
        suspended_before = self._worker.suspended
        label, phases = phase.replace("_", " "), self.journal.phases
        try:
            return self._worker.receive(min(timeout + planned, max(0.0, until - started)))
        except TimeoutError:
            if until < started + timeout + planned:
                raise OutOfTime(f"no answer in {max(0.0, until - started):.0f} s") from None
            message = f"{label}: no answer in {timeout:g} s. If it is only slow, raise --timeout."
            raise WorkerFailure("timed out", message) from None
        except WorkerFailure as failure:
            if failure.cause != "refused" or phase == "import":
                self.spec.runtime.rule_out_storage(failure)
            if failure.cause != "refused":
                failure.phase, failure.detail = label, reason_in(failure.detail)
            raise
        except BadInput as error:
            raise WorkerFailure("bad input", reason_in(str(error)), fatal=False) from None
        finally:
            ended = time.monotonic()
            suspended = self._worker.suspended - suspended_before
            phases[phase] = phases.get(phase, 0.0) + ended - started - suspended
            if self.timeline is not None:
                span = tracing.Span("phases", label, int(started * 1e9), int(ended * 1e9))
                self.timeline.append(span)

    def _on_event(self, kind: str, text: str) -> None:
        if kind in ("progress", "log", "output"):
            getattr(self._observer, kind)(text)
            return
        kept = self.journal.warnings if kind == "warning" else self.journal.notes
        if text not in kept:
            kept.append(text)
