"""Reading the tasks and the ledger, and changing them in one atomic step."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from cub.base import times
from cub.base.errors import CubError, MisuseError, warn
from cub.base.files import locked, write_atomic
from cub.base.text import did_you_mean
from cub.store import changes
from cub.store.changes import Change
from cub.store.claims import LiveClaims
from cub.store.index import DELETED, Index, summarise
from cub.store.project import Project
from cub.store.records import ENTRY, MAX_ID_LENGTH, TASK, Entry, Fields, Task

MIN_PARTIAL_ID = 3
MAX_NAMED = 5  # ids or damaged lines in one message


class Store:
    """The project's records at one moment. Readers take no lock: files appear whole."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.live = LiveClaims(project)
        self.notes = self.live.read()
        self.index = Index(project)
        self.staged: dict[tuple[str, str], list[Change]] = defaultdict(list)
        self.tasks: dict[str, Task] = {
            task_id: Task(task_id, summary, self.read) for task_id, summary in self._present(TASK)
        }
        for task_id, note in self.notes.items():
            unseen = note["worktree"] != self.live.worktree and note["file"] not in self.index.files
            if unseen and task_id in self.tasks and not self.tasks[task_id].finished:
                _mark_taken(self.tasks[task_id], note)

    def _present(self, kind: str) -> list[tuple[str, list[Any]]]:
        """Ids and summaries, in the order of creation."""
        rows = sorted((row[0], key, row[2]) for key, row in self.index.rows[kind].items())
        return [(key, summary) for _, key, summary in rows if type(summary) is list]

    @cached_property
    def entries(self) -> list[Entry]:
        entries = [Entry(key, summary, self.read) for key, summary in self._present(ENTRY)]
        return sorted(entries, key=lambda entry: entry.at)

    def history(self, kind: str, record_id: str) -> list[Change]:
        return self.index.history(kind, record_id) + self.staged.get((kind, record_id), [])

    def read(self, kind: str, record_id: str) -> Fields:
        return changes.fold(kind, self.history(kind, record_id))

    def knows(self, kind: str, record_id: str) -> bool:
        """Whether the id was ever used, by a deleted record too."""
        return record_id in self.index.rows[kind] or (kind, record_id) in self.staged

    def is_deleted(self, task_id: str) -> bool:
        return DELETED in self.index.rows[TASK].get(task_id, ())

    def resolve(self, text: str, exact: bool = False) -> Task:
        """The task with this id or, unless `exact`, the only one that starts or ends with it."""
        text = text.strip()
        if text in self.tasks:
            return self.tasks[text]
        if not text:
            raise MisuseError("The task id is empty. `cub task list` shows the ids.")
        if self.is_deleted(text):
            raise CubError(f"Task {text} was deleted.")
        word = text.lower()
        found = [key for key in self.tasks if key.lower() == word]
        partial = not found and len(word) >= MIN_PARTIAL_ID
        if partial:
            found = [
                k for k in self.tasks if k.lower().startswith(word) or k.lower().endswith(word)
            ]
        if len(found) == 1 and not (exact and partial):
            return self.tasks[found[0]]
        raise CubError(self._not_found(text[:MAX_ID_LENGTH], found))

    def _not_found(self, text: str, found: list[str]) -> str:
        if len(found) == 1:
            return f"This needs the full id, and {text} is only a part. Did you mean {found[0]}?"
        if found:
            named = ", ".join(found[:MAX_NAMED]) + (", …" if len(found) > MAX_NAMED else "")
            return f"{text} is ambiguous: it matches {len(found)} tasks ({named}). Give more of it."
        advice = did_you_mean(text, list(self.tasks), cutoff=0.85)
        return f"No task {text}.{advice or ' `cub task list` shows the ids.'}"


def _mark_taken(task: Task, note: Fields) -> None:
    # Work closed in another worktree is still under way here: its code has not been merged.
    task.status, task.elsewhere, task.claimed_at = "in_progress", note, note["at"]
    task.assignee = note.get("assignee") or task.assignee


def load(project: Project) -> Store:
    project.settings  # noqa: B018 - a fault in the settings is reported by whichever command is next
    store = Store(project)
    damage = store.index.damage
    for item in damage[:MAX_NAMED]:
        warn(f"skipped {item}. `cub doctor --fix` sets it aside.")
    if len(damage) > MAX_NAMED:
        warn(f"skipped {len(damage) - MAX_NAMED} more damaged lines.")
    return store


class Edit:
    """Changes that will land together or not at all. `store.tasks` already shows them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.at = times.now()
        self.changes: list[Change] = []
        # Never behind a change that this one saw, however slow this machine's clock is.
        seen = max([store.index.clock, *(note["clock"] for note in store.notes.values())])
        self._clock = max(seen, time.time_ns() // 1000)

    def stage(self, kind: str, record_id: str, op: str, **parts: Any) -> None:
        """Add a change. `parts` are its `set`, `add` and `remove`, and an import's own keys."""
        self._clock += 1
        head = {"v": changes.FORMAT, "kind": kind, "id": record_id, "op": op, "at": self.at}
        change = {**head, "clock": self._clock, **{key: v for key, v in parts.items() if v}}
        if fault := changes.find_fault(change):
            raise CubError(f"Cannot store {record_id}: its {fault} is not valid.")
        self.changes.append(change)
        self.store.staged[kind, record_id].append(change)
        if kind == TASK:
            self._show(record_id)

    def _show(self, task_id: str) -> None:
        before = self.store.tasks.get(task_id)
        summary = summarise(TASK, self.store.read(TASK, task_id))
        if isinstance(summary, str):
            self.store.tasks.pop(task_id, None)
            return
        task = self.store.tasks[task_id] = Task(task_id, summary, self.store.read)
        if before and before.elsewhere and "status" not in self.changes[-1].get("set", {}):
            _mark_taken(task, before.elsewhere)

    def record(self, **fields: Any) -> None:
        """Add a ledger entry."""
        known = {key: value for key, value in fields.items() if value not in (None, "", [], {})}
        self.stage(ENTRY, os.urandom(8).hex(), "record", set={"at": self.at, **known})

    def _commit(self) -> None:
        store, name = self.store, changes.new_file_name(self.at)
        notes = store.live.noted(store.notes, self.changes, name)
        # Notes go first: a crash between the two can hold a task, but never hand it out twice.
        if notes != store.notes:
            store.live.write(notes)
        try:
            write_atomic(store.project.changes / name, changes.encode(self.changes))
        except CubError:
            with suppress(CubError):
                store.live.write(store.notes)
            raise


@contextmanager
def editing(project: Project) -> Iterator[Edit]:
    with locked(LiveClaims(project).lock):
        edit = Edit(load(project))
        yield edit
        if edit.changes:
            edit._commit()
