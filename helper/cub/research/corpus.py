"""What the index knows of a file, and the terms that a text holds."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from os.path import splitext
from typing import NamedTuple

from cub.match.words import STOP_WORDS, stem, words
from cub.research.kinds import kind_of
from cub.research.languages import definitions

MAX_IDENTIFIER_LENGTH = 80
NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib")
TEST_WORDS = ("test", "tests", "spec")
IDENTIFIER = re.compile(r"[\w-]+")
# Hashes and encoded text, whose endless "words" mean nothing.
_DATA = re.compile(rf"0x|.{{{MAX_IDENTIFIER_LENGTH}}}|(\D*\d+(?=\D)){{4}}")
_BLANKS = re.sub(rb"[^\w\x80-\xff-]", b" ", bytes(range(256)))


class IndexedFile(NamedTuple):
    """One file. Its words are joined by spaces, since strings load far faster than lists."""

    kind: str
    length: int
    subject: str  # the stems of the name, the same for a file and its test
    name: str
    extension: str
    folders: str
    spellings: str  # of the name and the definitions, with no stemming
    definitions: str


Corpus = dict[str, IndexedFile]


def joined(first: str, second: str) -> str:
    """One term for two words, the same for `lock files`, `lock_file` and `lockfile`."""
    return stem(stem(first) + second)


@cache
def terms_in(text: str) -> tuple[str, ...]:
    """For each identifier, the stem of each word, of each pair of neighbours, and of the whole."""
    terms: list[str] = []
    for parts in (words(name) for name in IDENTIFIER.findall(text) if not _DATA.match(name)):
        terms += [stem(part) for part in parts if part not in STOP_WORDS]
        terms += [joined(*pair) for pair in pairwise(parts)]
        terms += ["".join(parts)] if len(parts) > 2 else []
    return tuple(terms)


def spelling(identifier: str) -> str:
    """The identifier as it is written, whatever the language's habits with case and joints."""
    return identifier.replace("_", "").replace("-", "").lower()


def identifiers_in(text: str) -> Counter[bytes]:
    # Far faster than a pattern. Punctuation beyond ASCII is left for `terms_in` to split at.
    return Counter(text.encode().translate(_BLANKS).split())


def parse(path: str, text: str, length: int) -> IndexedFile:
    folders, _, name = path.rpartition("/")
    name, extension = splitext(name)
    if name in NAMED_BY_FOLDER and folders:
        name = folders.rpartition("/")[2]
    defined = " ".join(definitions(path, text))
    return IndexedFile(
        kind_of(path, text),
        length,
        " ".join(stem(word) for word in words(name) if word not in TEST_WORDS),
        " ".join(terms_in(name)),
        " ".join(terms_in(extension)),
        " ".join(terms_in(folders)),
        spelling(f"{name} {defined}"),
        f" {' '.join(IDENTIFIER.findall(defined))} ",
    )
