"""What a run does to git. Whatever it takes out of the working tree is saved under a ref first."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cub.base.errors import CubError, warn
from cub.base.files import LockBusyError, locked
from cub.base.git import git, locate, try_git
from cub.base.process import uninterrupted
from cub.base.text import first_few
from cub.store.project import Project
from cub.work.verify import Ran, run_command

LEFTOVERS_REF = "refs/cub/leftovers"
UNFINISHED_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


def failed_ref(task_id: str) -> str:
    """An imported id may hold what git refuses in a name."""
    return "refs/cub/failed/" + re.sub(r"[^\w.-]|^\.|\.(?=\.|$|lock$)", "_", task_id)


class Worktree:
    """The working tree around a project, less the project's `.cub/`."""

    def __init__(self, project: Project) -> None:
        found = locate(project.root)
        if not found:
            raise CubError(
                "`cub run` commits its work, so it needs git. Run `git init` and commit."
            )
        self.project, self.top = project, found[0]
        self._git_dir = Path(self._git("rev-parse", "--absolute-git-dir").strip())
        # A pattern, because `git add` refuses the plain name of an ignored folder, even to omit it.
        inside = re.sub(r"[][*?\\]", r"\\\g<0>", str(project.root.relative_to(self.top)))
        self._code = ("--", ".", f":(exclude,glob){inside}/[.]cub/**")
        # Ignored when the run began. They stay the user's, even if a worker edits .gitignore.
        self.spared: list[str] = []
        # Made by the verify command, which a worker runs too. They are no part of its change.
        self.by_products: list[str] = []

    def _git(self, *args: str) -> str:
        with uninterrupted():  # a git that is killed leaves the index locked
            return git(self.top, *args, timeout=None)

    def _paths(self, *args: str) -> list[str]:
        return self._git(*args, "-z", "--no-renames", *self._code).split("\0")[:-1]

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self._git_dir / "cub-run.lock", wait=0))
            except LockBusyError as error:
                raise LockBusyError(
                    "Another `cub run` is at work in this working tree. "
                    "Wait for it, or start yours in a `git worktree`."
                ) from error
            yield

    def head(self) -> str:
        return (try_git(self.top, "rev-parse", "--verify", "HEAD") or "").strip()

    def branch(self) -> str:
        """Empty when HEAD is detached."""
        return self._git("branch", "--show-current").strip()

    def obstacle(self) -> str | None:
        """Why a run cannot start here, with the way out."""
        if not self.head():
            return "The repository has no commit yet. Make one first."
        if any((self._git_dir / name).exists() for name in UNFINISHED_OPERATIONS):
            return "A merge, rebase or cherry-pick is under way. Finish it first."
        if dirty := [line[3:] for line in self._paths("status", "--porcelain", "-unormal")]:
            named = first_few(dirty)
            return f"There are uncommitted changes outside .cub/ ({named}). Commit them first."
        if try_git(self.top, "var", "GIT_COMMITTER_IDENT") is None:
            return "git cannot commit without a name. Set user.name and user.email first."
        return None

    def spare_ignored(self) -> None:
        lines = self._paths("status", "--porcelain", "-unormal", "--ignored=matching")
        self.spared = [line[3:] for line in lines if line.startswith("!!")]

    def start_branch(self, name: str) -> None:
        self._git("switch", "--quiet", "--create", name)

    def snapshot(self) -> str:
        """Stage every change, new files too, and name the tree that results."""
        for path in self.by_products:
            (self.top / path).unlink(missing_ok=True)
        self._git("add", "--all", *self._code)
        added = self.changed("--diff-filter=A")
        exposed = [
            f":(literal){path}"
            for path in self.spared
            if path in added or (path.endswith("/") and any(a.startswith(path) for a in added))
        ]
        if exposed:
            self._git("reset", "--quiet", "--", *exposed)
        return self._git("write-tree").strip()

    def changed(self, *filters: str) -> list[str]:
        """The files of the last snapshot that differ from HEAD."""
        return self._paths("diff", "--cached", "--name-only", *filters)

    def diff(self) -> str:
        return self._git("diff", "--cached", "--no-color", "--no-ext-diff", *self._code)

    def restore(self, tree: str, ref: str, message: str) -> bool:
        """Go back to a tree or commit. What that undoes, if anything, is kept under `ref`."""
        now = self.snapshot()
        if not self.changed(tree):
            return False
        saved = self._git("commit-tree", now, "-p", "HEAD", "-m", message).strip()
        self._git("update-ref", "--create-reflog", ref, saved)
        self._git("restore", f"--source={tree}", "--staged", "--worktree", *self._code)
        return True

    def tidy(self, tree: str) -> None:
        if self.restore(tree, LEFTOVERS_REF, "Changes that appeared while cub was verifying"):
            warn(f"Files changed during verification. That is undone, and kept in {LEFTOVERS_REF}.")

    def learn_by_products(self) -> None:
        """Call this after the first verify command, which ran in a clean tree."""
        self.snapshot()
        made = self.changed("--diff-filter=A")
        self.tidy("HEAD")
        self.by_products = made

    def is_at(self, branch: str, commit: str) -> bool:
        return (self.branch(), self.head()) == (branch, commit)

    def commit(self, message: str) -> Ran:
        return self._commit(message, self._code)

    def commit_records(self, message: str) -> Ran | None:
        """Commit the tasks and the ledger, unless git ignores them or they have not changed."""
        paths = ("--", f":(literal){self.project.changes.relative_to(self.top)}")
        if not self._git("status", "--porcelain", "-unormal", *paths):
            return None
        self._git("add", "--all", *paths)
        outcome = self._commit(message, paths)
        if not outcome.passed:
            self._git("reset", "--quiet", *paths)
        return outcome

    def _commit(self, message: str, paths: tuple[str, ...]) -> Ran:
        # The project's hooks run, and may take as long as its tests.
        settings = self.project.settings["run"]
        command = ["git", "commit", "--quiet", "-m", settings["commit_prefix"] + message, *paths]
        return run_command(self.top, command, settings["verify_timeout_seconds"])
