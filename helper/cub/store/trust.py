"""Which commands from a project's settings this user has agreed to run.

The record lives with the user and not in the project, where a clone could bring its own.
"""

from hashlib import sha256
from pathlib import Path

from cub.base.files import write_atomic
from cub.base.paths import user_cache
from cub.store.project import Project


def _mark(project: Project, command: str) -> Path:
    pair = f"{project.root}\0{command}".encode(errors="replace")
    return user_cache() / "trusted" / sha256(pair).hexdigest()


def is_trusted(project: Project, command: str) -> bool:
    return _mark(project, command).exists()


def trust(project: Project, command: str) -> None:
    write_atomic(_mark(project, command), "")
