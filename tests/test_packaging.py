"""What a user gets who has no checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fwbench.targets.pythons import find_python

ROOT = Path(__file__).parent.parent


def uv(*arguments, **options):
    done = subprocess.run(
        [sys.executable, "-m", "uv", "-q", *arguments], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_with_its_mxnet_extra_runs_mlp(tmp_path):
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    uv("venv", "--python", find_python(["3.12", "3.11", "3.10"]) or "3.12", "venv", cwd=tmp_path)
    uv("pip", "install", "--python", "venv", f"fwbench[mxnet] @ {wheel.as_uri()}", cwd=tmp_path)
    command = ["venv/bin/fwbench", "run", "--model", "mlp", "--iterations", "5", "--json", "-"]
    (result,) = json.loads(subprocess.check_output(command, cwd=tmp_path))["results"]
    assert (result["status"], result["backend"], result["parameters"]) == ("ok", "mxnet", 12_480)


@pytest.mark.parametrize(
    ("extra", "package"),
    [("mxnet-cu110", "mxnet-cu110"), ("paddle-gpu", "paddlepaddle-gpu"), ("tensorrt", "tensorrt")],
)
def test_the_gpu_extras_resolve(extra, package):
    options = ("--extra", extra, "--python-version", "3.11")
    assert f"\n{package}==" in uv("pip", "compile", "pyproject.toml", *options, cwd=ROOT)


def test_uv_sync_resolves():
    uv("lock", "--dry-run", cwd=ROOT)
