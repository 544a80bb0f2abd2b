"""Supervises one worker process from outside."""

import json
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from ..redaction import Redactor
from ..targets.interpreter import Command
from .failure import WorkerFailure
from .memory import MemoryWatch
from .replies import OnEvent, ReplyReader

# How often to look for a death that closes no pipe, because a child of the worker holds them open.
POLL_SECONDS = 0.25
_LONGEST_WAKEFUL_WAIT = 1.0


def request(command: str, arguments: Mapping[str, Any]) -> bytes:
    return (json.dumps({"command": command, "arguments": arguments}) + "\n").encode()


def signal_groups(groups: Iterable[int], number: int) -> None:
    for group in groups:
        with suppress(ProcessLookupError):
            os.killpg(group, number)


class Child(Protocol):
    """What is needed of a running process: the part of `Popen` that a fork can offer too."""

    pid: int
    stdin: Any
    stdout: Any
    stderr: Any
    returncode: Any

    def poll(self) -> int | None: ...

    def wait(self, timeout: float) -> int: ...


class WorkerProcess:
    """A worker's process group, and the pipes to it. It enforces deadlines and explains deaths."""

    def __init__(
        self, command: Command, on_event: OnEvent, memory: MemoryWatch, child: Child | None = None
    ) -> None:
        """It starts the command, unless it is given a `child` that descends from it."""
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        # Its own session: Ctrl-C reaches only the host, which then ends the whole group at once.
        self._process: Child = child or subprocess.Popen(
            command.arguments, env=command.variables, bufsize=0, start_new_session=True, **pipes
        )
        self.command = command
        self.suspended = 0.0
        """The seconds for which the host itself was stopped while it waited, as by Ctrl-Z."""
        self._memory = memory
        self._redactor = Redactor(command.arguments, command.variables)
        self._reader = ReplyReader(on_event, self._redactor)
        self._workers = [self._reader]
        self._selector = selectors.DefaultSelector()
        assert self._process.stdin is not None
        self._requests = self._process.stdin
        for stream, take in (
            (self._process.stdout, self._reader.take_messages),
            (self._process.stderr, self._reader.take_output),
        ):
            assert stream is not None
            self._selector.register(stream, selectors.EVENT_READ, take)

    @property
    def pids(self) -> list[int]:
        """The workers' own, once they have told them: the command may be only a wrapper."""
        return [each.pid for each in self._workers if each.pid]

    @property
    def log(self) -> str:
        return self._reader.log

    def keep_secret(self, settings: Mapping[str, object]) -> None:
        """Redact the secrets among these settings in all that the worker prints."""
        self._redactor.learn(settings)

    def send(self, command: str, **arguments: Any) -> None:
        with suppress(BrokenPipeError):  # `receive` reports the death, with its cause
            self._requests.write(request(command, arguments))

    def receive(self, seconds: float) -> list[Any]:
        """Each worker's reply. Raises `WorkerFailure`, or `TimeoutError` after `seconds`."""
        self._read_until(lambda: bool(self._reader.answers), seconds)
        if not self._reader.answers:
            raise self._death()
        if self._reader.failure:
            self._read(0)
        return [self._reader.next_reply()]

    def wait(self, seconds: float) -> None:
        """Wait for a clean exit. It raises as `receive` does."""
        self._read_until(lambda: False, seconds)
        if self._process.returncode:
            raise self._death()

    def pause(self) -> None:
        """Stop the worker. Idling would not do: OpenMP's threads spin on after their work."""
        signal_groups(self._working_groups(), signal.SIGSTOP)

    def resume(self) -> None:
        signal_groups(self._groups(), signal.SIGCONT)

    def pin(self, cores: Sequence[int]) -> None:
        for pid in self.pids:
            with suppress(OSError):  # a worker that has died is reported by the next request
                for thread in os.listdir(f"/proc/{pid}/task"):
                    with suppress(ProcessLookupError):
                        os.sched_setaffinity(int(thread), cores)

    def signal_to_die(self) -> None:
        signal_groups(self._groups(), signal.SIGKILL)

    def kill(self) -> None:
        self.signal_to_die()
        # A process stuck inside a driver cannot be reaped, and must not stop the other cases.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(30)
        self._selector.close()
        for stream in (self._requests, self._process.stdout, self._process.stderr):
            assert stream is not None
            stream.close()

    def _groups(self) -> list[int]:
        return [self._process.pid]

    def _working_groups(self) -> list[int]:
        return self._groups()

    def _read_until(self, done: Callable[[], bool], seconds: float) -> None:
        """It also returns when the worker has ended."""
        patience = self._memory.interval or POLL_SECONDS
        while not done():
            if self._process.poll() is not None:
                self._read(0)
                return
            if seconds <= 0:
                raise TimeoutError
            started = time.monotonic()
            self._read(min(seconds, patience if self._selector.get_map() else 0.002))
            self._memory.look(self.pids)
            waited = time.monotonic() - started
            if waited > _LONGEST_WAKEFUL_WAIT:
                self.suspended += waited - POLL_SECONDS
                waited = POLL_SECONDS
            seconds -= waited

    def _read(self, seconds: float) -> None:
        for key, _ in self._selector.select(seconds):
            if data := os.read(key.fd, 1 << 20):
                key.data(data)
            else:
                self._selector.unregister(key.fileobj)

    def _exit_status(self) -> int:
        return int(self._process.returncode)

    def _death(self) -> WorkerFailure:
        code = self._exit_status()
        if code == -signal.SIGKILL and self._memory.kernel_has_killed():
            text = "out of memory: the kernel killed the worker (SIGKILL). Try a smaller --batch."
            return WorkerFailure("killed", text, out_of_memory=True)
        if code == -signal.SIGKILL:
            return WorkerFailure("killed", "the worker was killed (SIGKILL).")
        if code < 0:
            name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
            return WorkerFailure("died", f"the worker died of {name} ({signal.strsignal(-code)}).")
        when = "" if code else " before it was done"
        return WorkerFailure("died", f"the worker exited with status {code}{when}.")
