"""Those that start a container need podman or docker, and `--image`."""

import pytest

import fwbench
import fwbench_faults
from fwbench.targets.containers import Container
from processes import alive, eventually


@pytest.fixture
def image(request):
    return request.config.getoption("--image") or pytest.skip("no --image")


def test_without_an_engine_it_is_unsupported(run, define, monkeypatch):
    define("[targets.boxed]\nrun_image = 'some/image'\nbackend = 'faulty'\n")
    monkeypatch.setenv("PATH", "")
    assert "needs podman or docker" in run(target="boxed").message


def test_docker_runs_as_the_user_with_the_same_paths(tmp_path):
    container = Container("some/image", options=("--ipc=host",))
    vars(container).update(engine="docker", identity="sha256:1")
    command = container.command(["python3", "-V"], {"A": "b c"}, [tmp_path], ["--gpus=all"])
    assert {f"--volume={tmp_path}:{tmp_path}", "--env=A=b c", "--gpus=all"} <= {*command}
    assert any(each.startswith("--user=") for each in command)
    assert command[-4:] == ["--ipc=host", "--entrypoint=python3", "sha256:1", "-V"]


def test_build_in_one_and_run_outside(run, define, image, empty_cache):
    define(f"[targets.boxed]\nextends = 'ext'\nbuild_image = '{image}'\n")
    result = run(target="boxed")
    assert (result.status, result.environment["source"]["image"]) == ("ok", image), result.log


def test_wheels_are_built_and_compared_inside(define, image):
    wheel = "'$PYTHON -m pip wheel -q --no-build-isolation --no-deps -w $OUTPUT .'"
    define(
        f"[targets.boxed]\nextends='ext'\nbuild={wheel}\nbuild_image='{image}'\nrun_image='{image}'"
    )
    options = {"threads": 1, "iterations": 20, "settings": {"size": "tiny"}, "threshold": "10%"}
    (found,) = fwbench.compare(
        "boxed@HEAD~15", "boxed", model="op.relu", plugins=[fwbench_faults], **options
    )
    assert (found.verdict, found.head.environment["image"]) == ("slower", image), found.message


@pytest.mark.parametrize(("fault", "said"), [("segfault", "SIGSEGV"), ("hang", "no answer")])
def test_a_failing_worker_leaves_nothing_behind(run, define, image, tmp_path, fault, said):
    define(f"[targets.boxed]\nrun_image='{image}'\nbackend='faulty'\n")
    (tmp_path / "psutil.py").touch()  # the faulty runner imports it
    pids = tmp_path / "pids"
    result = run(target=f"boxed,PYTHONPATH={tmp_path}", fault=fault, pid_file=pids, timeout=5)
    assert said in result.message
    assert eventually(lambda: not any(map(alive, pids.read_text().split())))
