"""Knowing the user's private text again: a copy of a file under any name, or a value from it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cub.base.redact import looks_secret
from cub.repo.repository import Repository

BYTES_READ = 2**20
SHORTEST = 8
LINES_KEPT = 200
FILES_OF_A_FOLDER = 50
_VALUE = re.compile(r"""[=:]\s*["']?(.*?)["']?[,;]?(?:\s+#.*)?$""")
_PASSWORD_IN_URL = re.compile(r"://[^\s:/@]*:([^\s/]+)@")
_PLAIN_URL = re.compile(r"(?i)ur[il]\W+https?://(?!.*/[\w-]{16})[^@?]*$")  # as in TOKEN_URL
_UNGUESSABLE = re.compile(r".*\d.*|.{16,}")  # which a word such as "postgres" is not


class Giveaways(NamedTuple):
    copies: list[list[str]]  # a file that has all the lines of one of these is private
    secrets: list[str]  # and so is one that has any of these anywhere


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with open(path, "rb") as file:
                return file.read(BYTES_READ).decode(errors="surrogateescape")
    return ""


def _lines(text: str) -> list[str]:
    lines = map(str.strip, re.split(r"[\0\r\n]", text))
    return [line for line in lines if len(line) >= SHORTEST]


def _telling_lines(path: Path) -> list[str]:
    """A long file may be test data, so past its start only what looks like a secret counts."""
    lines = _lines(_text(path))
    return lines[:LINES_KEPT] + list(filter(looks_secret, lines[LINES_KEPT:]))


def _values(line: str) -> list[str]:
    """What a line of settings assigns, or else all of it, as in a key's file."""
    assigned = _VALUE.search(line.rstrip("="))
    found = [assigned[1] if assigned else line, *_PASSWORD_IN_URL.findall(line)]
    return [value for value in found if len(value) >= SHORTEST and not line.startswith("#")]


def _unknown_to(repo: Repository, commit: str, texts: Iterable[str]) -> set[str]:
    """What the commit has already is no secret."""
    wanted = "\n".join(texts := set(texts)).encode(errors="surrogateescape")
    search = ("grep", "-hoFa", "--no-color", "--no-line-number", "--no-column", "-f", "-", commit)
    found = repo.ask(*search, stdin=wanted, errors="surrogateescape") if texts else ""
    return texts - set(found.split("\n"))


def _texts(repo: Repository, files: Iterable[Path]) -> Iterator[list[str]]:
    """The lines of these files, and of all that the local settings pass to the sandbox."""
    given = [path.resolve() for path in repo.sandbox.given("read")]
    below = (path for folder in given for path in islice(folder.rglob("*"), FILES_OF_A_FOLDER))
    yield from (_telling_lines(path) for path in (*files, *given, *below))
    yield from (_lines(f"{name}={v}") for name, v in repo.sandbox.given_variables.items())


def values_passed_in(repo: Repository, commit: str) -> set[str]:
    texts = _texts(repo, ((repo.top / name).resolve() for name in repo.included_files()))
    return _unknown_to(
        repo, commit, (v for lines in texts for line in lines for v in _values(line))
    )


def giveaways(repo: Repository, commit: str, files: Iterable[Path]) -> Giveaways:
    files = list(files)
    copies = [_lines(_text(path))[:LINES_KEPT] for path in files]
    lines = (line for lines in _texts(repo, files) for line in lines)
    marked = [line for line in lines if looks_secret(line) and not _PLAIN_URL.search(line)]
    values = [v for line in marked for v in _values(line) if _UNGUESSABLE.fullmatch(v)]
    own = _unknown_to(repo, commit, (line for lines in (*copies, marked) for line in lines))
    copies = [[line for line in lines if line in own] for lines in copies + [[x] for x in marked]]
    return Giveaways(list(filter(None, copies)), sorted(_unknown_to(repo, commit, values)))


def is_private(path: Path, known: Giveaways) -> bool:
    return any(known) and repeats(_text(path), known)


def repeats(text: str, known: Giveaways) -> bool:
    lines = set(_lines(text))
    return any(map(lines.issuperset, known.copies)) or any(each in text for each in known.secrets)
