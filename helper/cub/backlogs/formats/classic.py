"""Classic cub's `.cub/tasks.jsonl` and `.cub/ledger/index.jsonl`."""

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.links import is_plain, kind_of, take_links
from cub.backlogs.source import BacklogFile
from cub.store.records import Fields
from cub.tasks import values

NAME = "classic cub"
LEDGER = f"{NAME}'s ledger"
OWN_KEYS = frozenset(
    ("dependsOn", "depends_on", "blocks", "acceptanceCriteria", "priority_numeric", "parent")
)
KEYS = OWN_KEYS | {
    "id", "title", "description", "status", "priority", "type", "issue_type", "assignee", "labels",
    "notes", "acceptance_criteria", "created_at", "updated_at", "closed_at",
}  # fmt: skip
_VERDICTS = {"pass": True, "fail": False}


def recognises(source: BacklogFile) -> bool:
    """Only an id and a title are required, so records that were made by hand count too."""
    marks = {"issue_type", "priority_numeric", "dependsOn"}
    return source.mostly(lambda r: is_plain(r, KEYS) or ("status" in r and marks & r.keys()))


def is_ledger(source: BacklogFile) -> bool:
    marks = {"cost_usd", "verification", "commit"}
    return source.mostly(lambda r: "completed" in r and "status" not in r and marks & r.keys())


def read(source: BacklogFile, backlog: Backlog) -> None:
    for place, record in backlog.objects(source.records):
        with backlog.reading(place):
            task_id = take.identifier(record.pop("id", None))
            backlog.add(task_id, take.common_fields(backlog, task_id, record), versions=True)
    take_links(backlog)  # in both directions, since real files fill only `blocks`
    kept = {key for fields in backlog.tasks.values() for key in fields["extra"] if not kind_of(key)}
    for key in sorted(kept & source.keys - KEYS):
        backlog.remark(repr(key[:40]), "is no field of cub's, and is only kept in `extra`.")
    for task_id, fields in backlog.tasks.items():
        fields["parents"] = fields["parents"] or _implied_parents(backlog, task_id, fields)


def _implied_parents(backlog: Backlog, task_id: str, fields: Fields) -> list[str]:
    """An epic can also be named by the label `epic:<id>`, by its bare id, or in the task's id."""
    tasks = backlog.tasks
    named = [label.removeprefix("epic:") for label in fields["labels"] if label.startswith("epic:")]
    named += [key for key in fields["labels"] if key in tasks and tasks[key]["type"] == "epic"]
    stem, _, number = task_id.rpartition(".")
    named += [stem] if number.isdigit() else []
    return [key for key in dict.fromkeys(named) if key in tasks and key != task_id]


def read_ledger(source: BacklogFile, backlog: Backlog) -> None:
    for place, record in backlog.objects(source.records):
        with backlog.reading(place):
            task_id = take.identifier(record.pop("id", None))
            at = backlog.moment(task_id, record, "completed") or ""
            entry = {
                "task": task_id,
                "at": at,
                "title": take.text(record, "title"),
                "epic": take.text(record, "epic") or None,
                "files": take.texts(record, "files"),
                "commits": take.texts(record, "commit"),
                "verified": _VERDICTS.get(values.word(record.get("verification"))),
                "cost_usd": _amount(record, "cost_usd"),
                "tokens": _amount(record, "tokens"),
                "extra": record,
            }
            backlog.entries[take.digest(f"{task_id} {at} {entry['commits']}", 16)] = entry


def _amount(record: Fields, key: str) -> float | None:
    """Classic cub writes zero for what it does not know."""
    if type(record.get(key)) not in (int, float):
        return None
    return record.pop(key) or None
