"""Which commands from a project's settings this user has agreed to run.

The record lives with the user and not in the project, where a clone could bring its own.
"""

from hashlib import sha256
from pathlib import Path

from cub.base.files import write_atomic
from cub.base.paths import user_cache
from cub.store.project import Place


def _mark(place: Place, command: str) -> Path:
    pair = f"{place.root}\0{command}".encode(errors="replace")
    return user_cache() / "trusted" / sha256(pair).hexdigest()


def is_trusted(place: Place, command: str) -> bool:
    return _mark(place, command).exists()


def trust(place: Place, command: str) -> None:
    write_atomic(_mark(place, command), "")
