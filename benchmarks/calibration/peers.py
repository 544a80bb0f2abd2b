"""pyperf and asv on the same work, with their defaults. Each says whether head differs, and how."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import fwbench

# With a range, fwbench would ask the index in each run. The others get a ready environment.
TARGET = "mxnet==1.9.1 pyperf==2.11.0"
HERE = Path(__file__).parent
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
SETUP = """
import sys
sys.path += {paths!r}
import runpy
runpy.run_path({plant!r})["plant"]({slowdown})
from mxnet_mlp import bound_mlp
executor = bound_mlp()
"""
STEP = "executor.forward(is_train=False)[0].wait_to_read()"


@cache
def mxnet():
    """The facts of the one environment that all three tools measure."""
    return fwbench.run("mlp", target=TARGET, iterations=1)[0].environment


def setup(slowdown):
    paths = [str(Path(mxnet()["build"]["details"]["package"]).parent), str(HERE.parent / "bare")]
    return SETUP.format(paths=paths, plant=str(HERE / "sitecustomize.py"), slowdown=slowdown)


def call(folder, *command, check=True):
    variables = {**os.environ, **ONE_THREAD}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if check and done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout


def pyperf(folder, slowdown, core, quick):
    """Its own significance test, and the same 2% threshold."""
    tool = (mxnet()["interpreter"], "-m", "pyperf")
    inherited = ",".join(
        name for name in {**os.environ, **ONE_THREAD} if "BLAS" in name or name in ONE_THREAD
    )
    for name, factor in (("base", 1), ("head", slowdown)):
        (folder / f"{name}.json").unlink(missing_ok=True)
        options = ("--inherit-environ", inherited, "--affinity", str(core), "-o", f"{name}.json")
        if quick:
            options += ("--processes=1", "--values=2", "--loops=1")
        call(folder, *tool, "timeit", *options, "-s", setup(factor), STEP)
    said = call(folder, *tool, "compare_to", "--min-speed", "2", "base.json", "head.json")
    return next((word for word in ("slower", "faster") if f"x {word}" in said), "same")


def prepare_asv(folder, slowdowns):
    """A repository with a commit for each slowdown, and an environment made off the clock."""
    configuration = {
        "version": 1,
        "project": "planted",
        "repo": ".",
        "branches": ["main"],
        "environment_type": "virtualenv",
        "build_command": [],
        "install_command": ["/bin/cp {build_dir}/slowdown {env_dir}/slowdown"],
        "uninstall_command": [],
    }
    (folder / "asv.conf.json").write_text(json.dumps(configuration))
    (folder / "benchmarks").mkdir()
    (folder / "benchmarks/__init__.py").write_text("")
    read = 'float(open(sys.prefix + "/slowdown").read())'
    (folder / "benchmarks/mlp.py").write_text(
        f"def setup():\n    exec({setup(read)!r}, globals())\n\n\ndef time_step():\n    {STEP}\n"
    )
    git = ("git", "-c", "user.name=fwbench", "-c", "user.email=")
    call(folder, *git, "init", "-b", "main")
    for tag, factor in (("base", 1), *((f"x{each}", each) for each in slowdowns)):
        (folder / "slowdown").write_text(str(factor))
        call(folder, *git, "add", "slowdown")
        call(folder, *git, "commit", "--allow-empty", "-m", tag)
        call(folder, *git, "tag", tag)
    call(folder, sys.executable, "-m", "asv", "machine", "--yes")
    call(folder, sys.executable, "-m", "asv", "run", "--quick", "base^!")


def asv(folder, slowdown, core, quick):
    options = ("--factor", "1.02", "--cpu-affinity", str(core), "base", f"x{slowdown}")
    if quick:
        options += ("--quick",)
    said = call(folder, sys.executable, "-m", "asv", "continuous", *options, check=False)
    for words, verdict in (
        ("DECREASED", "slower"),
        ("INCREASED", "faster"),
        ("NOT SIGNIFICANTLY", "same"),
    ):
        if words in said and "failed" not in said:
            return verdict
    raise RuntimeError(said)
