"""Task Master's `tasks.json`, tagged or legacy."""

import re
from typing import Any

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.base.errors import CubError
from cub.store.records import TASK_FIELDS, Fields

DEFAULT_TAG = "master"
ABSENT_PRIORITY = 2


def tags_of(document: Any) -> dict[str, list[Any]]:
    """Each tag's tasks. Nothing, when this is not Task Master's file."""
    if not isinstance(document, dict):
        return {}
    tags = {
        tag: part["tasks"]
        for tag, part in document.items()
        if isinstance(part, dict) and isinstance(part.get("tasks"), list)
    }
    if isinstance(document.get("tasks"), list):
        tags[DEFAULT_TAG] = tags.get(DEFAULT_TAG, []) + document["tasks"]
    return tags


def read(tags: dict[str, list[Any]], name: str) -> Backlog:
    backlog = Backlog("Task Master")
    for tag, records in tags.items():
        slug = re.sub(r"[^\w.-]+", "-", tag)
        prefix = "tm-" if tag == DEFAULT_TAG else f"tm-{slug}-"
        for position, record in enumerate(records, 1):
            with take.naming(f"{name}: task {position} of the tag {tag[:40]}"):
                _add(backlog, prefix, record, None)
    return backlog


def _address(prefix: str, value: object, parent: str | None) -> str:
    """Below a task, a number without a dot is a sibling; `12.3` is always a full address."""
    number = take.identifier(int(value) if isinstance(value, float) and value % 1 == 0 else value)
    return take.identifier(
        f"{parent}.{number}" if parent and "." not in number else prefix + number
    )


def _add(backlog: Backlog, prefix: str, record: object, parent: str | None) -> None:
    if not isinstance(record, dict):
        raise CubError("a task must be an object.")
    task_id = _address(prefix, record.pop("id", None), parent)
    if parent and not task_id.startswith(f"{parent}."):  # it names a parent that it has left
        task_id = f"{parent}.{task_id.rpartition('.')[2]}"
    if task_id in backlog.tasks:
        task_id = backlog.unused(task_id)
    above = backlog.tasks[parent] if parent else None
    subtasks = take.items(record, "subtasks")
    description = take.text(record, "description")
    title = take.text(record, "title").strip() or description.strip().partition("\n")[0]
    waits = (_address(prefix, other, parent) for other in take.items(record, "dependencies"))
    fields: Fields = {
        "title": title or (f"Subtask of: {above['title']}" if above else take.UNTITLED),
        "description": description,
        "priority": take.priority(record, above["priority"] if above else ABSENT_PRIORITY),
        "parents": [parent] if parent else [],
        "depends_on": list(dict.fromkeys(waits)),
        "acceptance_criteria": take.criteria(record, "acceptanceCriteria"),
        "updated_at": backlog.moment(task_id, record, "updatedAt"),
        **backlog.status_fields(task_id, record.pop("status", None), record),
    }
    # Task Master lets a task finish over its subtasks. They are leftovers, not ready work.
    if above and above["status"] == "closed" and fields["status"] != "closed":
        record.setdefault("source_status", fields["status"])
        fields["status"] = "deferred"
    backlog.tasks[task_id] = TASK_FIELDS | fields | {"extra": record}
    for subtask in subtasks:
        _add(backlog, prefix, subtask, task_id)
