"""Connects a worker to the host by named pipes, where the host did not start it."""

from __future__ import annotations

import os
from pathlib import Path

STREAMS = ("in", "out", "err")


def open_pipes(folder: Path) -> dict[int, int]:
    """The descriptor of the pipe that is to replace each standard stream."""
    pipes = {}
    # A pipe that is opened after the host has gone never hangs up. So stdin comes first, and
    # then the pipes to write to, which fail to open without the host.
    for number, mode in ((0, os.O_RDONLY), (1, os.O_WRONLY), (2, os.O_WRONLY)):
        pipes[number] = os.open(folder / STREAMS[number], mode | os.O_NONBLOCK)
        os.set_blocking(pipes[number], True)
    return pipes


def use_as_streams(pipes: dict[int, int]) -> None:
    for number, pipe in pipes.items():
        os.dup2(pipe, number)
        os.close(pipe)


def fork_onto_pipes(folder: Path) -> int:
    """As `os.fork`, but the child has its own session, and the pipes in `folder` as its streams."""
    pipes = open_pipes(folder)
    child = os.fork()
    if child:
        for pipe in pipes.values():
            os.close(pipe)
    else:
        os.setsid()
        use_as_streams(pipes)
    return child
