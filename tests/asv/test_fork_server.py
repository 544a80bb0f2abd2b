"""asv's real fork server, on this interpreter."""

import os
import sys
from types import SimpleNamespace

from asv import runner, util

from fwbench.asv import fork_server


def test_a_server_that_has_ended_is_not_slept_for(tmp_path, monkeypatch):
    def run(arguments, **options):
        return util.check_output([sys.executable, *arguments], **options)

    monkeypatch.setattr(runner, "ForkServer", runner.ForkServer)
    monkeypatch.setattr(fork_server, "_PATIENCE", 30)  # for a busy machine
    fork_server.use_prompt_fork_server()
    (tmp_path / "__init__.py").touch()
    server = runner.get_spawner(SimpleNamespace(run=run, env_vars={}), str(tmp_path), "forkserver")
    assert server.preimport()[0]
    sleeps = []
    monkeypatch.setattr(runner, "time", SimpleNamespace(sleep=sleeps.append))
    server.close()
    assert (sleeps, server.server_proc.returncode) == ([], 0)
    assert not os.path.exists(server.tmp_dir)
