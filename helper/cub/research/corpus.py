"""The terms of every searchable file, cached so that only changed files are read again."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from cub import __version__
from cub.base.errors import notify
from cub.base.files import read_cache, write_cache
from cub.match.words import STOP_WORDS, stem, words
from cub.research.kinds import kind_of
from cub.research.languages import outline
from cub.research.sources import read_source, searchable
from cub.store.settings import Settings

FORMAT = 3  # raise it when an IndexedFile is made differently
SHARDS = 32  # cache files, so that a change rewrites only a small one
BUCKETS = 16  # parts of a file's content, so that a search scans only one
SLOW_FILE_COUNT = 2000
MAX_IDENTIFIER_LENGTH = 80
NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib")
TEST_WORDS = ("test", "tests", "spec")
IDENTIFIER = re.compile(r"[\w-]+")
# Hashes and encoded text, whose endless "words" would only swell the index.
_DATA = re.compile(rf"0x|.{{{MAX_IDENTIFIER_LENGTH}}}|(\D*\d+(?=\D)){{4}}")


class IndexedFile(NamedTuple):
    """One file. Its terms are joined by spaces, since strings load far faster than lists."""

    kind: str
    length: int
    subject: str  # the stems of the name, the same for a file and its test
    name: str
    folders: str
    definitions: str
    spellings: str  # of the name and the definitions, with no stemming
    content: list[str]  # terms with their counts, as in ` pars:3 token:1`


Corpus = dict[str, IndexedFile]


def joined(first: str, second: str) -> str:
    """One term for two words, the same for `lock files`, `lock_file` and `lockfile`."""
    return stem(stem(first) + second)


@cache
def identifier_terms(identifier: str) -> tuple[str, ...]:
    """The stem of each word of an identifier, of each pair of neighbours, and of the whole."""
    parts = [] if _DATA.match(identifier) else words(identifier)
    singles = [stem(part) for part in parts if part not in STOP_WORDS]
    whole = ["".join(parts)] if len(parts) > 2 else []
    return (*singles, *(joined(*pair) for pair in pairwise(parts)), *whole)


def spelling(identifier: str) -> str:
    """The identifier as it is written, whatever the language's habits with case and joints."""
    return identifier.replace("_", "").replace("-", "").lower()


def term_counts(index: Corpus, term: str) -> dict[str, int]:
    """How often each file's content holds the term, for those that hold it."""
    needle, bucket = f" {term}:", _bucket(term)
    return {
        path: int(document.content[bucket].partition(needle)[2].partition(" ")[0])
        for path, document in index.items()
        if needle in document.content[bucket]
    }


def load_index(root: Path, settings: Settings, cache_folder: Path) -> Corpus:
    """Every searchable file as it is now, by its path from the root."""
    files = searchable(root, settings)
    if len(files) > SLOW_FILE_COUNT and not cache_folder.exists():
        notify(f"indexing {len(files)} files. Later searches are fast.")
    shards: list[dict[str, str]] = [{} for _ in range(SHARDS)]
    for path, status in files.items():
        # The change time also moves when a tool puts the old modification time back.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        shards[crc32(os.fsencode(path)) % SHARDS][path] = stamp
    return {
        path: IndexedFile(*fields)
        for number, stamps in enumerate(shards)
        for path, (_, fields) in _refreshed(root, stamps, cache_folder / str(number)).items()
        if fields
    }


def _refreshed(root: Path, stamps: dict[str, str], cache_file: Path) -> dict[str, Any]:
    """The stamp and the document of each file, read again only where the stamp has changed."""
    key = [FORMAT, __version__, str(root)]
    known = read_cache(cache_file, key) or {}
    current = {}
    for path, stamp in stamps.items():
        entry = known.get(path)
        current[path] = entry if entry and entry[0] == stamp else [stamp, _document(root, path)]
    if current != known:
        write_cache(cache_file, key, current)
    return current


def _document(root: Path, path: str) -> IndexedFile | None:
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
    return IndexedFile(
        kind_of(path, text),
        len(identifiers),
        " ".join(stem(word) for word in words(name) if word not in TEST_WORDS),
        _field(IDENTIFIER.findall(name)),
        _field(IDENTIFIER.findall(folders)),
        _field(defined),
        " ".join(map(spelling, dict.fromkeys([name, *defined]))),
        _content(identifiers),
    )


def _field(identifiers: Iterable[str]) -> str:
    terms = {term for identifier in identifiers for term in identifier_terms(identifier)}
    return f" {' '.join(terms)} "


def _content(identifiers: Iterable[str]) -> list[str]:
    counts: dict[str, int] = {}
    for identifier, times in Counter(identifiers).items():
        for term in identifier_terms(identifier):
            counts[term] = counts.get(term, 0) + times
    buckets = [""] * BUCKETS
    for term, count in counts.items():
        buckets[_bucket(term)] += f" {term}:{count}"
    return buckets


@cache
def _bucket(term: str) -> int:
    return crc32(term.encode()) % BUCKETS
