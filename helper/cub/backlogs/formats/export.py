"""cub's own export: one line a task, with every stored field and the task's ledger entries."""

import json
from collections import defaultdict
from collections.abc import Iterator

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError
from cub.store.changes import FORMAT, fits
from cub.store.records import ENTRY_FIELDS, TASK_FIELDS, Fields
from cub.store.store import Store

NAME = "cub export"
MARK = "cub_export"
_TIMES = [key for key in TASK_FIELDS if key.endswith(("_at", "_until"))]


def lines(store: Store) -> Iterator[str]:
    entries = defaultdict(list)
    # The ledger outlives tasks. An entry names its task, so any line can carry one that has none.
    last = next(reversed(list(store.tasks)), None)
    for entry in store.entries:
        stored = entry.as_json()
        del stored["proof"]  # `extra` has it
        entries[entry.task if entry.task in store.tasks else last].append(stored)
    records = [
        {
            "id": task.id,
            **{key: task.fields[key] for key in TASK_FIELDS},
            "ledger": entries[task.id],
        }
        for task in store.tasks.values()
    ]
    for record in records or [{"ledger": ledger} for ledger in entries.values()]:
        yield json_line({**record, MARK: FORMAT})


def json_line(record: Fields) -> str:
    # Escaped, a control character cannot act on a terminal nor split the line in an editor.
    text = json.dumps(record, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(record)


def recognises(source: BacklogFile) -> bool:
    return any(MARK in record for record in source.objects)


def read(source: BacklogFile, backlog: Backlog) -> None:
    for place, record in backlog.objects(source.records):
        if (version := record.pop(MARK, FORMAT)) != FORMAT:
            raise CubError(f"{place}: format version {version!r} needs a newer cub. Upgrade cub.")
        with backlog.reading(place):
            task_id = (
                None if record.keys() == {"ledger"} else take.identifier(record.pop("id", None))
            )
            entries = ((f"{place}, ledger", entry) for entry in take.items(record, "ledger"))
            for where, entry in backlog.objects(entries):
                with backlog.reading(where):
                    key = take.identifier(entry.pop("id", None))
                    backlog.entries[key] = _checked({"task": task_id} | entry, ENTRY_FIELDS)
            if task_id:
                fields = _checked(_as_stored(backlog, task_id, record), TASK_FIELDS)
                backlog.add(task_id, fields, versions=True)


def _as_stored(backlog: Backlog, task_id: str, record: Fields) -> Fields:
    """An export may have been edited by hand since."""
    fields = {"title": take.text(record, "title").strip() or take.UNTITLED}
    status = backlog.status_fields(task_id, record.pop("status", None), {})
    read: Fields = {
        "status": status["status"],
        "priority": backlog.priority(task_id, record),
        **{k: backlog.links(task_id, take.texts(record, k)) for k in ("parents", "depends_on")},
        **{key: backlog.moment(task_id, record, key) for key in _TIMES},
    }
    return status | record | fields | read


def _checked(record: Fields, known: Fields) -> Fields:
    for key in known:
        if key in record and not fits(key, record[key]):
            raise CubError(f"{key} cannot be {repr(record[key])[:60]}.")
    unknown = {key: record.pop(key) for key in list(record) if key not in known}
    return record | {"extra": record.get("extra", {}) | unknown}
