"""A branch of the remote that several machines land on: `cub run --branch NAME`.

git decides between them, since a push without force lands only on the tip that it was verified on.
"""

import threading
from contextlib import suppress
from functools import partial

from cub.agents.base import HaltError
from cub.base.errors import CubError
from cub.repo.commits import QUEUE_TRAILER
from cub.repo.repository import Repository
from cub.run import history
from cub.run.branch import CLAIMANT, Branch
from cub.run.checks import Checks
from cub.run.failures import CancelledError
from cub.run.journal import Journal
from cub.run.state import TaskState
from cub.sharing.exchange import TIMEOUT_SECONDS, patiently
from cub.sharing.remote import Remote, RemoteError
from cub.store.branches import TRUNKS
from cub.store.records import Fields
from cub.store.shared import Shared
from cub.store.store import Store, in_progress


def branch_of(repo: Repository, journal: Journal) -> Branch:
    return (SharedBranch if journal.run.options.branch else Branch)(repo, journal)


def require_usable(repo: Repository, name: str) -> None:
    shared = Shared(repo.project)
    if not shared.is_on:
        raise CubError("--branch needs the shared backlog, for its claims. Run `cub sync` first.")
    is_valid = name and repo.ask("check-ref-format", "--branch", name) == name
    if not is_valid or name == shared.agreement.branch:
        raise CubError(f"{name!r} cannot be the name of a run's branch.")
    default = repo.ask("symbolic-ref", "--short", f"refs/remotes/{shared.agreement.remote}/HEAD")
    if name in (repo.branch(), default.partition("/")[2], *TRUNKS):
        raise CubError(f"A run's work is reviewed before it joins {name}. Name another branch.")


def slots_elsewhere(store: Store) -> list[Fields]:
    """What the runs of other clones are working on, as far as the last exchange knew."""
    held = ((task, task.elsewhere or {}) for task in in_progress(store.tasks))
    return [
        {"task": task.id, "title": task.title} | {k: note[k] for k in ("machine", "branch", "at")}
        for task, note in held
        if "machine" in note and note["assignee"] == CLAIMANT
    ]


class SharedBranch(Branch):
    """It moves no branch of the user's: only the remote's, and git's copy of that."""

    def __init__(self, repo: Repository, journal: Journal) -> None:
        super().__init__(repo, journal)
        self.remote = Remote(Shared(self.project), TIMEOUT_SECONDS)
        self.trailer = f"\n{QUEUE_TRAILER}{self.run.branch}"
        self._fetching = threading.Lock()

    def open(self) -> None:
        self.refresh()
        base, name = self.run.base, self.run.branch
        own = ("--ignore-missing", self.run.ref, "--not", *self.remote.shared.trunks, "--")
        if (messages := self.repo.ask("log", "--format=%B", *own)) and self.trailer not in messages:
            raise CubError(f"{name} is somebody's branch, and no run's. Name another.")
        is_new = not (self.journal.tasks or self.repo.has(self.tip, base))
        if is_new and not history.unmerged(self.repo, self.repo.fork(base, self.tip), self.tip):
            raise CubError(f"{name} has been merged. Delete it on the remote, or name another.")

    def refresh(self) -> None:
        with self._fetching:
            try:
                tip = patiently(self.project, partial(self.remote.fetch_branch, self.run.branch))
            except RemoteError as error:
                raise HaltError(str(error)) from error
            # A branch that is not there yet, or has nothing of its own, starts from the user's.
            self._move_to(tip if tip and not self.repo.has(self.run.base, tip) else self.run.base)

    def _move_to(self, tip: str) -> None:
        if tip != self.tip:
            self.repo.keep(self.pin, tip)
            self.lines, self.tip = history.lines_added(self.repo, self.run.base, tip), tip

    def close(self) -> None:
        self.repo.git("update-ref", "-d", self.pin)

    def has(self, commit: str) -> bool:
        with suppress(HaltError):
            self.refresh()
        return super().has(commit)

    def land(self, task: TaskState, commit: str) -> bool:
        self.require_claim(task)
        try:
            return patiently(self.project, partial(self._push, task, commit))
        except RemoteError as error:
            raise HaltError(str(error)) from error

    def _push(self, task: TaskState, commit: str) -> bool:
        try:
            with self._fetching:  # a push moves the same ref
                self.remote.push_branch(commit, self.run.branch)
        except RemoteError:
            self.refresh()  # a push can arrive, and its answer be lost
            if self.tip == task.base:
                raise
            return self.repo.has(self.tip, commit)
        with self._fetching:
            self._move_to(commit)
        return True

    def require_claim(self, task: TaskState, store: Store | None = None) -> None:
        """Whatever became of the claims, the branch itself says whether a task has landed."""
        super().require_claim(task, store)
        if self.store(task).tasks[task.task].finished:
            raise CancelledError("Another machine has landed the task meanwhile.")

    def _keep_records(self, tasks: list[TaskState], checks: Checks, verifies: bool) -> None:
        """What was left undone goes to the shared backlog alone, and holds up no queue."""

    def lacking_closes(self) -> set[str]:
        lines = history.lines_added(self.repo, self.tip, self.run.base)
        return {line["id"] for line in lines if line["op"] == "close" and line not in self.lines}

    def failed_elsewhere(self, store: Store, since: str) -> set[str]:
        """Or every machine would pay for the same failure."""
        recent = (store.ledger[key] for key, at in store.ledger.column("at").items() if at >= since)
        return {
            entry.task
            for entry in recent
            if entry.outcome == entry.evidence("outcome") == "failed"
            and entry.evidence("queue") == self.run.branch
        }

    def is_busy_elsewhere(self, store: Store) -> bool:
        return any(slot["branch"] == self.run.branch for slot in slots_elsewhere(store))
