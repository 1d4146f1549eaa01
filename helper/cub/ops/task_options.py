"""The kinds of value, and the filters, that task commands share."""

from collections.abc import Callable
from typing import Any

import click

from cub.base.errors import CubError
from cub.base.text import one_line
from cub.ops.parser import FOLDER, gathered
from cub.store.project import find_place, require_project
from cub.store.records import STATUSES
from cub.store.store import Store
from cub.tasks import values
from cub.tasks.filters import Filters


def complete_id(context: click.Context, _: click.Parameter, start: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    try:
        tasks = Store(require_project(find_place(context.meta.get(FOLDER)))).tasks.values()
    except CubError:
        return []
    found = [task for task in tasks if task.id.startswith(start)]
    return [CompletionItem(task.id, help=one_line(task.title)) for task in found]


def priority(value: object) -> int:
    try:
        return values.priority(value)
    except CubError as error:
        raise click.BadParameter(str(error)) from error


def status(value: str, also: tuple[str, ...] = ()) -> str:
    """The word is kept as it is, since `cancelled` says more than `closed`."""
    if not values.status(value) and values.word(value) not in also:
        raise click.BadParameter(f"{value!r} is not one of {', '.join(STATUSES + also)}.")
    return values.word(value)


def task_type(value: str) -> str:
    return value.strip().lower() or "task"


def listed(convert: Callable[[str], object] = str) -> dict[str, Any]:
    """Settings for an option that may be repeated, or given several values with commas."""

    def split(_context: click.Context, _option: click.Parameter, given: list[str]) -> list[Any]:
        parts = (part.strip() for value in given for part in value.split(","))
        return list(dict.fromkeys(convert(part) for part in parts if part))

    return {"multiple": True, "callback": split}


TASK_ID: dict[str, Any] = {"metavar": "ID", "shell_complete": complete_id}
task_id_argument = click.argument("task_id", **TASK_ID)
optional_id_argument = click.argument(
    "task_id", required=False, metavar="[ID]", shell_complete=complete_id
)

status_filter = click.option(
    "-s",
    "--status",
    **listed(lambda value: status(value, also=("ready", "cancelled"))),
    help="Only this status, or `ready` or `cancelled`.",
)


with_filters = gathered(
    "filters",
    Filters,
    click.option("-t", "--type", **listed(task_type), help="Only this type."),
    click.option("-p", "--priority", **listed(priority), help="Only this priority."),
    click.option("-l", "--label", **listed(), help="Only tasks with this label."),
    click.option("-a", "--assignee", help="Only this assignee's."),
    click.option("--parent", **TASK_ID, help="Only this task's own children."),
    click.option("--epic", **TASK_ID, help="Only tasks below this one, at any depth."),
)
