"""Task Master's `tasks.json`, tagged or legacy."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.links import is_plain, take_links
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError
from cub.base.files import parse_json, read_text
from cub.store.records import TASK_FIELDS, Fields

PLACES = ".taskmaster/tasks/tasks.json tasks/tasks.json"
DEFAULT_TAG = "master"
_OWN_KEYS = frozenset(("testStrategy", "subtasks", "details", "dependencies"))
_KEYS = _OWN_KEYS | {
    "id", "title", "description", "status", "priority", "tags", "assignee", "createdAt", "updatedAt"
}  # fmt: skip


def recognises(source: BacklogFile) -> bool:
    """Many tools keep a list under `tasks`, so the tasks themselves must look right."""
    tags = _tags_of(source.document)
    tasks = (task for tasks in tags.values() for task in tasks if isinstance(task, dict))
    return bool(tags and not any(tags.values())) or any(
        {"id", "title"} <= task.keys()
        and (is_plain(task, _KEYS) or ("status" in task and _OWN_KEYS & task.keys()))
        for task in tasks
    )


def _tags_of(document: Any) -> dict[str, list[Any]]:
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


def _current_tag(source: BacklogFile) -> str | None:
    """Unknown, for a file that has been taken out of its project."""
    home = source.path.resolve().parent.parent
    with suppress(CubError, KeyError, TypeError):
        return str(parse_json(read_text(home / "state.json"), "state.json")["currentTag"])
    return DEFAULT_TAG if home.name == ".taskmaster" else None


def read(source: BacklogFile, backlog: Backlog) -> None:
    tags, current = _tags_of(source.document), _current_tag(source)
    prefixes = {}
    for tag, records in tags.items():
        slug = re.sub(r"[^\w.-]+", "-", tag)
        prefix = "tm-" if tag == DEFAULT_TAG else f"tm-{slug}-"
        start = len(backlog.tasks)
        places = ((f"task {n} of the tag {tag[:40]}", each) for n, each in enumerate(records, 1))
        for place, record in backlog.objects(places):
            with backlog.reading(place):
                _add(backlog, prefix, record, None)
        for task_id, fields in list(backlog.tasks.items())[start:]:
            prefixes[task_id] = prefix
            fields["labels"] += [] if tag == DEFAULT_TAG else [f"tag:{slug}"]
            if tags.get(current or "") and tag != current:
                _defer(backlog, task_id, fields, f"the current tag is {current}")
    take_links(backlog, partial(_target, backlog, prefixes))
    cancelled = {
        key for key, fields in backlog.tasks.items() if fields["resolution"] == "cancelled"
    }
    for task_id, fields in backlog.tasks.items():  # `task-master next` never offers these
        if fields["status"] == "open" and cancelled.intersection(fields["depends_on"]):
            _defer(backlog, task_id, fields, "it waits on a cancelled task")
    if len(tags) > 1 and not tags.get(current or ""):
        backlog.remark("Every tag", "is in one queue, since no current tag with tasks is known.")


def _defer(backlog: Backlog, task_id: str, fields: Fields, why: str) -> None:
    if fields["status"] not in ("closed", "deferred"):
        fields["extra"].setdefault("source_status", fields["status"])
        fields["status"] = "deferred"
        backlog.remark(task_id, f"is deferred: {why}.")


def _address(prefix: str, value: object, parent: str | None) -> str:
    """Below a task, a number without a dot is a sibling; `12.3` is always a full address."""
    number = take.identifier(value)
    is_sibling = parent and "." not in number
    return take.identifier(f"{parent}.{number}" if is_sibling else prefix + number)


def _target(backlog: Backlog, prefixes: dict[str, str], task_id: str, value: object) -> str:
    """A subtask's number that names no sibling may name a task, as generated plans often mean."""
    parent = next(iter(backlog.tasks[task_id]["parents"]), None)
    other, task = (_address(prefixes[task_id], value, each) for each in (parent, None))
    is_sibling = other in backlog.tasks and other != task_id
    if is_sibling or task not in backlog.tasks or task in (parent, other):
        return other
    backlog.remark(task_id, f"waits on {task}, since no sibling has that number.")
    return task


def _add(backlog: Backlog, prefix: str, given: Fields, parent: str | None) -> None:
    record = take.renamed(given, labels="tags", created_at="createdAt", updated_at="updatedAt")
    task_id = _address(prefix, record.pop("id", None), parent)
    if parent and not task_id.startswith(f"{parent}."):  # it names a parent that it has left
        task_id = take.identifier(f"{parent}.{task_id.rpartition('.')[2]}")
    above = backlog.tasks[parent] if parent else TASK_FIELDS
    subtasks = take.items(record, "subtasks")
    fields = take.common_fields(backlog, task_id, record, above["priority"])
    if fields["title"] == take.UNTITLED:
        lead = fields["description"].strip().partition("\n")[0]
        fields["title"] = lead or (f"Subtask of: {above['title']}" if parent else take.UNTITLED)
    # Task Master lets a task finish over its subtasks. They are leftovers, not ready work.
    if above["status"] == "closed":
        _defer(backlog, task_id, fields, "its parent is finished")
    task_id = backlog.add(task_id, fields | {"parents": [parent] if parent else []})
    for place, subtask in backlog.objects((f"a subtask of {task_id}", each) for each in subtasks):
        with backlog.reading(place):
            _add(backlog, prefix, subtask, task_id)
