"""The kinds of value that task commands share."""

from collections.abc import Callable
from typing import Any

import click

from cub.base.errors import CubError
from cub.base.text import one_line
from cub.base.times import Period
from cub.ops.parser import FOLDER
from cub.store.project import find_place, require_project
from cub.store.records import STATUSES, Task
from cub.store.store import Store
from cub.tasks import values

no_sandbox_option = click.option(
    "--no-sandbox", is_flag=True, help="Run what workers write as you, with all your rights."
)


def complete_id(context: click.Context, _: click.Parameter, start: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    try:
        tasks = Store(require_project(find_place(context.meta.get(FOLDER)))).tasks.values()
    except CubError:
        return []
    found = [task for task in tasks if task.id.startswith(start)]
    return [CompletionItem(task.id, help=one_line(task.title)) for task in found]


def named(store: Store, text: str, fits: Callable[[Task], bool] | None = None) -> Task:
    """The task for an ID argument. An exact id does without the stemmer that words take."""
    if text in store.tasks:
        return store.tasks[text]
    from cub.tasks.naming import resolve

    return resolve(store, text, fits)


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
        converted = (convert(part) for part in parts if part)
        return list(dict.fromkeys(x for c in converted for x in (c if type(c) is list else [c])))

    return {"multiple": True, "callback": split}


TASK_ID: dict[str, Any] = {"metavar": "ID", "shell_complete": complete_id}
task_id_argument = click.argument("task_id", **TASK_ID)
optional_id_argument = click.argument(
    "task_id", required=False, metavar="[ID]", shell_complete=complete_id
)


def period(value: str) -> Period:
    from cub.base.periods import read_time

    try:
        return read_time(value)
    except CubError as error:
        raise click.BadParameter(str(error)) from error


WHEN: dict[str, Any] = {"type": period, "metavar": "TIME"}
