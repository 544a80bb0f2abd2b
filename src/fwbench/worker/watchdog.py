"""Ends the worker's process group when the host is gone."""

from __future__ import annotations

import fcntl
import os
import select
import shutil
import signal


def start_watchdog(folders: list[str]) -> None:
    """Fork a process that waits for the host's end of stdin to close.

    A thread would not do: a framework can hang while it holds the interpreter's lock.
    """
    child = os.fork()
    if child:
        _wake_at_hangup(child)
        return
    try:
        # The host must see these close when the worker dies.
        os.close(1)
        os.close(2)
        hangup = select.poll()
        hangup.register(0, select.POLLHUP)
        hangup.poll()
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
    finally:
        os.killpg(0, signal.SIGKILL)


def _wake_at_hangup(watchdog: int) -> None:
    """Have the kernel continue the watchdog whenever stdin changes, as it does when it closes.

    A pause stops the watchdog with the rest of the group, and the host may die before waking it.
    """
    fcntl.fcntl(0, fcntl.F_SETOWN, watchdog)
    fcntl.fcntl(0, fcntl.F_SETSIG, signal.SIGCONT)
    fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)
