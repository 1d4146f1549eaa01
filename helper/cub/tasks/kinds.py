"""The kind of task that a command is meant for, which settles a name that several tasks fit."""

from cub.store.records import Task

# The reason of the close is the record: it ends at a reopening, and every export carries it.
DUPLICATE_OF = "Duplicate of "


def is_unfinished(task: Task) -> bool:
    return not task.finished


def is_claimed(task: Task) -> bool:
    return task.status == "in_progress"


def is_put_away(task: Task) -> bool:
    return task.status in ("closed", "deferred", "blocked")


def is_epic(task: Task) -> bool:
    return task.type == "epic"


def original_of(task: Task) -> str | None:
    """The task of which this one was closed as a duplicate."""
    reason = task.fields["close_reason"] if task.resolution == "cancelled" else None
    if not (reason and reason.startswith(DUPLICATE_OF)):
        return None
    return str(reason).removeprefix(DUPLICATE_OF).partition(": ")[0]
