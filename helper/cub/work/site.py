"""Where a run works: its branch, its slots, and the desk at which it writes its tasks.

With `--jobs`, slots are detached worktrees. The desk is one more, with no files but `.cub/`. It has
the run's branch checked out, so that nobody switches to or deletes a branch that is moving.
Without `--jobs`, the checkout is both the one slot and the desk.
"""

import os
import shutil
import threading
from contextlib import suppress
from copy import copy
from pathlib import Path

from cub.base.errors import CubError, warn
from cub.base.files import locked
from cub.base.git import git
from cub.base.paths import user_cache
from cub.store.claims import LiveClaims
from cub.store.project import Project, trust
from cub.work.commits import Style, commit_records
from cub.work.copies import LOCAL_FILES, copy_file, copy_missing, files_in, keep_spares
from cub.work.detect import MANIFESTS
from cub.work.journal import Journal, checkout_key
from cub.work.verify import Ran
from cub.work.worktree import Worktree, literal

DESK = "desk"


class Site:
    def __init__(self, project: Project, journal: Journal) -> None:
        self.project, self.journal, self.checkout = project, journal, Worktree(project)
        self.options, self.branch = journal.run["options"], journal.run["branch"]
        self.in_place = not self.options["jobs"]
        self.folder = (user_cache() / "slots" / checkout_key(project)).resolve()
        self.desk = copy(project) if self.in_place else self._project_in(DESK)
        self.desk.file_mark = f".run-{journal.name.rpartition('-')[2]}"
        self._ref = f"refs/heads/{self.branch}" if self.branch else "HEAD"
        self._changes = self.checkout.inside / ".cub/changes"
        self._spare_copy = Project(journal.folder / "copy")
        self._slots: dict[int, Worktree] = {}
        self._prepared: dict[Path, list[bytes]] = {}
        self.queue = threading.Lock()  # for moving the branch
        self._making = threading.Lock()  # worktrees made at once trip over git's locks

    def _top(self, name: int | str) -> Path:
        """Of the desk or a slot. Some tools name things for the folder that they run in."""
        return self.folder / str(name) / self.checkout.top.name

    def _project_in(self, name: int | str) -> Project:
        there = Project(self._top(name) / self.checkout.inside)
        there.settings, there.local = self.project.settings, self.project.local
        return there

    def tip(self) -> str:
        return self.checkout.commit_at(self._ref)

    def advance(self, tree: Worktree, before: str) -> None:
        """Move the branch to a slot's commit, unless somebody has moved it from `before`."""
        if tree.checkout:
            tree.git("update-ref", "-m", "cub run", self._ref, tree.head(), before)

    def open(self) -> None:
        """Make the branch, if it is new, and the desk."""
        checkout = self.checkout
        if not self.tip():
            checkout.git("branch", "--no-track", self.branch, self.journal.run["base"])
        if not self.in_place:
            self.reopen_desk()
            return
        if checkout.branch() != self.branch:
            checkout.git("switch", "--quiet", self.branch)
        checkout.spare_untracked()
        self.guard_records()

    def reopen_desk(self) -> None:
        """It starts with the tasks of the branch and of the checkout, committed or not."""
        self._add(DESK, "--no-checkout", self.branch)
        if self._committed():
            # A post-checkout hook would look for the code, which is not here.
            checkout = ("-c", f"core.hooksPath={os.devnull}", "checkout", "HEAD")
            git(self._top(DESK), *checkout, *literal([self._changes]), timeout=None)
        with locked(LiveClaims(self.project).lock):  # or an edit could move lines meanwhile
            copy_missing(self.project.changes, self.desk.changes)
        copy_file(self.project.settings_file, self.desk.settings_file)  # last: it marks a whole one

    def abandon(self) -> None:
        """Take back the branch of a run that did nothing."""
        run = self.journal.run
        if self.options["use_current_branch"] or self.tip() != run["base"]:
            return
        with suppress(CubError):  # somebody is using it
            if self.in_place and self.checkout.branch() == self.branch:
                back = [run["started_from"]] if run["started_from"] else ["--detach"]
                self.checkout.git("switch", "--quiet", *back)
            self.checkout.git("branch", "--quiet", "-D", self.branch)

    def rescue(self, number: int) -> Path:
        """Move a slot that git cannot save out of the way of the next task and the clean-up."""
        kept = self.project.local / "runs" / f"{self.journal.name}-{os.urandom(2).hex()}"
        if tree := self._slots.pop(number, None):
            (tree.top / ".git").unlink(missing_ok=True)
            shutil.move(tree.top, kept)
            self._prepared.pop(tree.top, None)
        return kept

    def _committed(self) -> set[str]:
        if not self.tip():
            return set()
        folder = f"{self._changes}/"
        listed = self.checkout.listed("ls-tree", "-r", "--name-only", self._ref, "--", folder)
        return {name.removeprefix(folder) for name in listed}

    def guard_records(self) -> None:
        """Put back what a worker or a command has deleted from the checkout's `.cub/`."""
        if self.in_place and self.checkout.branch() == self.branch:
            keep_spares(self.project, self._spare_copy)

    def _add(self, name: int | str, how: str, start: str) -> None:
        with self._making:
            self._remove(name)
            self.checkout.git("worktree", "add", "--quiet", how, str(self._top(name)), start)

    def _remove(self, name: int | str) -> None:
        shutil.rmtree(self._top(name).parent, ignore_errors=True)
        with suppress(CubError):  # git may never have heard of it
            self.checkout.git("worktree", "remove", "--force", "--force", str(self._top(name)))

    def clear(self) -> None:
        """Remove the worktrees, whose work has been saved."""
        shutil.rmtree(self._spare_copy.root, ignore_errors=True)
        self._slots.clear()
        if not self.in_place:
            for number in range(1, self.options["jobs"] + 1):
                self._remove(number)
            self._remove(DESK)
        with suppress(OSError):
            self.folder.rmdir()

    def existing(self, number: int) -> Worktree | None:
        """A slot, as a run that was killed may have left it."""
        if self.in_place:
            return self.checkout
        if number not in self._slots and number in self.journal.run["slots"]:
            if not (self._top(number) / ".git").exists():
                return None
            tree = self._slots[number] = Worktree(self._project_in(number), self.checkout)
            tree.env = {"CUB_SLOT": str(number)}
            tree.git_path("index.lock").unlink(missing_ok=True)  # after a power cut
        return self._slots.get(number)

    def slot(self, number: int) -> Worktree:
        if not (tree := self.existing(number)):
            self._add(number, "--detach", self.tip())
            with self._making:
                self.journal.write("slot", slots=[*self.journal.run["slots"], number])
            return self._furnished(self.slot(number))
        return tree

    def _furnished(self, tree: Worktree) -> Worktree:
        checkout, project = self.checkout, tree.project
        if (wanted := checkout.top / ".worktreeinclude").is_file():
            for name in checkout.listed("ls-files", "--others", "--ignored", "-X", str(wanted)):
                if not name.endswith("/") and not os.path.lexists(tree.top / name):
                    (tree.top / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(checkout.top / name, tree.top / name, follow_symlinks=False)
        for command in filter(None, (self.options["verify"], self.options["setup"])):
            trust(project, command)
        self._settle_in(tree)
        tree.spare_untracked()
        return tree

    def _settle_in(self, tree: Worktree) -> None:
        for name in LOCAL_FILES:
            if name.startswith(".cub/") or not (tree.project.root / name).exists():
                copy_file(self.project.root / name, tree.project.root / name)
        if (tree.top / ".gitmodules").exists():
            with self._making:
                tree.git("submodule", "update", "--quiet", "--init", "--recursive", "--force")

    def move(self, tree: Worktree, commit: str) -> None:
        """Bring a slot to a commit. What it held must have been saved."""
        if tree.checkout:
            tree.snapshot()  # so that new files go too
            tree.git("update-ref", "--no-deref", "HEAD", commit)
            tree.git("reset", "--quiet", "--hard")
            self._settle_in(tree)

    def needs_setup(self, tree: Worktree) -> bool:
        """At first, and whenever a list of dependencies has changed."""
        return bool(self.options["setup"]) and self._prepared.get(tree.top) != _manifests(tree)

    def set_up(self, tree: Worktree) -> Ran:
        state = tree.snapshot()
        outcome = tree.shell(self.options["setup"])
        self.guard_records()
        tree.spare_untracked()
        tree.snapshot()
        tree.restore(state)  # a lock file that it rewrote is no part of any task
        if outcome.passed:
            self._prepared[tree.top] = _manifests(tree)
        return outcome

    def new_records(self) -> set[str]:
        """The user's own change files stay off a new branch.

        On it, they would vanish at `git switch` back, or stand in the way of `git merge`.
        """
        new = files_in(self.desk.changes) - self._committed()
        if self.options["use_current_branch"]:
            return new
        handed_over = set() if self.in_place else files_in(self.project.changes)
        return {name for name in new - handed_over if self.desk.file_mark in name}

    def commit_records(self) -> str:
        """Commit the tasks and the ledger. Returns where they are: "branch" or "checkout"."""
        if self.in_place and self.checkout.branch() != self.branch:
            return "checkout"
        if not (new := self.new_records()):
            return "branch"
        try:
            if self._commit(sorted(new)):
                return "branch"
        except CubError as error:
            warn(f"The run's tasks and ledger are left uncommitted in .cub/changes, as {error}")
        for name in [] if self.in_place else new:
            copy_file(self.desk.changes / name, self.project.changes / name)
        return "checkout"

    def _commit(self, names: list[str]) -> bool:
        """False where git ignores the records."""
        paths = [str(self._changes / name) for name in names]
        if self.checkout.command(["git", "check-ignore", "-q", paths[0]]).passed:
            return False
        tree, tip = self.slot(1), self.tip()
        self.move(tree, tip)
        for name in [] if self.in_place else names:
            copy_file(self.desk.changes / name, tree.project.changes / name)
        title = f"Record the tasks and ledger of run {self.journal.name}"
        commit_records(tree, Style(*self.journal.run["style"]).subject(title), paths)
        self.advance(tree, tip)
        return True


def _manifests(tree: Worktree) -> list[bytes]:
    paths = (tree.project.root / name for name in MANIFESTS)
    return [path.read_bytes() for path in paths if path.is_file()]
