"""What a run does to one working tree. Whatever it takes out is saved in a commit first."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from cub.base.errors import CubError, warn
from cub.base.git import git, locate, try_git, version_fault
from cub.base.process import uninterrupted
from cub.base.text import first_few
from cub.store.project import Project
from cub.work.verify import Ran, run_command

LEFTOVERS_REF = "refs/cub/leftovers"
UNFINISHED_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


def failed_ref(task_id: str) -> str:
    """An imported id may hold what git refuses in a name."""
    return "refs/cub/failed/" + re.sub(r"[^\w.-]|^\.|\.(?=\.|$|lock$)", "_", task_id)


def literal(paths: Iterable[object]) -> list[str]:
    """The end of a git command line, in which no name is a pattern."""
    return ["--", *(f":(literal){path}" for path in paths)]


class Worktree:
    """The working tree around a project, less its `.cub/` and Claude Code's own worktrees."""

    def __init__(self, project: Project, checkout: "Worktree | None" = None) -> None:
        """A slot is given the user's `checkout`."""
        found = locate(project.root)
        if not found:
            raise CubError(
                "`cub run` commits its work, so it needs git. Run `git init` and commit."
            )
        self.project, self.top, self.checkout = project, found[0], checkout
        self.inside = project.root.relative_to(self.top)
        # Patterns, because `git add` refuses the plain name of an ignored folder, even to omit it.
        inside = re.sub(r"[][*?\\]", r"\\\g<0>", str(self.inside))
        left_out = (f"{inside}/[.]cub/**", "**/[.]claude/worktrees/**")
        self._code = ("--", ".", *(f":(exclude,glob){pattern}" for pattern in left_out))
        self._timeout = project.settings["run"]["verify_timeout_seconds"]
        self.env: dict[str, str] = {}
        # Ignored when the run began, or made by the set-up. No change to .gitignore commits them.
        self.spared: list[str] = []
        # Made by the verify command, which a worker runs too. They are no part of its change.
        self.by_products: list[str] = []

    def git(self, *args: str) -> str:
        with uninterrupted():  # a git that is killed leaves the index locked
            return git(self.top, *args, timeout=None)

    def git_path(self, name: str) -> Path:
        return self.top / self.git("rev-parse", "--git-path", name).rstrip("\n")

    @cached_property
    def hooks(self) -> Path:
        """A slot lacks a folder of hooks that git ignores, as husky's is, and would skip them."""
        own = self.git_path("hooks")
        return self.checkout.hooks if self.checkout and not own.is_dir() else own

    def command(self, argv: list[str]) -> Ran:
        """For hooks, which may take as long as the tests."""
        return run_command(self.top, argv, self._timeout, self.env)

    def shell(self, command: str, env: Mapping[str, str] = {}) -> Ran:
        return run_command(self.project.root, command, self._timeout, {**self.env, **env})

    def listed(self, verb: str, *args: str) -> list[str]:
        return self.git(verb, "-z", *args).split("\0")[:-1]

    def _paths(self, *args: str) -> list[str]:
        return self.listed(*args, "--no-renames", *self._code)

    def commit_at(self, name: str) -> str:
        """Empty when there is none."""
        with uninterrupted():
            return (try_git(self.top, "rev-parse", "--verify", name) or "").strip()

    def tip_of(self, branch: str) -> str:
        return self.commit_at(f"refs/heads/{branch}")

    def head(self) -> str:
        return self.commit_at("HEAD")

    def branch(self) -> str:
        """Empty when HEAD is detached."""
        return self.git("branch", "--show-current").strip()

    def require_startable(self, in_place: bool) -> None:
        """Raise if a run cannot start from here."""
        if fault := version_fault(self.top):
            raise CubError(fault)
        if not self.head():
            raise CubError("The repository has no commit yet. Make one first.")
        if in_place:
            self.require_no_merge()
        if in_place and (dirty := self.dirty()):
            raise CubError(
                f"There are uncommitted changes outside .cub/ ({first_few(dirty)}). "
                "Commit them first, or pass --jobs to work elsewhere."
            )
        if try_git(self.top, "var", "GIT_COMMITTER_IDENT") is None:
            raise CubError("git cannot commit without a name. Set user.name and user.email first.")

    def require_no_merge(self) -> None:
        if any(self.git_path(name).exists() for name in UNFINISHED_OPERATIONS):
            raise CubError("A merge, rebase or cherry-pick is under way. Finish it first.")

    def dirty(self, untracked: str = "normal") -> list[str]:
        lines = self._paths("status", "--porcelain", f"-u{untracked}")
        return [line[3:] for line in lines if line[3:] not in self.spared]

    def spare_untracked(self) -> None:
        lines = self._paths("status", "--porcelain", "-unormal", "--ignored=matching")
        self.spared = [line[3:] for line in lines if line.startswith(("!!", "??"))]

    def newly_ignored(self) -> list[str]:
        lines = self._paths("status", "--porcelain", "-unormal", "--ignored=matching")
        return [line[3:] for line in lines if line[:2] == "!!" and line[3:] not in self.spared]

    def edited_submodules(self) -> list[str]:
        """Those with edits of their own, which no commit out here would hold."""
        if not (self.top / ".gitmodules").exists():
            return []
        lines = self._paths("status", "--porcelain=v2", "--ignore-submodules=none")
        return [line.split(" ", 8)[8] for line in lines if re.match(r"1 .. S.(M.|.U)", line)]

    def snapshot(self) -> str:
        """Stage every change, new files too, and name the tree that results."""
        for path in self.by_products:
            (self.top / path).unlink(missing_ok=True)
        self.git("add", "--all", *self._code)
        added = self.changed("--diff-filter=A")
        exposed = [
            path
            for path in self.spared
            if path in added or (path.endswith("/") and any(a.startswith(path) for a in added))
        ]
        if exposed:
            self.git("reset", "--quiet", *literal(exposed))
        return self.git("write-tree").strip()

    def changed(self, *filters: str) -> list[str]:
        """The files of the last snapshot that differ from HEAD, or from a tree that is given."""
        return self._paths("diff", "--cached", "--name-only", *filters)

    def differ(self, one: str, other: str) -> bool:
        return bool(self._paths("diff", "--name-only", one, other))

    def diff(self) -> str:
        return self.git("diff", "--cached", "--no-color", "--no-ext-diff", *self._code)

    def save(self, base: str, message: str) -> str | None:
        """A commit, on no branch, of how the tree differs from `base`. None if it does not."""
        now = self.snapshot()
        if not self.changed(base):
            return None
        return self.git("commit-tree", now, "-p", base, "-m", message).strip()

    def keep(self, ref: str, commit: str) -> None:
        self.git("update-ref", "--create-reflog", ref, commit)

    def restore(self, tree: str) -> None:
        """Go back from the last snapshot."""
        if self.changed(tree):
            self.git("restore", f"--source={tree}", "--staged", "--worktree", *self._code)

    def tidy(self, tree: str) -> None:
        self.snapshot()
        if self.changed(tree):
            if saved := self.save("HEAD", "Changes that appeared while cub was verifying"):
                self.keep(LEFTOVERS_REF, saved)
            self.restore(tree)
            warn(f"Files changed during verification. That is undone, and kept in {LEFTOVERS_REF}.")

    def learn_by_products(self) -> None:
        """Call this after the first verify command, which ran in a clean tree."""
        self.snapshot()
        made = self.changed("--diff-filter=A")
        self.tidy("HEAD")
        self.by_products = made

    def apply(self, saved: str) -> list[str]:
        """Make a saved change again, here. Returns the files that are left with a conflict."""
        try:
            self.git("cherry-pick", "--no-commit", saved)
        except CubError:
            if not (conflicts := self._paths("diff", "--name-only", "--diff-filter=U")):
                raise
            self.snapshot()
            return conflicts
        return []

    def commit(self, message: str, paths: Sequence[str] = ()) -> Ran:
        """With the project's hooks. Without `paths`, it is the code that is committed."""
        borrowed = ["-c", f"core.hooksPath={self.hooks}"] * (self.hooks != self.git_path("hooks"))
        what = literal(paths) if paths else self._code
        return self.command(["git", *borrowed, "commit", "--quiet", "-m", message, *what])
