"""Putting a backlog into the store, for the first time or again.

An import is a three-way merge. The base is what earlier imports from the same source said, so a
field that did not change there keeps its local edits.
"""

from collections import Counter

from cub.backlogs.backlog import Backlog, is_older, is_same_task
from cub.store.changes import LIST_FIELDS, fold
from cub.store.records import ENTRY, ENTRY_FIELDS, TASK, TASK_FIELDS, Fields
from cub.store.store import Edit
from cub.tasks.edits import LINKS

OUTCOMES = ("added", "updated", "deleted", "unchanged")
_WITH_STATUS = ("status", "resolution", "closed_at", "close_reason", "claimed_at", "claim_commit")


def merge(edit: Edit, backlog: Backlog) -> Fields:
    """Stage what is new in the backlog, and return how many tasks met which outcome."""
    _rename_namesakes(edit, backlog)
    # A first import is older than any edit. Otherwise, importing one file on two branches would
    # undo the edits of the branch that did it first. Its small clocks keep the file's order.
    start = len(edit.store.index.rows[TASK]) + len(edit.changes) + 1
    outcomes = Counter(
        _merge_task(edit, backlog, task_id, clock)
        for clock, task_id in enumerate(backlog.tasks, start)
    )
    for task_id in sorted(backlog.tombstones - backlog.tasks.keys()):
        if task_id in edit.store.tasks and _base(edit, backlog.source, task_id):
            edit.stage(TASK, task_id, "reimport", source=backlog.source, set={"deleted": True})
            outcomes["deleted"] += 1
    entries = {key: e for key, e in backlog.entries.items() if not edit.store.knows(ENTRY, key)}
    for key, entry in entries.items():
        edit.stage(ENTRY, key, "import", source=backlog.source, set=_given(entry, ENTRY_FIELDS))
    return {**{key: outcomes[key] for key in OUTCOMES}, "ledger_entries": len(entries)}


def _given(fields: Fields, defaults: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value != defaults[key]}


def _base(edit: Edit, source: str, task_id: str) -> Fields | None:
    history = [c for c in edit.store.history(TASK, task_id) if c.get("source") == source]
    said = [c | {"set": c["base"], "add": {}, "remove": {}} if "base" in c else c for c in history]
    return fold(TASK, said) if said else None


def _nearest_version(edit: Edit, task_id: str, theirs: Fields) -> Fields:
    """For want of a base: of all that the task has been here, what theirs is most like."""

    def distance(version: Fields) -> tuple[bool, int]:
        differing = [key for key in TASK_FIELDS if version[key] != theirs[key]]
        return "updated_at" in differing, len(differing)

    history = edit.store.history(TASK, task_id)
    return min((fold(TASK, history[:end]) for end in range(len(history), 0, -1)), key=distance)


def _rename_namesakes(edit: Edit, backlog: Backlog) -> None:
    """A different task from another source, under an id that is taken, gets a suffix."""
    renamed = {}
    for task_id in backlog.tasks.keys() & edit.store.tasks.keys():
        ours = edit.store.tasks[task_id].fields
        if not is_same_task(ours, backlog.tasks[task_id]) and not _base(
            edit, backlog.source, task_id
        ):
            renamed[task_id] = f"{task_id}-{backlog.source.split()[0].lower()}"
    if renamed:
        backlog.tasks = {renamed.get(key, key): fields for key, fields in backlog.tasks.items()}
        for fields in backlog.tasks.values():
            fields.update({key: [renamed.get(i, i) for i in fields[key]] for key in LINKS})
    for old, new in sorted(renamed.items()):
        backlog.remarks.append(f"{old} is another task here, so this one is {new}.")


def _merge_task(edit: Edit, backlog: Backlog, task_id: str, clock: int) -> str:
    source, theirs = backlog.source, backlog.tasks[task_id]
    if edit.store.is_deleted(task_id):
        return "unchanged"
    if task_id not in edit.store.tasks:
        given = _given(theirs, TASK_FIELDS)
        edit.stage(TASK, task_id, "import", source=source, clock=clock, set=given)
        return "added"
    known = _base(edit, source, task_id)
    base = known or _nearest_version(edit, task_id, theirs)
    parts = _difference(base, theirs)
    if not any(parts.values()):
        return "unchanged"
    if is_older(theirs, base):
        backlog.remarks.append(f"{task_id} was left alone: its updated_at is older in this file.")
        return "unchanged"
    edit.stage(TASK, task_id, "reimport", source=source, base=None if known else theirs, **parts)
    return "updated"


def _difference(base: Fields, theirs: Fields) -> dict[str, Fields]:
    parts: dict[str, Fields] = {"set": {}, "add": {}, "remove": {}}
    for key in (key for key in TASK_FIELDS if base[key] != theirs[key]):
        if key not in LIST_FIELDS:
            parts["set"].update(
                {k: theirs[k] for k in (_WITH_STATUS if key == "status" else [key])}
            )
            continue
        for part, after, before in (("add", theirs, base), ("remove", base, theirs)):
            if items := [item for item in after[key] if item not in before[key]]:
                parts[part][key] = items
    return parts
