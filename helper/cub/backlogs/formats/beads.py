"""`.beads/issues.jsonl`."""

from collections import defaultdict
from pathlib import Path

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.formats import classic
from cub.backlogs.links import is_plain, take_links
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError
from cub.store.records import Fields
from cub.tasks import values

NAME = "beads"
PLACE = ".beads/issues.jsonl"
EXPORT_COMMAND = f"bd export -o {PLACE}"
CANCELLED = "Cancelled"  # beads has no such status, so it starts the reason
FLAGS = {"pinned": "pinned", "ephemeral": "ephemeral", "template": "is_template"}  # of our marks
_MARKS = {flag: mark for mark, flag in FLAGS.items()} | {"wisp": "ephemeral"}
LINKS = {"depends_on": ("blocks", "conditional_blocks"), "parents": ("parent_child",)}
EXPORT_LAG_SECONDS = 60  # beads touches its database once more after it has exported
_OWN_KEYS = frozenset(
    ("dependencies", "content_hash", "created_by", "close_reason", "deleted_at", "_type")
)
_ALWAYS = frozenset(("issue_type", "created_at", "updated_at"))
_RARE_KEYS = frozenset(("design", "comments", "defer_until", "owner", "external_ref", *_MARKS))
_KEYS = classic.KEYS | _OWN_KEYS | _RARE_KEYS


def recognises(source: BacklogFile) -> bool:
    """Classic cub took its fields from beads, so the keys that only one has are counted."""
    keys = [record.keys() for record in source.objects if "id" in record]
    votes = sum(len(found & _OWN_KEYS) - len(found & classic.OWN_KEYS) for found in keys)
    leans = all(found >= _ALWAYS for found in keys) or any(found & _RARE_KEYS for found in keys)
    return (votes > 0 or (votes == 0 and leans)) and (
        source.mostly(lambda r: is_plain(r, _KEYS) or {"issue_type", "status"} <= r.keys())
    )


def export_fault(root: Path) -> str | None:
    """Current beads keeps its issues in a database, and writes the file only when it is asked."""
    file = root / PLACE
    if not file.parent.is_dir():
        return None
    if not file.is_file():
        return ".beads/ holds no export, so none of its issues were read"
    patterns = ("*.db", "*.db-wal", "*dolt/*/.dolt/noms/*")
    stored = [path for pattern in patterns for path in file.parent.glob(pattern) if path.is_file()]
    if any(path.stat().st_mtime > file.stat().st_mtime + EXPORT_LAG_SECONDS for path in stored):
        return f"{PLACE} is older than beads' database, and may be stale"
    return None


def read(source: BacklogFile, backlog: Backlog) -> None:
    for place, record in backlog.objects(source.records):
        with backlog.reading(place):
            if "_type" in record and "title" not in record:
                raise CubError(f"a {str(record['_type'])[:40]}, not an issue.")
            record.pop("_type", None)
            task_id = take.identifier(record.pop("id", None))
            if not backlog.bury(task_id, record):
                backlog.add(task_id, _fields(backlog, task_id, record), versions=True)
    _wait_for_children(backlog)
    take_links(backlog, but=("dependencies", "dependents", "defer_until", "waiters"))


def _fields(backlog: Backlog, task_id: str, record: Fields) -> Fields:
    if record.keys() >= _ALWAYS:  # beads itself wrote it, and leaves out a zero
        record.setdefault("priority", 0)
    fields = take.common_fields(backlog, task_id, record)
    for link, kinds in LINKS.items():
        targets = (edge.get("depends_on_id") for edge in edges(record, *kinds))
        fields[link] = backlog.links(task_id, targets)
    if edges(record, "conditional_blocks") and fields["status"] != "closed":
        backlog.remark(task_id, "waits for a close, where in beads it waits for a failure.")
    if fields["resolution"] and (fields["close_reason"] or "").partition(":")[0] == CANCELLED:
        fields["resolution"] = "cancelled"
    fields["mark"] = fields["mark"] or next((_MARKS[k] for k in _MARKS if record.get(k)), None)
    if record.get("defer_until") and fields["status"] in ("open", "deferred"):
        until = backlog.moment(task_id, dict(record), "defer_until")
        fields |= {"status": "deferred", "defer_until": until}
    return fields


def edges(record: Fields, *kinds: str) -> list[Fields]:
    """The edges of these kinds, or all. They also stay in `extra`."""
    found = map(_edge, take.as_list(record.get("dependencies")))
    return [e for e in found if not kinds or values.word(e.get("type") or "blocks") in kinds]


def _edge(given: object) -> Fields:
    """A bare id is a plain wait, and `bd show --json` gives the whole issue at the other end."""
    if not isinstance(given, dict):
        return {"depends_on_id": given}
    if "id" in given and "depends_on_id" not in given:
        return {"depends_on_id": given["id"], "type": given.get("dependency_type") or "blocks"}
    return given


def _wait_for_children(backlog: Backlog) -> None:
    """`waits-for` becomes a wait on each child of its target, unless any one will do and has."""
    children = defaultdict(list)
    for task_id, fields in backlog.tasks.items():
        for parent in fields["parents"]:
            children[parent].append(task_id)
    for task_id, fields in backlog.tasks.items():
        for edge in edges(fields["extra"], "waits_for"):
            target = take.as_words(edge.get("depends_on_id"))
            awaited = [key for key in children[target] if key != task_id]
            any_closed = any(backlog.tasks[key]["status"] == "closed" for key in awaited)
            if not (any_closed and "any-children" in str(edge.get("metadata"))):
                fields["depends_on"] = list(dict.fromkeys(fields["depends_on"] + awaited))
                backlog.remark(task_id, f"waits for all the children that {target} has now.")
