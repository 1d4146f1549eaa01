"""A task's change, from its slot to a commit: saving, replaying and testing it, with no model."""

import os
from collections.abc import Sequence

from cub.agents.base import HaltError
from cub.base.errors import warn
from cub.base.files import write_atomic
from cub.base.text import first_few
from cub.repo import conflicts
from cub.repo.private_text import repeats
from cub.repo.repository import task_ref
from cub.repo.slots import Slot
from cub.repo.trees import Tree
from cub.run import proof, records, review_diff
from cub.run.branch import Branch
from cub.run.check_files import changed_checks
from cub.run.checks import SETUP, Checks, failed_tests, tree_of
from cub.run.failures import AttemptError, OvertakenError, SetAsideError
from cub.run.state import TaskState
from cub.sandbox import hosts

NAMED = 20  # files in one message
HUGE_BYTES = 10**6
GATES_JOURNAL = ".cub/local/reads"  # what the task's agents have read


class TaskChange:
    def __init__(self, branch: Branch, task: TaskState, checks: Checks) -> None:
        self.branch, self.task, self.checks = branch, task, checks
        self.repo, self.run, self.journal = branch.repo, branch.run, branch.journal
        self.slot = tree_of(Slot, self.repo, self.run, task.slot)

    @property
    def commit(self) -> str:
        return self.task.saved or self.task.base

    def _remark(self, kind: str, sentence: object) -> None:
        remarks = {**self.task.remarks, kind: sentence and records.gist(str(sentence))}
        self.task.remarks = {key: str(said) for key, said in remarks.items() if said}

    def _become(self, commit: str, base: str) -> None:
        """Under a ref before anything else, where no `git gc` can take it."""
        self.repo.git("update-ref", self.branch.work_ref(self.task), commit)
        self.task.base, self.task.files = base, self.repo.changed(base, commit)
        self.task.saved = commit if self.task.files else None
        self.journal.note(self.task, "saved")

    def move_in(self) -> OvertakenError | None:
        """Start from the tip, with whatever a stopped run had saved. Nothing has run there yet."""
        conflict = self.catch_up()
        self._fill_slot(keep=())
        return conflict

    def _fill_slot(self, keep: Sequence[str] = (GATES_JOURNAL,)) -> None:
        self.slot.fill(self.commit, self.task.base, keep)
        self.slot.add_agent_files()

    def set_up_slot(self, is_fresh: bool = False) -> None:
        if not is_fresh:
            self._fill_slot()
        # A set-up that the change has broken is for its worker to mend.
        if self.checks.set_up(self.slot).fault and not self.task.saved:
            self._fill_slot()
            if fault := self.checks.set_up(self.slot).fault:  # and so not by chance
                raise HaltError(f"In a slot, {fault}")
        self.slot.note_furnishings(self.task.base)

    def note_refusals(self) -> None:
        if refused := self.slot.refused | self.checks.tree.refused:
            self._remark("refused", hosts.refusal(refused))

    def save(self) -> list[str]:
        """Take the change out of the slot. Returns the submodules with edits, which stay behind."""
        snapshot = self.slot.snapshot(self.task.base, self.run.by_products)
        left_out, self.task.withheld = first_few(snapshot.left_out), snapshot.withheld
        self._remark(
            "left_out", left_out and f"Left out, as ignored, generated or private: {left_out}."
        )
        self._become(snapshot.commit, self.task.base)
        for patch in (edits := self.slot.submodule_edits(self.task.base)).values():
            file = self.repo.project.local / f"runs/{self.journal.name}-{os.urandom(2).hex()}.patch"
            write_atomic(file, patch.encode(errors="surrogateescape"))
            warn(f"What {self.task.task} changed in a submodule is saved in {file}.")
        return list(edits)

    def has_changed_since(self, commit: str) -> bool:
        self.save()
        return bool(self.repo.changed(commit, self.commit))

    def take_from_worker(self) -> None:
        if names := first_few(self.save()):
            raise SetAsideError(f"It changes the submodule {names}, where a run cannot commit.")
        added = self.repo.changed(self.task.base, self.commit, "--diff-filter=A")
        # The worker runs the verify command too, but may have written such a file on purpose.
        doubtful = [path for path in added if path in self.run.by_products]
        if made := doubtful and self.checks.rewritten(self.commit, doubtful):
            self._become(self.repo.without(self.commit, self.task.base, made), self.task.base)
        sizes = {path: (self.slot.top / path).lstat().st_size for path in added if path not in made}
        huge = [f"{p} ({n / 10**6:.0f} MB)" for p, n in sizes.items() if n >= HUGE_BYTES]
        self._remark("huge", huge and f"Huge, and in git for good once merged: {first_few(huge)}.")

    def catch_up(self) -> OvertakenError | None:
        """Make the change again on the branch's tip. Returns what its worker must resolve."""
        task, tip, before = self.task, self.branch.tip, self.task.saved
        if not before or task.base == tip:
            task.base = tip
            return self._conflict() if task.conflicts and not task.worked else None
        commit, found = conflicts.replay(self.checks.tree, before, tip)
        if found:  # in which the worker's own version may have no place
            self.repo.keep(ref := task_ref("overtaken", task.task), before)
            self._remark(
                "conflict", f"It had a conflict. The version before is {before[:7]}, in {ref}."
            )
            task.conflicts, task.worked = task.conflicts | found, False
            task.editing, task.last_editing = None, task.editing or task.last_editing
        self._become(commit, tip)
        return self._conflict() if found else None

    def _conflict(self) -> OvertakenError:
        found = self.task.conflicts
        yours = self.repo.commit_at(task_ref("overtaken", self.task.task))
        details = [f"{path} {what}" for path, what in found.items()]
        if yours and set(found.values()) != {conflicts.MARKED}:
            restore = f"`git restore --source={yours} -- FILE`"
            details.append(f"Where there are no markers, {restore} takes this task's version.")
        why = f"It conflicts with work that has landed since, in {first_few(list(found), NAMED)}."
        return OvertakenError(why, "\n".join(details), verified=None)

    def require_no_secret(self, made: str) -> None:
        """In what a hook has changed, since a worker can edit the hook's script."""
        known = self.slot.furnishings().private
        for path in self.repo.changed(self.commit, made, "--diff-filter=d") if any(known) else ():
            if repeats(self.repo.ask("show", f"{made}:{path}", errors="surrogateescape"), known):
                raise AttemptError(f"A git hook put the user's private text in {path}.")

    def verify(self) -> None:
        if names := first_few(self.task.withheld):
            raise AttemptError(f"The edit of {names} has the user's private text. Take that out.")
        if left := conflicts.unresolved(self.repo, self.commit, self.task.conflicts):
            raise AttemptError(f"Conflicts are left in {first_few(left, NAMED)}.")
        self.task.conflicts = {}
        self.require_green(self.commit)

    def require_green(self, commit: str) -> None:
        judged = self.checks.verify(commit)
        result = "passed" if self.run.options.verify else "skipped"
        self.task.checks["command"] = result if judged.ran.passed else "failed"
        self._remark("flaky", self.task.remarks.get("flaky") or judged.flaky or self.checks.flaky)
        if judged.ran.passed:
            return
        self._require_sound_base(judged.step)
        why = f"The {judged.step} failed ({judged.ran.status}) in a fresh copy of the change."
        why = f"{why} {self.task.remarks.get('left_out', '')}".strip()
        raise AttemptError(why, judged.ran.output, verified=None if judged.step == SETUP else False)

    def _require_sound_base(self, step: str) -> None:
        """An outage of a registry or a database is no fault of the change."""
        is_red = self.branch.is_red(self.task.base)
        if step == SETUP or not is_red:
            judged = self.checks.verify(self.task.base)
            if judged.fault and (judged.step == SETUP or not is_red):
                raise HaltError(f"Even without the change, {judged.fault}")

    def prove(self) -> str:
        """Make both experiments. Returns what the old checks print, if they fail."""
        task, tree = self.task, tree_of(Tree, self.repo, self.run, self.task.slot, "-proof")
        task.proof, broken, verify = None, None, self.run.options.verify
        task.tests_removed = proof.tests_removed(self.repo, task.base, self.commit)
        if verify and tree.settings["proof"]:
            touched = changed_checks(self.repo, task.base, self.commit, verify)
            trial = (self.checks, tree, task.base, self.commit, touched)
            if not self.branch.is_red(task.base):
                task.proof = proof.new_tests_on_old_code(*trial)
            broken = proof.old_checks_on_new_code(*trial)
        why = broken and (
            f"The old checks fail on the new code ({failed_tests(broken)}), and it passes only "
            f"with its changes to {first_few(touched, 5)}."
        )
        self._remark("old_checks", why)
        return (broken.output or broken.status) if broken else ""

    def diff_for_verifier(self) -> review_diff.ShownDiff:
        diff = review_diff.for_verifier(self.repo, self.task.base, self.commit)
        names = first_few(diff.unread, 5)
        self._remark("unread", names and f"Not shown to the verifier, as large or binary: {names}.")
        return diff

    @property
    def is_as_approved(self) -> bool:
        before, now = self.task.approved, [self.task.base, self.commit]
        return bool(before) and review_diff.is_the_same(self.repo, before, now)

    def show_to_checker(self, is_first: bool) -> Tree:
        """The tree that has just passed, with the change staged. Nothing is read back from it."""
        tree = self.checks.tree
        if not is_first:  # the one before may have changed it
            tree.fill(self.commit)
            self.checks.set_up(tree)
        tree.git("update-ref", "HEAD", self.task.base, config=tree.no_hooks)
        tree.add_agent_files()
        return tree
