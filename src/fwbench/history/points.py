"""Tells which series and which revision a planned case belongs to."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict

from packaging.version import InvalidVersion, Version

from ..measure.plan import Plan
from ..results.entry import Point
from ..targets.target import Target


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def point_of(plan: Plan, model: str, machine: str, run: int) -> Point:
    """`model` is its name as the suite has it. A change of flags starts a new series."""
    target, source = plan.setup.target, plan.setup.target.source
    needs = [each.source for each in target.packages]
    made_of: list[object] = [target.variables, target.container and target.container.image]
    if source:
        _, comma, overrides = target.text.partition(",")
        track, commit = source.name + comma + overrides, source.commit
        revision, position, subject = commit.hash, f"{commit.depth:010}", commit.subject
        image = source.container and source.container.image
        made_of += [source.recipe or source.script, source.flags, source.python, image, needs]
    elif version := _pinned_version(target):
        track = target.text.replace(f"=={version}", "", 1)
        revision, position, subject = version, _position(Version(version)), ""
        made_of.append(needs[1:])
    else:
        track, revision, position, subject = target.text, f"run {run}", f"{run:010}", ""
    case = {**asdict(plan.setup.case), "model": model, "data": sorted(plan.setup.case.data)}
    return Point(digest(track, made_of, case, machine), track, revision, position, subject, model)


def _pinned_version(target: Target) -> str | None:
    """Not of a local wheel, which keeps its version when it is rebuilt."""
    first = next(iter(target.packages), None)
    if first and first.requirement and first.source == str(first.requirement):
        for pin in first.requirement.specifier:
            with suppress(InvalidVersion):
                if pin.operator == "==" and Version(pin.version) and not target.container:
                    return pin.version
    return None


def _position(version: Version) -> str:
    phase, number = version.pre or (
        "" if version.is_devrelease and version.post is None else "z",
        0,
    )
    post = 0 if version.post is None else version.post + 1
    dev = 10**10 - 1 if version.dev is None else version.dev
    parts = (version.epoch, *(*version.release, 0, 0, 0)[:4], phase.ljust(10), number, post, dev)
    return ".".join(f"{each:0>10}" for each in parts)
