"""What a run has left behind: its branch and the records on it."""

import os
from contextlib import suppress
from functools import cached_property
from typing import Any

from cub.base.commands import command_line
from cub.base.errors import CubError
from cub.store import changes
from cub.store.changes import Change, DamagedLineError
from cub.store.project import Project
from cub.store.records import ENTRY, Fields
from cub.store.store import Store
from cub.work import journal
from cub.work.journal import Journal
from cub.work.worktree import Worktree, literal

PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv")


class Delivery:
    """One run, as seen from the user's checkout."""

    def __init__(self, project: Project, events: Journal) -> None:
        self.project, self.events, self.checkout = project, events, Worktree(project)
        self.run, self.branch = events.run, events.run["branch"]
        self.ref = f"refs/heads/{self.branch}"
        self.tip = self.checkout.commit_at(self.ref)
        self.users_branch = self.checkout.branch()
        self.is_here = self.users_branch == self.branch
        self.has_own_branch = bool(self.tip) and not self.run["options"]["use_current_branch"]
        self.done = {task["task"]: task for task in events.with_outcome("done")}

    @cached_property
    def records(self) -> list[Change]:
        """The changes to tasks and the ledger that the branch has added."""
        if not self.tip:
            return []
        folder = literal([self.checkout.inside / ".cub/changes"])
        options = (*PLAIN_DIFF, "--text", "--no-renames", "--unified=0")
        found = []
        patch = self.checkout.git("diff", *options, self.run["base"], self.tip, *folder)
        for line in patch.split("\n"):
            with suppress(DamagedLineError):  # a heading of the patch
                found += [changes.parse(line[1:].encode(), self.branch)] if line[:1] == "+" else []
        return sorted(found, key=lambda change: change["clock"])

    def entries(self, store: Store) -> dict[str, Fields]:
        """The run's ledger by id, oldest first, whether the branch has it or the store."""
        found = {e.id: e.fields for e in store.entries if e.task in self.events.tasks}
        for key in dict.fromkeys(c["id"] for c in self.records if c["kind"] == ENTRY):
            if key not in found:
                found[key] = changes.fold(ENTRY, [c for c in self.records if c["id"] == key])
        return {k: e for k, e in found.items() if e["extra"].get("run") == self.events.name}

    def note(self, event: str, **fields: Any) -> None:
        """Add an event, without making this the latest run, or a longer one."""
        path = self.events.folder / journal.EVENTS
        before, at = path.stat(), self.events.tasks.get(fields.get("task", ""), self.run)["at"]
        self.events.write(event, **fields, at=at)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def require_branch(self) -> None:
        """Raise unless the run has a branch of its own that can be moved or deleted."""
        if decided := self.run.get("decided"):
            raise CubError(f"Run {self.events.name} was {decided} already.")
        if self.run["options"]["use_current_branch"]:
            raise CubError(
                "That run committed on your own branch, which cub does not rewrite. "
                "To undo a task, `git revert` its commit and reopen it."
            )
        if not self.tip:
            raise CubError(
                f"That run's branch, {self.branch}, is gone. "
                "`cub doctor` names any task that it still holds."
            )
        if not self.is_here:
            self.require_unused(self.branch)

    def require_unmoved(self, tips: dict[str, str]) -> None:
        """After a long verification: the run's branch, the checkout's, and these others."""
        tips = tips | {self.branch: self.tip}
        moved = any(self.checkout.tip_of(branch) != tip for branch, tip in tips.items())
        if moved or self.checkout.branch() != self.users_branch:
            raise CubError("Somebody committed or switched branch meanwhile. Try again.")

    def require_unused(self, branch: str) -> None:
        for entry in self.checkout.git("worktree", "list", "--porcelain").split("\n\n"):
            if f"branch refs/heads/{branch}" in entry.split("\n"):
                path = entry.partition("\n")[0].removeprefix("worktree ")
                raise CubError(f"{branch} is checked out in {path}. Switch away from it there.")

    def require_unmerged(self, store: Store, task_id: str) -> None:
        commit, task = self.done[task_id]["commit"], store.tasks.get(task_id)
        listing = ("for-each-ref", "--format=%(refname:lstrip=2)", "--contains", commit)
        others = set(self.checkout.git(*listing, "refs/heads").split()) - {self.branch}
        # A squash or a rebase brings the run's records here without its commits.
        closed_here = task and task.status == "closed" and not self.is_here
        copied = closed_here and any(c in self.records for c in store.history("task", task_id))
        if (others and self.done[task_id]["files"]) or copied:
            raise CubError(
                f"{task_id} is merged into {min(others, default='this branch')} already. To undo "
                f"it, `git revert` its commit, and then `{command_line('task reopen', task_id)}`."
            )
