"""Sorts what one worker writes into replies, notices and a log."""

import json
from collections.abc import Callable
from typing import Any

from ..redaction import Redactor
from ..worker import BadInput
from ..worker.channel import MARK
from .failure import WorkerFailure

_LOG_LENGTH = 16_000
OnEvent = Callable[[str, str], None]
"""Gets the kind and the text of each notice. All that the worker prints has the kind `output`."""


class ReplyReader:
    """Parses one worker's two output streams, and queues its answers to requests."""

    def __init__(self, on_event: OnEvent, redactor: Redactor) -> None:
        """`redactor` knows the secrets that the worker was given, which it may print."""
        self.answers: list[Any] = []
        """Each is the body of a reply, or the exception that stands for a failure."""
        self.pid: int | None = None
        self._on_event = on_event
        self._redactor = redactor
        self._log = b""
        self._held_back = ""
        self._unread = bytearray()

    @property
    def log(self) -> str:
        # Twice as much is kept, so that the cut leaves no part of a secret.
        return self._redactor.redact(self._log.decode(errors="replace"))[-_LOG_LENGTH:]

    @property
    def failure(self) -> Exception | None:
        return next((each for each in self.answers if isinstance(each, Exception)), None)

    def next_reply(self) -> Any:
        answer = self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def take_output(self, data: bytes) -> None:
        self._log = (self._log + data)[-2 * _LOG_LENGTH :]
        text = self._held_back + data.decode(errors="replace")
        shown, self._held_back = self._redactor.split_unfinished(text)
        if shown:
            self._on_event("output", shown)

    def take_messages(self, data: bytes) -> None:
        self._unread += data
        if b"\n" not in data:
            return
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            stray, _, message = bytes(line).partition(MARK)
            if stray:
                self.take_output(stray + b"\n")
            if message:
                self._take(*json.loads(message))

    def _take(self, kind: str, body: Any) -> None:
        if kind != "reply" and isinstance(body, str):
            body = self._redactor.redact(body)
        if kind == "reply":
            self.answers.append(body)
        elif kind == "bad_input":
            self.answers.append(BadInput(body))
        elif kind == "unsupported":
            detail, layers = self._redactor.redact(body[0]), tuple(body[1])
            self.answers.append(WorkerFailure("refused", detail, fatal=False, layers=layers))
        elif kind in ("error", "mistake"):
            name, text = body
            detail = self._redactor.redact(f"{name}: {text}")
            failure = WorkerFailure("raised", detail, fatal=False, exception_type=name)
            if kind == "mistake":
                failure.cause, failure.detail = (
                    "internal error",
                    f"in fwbench or a plugin: {detail}",
                )
            self.answers.append(failure)
        elif kind == "pid":
            self.pid = body
        else:
            self._on_event(kind, body)
