"""The `fwbench` command. Each command imports what it needs when it runs, to keep help quick."""

import gc
import os
import sys
import traceback
from typing import Annotated

import typer

from ..errors import StorageError, UsageError
from . import asv, cache, machine, measuring, suite
from .options import HelpByJob, with_flags

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in measuring.COMMANDS:
    app.command(command.__name__, cls=HelpByJob)(with_flags(command))
app.command("suite")(suite.suite)
app.command("report")(suite.report)
app.command("list")(machine.list_everything)
app.command("doctor")(machine.doctor)
app.add_typer(cache.app, name="cache")
app.add_typer(asv.app, name="asv")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("fwbench", version("fwbench"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show it.")
    ] = False,
) -> None:
    """Did this build of a deep-learning framework get slower or wrong, by how much, and why?"""


def _complain(text: str) -> None:
    from ..redaction import Redactor

    print(Redactor(sys.argv, os.environ).redact(text), file=sys.stderr)


def _run_app() -> None:
    try:
        app(prog_name="fwbench")
    except OSError as error:
        from ..storage import rule_out_storage_error

        rule_out_storage_error(error)
        raise


def main() -> None:
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        _run_app()
    except StorageError as error:
        _complain(f"fwbench: {error}")
        sys.exit(3)
    except UsageError as error:
        _complain(f"fwbench: {error}")
        sys.exit(2)
    except Exception as error:
        # Python's own status would be 1, which means a finding.
        if os.environ.get("FWBENCH_DEBUG"):
            _complain(traceback.format_exc().rstrip())
        what = f"{type(error).__name__}: {error}"
        _complain(f"fwbench: {what}. Set FWBENCH_DEBUG=1 to see where.")
        sys.exit(3)
    finally:
        gc.freeze()  # collecting at the exit would take a tenth of a second
