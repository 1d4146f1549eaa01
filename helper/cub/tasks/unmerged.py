"""Whether this clone has code that the remote's trunk lacks, and which may be a task's."""

import time
from functools import cached_property

from cub.base.git import try_git
from cub.base.times import seconds_since
from cub.store.records import Task
from cub.store.shared import Shared
from cub.tasks.effort import THE_WORK, uncommitted


class UnmergedWork:
    """git is asked once, however many tasks are closed together."""

    def __init__(self, shared: Shared) -> None:
        self.project, self.trunks = shared.project, shared.trunks

    def _commits(self, *tips: str) -> list[tuple[int, str]]:
        log = ("log", "-z", "--format=%ct %B", "--no-merges", "--ignore-missing", *tips, "--not")
        text = try_git(self.project.root, *log, *self.trunks, *THE_WORK) or ""
        rows = (each.partition(" ") for each in text.split("\0") if each)
        return [(int(seconds), message) for seconds, _, message in rows]

    @cached_property
    def _is_ahead(self) -> bool:
        return bool(self._commits("HEAD"))

    @cached_property
    def _on_branches(self) -> list[tuple[int, str]]:
        return self._commits("--exclude=cub[/-]run-*", "--branches")

    @cached_property
    def _last_edit(self) -> float:
        return max(uncommitted(self.project).values(), default=0)

    def may_be_of(self, task: Task) -> bool:
        """A file that was last written before the task began is only lying about."""
        is_claimed = task.status == "in_progress" and task.claimed_at
        age = seconds_since(task.claimed_at if is_claimed else task.created_at)
        began = round(time.time() - age) if age is not None else 1
        return (
            self._is_ahead
            or self._last_edit >= began
            or any(
                task.id in said or (is_claimed and at >= began) for at, said in self._on_branches
            )
        )
