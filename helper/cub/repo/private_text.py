"""Knowing a copy of one of the user's private files, under any name and with more added."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cub.base.redact import redact
from cub.repo.repository import Repository

BYTES_READ = 2**20
SHORTEST_LINE = 8
LINES_KEPT = 200

Giveaways = list[list[str]]  # a file that has all the lines of one of these is private


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with open(path, "rb") as file:
                parts = file.read(BYTES_READ).replace(b"\0", b"\n").splitlines()
            lines = (part.strip().decode(errors="surrogateescape") for part in parts)
            return [line for line in lines if len(line) >= SHORTEST_LINE]
    return []


def giveaways(repo: Repository, commit: str, files: Iterable[Path]) -> Giveaways:
    """What only these files say, since what the commit has already is no secret."""
    texts = [lines[:LINES_KEPT] for path in files if (lines := _lines(path))]
    wanted = "\n".join(line for lines in texts for line in lines).encode(errors="surrogateescape")
    search = ("grep", "-hoFa", "--no-color", "--no-line-number", "--no-column", "-f", "-", commit)
    public = set(
        repo.ask(*search, stdin=wanted, errors="surrogateescape").split("\n") if texts else ()
    )
    own = [[line for line in lines if line not in public] for lines in texts]
    secrets = [[line] for lines in own for line in lines if redact(line, "config") != line]
    return [lines for lines in own if lines] + secrets


def is_private(path: Path, known: Giveaways) -> bool:
    lines = set(_lines(path)) if known else set()
    return any(lines.issuperset(each) for each in known)
