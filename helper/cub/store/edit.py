"""Changing the tasks and the ledger in one atomic step."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from cub.base import times
from cub.base.errors import CubError, notify
from cub.base.files import locked, write_atomic
from cub.base.git import user_name
from cub.base.text import first_few
from cub.store import changes, joining, travel
from cub.store.changes import Change
from cub.store.claims import LiveClaims
from cub.store.project import Project
from cub.store.records import ENTRY, TASK, Fields
from cub.store.store import Store, load

STEP = 4  # between clocks, which leaves room for a line just before or after another


class Edit:
    """Changes that will land together or not at all. `store.tasks` already shows them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.at = times.now()
        self.changes: list[Change] = []
        self.holds: dict[str, Fields] = {}
        self._clock = time.time_ns() // 1000
        seen = max([store.index.clock, *(event["clock"] for event in store.events.values())])
        self._is_behind = seen >= self._clock

    @cached_property
    def author(self) -> str:
        return user_name(self.store.project.root)

    def _next_clock(self, kind: str, record_id: str) -> int:
        """Above all that this record has seen. A wrong clock does not spread to other records."""
        self._clock += STEP
        if not self._is_behind:
            return self._clock
        store = self.store
        event = store.events.get(record_id, {"clock": 0})
        seen: int = max(item["clock"] for item in (event, *store.history(kind, record_id)))
        # A random step, or two branches that follow one clock would tie.
        clock = max(self._clock, seen + STEP + int.from_bytes(os.urandom(2), "big"))
        if clock >= changes.MAX_CLOCK:
            ours = seen > event["clock"]
            where = store.index.file_of(kind, record_id)[1] if ours else event.get("branch")
            raise CubError(
                f"No edit can follow the last one of {record_id}: its clock is {seen}. "
                f"Lower that number in {where or event['path']}."
            )
        return clock

    def stage(self, kind: str, record_id: str, op: str, **parts: Any) -> None:
        """Add a change. `parts` are its `set`, `add` and `remove`, and an import's own keys."""
        clock = self._next_clock(kind, record_id)
        head = {"v": changes.FORMAT, "kind": kind, "id": record_id, "op": op, "at": self.at}
        head |= {"clock": clock, "by": self.author}
        if born := kind == TASK and self.store.birth(record_id):
            head["born"] = born  # which of two tasks is meant, should they have drawn one id
        if op == "claim" and self.store.shared.is_on:
            head[changes.UNCONFIRMED] = True
        change = head | {key: value for key, value in parts.items() if value}
        if fault := changes.find_fault(change):
            raise CubError(f"Cannot store {record_id}: its {fault} is not valid.")
        self.changes.append(change)
        self.store.staged[kind, record_id].append(change)
        if kind == TASK:
            self.store.show(change)

    def adopt(self, others: Iterable[Change]) -> None:
        """Store lines of another branch here too. After a merge, a repeated line counts once."""
        self.changes += self.store.include(others)

    def hold(self, task_id: str, holder: str, assignee: str, branch: str) -> None:
        """Claim a task at once for every worktree, this one too, without a change file."""
        claim = {"state": "claimed", "assignee": assignee, "clock": self._next_clock(TASK, task_id)}
        place = {"worktree": holder, "path": "", "branch": branch}
        self.holds[task_id] = {"task": task_id, "at": self.at, **claim, **place}

    def claims(self) -> list[Fields]:
        """What the edit claims, as live notes."""
        notes = self.store.live.noted({}, [c for c in self.changes if c["op"] == "claim"], "", "")
        return [*notes.values(), *self.holds.values()]

    def confirm(self, draft: "Edit") -> None:
        """Take over an edit whose claims the remote has granted."""
        for change in draft.changes:
            change.pop(changes.UNCONFIRMED, None)
        self.adopt(draft.changes)
        self.holds |= draft.holds

    def record(self, **fields: Any) -> None:
        """Add a ledger entry."""
        known = {key: value for key, value in fields.items() if value not in (None, "", [], {})}
        self.stage(ENTRY, os.urandom(8).hex(), "record", set={"at": self.at, **known})

    def _commit(self) -> None:
        store, name = self.store, changes.new_file_name(self.at)
        staying, travelling = self.changes, list[Change]()
        if store.shared.is_on:
            staying, travelling = travel.part(self.changes, store.live.branch)
        joined = joining.open_file(store.project, store.index, name) if staying else None
        earlier, content = joined or ("", b"")
        notes = store.live.noted(store.notes, self.changes, name, earlier) | self.holds
        # Notes go first: a crash between the two can hold a task, but never hand it out twice.
        if notes != store.notes:
            store.live.write(notes)
        try:
            if staying:
                write_atomic(store.project.changes / name, content + changes.encode(staying))
            if travelling:
                store.shared.send(travelling)
        except CubError:
            with suppress(CubError, OSError):
                (store.project.changes / name).unlink(missing_ok=True)
                store.live.write(store.notes)
            raise
        if travelling and (closed := [c["id"] for c in staying if c["op"] == "close"]):
            notify(
                f"Commit .cub/changes with the code for {first_few(closed)}. "
                "Until that reaches them, others see it as done and awaiting a merge."
            )
        if earlier:
            with suppress(CubError, OSError):  # the edit is stored, and that only leaves a copy
                joining.remove(store.project, earlier, name)


@contextmanager
def editing(project: Project) -> Iterator[Edit]:
    with locked(LiveClaims(project).lock):
        edit = Edit(load(project))
        yield edit
        if edit.changes or edit.holds:
            edit._commit()
