"""The user's repository, as commits and refs. Nothing here touches their files or their index."""

import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cub.base.errors import CubError
from cub.base.git import git, locate, try_git, version_fault
from cub.base.process import uninterrupted
from cub.store.project import Project, is_trusted

if TYPE_CHECKING:
    from cub.sandbox.box import Sandbox
    from cub.sandbox.hosts import Hosts

PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv")
# With these, an index of cub's is whole and plain, whatever the user's own is like.
OWN_INDEX = (
    *(f"core.{key}=false" for key in ("sparseCheckout", "splitIndex", "untrackedCache")),
    *("core.ignoreStat=false", "core.safecrlf=false", "core.fileMode=true", "core.symlinks=true"),
    *("index.sparse=false", "submodule.recurse=false", f"core.hooksPath={os.devnull}"),
)


def task_ref(kind: str, task_id: str) -> str:
    """An imported id may hold what git refuses in a name."""
    return f"refs/cub/{kind}/" + re.sub(r"[^\w.-]|^\.|\.(?=\.|$|lock$)", "_", task_id)


def literal(paths: Iterable[object]) -> list[str]:
    """The end of a git command line, in which no name is a pattern."""
    return ["--", *(f":(literal){path}" for path in paths)]


def nul_ended(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def hosts_of(project: Project, no_sandbox: bool) -> "Hosts | None":
    """Those to which a run's commands are kept, or None if nothing keeps them to any."""
    from cub.sandbox.box import is_switched_off

    shares_network = project.settings["run"]["sandbox"]["share_network"]
    if no_sandbox or is_switched_off() or shares_network or not locate(project.root):
        return None
    return Repository(project).sandbox.hosts


class Repository:
    def __init__(self, project: Project) -> None:
        if not (found := locate(project.root)):
            raise CubError("A run commits its work, so it needs git. Run `git init` and commit.")
        self.project, (self.top, self.common) = project, found
        self.inside = project.root.relative_to(self.top)
        inside = re.sub(r"[][*?\\]", r"\\\g<0>", str(self.inside))
        left_out = (f"{inside}/[.]cub/**", "**/[.]claude/worktrees/**")
        # All but cub's own files and Claude Code's worktrees, as the end of a command line.
        self.code = ("--", ".", *(f":(exclude,glob){pattern}" for pattern in left_out))

    @cached_property
    def sandbox(self) -> "Sandbox":
        from cub.sandbox.box import Sandbox  # `cub status` does without it

        lenders = re.findall(
            r"(?m)^alternate: (/.*)",
            self.git("count-objects", "-v", config=["core.quotePath=false"]),
        )
        folders = [self.common / "objects", self.common / "lfs/objects", *map(Path, lenders)]
        settings = self.project.settings["run"]["sandbox"]
        return Sandbox(self.top, folders, settings, has_yes=partial(is_trusted, self.project))

    def included_files(self) -> list[str]:
        """The untracked files that the user has named for every tree."""
        wanted = self.top / ".worktreeinclude"
        listing = ("ls-files", "--others", "--ignored", "-X", str(wanted))
        return self.listed(*listing) if wanted.is_file() else []

    def git(self, *args: str, **options: Any) -> str:
        with uninterrupted():  # a git that is killed leaves its locks behind
            return git(self.top, *args, timeout=None, **options)

    def ask(self, *args: str, **options: Any) -> str:
        """For a question to which git says no by failing. The answer is then empty."""
        try:
            return self.git(*args, **options).strip()
        except CubError:
            return ""

    def listed(self, verb: str, *args: str, **options: Any) -> list[str]:
        return self.git(verb, "-z", *args, errors="surrogateescape", **options).split("\0")[:-1]

    def git_path(self, name: str) -> Path:
        return self.top / self.git("rev-parse", "--git-path", name).rstrip("\n")

    def commit_at(self, name: str) -> str:
        return self.ask("rev-parse", "--verify", f"{name}^{{commit}}")

    def tip_of(self, branch: str) -> str:
        return self.commit_at(f"refs/heads/{branch}")

    def branch(self) -> str:
        """Empty when HEAD is detached."""
        return self.git("branch", "--show-current").strip()

    def remote(self) -> str | None:
        """The one that runs are published to, if it exists."""
        name: str = self.project.settings["sync"]["remote"]
        return name if self.ask("config", f"remote.{name}.url") else None

    def has(self, tip: str, commit: str) -> bool:
        return self.ask("merge-base", tip, commit) == commit

    def fork(self, one: str, other: str) -> str:
        return self.ask("merge-base", one, other) or one

    def changed(self, old: str, new: str, *filters: str) -> list[str]:
        return self.listed("diff-tree", "-r", "--name-only", *filters, old, new, *self.code)

    def files_of(self, commit: str) -> list[str]:
        """With cub's own. For a merge, those in which it differs from every parent."""
        return self.listed("diff-tree", "-r", "-c", "--name-only", "--no-commit-id", commit)

    def diff(self, old: str, new: str) -> str:
        return self.git("diff", *PLAIN_DIFF, old, new, *self.code)

    def keep(self, ref: str, commit: str) -> None:
        self.git("update-ref", "--create-reflog", ref, commit)

    def commit_of(self, tree: str, parent: str) -> str:
        """A commit that only carries files about, and will be on no branch."""
        message = ("-m", "Unfinished work")
        return self.git("commit-tree", "--no-gpg-sign", tree, "-p", parent, *message).strip()

    def entries(self, commit: str) -> dict[str, str]:
        """Each file's mode and object, by its path."""
        rows = (row.partition("\t") for row in self.listed("ls-tree", "-r", commit))
        return {path: entry for entry, _, path in rows}

    def with_entries(self, commit: str, entries: Mapping[str, str | None], parent: str) -> str:
        """A commit like this one, in which these files are replaced or, for None, removed."""
        gone = f"0 {'0' * len(commit)}"
        rows = sorted(f"{entry or gone}\t{path}" for path, entry in entries.items())
        with tempfile.TemporaryDirectory() as folder:
            own: dict[str, Any] = {
                "env": {"GIT_INDEX_FILE": f"{folder}/index"},
                "config": OWN_INDEX,
            }
            self.git("read-tree", commit, **own)
            self.git("update-index", "-z", "--index-info", stdin=nul_ended(rows), **own)
            return self.commit_of(self.git("write-tree", **own).strip(), parent)

    def without(self, commit: str, base: str, paths: Iterable[str]) -> str:
        """A change, less what it did to these files."""
        old = self.entries(base)
        return self.with_entries(commit, {path: old.get(path) for path in paths}, base)

    def require_startable(self) -> None:
        if fault := version_fault(self.top):
            raise CubError(fault)
        if not self.commit_at("HEAD"):
            raise CubError("The repository has no commit yet. Make one first.")
        if try_git(self.top, "var", "GIT_COMMITTER_IDENT") is None:
            raise CubError("git cannot commit without a name. Set user.name and user.email first.")

    def require_unused(self, branch: str) -> None:
        """Moving a branch under a working tree would look like an edit that undoes the move."""
        for entry in self.git("worktree", "list", "--porcelain").split("\n\n"):
            if f"branch refs/heads/{branch}" in entry.split("\n"):
                path = entry.partition("\n")[0].removeprefix("worktree ")
                raise CubError(f"{branch} is checked out in {path}. Switch away from it there.")
