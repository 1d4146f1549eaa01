"""Files that were indexed together, and for each identifier those of them that hold it.

Splitting and stemming every identifier would be most of the work of indexing. So identifiers are
kept whole, and a search stems only those in which it sees the letters of its terms.
"""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, repeat

from cub.research.corpus import IndexedFile, identifiers_in, parse, spelling, terms_in

# A file's number and a count share one number, which makes indexing faster than a pair does.
MAX_FILES = 2**24

FileText = tuple[str, str, str | None]  # a digest, a path, and the text if it may be searched


def pack(sources: Iterable[FileText]) -> bytes:
    """A line of JSON, and then numbers, which a search reads only where it needs them."""
    files: dict[str, IndexedFile | None] = {}
    rows: dict[bytes, array[int]] = defaultdict(partial(array, "Q"))
    for number, (digest, path, text) in enumerate(sources):
        counts = identifiers_in(text or "")
        files[digest] = None if text is None else parse(path, text, counts.total())
        for identifier, count in counts.items():
            rows[identifier].append(count * MAX_FILES + number)
    # The numbers start with the place of each row, and the end of the last.
    places = accumulate(map(len, rows.values()), initial=len(rows) + 1)
    identifiers = b" ".join(rows).decode()
    head = json.dumps([files, identifiers, spelling(identifiers)])
    return b"".join([head.encode(), b"\n", array("Q", places), *rows.values()])


class Segment:
    def __init__(self, packed: bytes) -> None:
        end = packed.index(b"\n")
        files, self._identifiers, self._spelled = json.loads(packed[:end])
        self._numbers = memoryview(packed)[end + 1 :].cast("Q")
        self.files = {digest: fields and IndexedFile(*fields) for digest, fields in files.items()}

    def mentions(self, terms: Collection[str]) -> Iterator[tuple[str, str, str, int]]:
        """A term, an identifier that has it, a file's digest, and how often it is in that file."""
        identifiers, digests = self._identifiers.split(" "), list(self.files)
        for place in self._places(_patterns(terms)):
            row = self._numbers[self._numbers[place] : self._numbers[place + 1]]
            for term in filter(terms.__contains__, terms_in(identifiers[place])):
                for count, number in map(divmod, row, repeat(MAX_FILES)):
                    yield term, identifiers[place], digests[number], count

    def _places(self, patterns: Sequence[re.Pattern[str]]) -> set[int]:
        """The place of an identifier that shows a pattern is the number of spaces before it."""
        starts = sorted(hit.start() for each in patterns for hit in each.finditer(self._spelled))
        return set(accumulate(map(self._spelled.count, repeat(" "), [0, *starts], starts)))


def _patterns(terms: Collection[str]) -> list[re.Pattern[str]]:
    """What the spelling of an identifier must show, if it is to hold one of the terms."""
    patterns: list[re.Pattern[str]] = []
    for term in sorted(terms, key=len):
        if not any(pattern.search(term) for pattern in patterns):  # `lock` finds `lockfil` too
            # A stem's last letter may not be its word's: `retri` is of `retry`, `use` of `using`.
            last = f"[{term[-1]}iy]" if term[1:] and term.isalpha() else term[-1]
            patterns.append(re.compile(term[:-1] + last))
    return patterns
