import os
import subprocess
import sys
from pathlib import Path

import pytest

import fwbench
import fwbench_faults

ISOLATED = ["unshare", "--map-root-user", "--net"]
SUITE = """
[suite]
base = '.,STEP=0.001'
targets = '.,STEP=0.002'
backends = 'faulty'
models = 'op.relu'
batches = [1, 2]
settings.size = 'tiny'
threads = 1
iterations = 9
"""


def test_two_nodes_give_a_plain_runs_cases_and_survive_losing_one(install_plugin, tmp_path):
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("no network namespace can be made")
    install_plugin("fwbench_faults")
    file, output = tmp_path / "s.toml", tmp_path / "out.json"
    file.write_text(SUITE)
    script = Path(__file__).parents[1] / "support/ray_cluster.py"
    quick = {"RAY_health_check_period_ms": "1000", "RAY_health_check_initial_delay_ms": "1000"}
    done = subprocess.run(
        [*ISOLATED, sys.executable, script, file, output],
        env={**os.environ, **quick, "RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "lost a node" in done.stdout and output.exists(), done.stderr

    file.write_text(
        SUITE.replace(
            "base = '.,STEP=0.001'\ntargets = '.,STEP=0.002'",
            "targets = ['.,STEP=0.001', '.,STEP=0.002']",
        )
    )
    plain = fwbench.suite(file, plugins=[fwbench_faults]).results
    on_ray = fwbench.load_results(output)[: len(plain)]
    assert [(e.target, e.case, e.status) for e in on_ray] == [
        (e.target, e.case, "ok") for e in plain
    ]
    assert {each.environment["processor"]["threads_allowed"] for each in on_ray} == {1}
    comparisons = fwbench.load_comparisons(output)
    assert [each.verdict for each in comparisons] == ["slower", "slower"]
    assert all(e.base.environment["node"] == e.head.environment["node"] for e in comparisons)
