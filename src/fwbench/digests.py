"""Short names for what things are made of. Histories store them, so they must not change."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    found = path.stat()
    return _of_content(path.absolute(), found.st_mtime_ns, found.st_size)


@lru_cache
def _of_content(path: Path, *_version: int) -> str:
    content = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            content.update(block)
    return content.hexdigest()[:20]
