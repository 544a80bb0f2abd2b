"""A build to be made from one commit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .containers import Container
from .git import Commit, Repository


@dataclass(frozen=True)
class Source:
    name: str
    repository: Repository
    commit: Commit
    script: str
    recipe: str
    flags: Mapping[str, str]
    build_requirements: tuple[str, ...]
    python: str
    """A version such as 3.7, or empty to leave it to the backend."""
    container: Container | None
    timeout: float

    def facts(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "repository": str(self.repository),
            "commit": self.commit.hash,
            "subject": self.commit.subject,
            "date": self.commit.date,
            "build": self.recipe or self.script.strip(),
            "flags": dict(self.flags),
            "image": self.container and self.container.image,
        }
