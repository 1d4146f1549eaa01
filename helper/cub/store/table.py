"""The records of one kind, without reading each on every command.

Most records are as the index saved them, and a few have changed since. So one field of all of them
is a saved column with those few put right.
"""

import os
from collections.abc import Callable, ItemsView, Iterator, Mapping, MutableMapping, ValuesView
from functools import cached_property
from itertools import chain, filterfalse
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from cub.base.files import read_cache, write_cache
from cub.store import records
from cub.store.records import Entry, Task
from cub.store.rows import Rows

Stored = TypeVar("Stored", bound=Task | Entry)
Value = TypeVar("Value")


class Saved(dict[str, Stored]):
    """The records as the index saved them, each made when it is first asked for."""

    def __init__(
        self, rows: Rows, make: Callable[[str, list[Any]], Stored], folder: Path, mark: str
    ) -> None:
        self.rows = rows
        self.folder, self.mark = folder, mark
        self.make = make
        self._columns: dict[str, list[Any]] = {}

    def __missing__(self, key: str) -> Stored:
        return self.setdefault(key, self.make(key, self.rows.as_saved(key)[2]))

    @cached_property
    def whole(self) -> list[Stored]:
        rows = zip(self.rows.saved, self.rows.all_saved, strict=True)
        return [self.get(key) or self.setdefault(key, self.make(key, row[2])) for key, row in rows]

    def column(self, field: str) -> list[Any]:
        if field not in self._columns:
            # Some fields are derived, and other code may derive them otherwise.
            key = [os.stat(records.__file__).st_ctime_ns, self.mark]
            path = self.folder / f"{field}.json"
            if (values := read_cache(path, key)) is None:
                write_cache(path, key, values := [*map(attrgetter(field), self.whole)])
            self._columns[field] = values
        return self._columns[field]


class Records(MutableMapping[str, Stored]):
    """In the order of creation. A record is never altered: another takes its place."""

    def __init__(self, saved: Saved[Stored] | None, changed: Mapping[str, Stored | None]) -> None:
        self._saved = saved
        self._places = {} if saved is None else saved.rows.saved
        self._changed: dict[str, Stored | None] = dict(changed)  # None is gone

    @classmethod
    def load(cls, saved: Saved[Stored]) -> "Records[Stored]":
        rows = saved.rows
        keys = [*(key for key in rows.fresh if key in rows.saved), *rows.newcomers()]
        summaries = ((key, rows.fresh[key][2]) for key in keys)
        return cls(saved, {k: saved.make(k, s) if type(s) is list else None for k, s in summaries})

    @classmethod
    def copy_of(cls, records: Mapping[str, Stored]) -> "Records[Stored]":
        """The records as they are now, whatever edits follow."""
        if isinstance(records, Records):
            return cls(records._saved, records._changed)
        return cls(None, records)

    def __getitem__(self, key: str) -> Stored:
        if self._saved is not None and key not in self._changed:
            return self._saved[key]
        if record := self._changed[key]:
            return record
        raise KeyError(key)

    def __setitem__(self, key: str, record: Stored) -> None:
        self._changed[key] = record

    def __delitem__(self, key: str) -> None:
        self._changed[key] = None

    def __contains__(self, key: object) -> bool:
        return bool(self._changed.get(key, key in self._places))  # type: ignore[call-overload]

    def __iter__(self) -> Iterator[str]:
        gone = {key for key, record in self._changed.items() if not record}
        keys = chain(self._places, [key for key in self._changed if key not in self._places])
        return filterfalse(gone.__contains__, keys) if gone else keys

    def __len__(self) -> int:
        changes = (bool(record) - (key in self._places) for key, record in self._changed.items())
        return len(self._places) + sum(changes)

    def items(self) -> ItemsView[str, Stored]:
        return self._whole().items()

    def values(self) -> ValuesView[Stored]:
        return self._whole().values()

    def _whole(self) -> dict[str, Stored]:
        return self._patched([] if self._saved is None else self._saved.whole, lambda same: same)

    def _patched(self, saved: list[Value], get: Callable[[Stored], Value]) -> dict[str, Value]:
        values = dict(zip(self._places, saved, strict=True))
        for key, record in self._changed.items():
            if record:
                values[key] = get(record)
            else:
                values.pop(key, None)
        return values

    def column(self, field: str) -> dict[str, Any]:
        """One field of every record, which is far cheaper than the records."""
        saved = self._saved.column(field) if self._saved is not None and self._places else []
        return self._patched(saved, attrgetter(field))
