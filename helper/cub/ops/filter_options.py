"""The options that choose tasks by their fields."""

import click

from cub.ops.parser import gathered
from cub.ops.task_options import TASK_ID, WHEN, listed, priority, status, task_type
from cub.tasks.filters import EVENTS, Filters


def priorities(value: str) -> list[int]:
    """One, or a range such as `0-2`."""
    low, _, high = value.replace("..", "-").partition("-")
    edges = sorted([priority(low), priority(high)] if low and high else [priority(value)])
    return list(range(edges[0], edges[-1] + 1))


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
