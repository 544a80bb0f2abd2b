"""asv's `"environment_type": "fwbench"`: made by uv, so that changing commits takes a moment.

Commits take turns, one round each, so the project is installed some twenty times in a comparison.
"""

import os
import site
import sys
from pathlib import Path
from typing import Any

from asv import util
from asv.environment import Environment
from uv import find_uv_bin

_OURS = f"{sys.version_info.major}.{sys.version_info.minor}"


class UvEnvironment(Environment):  # type: ignore[misc]
    tool_name = "fwbench"
    matches_python_fallback = False

    def __init__(self, conf: Any, python: str, requirements: Any, tagged_env_vars: Any) -> None:
        self._python, self._requirements = python, requirements
        self._sees_outer = bool(getattr(conf, "fwbench_outer_packages", False))
        if self._sees_outer and python != _OURS:
            raise util.UserError(f"fwbench_outer_packages needs asv's own Python, {_OURS}.")
        super().__init__(conf, python, requirements, tagged_env_vars)

    def create(self) -> None:
        super().create()
        # Anew each time: the outer environment may be another than the one that made this.
        home = Path(self._path)
        (home / "bin/uv").unlink(missing_ok=True)
        (home / "bin/uv").symlink_to(find_uv_bin())
        outer = site.getsitepackages() if self._sees_outer else []
        for folder in home.glob("lib/*/site-packages"):
            lines = (f"import site; site.addsitedir({each!r})\n" for each in outer)
            (folder / "outer.pth").write_text("".join(lines))

    def run(self, args: list[str], **kwargs: Any) -> Any:
        return self.run_executable("python", args, **kwargs)

    def run_executable(self, executable: str, args: list[str], **kwargs: Any) -> Any:
        variables = {**kwargs.pop("env", os.environ), "VIRTUAL_ENV": self._path}
        variables.pop("UV_PYTHON", None)  # it would send the project to another environment
        return super().run_executable(executable, args, env=variables, **kwargs)

    def _setup(self) -> None:
        python = sys.executable if self._python == _OURS else self._python
        wanted = [
            name.removeprefix("pip+") + (f"=={version}" if version[:1].isdigit() else version)
            for name, version in self._requirements.items()
        ]
        self._uv("venv", "--seed", "--no-project", "--python", python, self._path)
        into = ("--compile-bytecode", "--python", self._path)
        self._uv("pip", "install", *into, "asv-runner", *wanted)

    def _uv(self, *arguments: str) -> None:
        variables = {**os.environ, **self.build_env_vars}
        util.check_call([find_uv_bin(), *arguments], env=variables, timeout=self._install_timeout)
