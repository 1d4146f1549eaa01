"""What was closed, opened, changed and spent since a commit or a time."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.base.git import git
from cub.store import changes
from cub.store.index import Index, Located
from cub.store.records import ENTRY, TASK, Entry, Fields, Task
from cub.store.store import Store
from cub.store.travel import UNCLEAR
from cub.tasks import ledger, set_aside
from cub.tasks.differences import between
from cub.tasks.holders import standing_elsewhere

Key = tuple[str, int]  # a line's id and clock


class Baseline(NamedTuple):
    at: str = ""
    # The lines that a commit holds. Times would not do: a branch is often older than its base.
    lines: set[Key] | None = None
    author: str = ""  # whose shared lines count

    def is_news(self, found: Located, at: str | None) -> bool:
        if self.lines is not None:
            if (found.change["id"], found.clock) in self.lines:
                return False
            if found.is_shared:  # which no commit holds, and which has the whole team's work
                return found.change.get("by") == self.author and (at or "") >= self.at
            if found.change["op"] != "import":  # which brings in old news
                return True
        return (at or "") >= self.at

    def untouched(self, index: Index) -> set[str]:
        """The tasks of which the commit holds every line. Most are, and need not be read."""
        if not (lines := self.lines):
            return set()
        return {k for k in index.rows[TASK] if all((k, at) in lines for at in index.clocks(k))}

    def precedes(self, store: Store, kind: str, record_id: str, at: str | None) -> bool:
        found = store.index.locate(kind, record_id) if self.lines is not None else []
        return self.is_news(found[0], at) if found else (at or "") >= self.at


def lines_in(root: Path, commit: str) -> set[Key]:
    if not git(root, "ls-tree", commit, "--", ".cub/changes"):
        return set()
    plain = ("-h", "--text", "--no-color", "--no-line-number", "--no-column")
    found = set()
    for line in git(root, "grep", *plain, "-e", "", commit, "--", ".cub/changes").split("\n"):
        # Checking each line would double the time, and a damaged one matches nothing anyway.
        with suppress(ValueError, RecursionError, TypeError, KeyError):
            change = json.loads(line.removeprefix("\ufeff"))
            found.add((change["id"], change["clock"]))
    return found


def recap(store: Store, since: Baseline) -> Fields:
    spent = [e for e in ledger.finished_work(store) if since.precedes(store, ENTRY, e.id, e.at)]
    by_task: dict[str, list[Entry]] = {}
    for entry in spent:
        by_task.setdefault(entry.task, []).append(entry)
    closed = {
        key: _closed(store.tasks[key], entries)
        for key, entries in by_task.items()
        if key in store.tasks and store.tasks[key].status == "closed"
        if any(entry.outcome != "failed" for entry in entries)
    }
    untouched = since.untouched(store.index)
    tasks = (task for task in store.tasks.values() if task.id not in untouched)
    new = (task for task in tasks if since.precedes(store, TASK, task.id, task.created_at))
    keys = ("id", "title", "type", "priority", "status")
    opened = [
        {key: getattr(t, key) for key in keys} | {"elsewhere": standing_elsewhere(t)}
        for t in new
        if t.id not in closed
    ]
    told = {*closed, *(task["id"] for task in opened)}
    others = (key for key in store.index.rows[TASK] if key not in told and key not in untouched)
    changed = [row for key in others if (row := _changed(store, key, since))]
    touched = {*told, *(row["id"] for row in changed)}
    return {
        "closed": list(closed.values()),
        "opened": opened,
        "changed": changed,
        "questions": [row for row in set_aside.questions(store) if row["id"] in touched],
        "totals": ledger.totals(spent),
    }


def _changed(store: Store, task_id: str, since: Baseline) -> Fields | None:
    """A task that was there before, if it has been edited or deleted."""
    found = store.index.locate(TASK, task_id)
    earlier = [at.change for at in found if not since.is_news(at, str(at.change.get("at")))]
    if len(earlier) in (0, len(found)):
        return None
    old, new = changes.fold(TASK, earlier), store.read(TASK, task_id)
    change = "deleted" if new.get("deleted") else between(old, new)
    is_told = change and old["title"] and not old.get("deleted")
    return {"id": task_id, "title": new["title"], "change": change} if is_told else None


def _closed(task: Task, entries: list[Entry]) -> Fields:
    """The evidence is the last close's. The commits and the cost are those of every attempt."""
    last = next(entry for entry in reversed(entries) if entry.outcome != "failed").fields
    return {
        "id": task.id,
        "title": task.title,
        "acceptance_criteria": task.fields["acceptance_criteria"],
        **{key: last[key] for key in ("outcome", "at", "agent", "summary", "verified", "files")},
        "commits": [commit for entry in entries for commit in entry.fields["commits"]],
        UNCLEAR: last["extra"].get(UNCLEAR, []),
        **{key: last["extra"].get(key) for key in ("verification", "proof", "tests_removed")},
        "cost_usd": ledger.totals(entries)["cost_usd"],
    }
