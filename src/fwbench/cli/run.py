"""`fwbench run`."""

from typing import Any

from .options import Targets, with_case_options
from .outcome import Outcome


@with_case_options(budget=10)
def run(
    target: Targets = None,
    *,
    outcome: Outcome,
    **options: Any,
) -> None:
    """Time models on one or more builds, and check their outputs."""
    import fwbench

    outcome.show(lambda: fwbench.run(target=target or ".", **options))
