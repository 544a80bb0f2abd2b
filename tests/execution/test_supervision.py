import sys

import pytest

from fwbench.measure.trial import Trial
from processes import alive, eventually


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("segfault", "crashed", "SIGSEGV"),
        ("killed", "crashed", "SIGKILL"),
        ("exit", "crashed", "status 0 before it was done"),
        ("sys_exit", "crashed", "status 0 before it was done"),
        ("orphan", "crashed", "SIGABRT"),
        ("raise", "crashed", "warmup: RuntimeError"),
        ("refuse", "unsupported", "planted refusal"),
        ("hang", "timeout", "warmup: no answer in 4 s"),
        ("endless_flood", "timeout", "no answer"),
    ],
)
def test_a_failed_worker_has_its_status_and_the_next_case_runs(run, tmp_path, fault, status, said):
    pids = tmp_path / "pids"
    failed, following = run(
        backend="faulty", target=[f".,fault={fault},pid_file={pids},timeout=4", "."]
    )
    assert (failed.status, following.status) == (status, "ok")
    assert said in failed.message
    assert failed.latency is None
    assert failed.accuracy is None
    assert len(failed.log) < 20_000
    assert eventually(lambda: not any(map(alive, pids.read_text().split())))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("segfault", "died"), ("killed", "killed"), ("raise", "raised"), ("nan", "wrong values")],
)
def test_a_failure_has_a_typed_cause(run, fault, cause):
    assert run(backend="faulty", fault=fault).failure_cause == cause


def test_the_log_says_where_it_crashed(run):
    assert "in step" in run(backend="faulty", fault="segfault").log


@pytest.mark.parametrize("fault", ["flood", "read_stdin"])
def test_the_standard_streams_are_the_frameworks_to_use(run, fault):
    assert run(backend="faulty", fault=fault).status == "ok"


@pytest.mark.parametrize(
    ("fault", "said"), [("crash_at_exit", "SIGABRT"), ("hang_at_exit", "killed")]
)
def test_a_bad_exit_after_the_result_is_a_warning(run, fault, said):
    result = run(backend="faulty", fault=fault, timeout=4)
    assert result.status == "ok"
    assert said in "".join(result.warnings)


def test_an_interpreter_may_be_a_wrapper_that_talks(run, tmp_path):
    wrapper = tmp_path / "my python"
    wrapper.write_text(f'#!/bin/sh\nprintf "hello"\n"{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    assert run(backend="faulty", target=wrapper).status == "ok"


def test_variables_reach_the_worker_and_secrets_stay_out_of_the_result(run, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "secret")
    environment = run(backend="faulty", target=".,MY_FLAG=0,1", threads=3).environment
    assert environment["build"]["saw"] == {"OMP_NUM_THREADS": "3", "MY_FLAG": "0,1"}
    assert environment["variables"]["MY_FLAG"] == "0,1"
    assert "secret" not in str(environment)


@pytest.mark.parametrize(
    ("every_kernel", "fault", "status"),
    [
        ("raise", "none", "unsupported"),
        ("zeros", "none", "unsupported"),
        ("load", "none", "crashed"),
        ("", "raise", "crashed"),
        ("", "nan", "wrong"),
    ],
)
def test_a_build_is_blamed_for_the_card_only_if_every_kernel_fails(
    run, every_kernel, fault, status
):
    target = f".,EVERY_KERNEL={every_kernel}"
    result = run("op.tanh", backend="faulty", device="card", target=target, fault=fault)
    assert result.status == status
    assert ("holds no code" in result.message) == (status == "unsupported")


def test_a_build_is_not_blamed_for_the_card_if_fwbench_fails_on_the_small_kernel(run, monkeypatch):
    monkeypatch.setattr(Trial, "finish", lambda *_: 1 / 0)
    result = run("op.tanh", backend="faulty", device="card", fault="nan")
    assert result.status == "wrong"


def test_on_the_cpu_a_wrong_build_is_just_wrong(run):
    assert run(backend="faulty", target=".,EVERY_KERNEL=zeros").status == "wrong"
