"""Runs a model in an ONNX Runtime session."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Mapping

from fwbench.worker import Array, Graph, Job, Native, OperatorTime, Runner, Script, Unsupported

from . import compat, failures
from .configuration import Configuration
from .execution import BoundExecution, CudaGraphExecution, Execution, HostExecution, StagedExecution
from .options import CPU, CUDA, TENSORRT
from .placement import Placement
from .profile import end_profile, operator_times
from .scripts import script_for
from .source import Source, source_for
from .stream import Stream
from .threads import threads_for, warn_of_ignored_threads
from .values import has_only_numeric_tensors

_FIRST_CAPABILITY_WITH_TF32 = 8
_STEPS_BEFORE_A_PROFILE = 3


class SessionRunner(Runner):
    """Drives one ONNX Runtime session at a time, on the job's provider and never on another."""

    _source: Source
    _execution: Execution

    def __init__(self, job: Job, device: Mapping[str, Any]) -> None:
        super().__init__(job, device)
        compat.require_release()
        self._asked = Configuration.of(job)
        self._provider = self._asked.provider
        warn_of_ignored_threads(job, self._provider)
        self._on_gpu = self._provider.hardware == "cuda"
        if self._on_gpu:
            compat.preload_cuda_libraries()
        if self._provider == TENSORRT:
            compat.preload_tensorrt_libraries()
        self._stream: Stream | None = None
        self._placement: Placement | None = None
        self._uses_our_stream = self._provider == CUDA and compat.TAKES_A_STREAM

    def load(self, graph: Graph) -> None:
        self._load(graph)

    def load_native(self, model: Native) -> None:
        self._load(model)
        declared = {each.name for each in self._execution.session.get_outputs()}
        inner = [name for name in model.outputs if name not in declared]
        if inner:
            raise Unsupported(f"'{inner[0]}' is no output of the file, which is run as it is.")
        if self._source.precision in ("fp16", "bf16") and not self._on_gpu:
            self.job.note(
                f"the file is stored in {self._source.precision}; where the CPU has no kernel "
                "for that, ONNX Runtime casts and computes in fp32"
            )

    def step(self) -> None:
        self._run_once()

    def _run_once(self) -> None:
        try:
            self._execution.step()
        except Exception:
            failures.explain_run(self._source, self._asked, self._execution.inputs)
            raise

    def wait(self) -> None:
        if self._on_gpu:
            self._execution.wait()

    def outputs(self) -> dict[str, Array]:
        return self._execution.outputs()

    def feed(self, inputs: Mapping[str, Array]) -> None:
        self._execution.feed(inputs)

    def new_caller(self) -> SessionRunner:
        """It runs the same session, which is safe on any number of threads."""
        if self._asked.replays_cuda_graph:
            raise Unsupported(
                "a session that replays a CUDA graph serves one caller at a time. "
                "Take it out of provider_options."
            )
        if self._uses_our_stream:
            self._leave_streams_to_the_session()
        caller = copy.copy(self)
        if self._on_gpu:
            caller._stream = Stream(self.job.device_index)  # it also enters the context here
        session, configuration = self._execution.session, self._configuration(self._source)
        caller._execution = caller._execution_of(session, configuration)
        caller.feed(self._execution.inputs)
        return caller

    def _leave_streams_to_the_session(self) -> None:
        """On one stream the callers would run in turn, and each would wait for those behind it."""
        self._uses_our_stream = False
        self._open(self._execution.inputs, recording=False)
        self._run_once()

    def precision(self) -> str:
        if self._source.precision != "fp32":
            return self._source.precision
        if self._asked.lowered_precision:
            return self._asked.lowered_precision
        if not self._card_has_tf32() or self.job.tf32_forbidden:
            return "fp32"
        can_turn_it_off = self._provider == CUDA and compat.HAS_TF32_OPTION
        return self.job.precision if can_turn_it_off else "tf32"

    def stream(self) -> int | None:
        if not isinstance(self._execution, BoundExecution):
            return None
        if self._placement and self._placement.waits_for_the_device:
            self.job.note("device time is not gated: the step copies tensors to the host")
            return None
        return self._configuration(self._source).stream

    def script(self, form: Graph | Native) -> Script:
        source = self._source_for(form)
        return script_for(source, form.inputs, self._configuration(source))

    def start_profile(self) -> None:
        if self._on_gpu:
            raise Unsupported("on a GPU, ONNX Runtime's profiler times launches and not kernels.")
        # A session records from its start, and the warm-up could fill its buffer. So, a new one.
        self._open(self._execution.inputs, recording=True)
        for _ in range(_STEPS_BEFORE_A_PROFILE):
            self.step()

    def stop_profile(self, steps: int) -> list[OperatorTime]:
        return operator_times(end_profile(self._execution.session)[_STEPS_BEFORE_A_PROFILE:])

    def facts(self) -> dict[str, Any]:
        return {
            **compat.build_facts(),
            "provider": self._provider.name,
            "optimization": self._asked.level,
            **(self._placement.facts() if self._placement else {}),
        }

    def close(self) -> None:
        vars(self).pop("_execution", None)  # while CUDA's libraries are still loaded

    def _load(self, form: Graph | Native) -> None:
        job = self.job
        self._placement = None
        if job.precision == "tf32" and not self._card_has_tf32():
            raise Unsupported("tf32 needs an NVIDIA GPU of compute capability 8.0 or newer.")
        self._source = self._source_for(form)
        converted_to = self._source.converted_to
        must_look = self._provider != CPU or converted_to is not None
        self._open(form.inputs, recording=must_look)
        if self._on_gpu and isinstance(self._execution, HostExecution):
            job.note("each step copies inputs and outputs, since not all are numeric tensors")
        if not must_look:
            return
        # Only a profile shows, in every release, which provider and kernel each node was given.
        self._run_once()
        self.wait()
        # To capture a CUDA graph, the session takes several steps in its first.
        calls = [call for step in end_profile(self._execution.session) for call in step]
        self._placement = Placement(calls, self._provider)
        if self._provider != CPU:
            self._placement.report_nodes_on_cpu(job)
        if converted_to == "int8":
            self._placement.require_int8(job, self._source.fp32_layers)
        if converted_to == "fp16":
            self._placement.require_fp16()

    def _open(self, inputs: Mapping[str, Array], recording: bool) -> None:
        self.close()  # so that two models are never in memory together
        if self._on_gpu and self._stream is None:
            self._stream = Stream(self.job.device_index)
        configuration = self._configuration(self._source)
        profile = self.job.scratch / "profile" if recording else None
        try:
            session = configuration.session(self._source.model, profile)
        except Exception as failure:
            failures.explain_load(self._source, configuration, failure)
            raise
        if not configuration.is_used_by(session):
            failures.require_provider(configuration)
            raise Unsupported(
                f"{self._provider.name} failed on this model, and {compat.NAME} fell back to "
                f"{session.get_providers()[0]}. That is not measured."
            )
        self._execution = self._execution_of(session, configuration)
        self._execution.feed(inputs)

    def _execution_of(self, session: Any, configuration: Configuration) -> Execution:
        if not (self._stream and has_only_numeric_tensors(session)):
            return HostExecution(session)
        if configuration.replays_cuda_graph:
            return CudaGraphExecution(session, configuration, self._stream)
        bound = StagedExecution if configuration.stream is None else BoundExecution
        return bound(session, configuration, self._stream)

    def _source_for(self, form: Graph | Native) -> Source:
        return source_for(form, self.job, self._provider, self._asked.lowered_precision)

    def _configuration(self, source: Source) -> Configuration:
        return replace(
            self._asked.for_source(source),
            threads=threads_for(self.job),  # the worker may have been pinned since its import
            stream=self._stream.handle if self._stream and self._uses_our_stream else None,
        )

    def _card_has_tf32(self) -> bool:
        return self._on_gpu and self.device["capability"][0] >= _FIRST_CAPABILITY_WITH_TF32
