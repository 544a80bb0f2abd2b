"""Spares asv the tenth of a second for which it sleeps after each round."""

import subprocess
import sys
from contextlib import suppress

from asv import runner, util

_PATIENCE = 0.1  # asv's own


class PromptForkServer(runner.ForkServer):  # type: ignore[misc]
    """It waits for its process to end, where asv's sleeps for as long as that may take."""

    def close(self) -> None:
        is_idle = sys.exc_info()[0] is None  # an error or Ctrl-C may have left it at work
        # It is asked and not signalled, since a job in a shell's background ignores SIGINT.
        if is_idle and self.server_proc.poll() is None:
            with suppress(OSError, RuntimeError, util.UserError):  # it quits without an answer
                self._send_command({"action": "quit"})
            with suppress(subprocess.TimeoutExpired):
                self.server_proc.wait(_PATIENCE)
        super().close()


def use_prompt_fork_server() -> None:
    """asv has no hook for this, so it replaces a class of the pinned release."""
    runner.ForkServer = PromptForkServer
