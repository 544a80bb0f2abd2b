"""A target's interpreter once it is ready, and the command that starts it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .containers import Container

# By a shell, so that what an image itself puts in these variables stays.
_PREPEND = 'export {name}="$1${{{name}:+:${name}}}"; shift; '


@dataclass(frozen=True)
class Interpreter:
    python: Path | str
    search_paths: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    """Folders to put first, by the variable that lists them."""
    container: Container | None = None
    build: Path | None = None
    """What a source build left, unless that was installed. A case must load something of it."""

    def command(
        self,
        arguments: Sequence[str | Path],
        variables: Mapping[str, str],
        folders: Iterable[Path] = (),
        container_options: Sequence[str] = (),
    ) -> tuple[list[str], Mapping[str, str]]:
        """What to start, and its variables. `folders` are those that it must see."""
        paths = {name: each for name, each in self.search_paths.items() if each}
        command = [*map(str, (self.python, *arguments))]
        if paths:
            script = "".join(_PREPEND.format(name=name) for name in paths) + 'exec "$@"'
            joined = (os.pathsep.join(map(str, each)) for each in paths.values())
            command = ["/bin/sh", "-c", script, "sh", *joined, *command]
        if self.container is None:
            return command, variables
        seen = [*folders, *(folder for each in paths.values() for folder in each)]
        # The host pauses, pins and measures a worker by its process number.
        options = ["--pid=host", *container_options]
        return self.container.command(command, variables, seen, options), os.environ
