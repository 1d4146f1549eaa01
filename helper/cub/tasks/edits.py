"""Creating, editing and deleting tasks, and the rules that keep the graph sound."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cub.base.errors import CubError, MisuseError
from cub.store.edit import Edit
from cub.store.records import TASK, TASK_FIELDS, Fields, Task
from cub.tasks.family import Family
from cub.tasks.flow import Flow

# Random, so that branches need no counter. No i, l, o or u, which are misread or spell words.
ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
ID_LENGTH = 6
MAX_TITLE_LENGTH = 10_000
MAX_CYCLE_SHOWN = 12
LINKS = ("parents", "depends_on")


def _new_id(edit: Edit) -> str:
    prefix = edit.store.project.settings["tasks"]["id_prefix"]
    while True:
        tail = "".join(ID_ALPHABET[byte % len(ID_ALPHABET)] for byte in os.urandom(ID_LENGTH))
        # With a digit, an id is never mistaken for a hyphenated word.
        if not tail.isalpha() and not edit.store.knows(TASK, f"{prefix}-{tail}"):
            return f"{prefix}-{tail}"


def _checked_title(title: str) -> str:
    if not title.strip():
        raise MisuseError("The title is empty. Say in a few words what is to be done.")
    if len(title) > MAX_TITLE_LENGTH:
        raise MisuseError(f"The title is over {MAX_TITLE_LENGTH} characters. Use the description.")
    return title.strip()


def show_cycle(loop: list[str]) -> str:
    if len(loop) > MAX_CYCLE_SHOWN:
        half = MAX_CYCLE_SHOWN // 2
        loop = [*loop[:half], f"({len(loop) - 2 * half} more)", *loop[-half:]]
    return " → ".join(loop)


def _whole_flow(edit: Edit) -> Flow:
    family = Family(edit.store.tasks)
    return Flow(family, family.waits_among(family.depends_on), family.depends_on)


def _refuse(loop: list[str]) -> None:
    if loop:
        raise CubError(
            f"That would make a cycle, each task waiting for the next: {show_cycle(loop)}. "
            "Nothing was changed."
        )


@contextmanager
def refusing_cycles(edit: Edit) -> Iterator[None]:
    """Closed tasks count, since they can be reopened. A cycle that was there before does not."""
    before = _whole_flow(edit).holds_up
    yield
    after = _whole_flow(edit)
    for node, targets in after.holds_up.items():
        known = before.get(node, [])
        for target in sorted(set(targets).difference(known)) if targets != known else ():
            _refuse(after.loop(node, target))


def create(edit: Edit, title: str, **fields: Any) -> Task:
    title = _checked_title(title)
    for key in LINKS:
        ids = [edit.store.resolve(other).id for other in fields.get(key, ())]
        fields[key] = list(dict.fromkeys(ids))
    given = {key: v for key, v in fields.items() if v is not None and v != TASK_FIELDS[key]}
    task_id = _new_id(edit)
    times = {"created_at": edit.at, "updated_at": edit.at}
    edit.stage(TASK, task_id, "create", set={"title": title, **given, **times})
    # Nothing waits for a new task but its parents, so a cycle takes both kinds of link.
    if all(fields[key] for key in LINKS):
        flow = _whole_flow(edit)
        for other in fields["depends_on"]:
            _refuse(flow.loop(other, task_id))
    return edit.store.tasks[task_id]


def update(
    edit: Edit,
    task: Task,
    assign: Fields | None = None,
    add: Fields | None = None,
    remove: Fields | None = None,
    op: str = "update",
) -> Task:
    """Set whole fields, and add to or remove from lists. Returns the task as it now is.

    A change of links belongs inside `refusing_cycles`, which is slow and so is used once for many.
    """
    assign = dict(assign or {})
    add, remove = ({key: v for key, v in (part or {}).items() if v} for part in (add, remove))
    if "title" in assign:
        assign["title"] = _checked_title(assign["title"])
    edit.stage(TASK, task.id, op, set=assign | {"updated_at": edit.at}, add=add, remove=remove)
    return edit.store.tasks[task.id]


def delete(edit: Edit, task: Task) -> list[str]:
    """Delete a task and the links to it. Returns the tasks that lost a link."""
    edit.stage(TASK, task.id, "delete", set={"deleted": True})
    unlinked = []
    for other in list(edit.store.tasks.values()):
        if links := {key: [task.id] for key in LINKS if task.id in getattr(other, key)}:
            edit.stage(TASK, other.id, "update", remove=links)
            unlinked.append(other.id)
    return unlinked
