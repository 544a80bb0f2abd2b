"""Counts how often `asv continuous master HEAD` flags 6% more layers, and an empty commit.

The repository is as `fwbench asv init` sets it up. `--factor 1.1` gives asv's own gate, to set its
counts and its time beside them. `--earlier PYTHON` alternates with another install of fwbench.
The environment is made off the clock.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import NamedTuple

from layered_repository import MODEL, commit_layers, git

BRANCHES = {"slower": 106, "empty": 100}


class Install(NamedTuple):
    """An interpreter that has fwbench, and the repository that it sets up."""

    python: Path
    folder: Path

    def call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(self.python), "-m", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)


def prepare(install: Install, quick: bool) -> None:
    (folder := install.folder).mkdir()
    git(folder, "init", "-b", "master")
    commit_layers(folder, BRANCHES["empty"])
    for branch, layers in BRANCHES.items():
        git(folder, "checkout", "-b", branch, "master")
        commit_layers(folder, layers)
    required = f"onnxruntime=={version('onnxruntime')}"
    chosen = ("--model", MODEL, "--backend", "onnxruntime", "--require", required)
    init = ("fwbench", "asv", "init", *chosen)
    make_environment = ("asv", "run", "--quick", "master^!")
    for command in [(*init, "--options=--iterations 1")] if quick else [init, make_environment]:
        if (done := install.call(*command)).returncode:
            raise RuntimeError(done.stdout + done.stderr)


def gate(install: Install, branch: str, flags: list[str]) -> tuple[bool, float]:
    """Whether it failed the branch, and its seconds."""
    git(install.folder, "checkout", branch)
    start = time.monotonic()
    done = install.call("asv", "continuous", "master", "HEAD", *flags)
    if "SIGNIFICANTLY" not in done.stdout or "failed" in done.stdout:
        raise RuntimeError(done.stdout + done.stderr)
    return bool(done.returncode), time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--factor", help="passed on to asv")
    parser.add_argument("--earlier", type=Path, help="a Python with another fwbench installed")
    parser.add_argument("--quick", action="store_true", help="one round, to try the script")
    asked = parser.parse_args()
    flags = ["--factor", asked.factor] if asked.factor else []
    if asked.quick:
        flags += ["--quick", "--bench", "latency"]
    pythons = {"this": Path(sys.executable)}
    if asked.earlier:
        pythons["earlier"] = asked.earlier.absolute()
    outcomes: dict[tuple[str, str], list[tuple[bool, float]]] = {
        (branch, code): [] for branch in BRANCHES for code in pythons
    }
    with tempfile.TemporaryDirectory() as name:
        installs = {code: Install(python, Path(name, code)) for code, python in pythons.items()}
        for install in installs.values():
            prepare(install, asked.quick)
        for _ in range(asked.runs):
            for (branch, code), found in outcomes.items():
                found.append(gate(installs[code], branch, flags))
                print(f"{branch}, {code}: flagged {found[-1][0]}, {found[-1][1]:.1f} s", flush=True)
    print("\n| Commit | Flagged | Median seconds | Code |\n|---|---|---|---|")
    for (branch, code), found in outcomes.items():
        flagged, seconds = zip(*found, strict=True)
        print(f"| {branch} | {sum(flagged)} of {len(found)} | {median(seconds):.1f} | {code} |")


if __name__ == "__main__":
    main()
