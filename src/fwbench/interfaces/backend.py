"""How a framework runs a model: the half that lives in the host."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from ..worker import Native
from .case import Case
from .model import Model
from .setting import Setting, Value


@dataclass(frozen=True)
class Recipe:
    """What an environment needs beside the requirements that the user named."""

    python: str = ">=3.8"
    requirements: tuple[str, ...] = ("numpy",)
    overrides: tuple[str, ...] = ()
    """Installed in place of what any package asks for, unless the user names the same package."""


@dataclass(frozen=True)
class SourceRecipe:
    """How to build the framework, for `recipe = "NAME"` in fwbench.toml."""

    name: str
    script: str
    """For bash, as a target's own `build` is."""
    flags: Mapping[str, str] = field(default_factory=dict)
    requirements: Sequence[str] = ()
    """What the build needs to run, unless the target names the same package."""
    build_requirements: Sequence[str] = ()
    toolchains: Mapping[str, str] = field(default_factory=dict)
    """Images to build in, by a short name."""


@dataclass(frozen=True)
class Switch:
    """For `--explain` to try on both sides, and for the operator sweep to run with too."""

    name: str
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Launcher:
    """How a framework starts the processes of a data-parallel run."""

    processes: int
    arguments: Sequence[str]
    """For the target's Python; the script to run follows. `{scratch}` is a folder for logs."""
    rank_variable: str
    """The environment variable in which each process finds its number."""


@dataclass(frozen=True)
class Witness:
    """Another way to run a native model, on the CPU in fp32, whose outputs are its reference."""

    name: str
    runner: str
    variables: Mapping[str, str]
    settings: Mapping[str, Value]


class Backend:
    name: str
    description: str = ""
    runner: str
    """`package:Class` of a `fwbench.worker.Runner`. The package is copied to the target whole."""
    trainer: str | None = None
    """The same for a `fwbench.worker.Trainer`, if it can train."""
    native_kinds: Sequence[str] = ()
    """The kinds of `Native` model that it loads."""
    needs_onnx: bool = False
    """The host writes each graph as ONNX too, and its runner finds that in `graph.onnx_file`."""
    runner_needs: Sequence[str] = ()
    """Other packages to copy with it."""
    hardware: Sequence[str] = ("cpu",)
    """The kinds it runs on. The default device is the first that machine and build both have."""
    precisions: Sequence[str] = ("fp32",)
    settings: Sequence[Setting[Any]] = ()
    modules: Sequence[str] = ()
    """What an interpreter must hold to serve; `a|b` is either."""
    distributions: Sequence[str] = ()
    """Patterns of package names. A target that asks for one implies this backend."""
    install_hint: str = ""
    """What to do when `modules` are missing."""
    variable_prefixes: Sequence[str] = ()
    """Environment variables that start with one of these are recorded with each result."""
    source_recipes: Sequence[SourceRecipe] = ()

    def recipe(self, requirements: Sequence[Requirement]) -> Recipe:
        """How to make an environment around these. A wheel appears as `name==version`."""
        return Recipe()

    def variables(self, case: Case) -> Mapping[str, str | None]:
        """Environment variables for the worker; `None` unsets one."""
        return {}

    def launcher(self, case: Case) -> Launcher | None:
        """For a case that trains in several processes."""
        return None

    def read_model(self, text: str, path: Path) -> Model | None:
        """The `FileModel` at a file, prefix or folder, if it is in this framework's format."""
        return None

    def witness(self, case: Case, model: Native, environment: Mapping[str, Any]) -> Witness | None:
        """`None` if every other way would run the same kernels as the case."""
        return None

    def build_noise(self, case: Case) -> float:
        """How far two compilations of one graph may differ in speed, as a share.

        Zero if compiling is not a random draw, or if each process of this case draws anew.
        """
        return 0.0

    def switches(self, case: Case, build: Mapping[str, Any]) -> Sequence[Switch]:
        """Those that would change something, given the facts of the build."""
        return ()
