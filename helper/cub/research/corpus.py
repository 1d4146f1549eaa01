"""What the index knows of a file, and which files hold a term.

Splitting and stemming every identifier would be most of the work of indexing. So a file is a list
of whole identifiers, and a search stems only those in which it sees the letters of its terms.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from itertools import accumulate, pairwise, repeat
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
    identifiers: str  # each of them once
    counts: str  # how often each of those occurs


Corpus = dict[str, IndexedFile]
Holders = defaultdict[str, Counter[str]]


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


def mentions(index: Corpus, terms: Collection[str]) -> tuple[Holders, Holders]:
    """For each term, how often each file holds it, and how many of its defined names do."""
    patterns = _patterns(terms)
    holders: Holders = defaultdict(Counter)
    definers: Holders = defaultdict(Counter)
    for path, file in index.items():
        spelled = spelling(file.identifiers)
        if starts := sorted(hit.start() for each in patterns for hit in each.finditer(spelled)):
            names, counts = file.identifiers.split(" "), file.counts.split(" ")
            # An identifier's place is the number of spaces before it.
            for place in set(accumulate(map(spelled.count, repeat(" "), [0, *starts], starts))):
                for term in filter(terms.__contains__, terms_in(names[place])):
                    holders[term][path] += int(counts[place])
                    if f" {names[place]} " in file.definitions:
                        definers[term][path] += 1
    return holders, definers


def _patterns(terms: Collection[str]) -> list[re.Pattern[str]]:
    """What the spelling of an identifier must show, if it is to hold one of the terms."""
    patterns: list[re.Pattern[str]] = []
    for term in sorted(terms, key=len):
        if not any(pattern.search(term) for pattern in patterns):  # `lock` finds `lockfil` too
            # A stem's last letter may not be its word's: `retri` is of `retry`, `use` of `using`.
            last = f"[{term[-1]}iy]" if term[1:] and term.isalpha() else term[-1]
            patterns.append(re.compile(term[:-1] + last))
    return patterns


def parse(path: str, text: str) -> IndexedFile:
    folders, _, name = path.rpartition("/")
    name, extension = splitext(name)
    if name in NAMED_BY_FOLDER and folders:
        name = folders.rpartition("/")[2]
    defined = " ".join(definitions(path, text))
    # Far faster than a pattern. Punctuation beyond ASCII is left for `terms_in` to split at.
    counts = Counter(text.encode().translate(_BLANKS).split())
    return IndexedFile(
        kind_of(path, text),
        counts.total(),
        " ".join(stem(word) for word in words(name) if word not in TEST_WORDS),
        " ".join(terms_in(name)),
        " ".join(terms_in(extension)),
        " ".join(terms_in(folders)),
        spelling(f"{name} {defined}"),
        f" {' '.join(IDENTIFIER.findall(defined))} ",
        b" ".join(counts).decode(),
        "%d " * len(counts) % tuple(counts.values()),  # much faster than a join
    )
