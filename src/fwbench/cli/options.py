"""The flags that describe a case, which several commands share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from ..errors import UsageError
from .outcome import Outcome

Command = Callable[..., None]
Many = list[str]

# Keyword of the Python API: flag, type, placeholder, help.
_FLAGS: dict[str, tuple[str, Any, str, str]] = {
    "backend": ("--backend", Many, "NAME", "Repeatable. Default: the one the target implies."),
    "model": ("--model", Many, "NAME|PATH", "Repeatable; see `fwbench list`. Default: {model}."),
    "device": ("--device", str, "cpu|cuda:N", "Default: cuda:0 for a GPU build with a GPU."),
    "precision": ("--precision", str, "NAME", "fp32 (default), tf32, fp16 or int8."),
    "batch": ("--batch", str, "N", "The first axis of each input. Also 1,8,32 or max."),
    "inputs": ("--input", Many, "NAME=SHAPE", "Such as data=1x3x224x224, data=x.npy or x.npz."),
    "threads": ("--threads", int, "N", "Default: the framework's own choice."),
    "settings": ("--set", Many, "KEY=VALUE", "A setting from `fwbench list`. Repeatable."),
    "seed": ("--seed", int, "N", "For weights and inputs. Default: 0."),
    "tolerance": ("--tolerance", float, "X", "Limit on relative L2 error. Default: by precision."),
    "warmup": ("--warmup", int, "N", "Steps in each process. Default: until times settle."),
    "iterations": ("--iterations", int, "N", "Steps to time in each process. Default: as needed."),
    "budget": ("--budget", float, "SECONDS", "For sampling, in each case. Default: {budget}."),
    "timeout": ("--timeout", float, "SECONDS", "For each phase. Default: 600."),
    "json": ("--json", str, "FILE", "Write the results here too; - is stdout."),
}
_TRAIN = Annotated[bool, typer.Option("--train", help="Time forward, backward and update.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show what the framework prints.")]


def flag(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


_TARGET = (
    "A build: '.' (default), an interpreter, a virtual environment, a wheel, requirements or "
    "NAME[@REF] from fwbench.toml, then any ,NAME=VALUE overrides. Repeatable."
)
Targets = Annotated[list[str] | None, flag("--target", "TARGET", _TARGET)]


def with_case_options(budget: int, default_model: str = "resnet50") -> Callable[[Command], Command]:
    """Adds the flags. The command gets those given as keywords of the Python API, and `outcome`."""

    def decorate(command: Command) -> Command:
        def with_flags(verbose: bool, train: bool, **given: Any) -> None:
            given["train"] = train or None
            given = {name: value for name, value in given.items() if value not in (None, [])}
            given["inputs"] = _inputs(given.get("inputs", []))
            given["settings"] = _pairs("--set", given.get("settings", ()), "size=tiny")
            to_stdout = given.get("json") == "-"
            if to_stdout:
                del given["json"]
            outcome = Outcome(to_stdout, verbose)
            command(outcome=outcome, observer=outcome.display, **given)

        defaults = {"budget": budget, "model": default_model}
        parameters = inspect.signature(command).parameters.values()
        own = [each for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
        shared = [
            _keyword(key, Annotated[kind | None, flag(name, metavar, text.format(**defaults))])
            for key, (name, kind, metavar, text) in _FLAGS.items()
        ]
        switches = [_keyword("train", _TRAIN, False), _keyword("verbose", Verbose, False)]
        signature = inspect.Signature([*own, *shared, *switches])
        vars(with_flags).update(__signature__=signature)
        with_flags.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
        with_flags.__doc__ = command.__doc__
        return with_flags

    return decorate


def _keyword(name: str, annotation: Any, default: object = None) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _inputs(given: list[str]) -> dict[str, str]:
    from ..models.arrays import arrays_in

    named: list[str] = []
    for text in given:
        is_archive = text.lower().endswith(".npz") and "=" not in text
        named += [f"{name}={text}" for name in arrays_in(text)] if is_archive else [text]
    return _pairs("--input", named, "data=1x3x224x224 or data=x.npy")


def _pairs(option: str, given: list[str], example: str) -> dict[str, str]:
    found = {}
    for text in given:
        name, equals, value = text.partition("=")
        if not (equals and name.strip()):
            raise UsageError(f"{option} '{text}' needs a name and a value, as in {example}.")
        found[name.strip()] = value
    return found
