"""The ways to take a step with a session."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Mapping

from fwbench.worker import Array, Unsupported

from . import compat
from .compat import ort
from .configuration import Configuration
from .stream import Stream
from .values import by_name, contiguous


class Execution(ABC):
    """A session with its inputs."""

    session: Any
    inputs: dict[str, Array]

    @abstractmethod
    def feed(self, inputs: Mapping[str, Array]) -> None: ...

    @abstractmethod
    def step(self) -> None: ...

    def wait(self) -> None:  # noqa: B027
        """It has nothing to do unless `step` only queues its work."""

    @abstractmethod
    def outputs(self) -> dict[str, Array]: ...


class HostExecution(Execution):
    """Calls `session.run` on arrays in the host's memory. It returns when the work is done."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.inputs: dict[str, Array] = {}
        self._names = [each.name for each in session.get_outputs()]

    def feed(self, inputs: Mapping[str, Array]) -> None:
        self.inputs = contiguous(inputs)

    def step(self) -> None:
        self._values = self.session.run(self._names, self.inputs)

    def outputs(self) -> dict[str, Array]:
        return by_name(self._names, self._values)


class BoundExecution(Execution):
    """Keeps inputs and outputs on a GPU, and only queues a step if the session has our stream."""

    def __init__(self, session: Any, configuration: Configuration, stream: Stream) -> None:
        self.session = session
        self.inputs: dict[str, Array] = {}
        self._names = [each.name for each in session.get_outputs()]
        self._device = (configuration.provider.hardware, configuration.device_index)
        self._stream = stream
        self._options = None if configuration.stream is None else compat.options_to_only_queue()

    def feed(self, inputs: Mapping[str, Array]) -> None:
        self.inputs = contiguous(inputs)
        # A new binding: one keeps the outputs of its first step, and refuses other shapes.
        self._binding = self.session.io_binding()
        for name, value in self.inputs.items():
            self._bind_input(name, value)
        for name in self._names:
            self._binding.bind_output(name, *self._device)
        self.wait()

    def _bind_input(self, name: str, value: Array) -> None:
        # This queues a copy on the session's stream, to the device of the node that reads it.
        self._binding.bind_cpu_input(name, value)

    def step(self) -> None:
        self.session.run_with_iobinding(self._binding, self._options)

    def wait(self) -> None:
        self._stream.synchronize()

    def outputs(self) -> dict[str, Array]:
        return by_name(self._names, self._binding.copy_outputs_to_cpu())


class StagedExecution(BoundExecution):
    """Copies the inputs to the GPU itself, for a session that has streams of its own.

    A binding would queue the copy on any of those, and the step on another would not wait for it.
    """

    def __init__(self, session: Any, configuration: Configuration, stream: Stream) -> None:
        super().__init__(session, configuration, stream)
        self._on_device: dict[str, Any] = {}

    def _bind_input(self, name: str, value: Array) -> None:
        self._stage(name, value)
        self._binding.bind_ortvalue_input(name, self._on_device[name])

    def _stage(self, name: str, value: Array) -> None:
        """Memory is used again where it fits, since freeing it waits for every caller's step."""
        if name in self._on_device and tuple(self._on_device[name].shape()) == value.shape:
            self._on_device[name].update_inplace(value)
        else:  # on the CPU it would share the array's memory, which later inputs must not overwrite
            self._on_device[name] = ort.OrtValue.ortvalue_from_numpy(value.copy(), *self._device)
        self._stream.wait_for_copies()


class CudaGraphExecution(StagedExecution):
    """Keeps each tensor at its first address, which is the one that a replayed graph uses."""

    def feed(self, inputs: Mapping[str, Array]) -> None:
        if not self._on_device:
            super().feed(inputs)
            return
        if any(value.shape != self.inputs[name].shape for name, value in inputs.items()):
            raise Unsupported("a CUDA graph has fixed shapes. Take it out of provider_options.")
        self.inputs = contiguous(inputs)
        for name, value in self.inputs.items():
            self._stage(name, value)
