"""Putting a backlog into the store, for the first time or again.

An import is a three-way merge. The base is what earlier imports from the same source said, so a
field that did not change there keeps its local edits.
"""

from collections import Counter

from cub.backlogs.backlog import Backlog, is_older
from cub.backlogs.identity import Identity
from cub.store.changes import LIST_FIELDS, fold
from cub.store.edit import Edit
from cub.store.records import ENTRY, ENTRY_FIELDS, TASK, TASK_FIELDS, Fields, is_due
from cub.tasks.edits import LINKS

OUTCOMES = ("added", "updated", "deleted", "unchanged")
_WITH_STATUS = (
    "status", "resolution", "closed_at", "close_reason", "claimed_at", "claim_commit", "defer_until"
)  # fmt: skip


def merge(edit: Edit, backlog: Backlog, origin: str) -> Fields:
    """Stage what is new in the backlog, and return how many tasks met which outcome."""
    identity = Identity(edit.store, backlog, origin)
    ids = identity.ids
    # A first import is older than any edit. Otherwise, importing one file on two branches would
    # undo the edits of the branch that did it first. Its small clocks keep the file's order.
    start = len(edit.store.index.rows[TASK]) + len(edit.changes) + 1
    head = {"source": backlog.source, "origin": origin}
    outcomes: Counter[str] = Counter()
    for clock, (task_id, fields) in enumerate(backlog.tasks.items(), start):
        key = ids[task_id]
        theirs = _awake(fields) | {link: identity.targets(key, fields[link]) for link in LINKS}
        if key in edit.store.tasks:
            earlier = identity.earlier.get(key)
            outcomes[_update(edit, backlog, key, theirs, earlier and earlier.said, head)] += 1
        elif edit.store.is_deleted(key):
            outcomes["unchanged"] += 1
        else:
            edit.stage(TASK, key, "import", **head, clock=clock, set=_given(theirs, TASK_FIELDS))
            outcomes["added"] += 1
    present = set(ids.values())
    for task_id, created in sorted(backlog.tombstones.items()):
        if (buried := identity.buried(task_id, created)) and buried not in present:
            edit.stage(TASK, buried, "reimport", **head, set={"deleted": True})
            outcomes["deleted"] += 1
    entries = {key: e for key, e in backlog.entries.items() if not edit.store.knows(ENTRY, key)}
    for key, entry in entries.items():
        entry = entry | {"task": ids.get(entry["task"], entry["task"])}
        edit.stage(ENTRY, key, "import", source=backlog.source, set=_given(entry, ENTRY_FIELDS))
    unfinished = [key for key, task in edit.store.tasks.items() if not task.finished]
    _remark_on_void_waits(edit, backlog, [key for key in unfinished if key in present])
    were_there = {k for k, e in identity.earlier.items() if k in identity.kin or e.origin == origin}
    gone = set() if backlog.is_part else were_there - present
    return {
        **{key: outcomes[key] for key in OUTCOMES},
        "ledger_entries": len(entries),
        "gone": [key for key in unfinished if key in gone],
    }


def _remark_on_void_waits(edit: Edit, backlog: Backlog, ids: list[str]) -> None:
    """In some trackers these hold a task for good."""
    tasks = edit.store.tasks
    for key in ids:
        for other in (parent for parent in tasks[key].parents if parent not in tasks):
            backlog.remark(key, f"is not under {other}, its parent: no such task.")
        for other in tasks[key].depends_on:
            if other not in tasks:
                backlog.remark(key, f"is not held by {other}, which it waits on: no such task.")
            elif tasks[other].resolution == "cancelled" and tasks[key].status != "deferred":
                backlog.remark(key, f"is not held by {other}, which it waits on: it is cancelled.")


def _given(fields: Fields, defaults: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value != defaults[key]}


def _awake(fields: Fields) -> Fields:
    """Time passing is no change in the file."""
    due = is_due(fields["status"], fields["defer_until"])
    return fields | {"status": "open", "defer_until": None} if due else fields


def _nearest_version(edit: Edit, task_id: str, theirs: Fields) -> Fields:
    """For want of a base: of all that the task has been here, what theirs is most like."""

    def distance(version: Fields) -> tuple[bool, int]:
        differing = [key for key in TASK_FIELDS if version[key] != theirs[key]]
        return "updated_at" in differing, len(differing)

    history = edit.store.history(TASK, task_id)
    return min((fold(TASK, history[:end]) for end in range(len(history), 0, -1)), key=distance)


def _update(
    edit: Edit, backlog: Backlog, task_id: str, theirs: Fields, known: Fields | None, head: Fields
) -> str:
    base = _awake(known or _nearest_version(edit, task_id, theirs))
    if backlog.unsaid:
        unsaid = backlog.unsaid - {"type"} if theirs["type"] != "task" else backlog.unsaid
        theirs = theirs | {key: base[key] for key in unsaid}  # a label can give a type too
        theirs["extra"] = base["extra"] | theirs["extra"]
    said = theirs
    if not known and not theirs["created_at"] and base["created_at"]:
        # Only a mention, as when a list of stories names a tracker's tasks. It erases nothing.
        theirs = base | _given(theirs, TASK_FIELDS)
    if not known:
        theirs = theirs | {"extra": base["extra"] | theirs["extra"]}
    is_taken = edit.store.tasks[task_id].status in ("in_progress", "closed")
    if is_taken and {base["status"], theirs["status"]} == {"open", "deferred"}:
        theirs = theirs | {key: base[key] for key in _WITH_STATUS}  # putting off undoes no work
    parts = _difference(base, theirs)
    if not any(parts.values()):
        return "unchanged"
    if is_older(theirs, base):
        backlog.remark(task_id, "was left alone: its updated_at is older in this file.")
        return "unchanged"
    if base["title"] != theirs["title"] and not theirs["created_at"]:
        backlog.remark(task_id, f"was taken for a rewording of {base['title'][:60]!r}.")
    extra = edit.store.tasks[task_id].fields["extra"]
    foreign = {key: extra[key] for key in extra if key not in base["extra"]}
    if "extra" in parts["set"]:  # it is set whole, and other sources have keys in it too
        parts["set"]["extra"] = foreign | theirs["extra"]
    edit.stage(TASK, task_id, "reimport", **head, base=(foreign or not known) and said, **parts)
    return "updated"


def _difference(base: Fields, theirs: Fields) -> dict[str, Fields]:
    parts: dict[str, Fields] = {"set": {}, "add": {}, "remove": {}}
    for key in (key for key in TASK_FIELDS if base[key] != theirs[key]):
        if key not in LIST_FIELDS:
            parts["set"] |= {k: theirs[k] for k in (_WITH_STATUS if key == "status" else [key])}
            continue
        for part, after, before in (("add", theirs, base), ("remove", base, theirs)):
            if items := [item for item in after[key] if item not in before[key]]:
                parts[part][key] = items
    return parts
