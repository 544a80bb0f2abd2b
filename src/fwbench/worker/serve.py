"""The worker's entry point: answer the host's requests until it says `close`."""

from __future__ import annotations

import faulthandler
import os
import traceback
from pathlib import Path
from typing import Any

from .blame import is_own_mistake
from .causes import text_with_causes
from .channel import Channel
from .commands import Commands
from .job import BadInput, Unsupported
from .watchdog import start_watchdog

_IMPORTS = ("import_module", "import_framework")


def serve(scratch: str, *shared: str) -> None:
    """All the folders are removed if the host dies; only `scratch` is this worker's own."""
    start_watchdog([scratch, *shared])
    channel = Channel()
    channel.send("pid", os.getpid())
    faulthandler.enable()
    commands = Commands(Path(scratch), channel.send)
    commands.hand_over = channel.hand_over
    for request in channel:
        command, arguments = request["command"], request["arguments"]
        kind, body = _answer(commands, command, arguments)
        if command == "fork" and body == 0:  # this is the child, a worker in its own right
            channel.close()
            serve(*arguments["folders"])
            return
        channel.send(kind, body)
        if command == "close":
            return


def _answer(commands: Commands, command: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    try:
        return "reply", commands.answer(command, **arguments)
    except Unsupported as refusal:
        return "unsupported", [str(refusal), refusal.layers]
    except BadInput as error:
        return "bad_input", str(error)
    except Exception as error:
        traceback.print_exc()
        kind = "mistake" if is_own_mistake(error) else "error"
        of_import = command in _IMPORTS or isinstance(error, ImportError)
        return kind, [type(error).__name__, text_with_causes(error) if of_import else str(error)]
