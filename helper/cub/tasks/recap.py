"""What was closed, opened and spent since a commit or a time."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.base.git import git
from cub.store import changes
from cub.store.records import ENTRY, TASK, Entry, Fields, Task
from cub.store.store import Store
from cub.tasks import ledger
from cub.tasks.effort import UNCLEAR
from cub.tasks.lifecycle import standing_elsewhere


class Baseline(NamedTuple):
    at: str = ""
    # The records that a commit holds. Times would not do: a branch is often older than its base.
    ids: set[str] | None = None

    def precedes(self, store: Store, kind: str, record_id: str, at: str | None) -> bool:
        if self.ids is not None and store.knows(kind, record_id):
            if record_id in self.ids:
                return False
            if store.history(kind, record_id)[0]["op"] != "import":  # which brings in old news
                return True
        return (at or "") >= self.at


def ids_in(root: Path, commit: str) -> set[str]:
    ids: set[str] = set()
    if git(root, "ls-tree", commit, "--", ".cub/changes"):
        plain = ("-h", "--text", "--no-color", "--no-line-number", "--no-column")
        for line in git(root, "grep", *plain, "-e", "", commit, "--", ".cub/changes").split("\n"):
            with suppress(changes.DamagedLineError):
                ids.add(changes.parse(line.encode(), commit)["id"])
    return ids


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
    new = (t for t in store.tasks.values() if since.precedes(store, TASK, t.id, t.created_at))
    keys = ("id", "title", "type", "priority", "status")
    opened = [
        {key: getattr(t, key) for key in keys} | {"elsewhere": standing_elsewhere(t)}
        for t in new
        if t.id not in closed
    ]
    return {"closed": list(closed.values()), "opened": opened, "totals": ledger.totals(spent)}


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
