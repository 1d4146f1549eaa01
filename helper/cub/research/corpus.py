"""What the index knows of a file, and which files hold a term.

Splitting and stemming every identifier would be most of the work of indexing. So a file is a list
of whole identifiers, and a search stems only those in which it sees the letters of its terms.
"""

import re
from array import array
from base64 import b64decode, b64encode
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from itertools import accumulate, compress, count, pairwise
from typing import NamedTuple

from cub.match.words import STOP_WORDS, stem, words
from cub.research.kinds import kind_of
from cub.research.languages import definitions

MAX_IDENTIFIER_LENGTH = 80
NAMED_BY_FOLDER = ("__init__", "index", "mod", "lib")
TEST_WORDS = ("test", "tests", "spec")
IDENTIFIER = re.compile(r"[\w-]+")
# Hashes and encoded text, whose endless "words" would only swell the index.
_DATA = re.compile(rf"0x|.{{{MAX_IDENTIFIER_LENGTH}}}|(\D*\d+(?=\D)){{4}}")
_BLANKS = re.sub(rb"[^\w\x80-\xff-]", b" ", bytes(range(256)))


class IndexedFile(NamedTuple):
    """One file. Its fields are strings, since those load far faster than lists."""

    kind: str
    length: int
    subject: str  # the stems of the name, the same for a file and its test
    name: str
    folders: str
    spellings: str  # of the name and the definitions, with no stemming
    identifiers: str  # their numbers in the vocabulary, packed
    counts: str  # how often each occurs, packed
    defined: int  # so many of them, at the front, are the names of its definitions


Corpus = dict[str, IndexedFile]
Holders = defaultdict[str, set[str]]


class Vocabulary(dict[str, int]):
    """The number of each identifier, which is its place in `names`. Data is number 0."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(zip(names, count()))
        self.names = names or [""]

    def __missing__(self, name: str) -> int:
        if name.isascii() and _DATA.match(name):
            return 0
        self.names.append(name)
        return self.setdefault(name, len(self.names) - 1)

    def holding(self, terms: Collection[str]) -> list[list[str]]:
        """For each identifier, those of the terms that it holds."""
        letters = spelling("\n".join(self.names))
        ends = list(accumulate(len(line) + 1 for line in letters.split("\n")))
        # A stem may differ from its word in the last letter, as `retri` and `use` for `using` do.
        patterns = (f"{re.escape(term[:-1])}[{term[-1]}iy]" if term[1:] else term for term in terms)
        likely = {bisect(ends, hit.start()) for p in patterns for hit in re.finditer(p, letters)}
        held: list[list[str]] = [[]] * len(self.names)
        for number in likely:
            held[number] = [term for term in terms_in(self.names[number]) if term in terms]
        return held


def joined(first: str, second: str) -> str:
    """One term for two words, the same for `lock files`, `lock_file` and `lockfile`."""
    return stem(stem(first) + second)


def terms_in(text: str) -> list[str]:
    return [term for name in IDENTIFIER.findall(text) for term in _identifier_terms(name)]


@cache
def _identifier_terms(identifier: str) -> tuple[str, ...]:
    """The stem of each word of an identifier, of each pair of neighbours, and of the whole."""
    parts = [] if _DATA.match(identifier) else words(identifier)
    singles = [stem(part) for part in parts if part not in STOP_WORDS]
    whole = ["".join(parts)] if len(parts) > 2 else []
    return (*singles, *(joined(*pair) for pair in pairwise(parts)), *whole)


def spelling(identifier: str) -> str:
    """The identifier as it is written, whatever the language's habits with case and joints."""
    return identifier.replace("_", "").replace("-", "").lower()


def mentions(index: Corpus, held: list[list[str]]) -> tuple[dict[str, dict[str, int]], Holders]:
    """For each term that is held: how often each file has it, and which have it in a definition."""
    totals: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    definers: Holders = defaultdict(set)
    for path, file in index.items():
        numbers, counts = array("I", b64decode(file.identifiers)), array("I", b64decode(file.counts))
        for place in compress(count(), map(held.__getitem__, numbers)):
            for term in held[numbers[place]]:
                totals[term][path] += counts[place]
                if place < file.defined:
                    definers[term].add(path)
    return totals, definers


def parse(path: str, text: str, vocabulary: Vocabulary) -> IndexedFile:
    folders, _, name = path.rpartition("/")
    name = name.rpartition(".")[0] or name
    if name in NAMED_BY_FOLDER and folders:
        name = folders.rpartition("/")[2]
    defined, identifiers = " ".join(definitions(path, text)), _identifiers(text)
    counts = Counter(dict.fromkeys(_identifiers(defined), 0))
    in_front = len(counts)
    counts.update(identifiers)
    return IndexedFile(
        kind_of(path, text),
        len(identifiers),
        " ".join(stem(word) for word in words(name) if word not in TEST_WORDS),
        " ".join(terms_in(name)),
        " ".join(terms_in(folders)),
        spelling(f"{name} {defined}"),
        _packed(map(vocabulary.__getitem__, counts)),
        _packed(counts.values()),
        in_front,
    )


def _identifiers(text: str) -> list[str]:
    """Five times as fast as a pattern. Punctuation beyond ASCII is left for `terms_in` to split."""
    return text.encode().translate(_BLANKS).decode().split()


def _packed(numbers: Iterable[int]) -> str:
    return b64encode(array("I", list(numbers))).decode()
