"""The public names, signatures and flags, one on a line: python tests/support/surface.py"""

import dataclasses
import inspect
from types import ModuleType

import typer

import fwbench
from fwbench import hookspecs, testing, worker
from fwbench.cli import app


def signature(function):
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace(repr(worker.layer._REQUIRED), "...")


def described(path, thing):
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        yield f"{path}{signature(thing)}"
    elif isinstance(thing, ModuleType):
        for name, each in vars(thing).items():
            if getattr(each, "__module__", "") == thing.__name__ and not name.startswith("_"):
                yield from described(f"{path}.{name}", each)
    elif inspect.isclass(thing) and thing.__module__.startswith("fwbench"):
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        yield from (f"{path} field {at}: {each.name}" for at, each in enumerate(fields))
        ours = [each for each in thing.__mro__ if each.__module__.startswith("fwbench")]
        names = {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))}
        yield path + (signature(thing) if "__init__" in names and not fields else "")
        yield from (f"{path} requires {name}" for name in getattr(thing, "__abstractmethods__", ()))
        for name in names - {each.name for each in fields}:
            if not name.startswith("_"):
                yield from described(f"{path}.{name}", getattr(thing, name, None))
    else:
        yield path


def flags(path, command):
    for each in command.params:
        names = each.opts if each.param_type_name == "option" else [f"<{each.name}>"]
        yield from (f"{path} {name}" for name in names)
    for name, each in getattr(command, "commands", {}).items():
        yield f"{path} {name}"
        yield from flags(f"{path} {name}", each)


def surface():
    lines = [*flags("$ fwbench", typer.main.get_command(app)), *described("hook", hookspecs)]
    for module in (fwbench, worker, testing):
        for name in module.__all__:
            lines += described(f"{module.__name__}.{name}", getattr(module, name))
    return sorted(set(lines))


if __name__ == "__main__":
    print(*surface(), sep="\n")
