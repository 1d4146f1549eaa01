"""People's work is theirs: a task that is assigned to a person is not handed to another."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from cub.store.records import Task


def free_for(root: Path, *names: str) -> Callable[[Task], bool]:
    """An agent is no person, so anyone may take what is assigned to one."""
    ours = {name.casefold() for name in names}

    @cache
    def agents() -> set[str]:
        from cub.catalog.agents import read_agents  # slow, and most tasks have no assignee

        return set(read_agents(root)[0])

    def is_free(task: Task) -> bool:
        name = task.assignee
        return not name or name.casefold() in ours or name.removeprefix("cub:") in agents()

    return is_free
