"""Forked workers, on real frameworks. A start-up file logs each import, and plants the faults."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

import fwbench
from builds import MXNET
from fwbench import Case, Observer
from fwbench.comparison.paired import sides_of
from fwbench.execution import forks
from fwbench.execution.evaluator import Evaluator
from fwbench.execution.failure import WorkerFailure
from fwbench.measure.brief_replicates import BriefReplicates
from fwbench.planning.options import Options
from fwbench.planning.planner import Planner
from fwbench_mxnet.backend import MXNet
from processes import eventually

PLANT = """
import os, sys, threading, time
if sys.argv[0].endswith("worker.zip"):
    import onnxruntime
    fault, importer, run = os.environ["PLANT"], os.getpid(), onnxruntime.InferenceSession.run
    with open(os.path.join(os.path.dirname(__file__), "imports"), "a") as log:
        print(importer, file=log)
    if fault == "thread":
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    if fault == "hoard":
        hoard = b"x" * (50 << 20)
    time.sleep(0.3)

    def faulty(session, *arguments):
        is_fork = os.getpid() != importer
        if fault == "all-die" or (fault == "forks-die" and is_fork):
            os.abort()
        if fault == "forks-hang" and is_fork:
            time.sleep(600)
        return run(session, *arguments)

    onnxruntime.InferenceSession.run = faulty
"""
TINY = {"backend": "onnxruntime", "threads": 1, "settings": {"size": "tiny"}}
QUICK = {**TINY, "iterations": 5, "warmup": 0}


class Planted:
    def __init__(self, folder):
        self.folder = folder
        (folder / "sitecustomize.py").write_text(PLANT)

    def __call__(self, fault):
        return f".,PYTHONPATH={self.folder},PLANT={fault}"

    @property
    def imports(self):
        return len((self.folder / "imports").read_text().split())

    def processes(self):
        """The status of all that descend from a worker, whoever their parent is by now."""
        found = psutil.process_iter(["environ", "status"])
        ours = (e for e in found if (e.info["environ"] or {}).get("PYTHONPATH") == str(self.folder))
        statuses = {each.pid: each.info["status"] for each in ours}
        return {pid: status for pid, status in statuses.items() if status != psutil.STATUS_ZOMBIE}


@pytest.fixture
def planted(tmp_path):
    return Planted(tmp_path)


def pause_once_idle(planted):
    """As the host does, which pauses only workers that have answered. Watchdogs stop too."""
    idle = {psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED}
    assert eventually(lambda: set(planted.processes().values()) <= idle)
    for pid in planted.processes():
        os.kill(pid, signal.SIGSTOP)
    assert eventually(lambda: set(planted.processes().values()) == {psutil.STATUS_STOPPED})


def five_replicates(base, head):
    """The budget ends at once, so only the least number is taken."""
    return fwbench.compare(base, head, model="op.relu", budget=0.001, **QUICK)[0]


def test_two_parents_a_side_serve_the_replicates_and_their_share_is_counted(planted):
    found = five_replicates(planted("none"), planted("hoard"))
    assert (len(found.set_ratios), planted.imports) == (5, 4)
    memory = next(each for each in found.changes if each.metric == "memory")
    assert memory.head - memory.base == pytest.approx(50 << 20, rel=0.1)
    assert found.head.phases["start"] > 0.3
    assert eventually(lambda: not planted.processes())


@pytest.mark.parametrize("fault", ["forks-die", "forks-hang"])
def test_a_fork_that_fails_gives_way_to_fresh_processes(planted, fault, monkeypatch):
    monkeypatch.setattr(forks, "STALL_SECONDS", 0.5)
    found = five_replicates(planted("none"), planted(fault))
    assert (found.head.status, len(found.set_ratios), planted.imports) == ("ok", 5, 10)
    assert any("fresh processes took over" in each for each in found.warnings)


@pytest.mark.parametrize(
    ("isolation", "fault", "imports", "has_memory"),
    [("never", "none", 2, False), ("always", "none", 2, True), ("by forks", "forks-die", 4, True)],
)
def test_brief_replicates_share_imports_and_survive_a_fork(
    planted, isolation, fault, imports, has_memory
):
    plans = Planner(Observer()).sides(
        [planted("none"), planted(fault)], "op.relu", Options(**QUICK)
    )
    base, head = sides_of(plans)
    with BriefReplicates(Observer(), isolation, generation=1) as pair:
        first, second = (pair.add_replicate(base, [head]) for _ in range(2))
    assert (head.failure, len(head.log_ratios), planted.imports) == (None, 2, imports)
    assert (first, "SIGABRT" in second) == ("", fault == "forks-die")
    assert ("memory" in head.results[1].metrics) == has_memory
    assert eventually(lambda: not planted.processes())


def test_a_build_whose_import_starts_a_thread_is_not_forked(planted):
    fwbench.check(["op.relu", "op.tanh"], target=planted("thread"), **TINY)
    assert planted.imports == 2


@pytest.mark.parametrize(("fault", "imports"), [("none", 1), ("forks-die", 3)])
def test_the_models_of_one_check_share_an_import(planted, fault, imports):
    results = fwbench.check(["op.relu", "op.tanh", "mlp"], target=planted(fault), **TINY)
    assert ([each.status for each in results], planted.imports) == (["ok"] * 3, imports)
    assert any("took over" in each for each in results[1].warnings) == (fault != "none")


def test_an_evaluator_trusts_forks_once_a_fresh_process_has_died_too(planted):
    (plan,) = Planner(Observer()).plans([planted("all-die")], ["op.relu"], Options(**TINY))
    with Evaluator(plan.launch_spec, Observer()) as evaluator:
        for _ in range(4):
            with pytest.raises(WorkerFailure, match="died of SIGABRT"):
                evaluator.evaluate(plan.form)
    assert planted.imports == 2


@pytest.mark.parametrize("are_paused", [False, True])
def test_no_parent_outlives_a_host_that_is_killed(planted, tmp_path, are_paused):
    (scratch := tmp_path / "scratch").mkdir()
    flags = ["--backend=onnxruntime", "--model=mlp", "--threads=1"]
    command = [sys.executable, "-m", "fwbench", "compare", planted("none"), planted("forks-hang")]
    with subprocess.Popen([*command, *flags], env={**os.environ, "TMPDIR": str(scratch)}) as host:
        try:
            # Four parents and two workers, each with its watchdog.
            assert eventually(lambda: len(planted.processes()) >= 12, 60)
            if are_paused:
                host.send_signal(signal.SIGSTOP)
                pause_once_idle(planted)
        finally:
            host.kill()
    assert eventually(lambda: not planted.processes())
    assert eventually(lambda: not list(scratch.glob("fwbench-*")))


def test_mxnet_is_forked_only_on_one_thread_since_its_forks_get_no_more():
    case = Case("mlp", "mxnet")
    assert MXNet().can_fork(case, {"OMP_NUM_THREADS": "1"})
    assert not MXNet().can_fork(case, {})
    assert not MXNet().can_fork(case, {"OMP_NUM_THREADS": "1", "MXNET_CPU_WORKER_NTHREADS": "2"})
    first, forked = fwbench.check(["op.relu", "mlp"], target=MXNET, threads=1)
    assert forked.status == "ok" and forked.phases["import"] == pytest.approx(
        first.phases["import"], rel=0.05
    )
