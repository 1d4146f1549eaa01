"""cub's own export: one line a task, with every stored field and the task's ledger entries."""

import json
from collections import defaultdict
from collections.abc import Iterator

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog, Records
from cub.base.errors import CubError
from cub.store.changes import FORMAT, fits
from cub.store.records import ENTRY_FIELDS, TASK_FIELDS, Fields
from cub.store.store import Store
from cub.tasks import values

MARK = "cub_export"


def lines(store: Store) -> Iterator[str]:
    entries = defaultdict(list)
    # The ledger outlives tasks. An entry names its task, so any line can carry one that has none.
    last = next(reversed(store.tasks), None)
    for entry in store.entries:
        entries[entry.task if entry.task in store.tasks else last].append(entry.as_json())
    records = [
        {
            "id": task.id,
            **{key: task.fields[key] for key in TASK_FIELDS},
            "ledger": entries[task.id],
        }
        for task in store.tasks.values()
    ]
    for record in records or [{"ledger": ledger} for ledger in entries.values()]:
        line = {**record, MARK: FORMAT}
        # Escaped, a control character cannot act on a terminal nor split the line in an editor.
        text = json.dumps(line, ensure_ascii=False)
        yield text if text.isprintable() else json.dumps(line)


def read(records: Records) -> Backlog:
    backlog = Backlog("cub export")
    for place, record in records:
        with take.naming(place):
            version = record.pop(MARK, FORMAT)
            if version != FORMAT:
                raise CubError(f"format version {version!r} needs a newer cub. Upgrade cub.")
            task_id = (
                None if record.keys() == {"ledger"} else take.identifier(record.pop("id", None))
            )
            for entry in take.items(record, "ledger"):
                if not isinstance(entry, dict):
                    raise CubError("a ledger entry must be an object.")
                key = take.identifier(entry.pop("id", None))
                backlog.entries[key] = _checked({"task": task_id} | entry, ENTRY_FIELDS)
            if task_id:
                backlog.add(task_id, _checked(_as_stored(backlog, task_id, record), TASK_FIELDS))
    return backlog


def _as_stored(backlog: Backlog, task_id: str, record: Fields) -> Fields:
    """An export may have been edited by hand since."""
    fields = {"title": take.text(record, "title").strip() or take.UNTITLED}
    status = backlog.status_fields(task_id, record.pop("status", None), {})
    read: Fields = {
        "status": status["status"],
        "priority": take.priority(record, TASK_FIELDS["priority"]),
        **{key: take.ids(record, key) for key in ("parents", "depends_on")},
        **{key: values.moment(record.get(key)) for key in TASK_FIELDS if key.endswith("_at")},
    }
    return status | record | fields | read


def _checked(record: Fields, known: Fields) -> Fields:
    for key in known:
        if key in record and not fits(key, record[key]):
            raise CubError(f"{key} cannot be {repr(record[key])[:60]}.")
    unknown = {key: record.pop(key) for key in list(record) if key not in known}
    return record | {"extra": record.get("extra", {}) | unknown}
