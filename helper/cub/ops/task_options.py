"""The kinds of value, and the filters, that task commands share."""

from collections.abc import Callable
from typing import Any

import click

from cub.base.errors import CubError
from cub.base.text import one_line
from cub.base.times import Period
from cub.ops.parser import FOLDER, gathered
from cub.store.project import find_place, require_project
from cub.store.records import STATUSES, Task
from cub.store.store import Store
from cub.tasks import values
from cub.tasks.filters import EVENTS, Filters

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


def priorities(value: str) -> list[int]:
    """One, or a range such as `0-2`."""
    low, _, high = value.replace("..", "-").partition("-")
    edges = sorted([priority(low), priority(high)] if low and high else [priority(value)])
    return list(range(edges[0], edges[-1] + 1))


def period(value: str) -> Period:
    from cub.base.periods import read_time

    try:
        return read_time(value)
    except CubError as error:
        raise click.BadParameter(str(error)) from error


WHEN: dict[str, Any] = {"type": period, "metavar": "TIME"}
_STATUSES = listed(lambda value: status(value, also=("ready", "waiting", "cancelled")))
status_filter = click.option(
    "-s", "--status", **_STATUSES, help="Only this status, or `ready`, `waiting` or `cancelled`."
)
with_filters = gathered(
    "filters",
    Filters,
    click.option("-t", "--type", **listed(task_type), help="Only this type."),
    click.option("-p", "--priority", **listed(priorities), help="Only this priority, or 0-2."),
    click.option("-l", "--label", **listed(), help="Only tasks with all these labels."),
    click.option("--any-label", **listed(), help="Only tasks with one of these labels."),
    click.option("-a", "--assignee", multiple=True, help="Only this assignee's."),
    click.option("--mine", is_flag=True, help="Only the git user's."),
    click.option("--unassigned", is_flag=True, help="Only tasks without an assignee."),
    click.option("--parent", **TASK_ID, help="Only this task's own children."),
    click.option("--epic", **TASK_ID, help="Only tasks below this one, at any depth."),
    click.option("--matching", metavar="WORDS", help="Only tasks that hold all these words."),
    click.option("--not-status", **_STATUSES, help="Leave out this status."),
    click.option("--not-type", **listed(task_type), help="Leave out this type."),
    click.option("--not-priority", **listed(priorities), help="Leave out this priority."),
    click.option("--not-label", **listed(), help="Leave out this label."),
    click.option("--not-assignee", multiple=True, help="Leave out this assignee's."),
    click.option("--not-epic", **TASK_ID, help="Leave out this task and those below it."),
    *(
        click.option(f"--{event}-{edge}", **WHEN, help=f"Only tasks {event} then or {side}.")
        for event in EVENTS
        for edge, side in (("since", "later"), ("until", "earlier"))
    ),
)
