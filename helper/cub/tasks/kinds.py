"""The kind of task that a command is meant for, which settles a name that several tasks fit."""

from cub.store.records import Task


def is_unfinished(task: Task) -> bool:
    return not task.finished


def is_claimed(task: Task) -> bool:
    return task.status == "in_progress"


def is_put_away(task: Task) -> bool:
    return task.status in ("closed", "deferred", "blocked")


def is_epic(task: Task) -> bool:
    return task.type == "epic"
