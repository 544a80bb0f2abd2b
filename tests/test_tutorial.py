"""Writes the tutorial's files, installs them, and runs its commands."""

import os
import re
import subprocess
import sys
from pathlib import Path

TEXT = (Path(__file__).parent.parent / "docs/tutorial.md").read_text()
FILES = re.findall(r'```\w+ title="(.+?)"\n(.*?)```', TEXT, re.DOTALL)


def test_the_backend_is_under_60_lines():
    assert sum(code.count("\n") for _, code in FILES[:3]) < 60


def test_its_commands_work(tmp_path):
    package, site = tmp_path / "package", tmp_path / "site"
    for name, code in FILES:
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        with (package / name).open("a") as file:
            file.write(code)
    install = ["-m", "uv", "-q", "pip", "install", "--no-deps", "--target", site, package]
    subprocess.run([sys.executable, *install], check=True)
    (package / "test_ort.py").rename(tmp_path / "test_ort.py")
    commands = re.findall(r"```sh\n(.*?)\n```", TEXT)
    assert len(commands) == 3
    for command in commands:
        quick = ["--iterations=3"] * command.startswith("fwbench")
        done = subprocess.run(
            [sys.executable, "-m", *command.split(), *quick],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
