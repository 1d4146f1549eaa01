"""Classic cub's `.cub/tasks.jsonl` and `.cub/ledger/index.jsonl`."""

from hashlib import sha256

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog, Records
from cub.store.records import Fields
from cub.tasks import values

SOURCE = "classic cub"
ABSENT_PRIORITY = 2
_VERDICTS = {"pass": True, "fail": False}


def read(records: Records) -> Backlog:
    backlog = Backlog(SOURCE)
    blocks = []
    for place, record in records:
        with take.naming(place):
            task_id = take.identifier(record.pop("id", None))
            fields = take.common_fields(backlog, task_id, record)
            fields["priority"] = take.priority(record, ABSENT_PRIORITY)
            waits = take.ids(record, "dependsOn") + take.ids(record, "depends_on")
            fields["depends_on"] = list(dict.fromkeys(waits))
            fields["parents"] = take.ids(record, "parent")
            # Classic cub never keeps the two directions in step, and real files fill only this one.
            blocks += [(task_id, other) for other in take.ids(dict(record), "blocks")]
            backlog.add(task_id, fields | {"extra": record})
    for blocker, other in blocks:
        if other in backlog.tasks and blocker not in backlog.tasks[other]["depends_on"]:
            backlog.tasks[other]["depends_on"].append(blocker)
    for task_id, fields in backlog.tasks.items():
        fields["parents"] = fields["parents"] or _implied_parents(backlog, task_id, fields)
    return backlog


def _implied_parents(backlog: Backlog, task_id: str, fields: Fields) -> list[str]:
    """An epic can also be named by the label `epic:<id>`, by its bare id, or in the task's id."""
    tasks = backlog.tasks
    named = [label.removeprefix("epic:") for label in fields["labels"] if label.startswith("epic:")]
    named += [key for key in fields["labels"] if key in tasks and tasks[key]["type"] == "epic"]
    stem, _, number = task_id.rpartition(".")
    named += [stem] if number.isdigit() else []
    return [key for key in dict.fromkeys(named) if key in tasks and key != task_id]


def read_ledger(records: Records) -> Backlog:
    backlog = Backlog(f"{SOURCE}'s ledger")
    for place, record in records:
        with take.naming(place):
            task_id = take.identifier(record.pop("id", None))
            at = backlog.moment(task_id, record, "completed") or ""
            entry = {
                "task": task_id,
                "at": at,
                "title": take.text(record, "title"),
                "epic": next(iter(take.ids(record, "epic")), None),
                "files": take.texts(record, "files"),
                "commits": take.texts(record, "commit"),
                "verified": _VERDICTS.get(values.word(record.get("verification"))),
                "cost_usd": _amount(record, "cost_usd"),
                "tokens": _amount(record, "tokens"),
                "extra": record,
            }
        # The same line gets the same id on every branch, and at every import.
        key = sha256(f"{task_id} {at} {entry['commits']}".encode(errors="replace")).hexdigest()[:16]
        backlog.entries[key] = entry
    return backlog


def _amount(record: Fields, key: str) -> float | None:
    """Classic cub writes zero for what it does not know."""
    if type(record.get(key)) not in (int, float):
        return None
    return record.pop(key) or None
