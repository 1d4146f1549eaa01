"""The index's rows as they are saved: a line each, so that a command parses only those it needs."""

import json
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import accumulate, chain, islice
from typing import Any

# A row is [first clock, places, summary, clock of the last change of status]. Places are
# "file:offset:length:clock" in one string, which JSON loads far faster than lists. In place of a
# summary, a row can hold one of these.
DELETED = "deleted"
UNCREATED = "uncreated"  # edits whose task is not on this branch, as after a cherry-pick
IndexRow = list[Any]
Contents = tuple[str, list[int]]  # the ids, and where each one's line starts and the last one ends

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


class Rows(Mapping[str, IndexRow]):
    """The saved rows of one kind of record, in the order of creation, and the fresher ones."""

    def __init__(
        self, text: bytes = b"", contents: Contents = ("", [0]), aside: Mapping[str, IndexRow] = {}
    ) -> None:
        ids, starts = contents
        self._text, self._span = text, slice(starts[0], starts[-1])
        self.saved = dict(zip(ids.split(), starts, strict=False))
        self.fresh = dict(aside)
        self.as_saved = cache(self._parse)

    def __getitem__(self, key: str) -> IndexRow:
        return self.fresh.get(key) or self.as_saved(key)

    def __contains__(self, key: object) -> bool:
        return key in self.saved or key in self.fresh

    def __iter__(self) -> Iterator[str]:
        return chain(self.saved, (key for key in self.fresh if key not in self.saved))

    def __len__(self) -> int:
        return len(self.saved) + sum(key not in self.saved for key in self.fresh)

    def _parse(self, key: str) -> IndexRow:
        start = self.saved[key]
        row: IndexRow = _decode(self._text[start : self._text.index(b"\n", start)].decode())[0]
        return row

    @cached_property
    def all_saved(self) -> list[IndexRow]:
        return list(json.loads(b"[%s]" % self._text[self._span][:-2]))

    def unpack(self) -> None:
        """Make every row a fresh one, so that rows can go or change their order."""
        self.fresh = dict(zip(self.saved, self.all_saved, strict=True)) | self.fresh
        self.saved, self.all_saved = {}, []

    def newcomers(self) -> list[str]:
        """The records that are there and not among the saved ones, in the order of creation."""
        new = ((key, row) for key, row in self.fresh.items() if key not in self.saved)
        return [key for _, key in sorted((row[0], key) for key, row in new if type(row[2]) is list)]

    def is_in_order(self) -> bool:
        """Whether the saved records are still the oldest, and in their order."""
        if any(r[0] != self.as_saved(k)[0] for k, r in self.fresh.items() if k in self.saved):
            return False
        seam = [*islice(reversed(self.saved), 1), *self.newcomers()[:1]]
        return seam == sorted(seam, key=lambda key: (self[key][0], key))

    def packed(self, start: int) -> tuple[bytes, Contents]:
        """The lines of the records that are there, to stand at an offset. It unpacks the rows."""
        self.unpack()
        ids = self.newcomers()
        lines = [f"{_encode(self.fresh[key])},\n" for key in ids]  # ASCII, so a byte a character
        starts = list(accumulate(map(len, lines), initial=start))
        return "".join(lines).encode(), (" ".join(ids), starts)
