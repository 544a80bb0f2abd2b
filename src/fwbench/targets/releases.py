"""The releases of a package between two versions, as targets."""

import re

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from .. import cache
from ..errors import UsageError
from ..worker import Unsupported
from .installer import uv

_PINNED = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*==\s*([\w.!+-]+)((?:[\s,].*)?)", re.DOTALL)


def releases_between(good: str, bad: str) -> dict[str, str]:
    """Each version from good to bad, both included, and its target."""
    (name, first, rest), (other_name, last, other_rest) = _split(good), _split(bad)
    if (canonicalize_name(name), rest) != (canonicalize_name(other_name), other_rest):
        raise UsageError(f"'{good}' and '{bad}' must be the same but for the version.")
    if first == last:
        raise UsageError(f"good and bad are both {first}.")
    low, high = sorted((first, last))
    found = {low, high}
    # The installer knows the user's index and its credentials, but has no command to list releases.
    # So it is asked for the newest that is left, until none is.
    while newest := _newest(
        f"{name}>={low},<={high}" + "".join(f",!={each}" for each in found - {low})
    ):
        if newest in found:
            break
        found.add(newest)
    return {str(each): f"{name}=={each}{rest}" for each in sorted(found, reverse=first > last)}


def _split(text: str) -> tuple[str, Version, str]:
    match = _PINNED.fullmatch(text)
    try:
        if match:
            return match[1], Version(match[2]), match[3].rstrip()
    except InvalidVersion:
        pass
    raise UsageError(
        f"bisect needs a package and one version, as in mxnet==1.6.0, or NAME@REF, not '{text}'."
    )


def _newest(requirement: str) -> Version | None:
    # Universal, so that a release with no wheel for this machine is listed, and then skipped.
    options = ["--no-deps", "--universal", "--no-header", "--no-annotate"]
    try:
        answer = uv(
            cache.section("environments"),
            ["pip", "compile", "-", *options],
            "cannot list releases",
            requirement,
        )
    except Unsupported as failure:
        if "No solution found" in str(failure):
            return None
        raise
    return max((Version(each) for each in re.findall(r"==([\w.!+]+)", answer)[:1]), default=None)
