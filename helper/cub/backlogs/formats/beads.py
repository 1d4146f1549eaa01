"""`.beads/issues.jsonl`."""

from collections import defaultdict

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog, Records
from cub.base import times
from cub.base.errors import CubError
from cub.store.records import Fields
from cub.tasks import values

ABSENT_PRIORITY = 0  # beads leaves out zero values


def read(records: Records) -> Backlog:
    backlog = Backlog("beads")
    for place, record in records:
        with take.naming(place):
            task_id = take.identifier(record.pop("id", None))
            if values.word(record.get("status")) == "tombstone":
                backlog.tombstones.add(task_id)
            else:
                backlog.add(task_id, _fields(backlog, task_id, record))
    _wait_for_children(backlog)
    return backlog


def _fields(backlog: Backlog, task_id: str, record: Fields) -> Fields:
    fields = take.common_fields(backlog, task_id, record)
    fields["priority"] = take.priority(record, ABSENT_PRIORITY)
    fields["depends_on"] = list(_edges(record, "blocks", "conditional_blocks"))
    fields["parents"] = list(_edges(record, "parent_child"))
    _edges(record, "waits_for")  # a fault in one is reported here, where its line is known
    if record.get("pinned"):
        fields["mark"] = "pinned"
    elif not fields["mark"] and (record.get("ephemeral") or record.get("wisp")):
        fields["mark"] = "ephemeral"
    until = backlog.moment(task_id, dict(record), "defer_until")
    if until and until > times.now() and fields["status"] == "open":
        fields["status"] = "deferred"
    return fields | {"extra": record}


def _edges(record: Fields, *kinds: str) -> dict[str, Fields]:
    """The edges of these kinds, by their target. All edges also stay in `extra`."""
    edges = record.get("dependencies") or []
    if not isinstance(edges, list) or not all(isinstance(edge, dict) for edge in edges):
        raise CubError("dependencies must be a list of objects with depends_on_id and type.")
    return {
        take.identifier(edge.get("depends_on_id")): edge
        for edge in edges
        if values.word(edge.get("type") or "blocks") in kinds
    }


def _wait_for_children(backlog: Backlog) -> None:
    """`waits-for` becomes a wait on each child of its target, unless any one will do and has."""
    children = defaultdict(list)
    for task_id, fields in backlog.tasks.items():
        for parent in fields["parents"]:
            children[parent].append(task_id)
    for task_id, fields in backlog.tasks.items():
        for target, edge in _edges(fields["extra"], "waits_for").items():
            awaited = [key for key in children[target] if key != task_id]
            any_closed = any(backlog.tasks[key]["status"] == "closed" for key in awaited)
            if not (any_closed and "any-children" in str(edge.get("metadata"))):
                fields["depends_on"] = list(dict.fromkeys(fields["depends_on"] + awaited))
