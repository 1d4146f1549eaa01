"""The terms of every searchable file, cached so that only changed files are read again."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from cub import __version__
from cub.research.files import read_source, searchable
from cub.research.languages import kind_of, outline
from cub.routing.words import STOP_WORDS, stem, words
from cub.storage.files import read_cache, write_cache
from cub.storage.settings import Settings

FORMAT = 5
MAX_IDENTIFIER_LENGTH = 80  # anything longer is a hash or encoded data
NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib")
TEST_WORDS = ("test", "tests", "spec")
IDENTIFIER = re.compile(r"[\w-]+")


class Document(NamedTuple):
    """One file. Its terms are strings like ` pars:3 token:1`, which load far faster than maps."""

    kind: str
    length: int
    subject: str  # the stems of the name, the same for a file and its test
    name: str
    folders: str
    definitions: str
    spellings: str  # of the name and the definitions, with no stemming
    content: str


Index = dict[str, Document]


def joined(first: str, second: str) -> str:
    """One term for two words, the same for `lock files`, `lock_file` and `lockfile`."""
    return stem(stem(first) + second)


@cache
def identifier_terms(identifier: str) -> tuple[str, ...]:
    """The stem of each word of an identifier, of each pair of neighbours, and of the whole."""
    parts = words(identifier) if len(identifier) <= MAX_IDENTIFIER_LENGTH else []
    singles = [stem(part) for part in parts if part not in STOP_WORDS]
    whole = ["".join(parts)] if len(parts) > 2 else []
    return (*singles, *(joined(*pair) for pair in pairwise(parts)), *whole)


def spelling(identifier: str) -> str:
    """The identifier as it is written, whatever the language's habits with case and joints."""
    return identifier.replace("_", "").replace("-", "").lower()


def count_in(field: str, needle: str) -> int:
    """The count that follows a needle, such as ` pars:`, in a field of a Document."""
    start = field.find(needle)
    return 0 if start < 0 else int(field[start + len(needle) : field.index(" ", start + 1)])


def load_index(root: Path, settings: Settings, cache_file: Path) -> Index:
    """Every searchable file as it is now, by its path from the root."""
    key = [FORMAT, __version__, str(root)]
    known = read_cache(cache_file, key) or {}
    current = {}
    for path, status in sorted(searchable(root, settings).items()):
        # The change time also moves when a tool puts the old modification time back.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        entry = known.get(path)
        current[path] = entry if entry and entry[0] == stamp else [stamp, _document(root, path)]
    if current != known:
        write_cache(cache_file, key, current)
    return {path: Document(*fields) for path, (_, fields) in current.items() if fields}


def _document(root: Path, path: str) -> Document | None:
    text = read_source(root, path)
    if text is None:
        return None
    folders, _, name = path.rpartition("/")
    name = name.rpartition(".")[0] or name
    if name in NAMED_BY_FOLDER and folders:
        name = folders.rpartition("/")[2]
    classes, functions, _ = outline(path, text)
    defined = classes + functions
    identifiers = IDENTIFIER.findall(text)
    return Document(
        kind_of(path, text),
        len(identifiers),
        " ".join(stem(word) for word in words(name) if word not in TEST_WORDS),
        _field(IDENTIFIER.findall(name)),
        _field(IDENTIFIER.findall(folders)),
        _field(defined),
        f" {' '.join(map(spelling, [name, *defined]))} ",
        _field(identifiers),
    )


def _field(identifiers: Iterable[str]) -> str:
    counts: dict[str, int] = {}
    for identifier, times in Counter(identifiers).items():
        for term in identifier_terms(identifier):
            counts[term] = counts.get(term, 0) + times
    return "".join(f" {term}:{count}" for term, count in counts.items()) + " "
