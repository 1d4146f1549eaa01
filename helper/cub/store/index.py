"""A cache of the change files: each record's summary, and where its changes are.

Every load compares it with the files' sizes and change times, and folds again just the records
that a new, altered or vanished file touches. So a pull or a checkout costs what it changed.
A journal of the shared backlog goes by its whole path and its size, and is read on as it grows.
"""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from cub.base import links
from cub.base.errors import CubError
from cub.base.files import read_cache_bytes, write_atomic, write_cache_bytes
from cub.store import changes
from cub.store.changes import Change, DamagedLineError
from cub.store.project import Project
from cub.store.records import ENTRY, ENTRY_SUMMARY, TASK, TASK_SUMMARY, Fields
from cub.store.rows import DELETED, UNCREATED, IndexRow, Rows
from cub.store.shared import Shared, read_batches

SUMMARIES = {TASK: TASK_SUMMARY, ENTRY: ENTRY_SUMMARY}
CACHE_KEY = ["index", 8, TASK_SUMMARY, ENTRY_SUMMARY]
# Saving an index costs more than reading a few changes again on each load: this many, and one
# more for every so many tasks.
SAVE_AFTER, TASKS_FOR_A_CHANGE = 50, 200
MAX_ATTEMPTS = 100
REPEAT = "="  # after the place of a shared line that the checkout has too, which need not be read
_DEFERRAL = TASK_SUMMARY.index("defer_until")


class Located(NamedTuple):
    """A change and its line."""

    clock: int
    name: str
    offset: int
    length: int
    change: Change

    @property
    def is_shared(self) -> bool:
        return os.path.isabs(self.name)

    def order(self) -> tuple[int, str, int]:
        """Shared lines reach each clone in another order, so their place must decide nothing."""
        if self.is_shared:
            return self.clock, f"~{self.change.get('at')}{self.change.get('by')}", self.length
        return self.clock, self.name, self.offset


class Damage(NamedTuple):
    name: str  # of the file, below the changes folder
    line: int
    reason: str

    def __str__(self) -> str:
        return f".cub/changes/{self.name}:{self.line}: {self.reason}"


class MovedError(CubError):
    """A change file was joined with others, or taken away by git, during a read."""

    def __init__(self) -> None:
        super().__init__(".cub/changes changed while it was being read. Try again.")


def announce_removal(project: Project) -> None:
    """Call this between writing a file and deleting those that it replaces.

    A listing that is under way could miss both. It sees this mark change, and starts again.
    """
    write_atomic(project.cache / "removal", os.urandom(8).hex(), durable=False)


def _last_removal(project: Project) -> bytes:
    try:
        return (project.cache / "removal").read_bytes()
    except OSError:
        return b""


class Index:
    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, project.changes
        self._newer: Index | None = None
        for _ in range(MAX_ATTEMPTS):
            with suppress(FileNotFoundError, MovedError):
                self._load()
                return
        raise MovedError

    def _load(self) -> None:
        text = read_cache_bytes(self.project.cache / "index.json", CACHE_KEY)
        saved = text and json.loads(text[text.rfind(b"\n") + 1 :])
        mark = _last_removal(self.project)
        found = _signatures(self.folder) | Shared(self.project).sizes()
        if mark != _last_removal(self.project):
            raise MovedError
        if not saved or len(saved["names"]) > 2 * len(found) + SAVE_AFTER:  # most are gone
            saved = {"files": {}, "names": [], "damage": [], "clock": 0, "tail": [], "mark": ""}
        self.twins: list[str] = saved.get("twins", [])  # ids that two clones may both have drawn
        self.files: dict[str, int] = saved["files"]  # name -> signature
        self.names: list[str] = saved["names"]  # a file's number is its position here
        self.clock: int = saved["clock"]
        self.tail: list[Any] = saved["tail"]  # the newest small file's name, size and checksum
        self.damage = [Damage(*item) for item in saved["damage"]]
        self._open(text, saved)
        if found != self.files and self._refresh(found):
            self._save()

    def _open(self, text: bytes, saved: Fields) -> None:
        self.mark: str = saved["mark"]  # of these saved rows, and of no others
        self.rows = {kind: Rows(text, *saved.get(kind, ())) for kind in SUMMARIES}

    def _save(self) -> None:
        text, kept = b"", ("files", "names", "damage", "clock", "tail", "twins")
        saved = {key: getattr(self, key) for key in kept} | {"mark": os.urandom(8).hex()}
        for kind, rows in self.rows.items():
            lines, contents = rows.packed(len(text))
            text += lines
            saved[kind] = contents, {k: r for k, r in rows.fresh.items() if _stays_fresh(kind, r)}
        text += json.dumps(saved, separators=(",", ":")).encode()
        write_cache_bytes(self.project.cache / "index.json", CACHE_KEY, text)
        self._open(text, saved)

    def _follow_tail(self, found: dict[str, int]) -> dict[str, int]:
        """Where to go on reading, in a file that took over the last one and added to it."""
        name, size, checksum = self.tail or ("", 0, 0)
        heirs = [] if name in found or not name else sorted(found.keys() - self.files.keys())[-1:]
        for heir in heirs if name in self.files and not self.damage else ():
            with open(self.folder / heir, "rb") as file:
                if heir not in self.names and crc32(file.read(size)) == checksum:
                    self.names[self.names.index(name)] = heir
                    del self.files[name]
                    return {heir: size}
        return {}

    def _refresh(self, found: dict[str, int]) -> bool:
        """Catch up with the files, and say whether that was enough work to be worth saving."""
        starts = self._follow_tail(found)
        for name in filter(os.path.isabs, found.keys() & self.files.keys()):
            if found[name] > self.files[name]:
                starts[name] = self.files.pop(name)
        touched: dict[tuple[str, str], list[Located]] = defaultdict(list)
        if gone := {name for name, mark in self.files.items() if found.get(name) != mark}:
            touched.update({key: [] for key in self._forget(gone)})
        numbers = {name: number for number, name in enumerate(self.names)}
        # Newest first, since that is the one which a writer may be about to replace.
        fresh_names = sorted((n for n in found if self.files.get(n) != found[n]), reverse=True)
        if newest := next((n for n in fresh_names if re.search(changes.WRITTEN_NAME, n)), None):
            with open(self.folder / newest, "rb") as file:
                content = file.read(changes.MAX_OPEN_BYTES)
            if len(content) < changes.MAX_OPEN_BYTES:
                self.tail = [newest, len(content), crc32(content)]
        for name in fresh_names:
            if name not in numbers:
                numbers[name] = len(self.names)
                self.names.append(name)
            for at in self._scan(name, starts.get(name, 0), found[name]):
                touched[at.change["kind"], at.change["id"]].append(at)
        self.files = found
        self.damage.sort()
        for (kind, record_id), fresh in touched.items():
            self._fold_row(kind, record_id, fresh, numbers)
        # Forgetting and sorting go through every row, which is too slow to repeat.
        is_upset = bool(gone) or not all(rows.is_in_order() for rows in self.rows.values())
        most = SAVE_AFTER + len(self.rows[TASK].saved) // TASKS_FOR_A_CHANGE
        return is_upset or sum(map(len, touched.values())) >= most

    def _forget(self, gone: set[str]) -> list[tuple[str, str]]:
        """Drop the places in these files, and return the records that had one."""
        self.damage = [item for item in self.damage if item.name not in gone]
        self.tail = []
        numbers = {str(number) for number, name in enumerate(self.names) if name in gone}
        touched = []
        for kind, rows in self.rows.items():
            rows.unpack()
            for record_id, row in rows.fresh.items():
                places = row[1].split()
                kept = [place for place in places if place.partition(":")[0] not in numbers]
                if len(kept) < len(places):
                    row[1] = " ".join(kept)
                    touched.append((kind, record_id))
        return touched

    def _scan(self, name: str, start: int, signature: int) -> Iterator[Located]:
        path, is_journal = self.folder / name, os.path.isabs(name)
        skipped = start if is_journal else 0
        file = BytesIO(read_batches(path, start, signature)) if is_journal else path.open("rb")
        with file:
            for number, offset, line in changes.lines_of(file):
                if skipped + offset < start:
                    continue
                try:
                    change = changes.parse(line, f"{_shown(name)}:{number}")
                except DamagedLineError as error:
                    self.damage += [] if is_journal else [Damage(name, number, str(error))]
                    continue
                self.clock = max(self.clock, change["clock"])
                yield Located(change["clock"], name, skipped + offset, len(line), change)

    def _fold_row(
        self, kind: str, record_id: str, fresh: list[Located], numbers: dict[str, int]
    ) -> None:
        located = sorted(
            self._located(kind, record_id, with_repeats=True) + fresh, key=Located.order
        )
        rows = self.rows[kind].fresh
        if not located:
            del rows[record_id]
            return
        places = " ".join(
            f"{numbers[at.name]}:{at.offset}:{at.length}:{at.clock}" + REPEAT * _repeats(at, before)
            for at, before in zip(located, [None, *located], strict=False)
        )
        history = [at.change for at in located]
        fields = changes.fold(kind, history)
        if len(history) > 1 and changes.twins_in(history) and record_id not in self.twins:
            self.twins.append(record_id)
        moved = next((c["clock"] for c in reversed(history) if changes.settles_status(c)), 0)
        rows[record_id] = [located[0].clock, places, summarise(kind, fields), moved]

    def status_clock(self, task_id: str) -> int:
        row = self.rows[TASK].get(task_id)
        return int(row[3]) if row else 0

    def clocks(self, task_id: str) -> list[int]:
        """Those of a task's changes, without reading any."""
        places = self.rows[TASK][task_id][1].split()
        return [int(place.rstrip(REPEAT).rpartition(":")[2]) for place in places]

    def file_of(self, kind: str, record_id: str) -> tuple[int, str]:
        """The clock and the file of a record's last change."""
        clock, name, *_ = self.locate(kind, record_id)[-1]
        return clock, _shown(name)

    def locate(self, kind: str, record_id: str) -> list[Located]:
        """A record's changes as they were at the load, although their files be joined since."""
        for _ in range(MAX_ATTEMPTS):
            try:
                located = (self._newer or self)._located(kind, record_id)
            except MovedError:
                self._newer = Index(self.project)
                continue
            if not self._newer:
                return located
            if record_id not in self.rows[kind]:
                return []
            if known := [item for item in located if item.clock <= self.clock]:
                return known
            break
        raise MovedError

    def _located(self, kind: str, record_id: str, with_repeats: bool = False) -> list[Located]:
        located = []
        row = self.rows[kind].get(record_id)
        for place in row[1].split() if row else ():
            if place.endswith(REPEAT) and not with_repeats:
                continue
            number, offset, length, clock = map(int, place.rstrip(REPEAT).split(":"))
            name = self.names[number]
            change = _reread(os.path.join(self.folder, name), offset, length)
            if change.get("id") != record_id:
                raise MovedError
            located.append(Located(clock, name, offset, length, change))
        return located

    def history(self, kind: str, record_id: str) -> list[Change]:
        """A record's changes, in the order in which they fold."""
        return [at.change for at in self.locate(kind, record_id)]


def _repeats(at: Located, before: Located | None) -> bool:
    if not (before and at.is_shared and (at.clock, at.length) == (before.clock, before.length)):
        return False
    return all(at.change.get(key) == before.change.get(key) for key in ("op", "at", "by", "origin"))


def _shown(name: str) -> str:
    return os.path.join(".cub/changes", name)


def summarise(kind: str, fields: Fields) -> list[Any] | str:
    if fields.get("deleted"):
        return DELETED
    if not fields["title" if kind == TASK else "task"]:
        return UNCREATED
    return [fields[key] for key in SUMMARIES[kind]]


def _stays_fresh(kind: str, row: IndexRow) -> bool:
    """A record that is not there has no line, and a deferral runs out without any change."""
    return type(row[2]) is str or (kind == TASK and bool(row[2][_DEFERRAL]))


def _reread(path: str, offset: int, length: int) -> Change:
    """A line that a scan has checked. Nothing, if its file has been altered since."""
    try:
        with open(path, "rb", buffering=0) as file:
            line = os.pread(file.fileno(), length, offset)
        return dict(json.loads(line.decode().removeprefix("\ufeff")))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def _signatures(top: Path) -> dict[str, int]:
    """Each change file, with a number that any write to it alters."""
    found = {}
    folders = [""] if top.is_dir() else []
    while folders:
        folder = folders.pop()
        # Through a descriptor, the kernel need not walk the whole path again for each file.
        descriptor = os.open(top / folder, os.O_RDONLY)
        try:
            for entry in os.scandir(descriptor):
                if entry.is_symlink():
                    links.inside(top / folder / entry.name, top.parent.parent)
                if entry.name.endswith(changes.SUFFIX) and entry.is_file():
                    stat = entry.stat()
                    found[folder + entry.name] = stat.st_ctime_ns + stat.st_size
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
        finally:
            os.close(descriptor)
    return found
