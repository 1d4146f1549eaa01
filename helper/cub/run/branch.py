"""A run's branch, which only ever moves to a verified commit, and its claims on tasks."""

import threading
from contextlib import suppress

from cub.agents.base import HaltError
from cub.base import redact
from cub.base.errors import CubError, warn
from cub.base.files import locked
from cub.repo import private_text
from cub.repo.commits import Style
from cub.repo.repository import Repository, task_ref
from cub.run import history, records
from cub.run.checks import Checks
from cub.run.failures import CancelledError
from cub.run.journal import Journal
from cub.run.state import Stage, TaskState
from cub.sharing.claiming import require_lease
from cub.sharing.remote import RemoteError
from cub.store import travel
from cub.store.changes import Change
from cub.store.claims import LiveClaims
from cub.store.edit import editing
from cub.store.shared import Shared
from cub.store.store import Store, load

CLAIMANT = "cub-run"


def pin_of(journal: Journal) -> str:
    """While the run lasts, this ref keeps its commits, whatever becomes of the branch."""
    return f"refs/cub/runs/{journal.name}"


class Branch:
    trailer = ""  # for the end of each commit's message

    def __init__(self, repo: Repository, journal: Journal) -> None:
        self.repo, self.journal, self.run, self.project = repo, journal, journal.run, repo.project
        self.holder = f"run {journal.name}"  # in the live claims
        self.queue = threading.RLock()  # one commit lands at a time
        self.pin = pin_of(journal)
        self.tip = repo.commit_at(self.pin) or repo.commit_at(self.run.ref) or self.run.base
        self.lines = history.lines_added(repo, self.run.base, self.tip) + journal.held_closes
        redact.know(private_text.values_passed_in(repo, self.run.base))

    def open(self) -> None:
        """Make the branch, if it is new or somebody has deleted it."""
        if not self.repo.tip_of(self.run.branch):
            self.repo.git("branch", "--no-track", self.run.branch, self.tip)
        self.repo.git("update-ref", self.pin, self.tip)

    def close(self) -> None:
        if self.journal.tasks:
            self.open()
        elif self.repo.tip_of(self.run.branch) == self.run.base:
            self.repo.ask("branch", "-D", self.run.branch)  # unless somebody is using it
        if not self.journal.tasks or self.repo.has(self.repo.tip_of(self.run.branch), self.tip):
            self.repo.git("update-ref", "-d", self.pin)

    def refresh(self) -> None:
        """Learn what others have landed. On a run's own branch, nobody does."""

    def lacking_closes(self) -> set[str]:
        """Tasks that are closed in the user's commit, whose code the branch does not have."""
        return set()

    def failed_elsewhere(self, store: Store, since: str) -> set[str]:
        return set()

    def is_busy_elsewhere(self, store: Store) -> bool:
        return False

    def has(self, commit: str) -> bool:
        return self.repo.has(self.tip, commit)

    def land(self, task: TaskState, commit: str) -> bool:
        """False if another machine was quicker."""
        with editing(self.project) as edit:  # so that nobody cancels it in between
            self.require_claim(task, edit.store)
            self.advance(commit)
        return True

    def advance(self, commit: str) -> None:
        """By compare-and-swap, so that nobody's commit on the branch is lost."""
        self.open()
        refs = (f"refs/heads/{self.run.branch}", self.pin)
        moves = "".join(f"update {ref} {commit} {self.tip}\n" for ref in refs)
        try:
            self.repo.require_unused(self.run.branch)
            self.repo.git("update-ref", "-m", "cub run", "--stdin", stdin=moves.encode())
        except CubError as error:
            raise HaltError(f"The run's branch cannot be moved. {error}") from error
        self.lines, self.tip = self.lines + history.lines_added(self.repo, self.tip, commit), commit

    def landed_since(self, base: str, up_to: str = "") -> list[str]:
        """The subjects of the commits that have brought code."""
        span = f"{base}..{up_to or self.tip}"
        return self.repo.git("log", "--format=%s", "--reverse", span, *self.repo.code).splitlines()

    def store(self, task: TaskState | None = None) -> Store:
        """The checkout's, as if the run were merged. The user's branch may lack the task."""
        store = load(self.project)
        store.include([*(task.history if task else ()), *self.lines])
        return store

    def require_claim(self, task: TaskState, store: Store | None = None) -> None:
        if self.run.revises:
            return
        store = store or load(self.project)
        stored, note = store.tasks.get(task.task), store.notes.get(task.task, {})
        is_closed = bool(stored and stored.finished)
        is_held = note.get("worktree") == self.holder
        is_held = is_held and note["clock"] > store.index.status_clock(task.task)
        if not is_held or is_closed or store.is_deleted(task.task):
            what = "closed" if is_closed else "deleted, put off, released or took over"
            raise CancelledError(f"Somebody {what} the task meanwhile, so its work was cancelled.")

    def confirm_claim(self, task: TaskState) -> None:
        """Before the run's word on a task counts, ask the team too."""
        try:
            require_lease(self.project, self.holder, task.task)
        except RemoteError as error:
            raise HaltError(str(error)) from error
        self.require_claim(task)

    def with_records(self, commit: str, tasks: list[TaskState], lines: list[Change]) -> str:
        """Tasks that are not committed yet come too, or no clone could read their records."""
        if not self.run.commits_records:
            return commit
        there = history.lines_with(self.repo, self.tip, (task.task for task in tasks))
        lacking = [line for task in tasks for line in task.history if line not in there]
        return history.with_lines(self.repo, commit, self.tip, self.journal.name, lacking + lines)

    def close_task(self, task: TaskState) -> None:
        """Once the branch has its commit."""
        task.unrecorded, task.closing, task.saved_ref = task.closing, [], None
        self.journal.move(task, "done")

    def give_back(
        self,
        task: TaskState,
        outcome: Stage,
        why: str,
        advice: str = "",
        verified: bool | None = None,
    ) -> None:
        if task.saved:
            task.saved_ref = task_ref("failed", task.task)
            self.repo.keep(task.saved_ref, task.saved)
        task.summary, task.commit, store = why, None, self.store(task)
        task.reply = why if self.run.revises and outcome != "paused" else ""
        records.add_entry(store, self.journal, task, outcome, why, verified)
        if not self.run.revises:
            records.add_note(store, task, outcome, why, advice)
        self.journal.move(task, outcome)

    def record(self, tasks: list[TaskState], checks: Checks, verifies: bool = True) -> None:
        """Put what tasks have come to on the branch, or else in the checkout, and free them."""
        self._keep_records(tasks, checks, verifies)
        self._share([line for task in tasks for line in task.unrecorded])
        for task in tasks:
            LiveClaims(self.project).release(self.holder, task.task)
            with suppress(CubError):  # it is under another ref by now
                self.repo.git("update-ref", "-d", self.work_ref(task))
            task.unrecorded, task.history = [], []
            self.journal.save(task, "recorded")
        Shared(self.project).nudge()  # which frees the claims for other clones too

    def _keep_records(self, tasks: list[TaskState], checks: Checks, verifies: bool) -> None:
        with self.queue:
            lines = [line for task in tasks for line in task.unrecorded if line not in self.lines]
            if lines and not (
                self.run.commits_records and self._commit(tasks, lines, checks, verifies)
            ):
                self._keep_in_checkout(tasks, lines)

    def _keep_in_checkout(self, tasks: list[TaskState], lines: list[Change]) -> None:
        """But for a close, which must not come before its code. Word of it goes in its place."""
        self.run.records = "checkout"
        self.journal.note(self.run)
        staying, others = travel.part(lines, self.run.branch)
        closes = [line for line in staying if line["op"] == "close"]
        entries = [line for line in staying if line not in closes]
        with editing(self.project) as edit:
            edit.adopt([*(line for task in tasks for line in task.history), *entries, *others])
            edit.holds |= edit.store.live.noted({}, closes, "", "")  # for the other worktrees
        for task in tasks:
            task.held_close += [line for line in closes if line["id"] == task.task]
        self.lines = self.lines + closes

    def _share(self, lines: list[Change]) -> None:
        """The team need not wait for the merge to hear of a question, or of a task that is done."""
        if lines and (shared := Shared(self.project)).is_on:
            with locked(LiveClaims(self.project).lock):
                shared.send(travel.part(lines, self.run.branch).travelling)

    def work_ref(self, task: TaskState) -> str:
        return task_ref(f"work/{self.journal.name}", task.task)

    def _commit(
        self, tasks: list[TaskState], lines: list[Change], checks: Checks, verifies: bool
    ) -> bool:
        title = f"Record what run {self.journal.name} left undone"
        try:
            files = self.with_records(self.tip, [task for task in tasks if task.unrecorded], lines)
            made = checks.commit_records(files, self.tip, Style(*self.run.style).subject(title))
            if verifies and not self.is_red(made) and (fault := checks.verify(made).fault):
                raise CubError(f"with them {fault}")
            self.advance(made)
        except CubError as error:
            warn(f"The run's notes and ledger are left uncommitted in .cub/changes, as {error}")
            return False
        return True

    def is_red(self, commit: str) -> bool:
        """After `--allow-red`, until a task has landed."""
        return self.run.already_red and not self.repo.changed(self.run.base, commit)
