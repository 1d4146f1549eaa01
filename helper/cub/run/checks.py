"""Judging and making commits, each time in a fresh tree that no worker has touched."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from cub.base.errors import CubError
from cub.base.text import first_few
from cub.repo.commits import sign
from cub.repo.project_commands import Ran
from cub.repo.repository import Repository, nul_ended
from cub.repo.slots import outside
from cub.repo.trees import Tree
from cub.run.state import RunState
from cub.sandbox.box import is_switched_off

SETUP, VERIFY = "set-up", "verify command"
NOTHING_RUN = Ran(passed=True, started=True, status="skipped", output="")
_FAILED_TEST = re.compile(r"^\s*(?:FAILED|ERROR:?|(?:--- )?FAIL:?|not ok \d+(?: -)?)\s+(\S+)", re.M)

SomeTree = TypeVar("SomeTree", bound=Tree)


class Judgement(NamedTuple):
    ran: Ran
    step: str = VERIFY  # which ran last
    flaky: str = ""  # a sentence, if it passed only when repeated

    @property
    def fault(self) -> str:
        return "" if self.ran.passed else f"the {self.step} fails {self.ran.said}"


class CommitRefusedError(CubError):
    def __init__(self, ran: Ran) -> None:
        super().__init__(f"git refused the commit {ran.said}")
        self.ran = ran


def tree_of(
    kind: type[SomeTree], repo: Repository, run: RunState, slot: int, use: str = ""
) -> SomeTree:
    top = Path(run.slots_folder, f"{slot}{use}", run.tree_name)
    tree = kind(repo, top, run.branch, slot, not (run.options.no_sandbox or is_switched_off()))
    if run.options.setup:
        tree.forget_users_environment()
    return tree


@dataclass
class Checks:
    repo: Repository
    run: RunState
    slot: int = 1
    step: Callable[[str], AbstractContextManager[None]] = lambda name: nullcontext()
    keep: Callable[..., None] = lambda **record: None  # takes the raw output
    prepare: Callable[[], object] | None = None  # called once, when a tree is first needed
    kind: type[Tree] = Tree

    def __post_init__(self) -> None:
        self.flaky = ""  # a sentence, once git has taken a commit only when asked again
        self.tree = tree_of(self.kind, self.repo, self.run, self.slot, "-check")

    def _prepare(self) -> None:
        prepare, self.prepare = self.prepare, None
        if prepare:
            prepare()

    def _run(self, tree: Tree, name: str, command: str, env: Mapping[str, str] = {}) -> Judgement:
        if not command:
            return Judgement(NOTHING_RUN, name)
        with self.step(name):
            ran = tree.run(command, env)
        self.keep(command=command, folder=str(tree.root), **ran._asdict())
        return Judgement(ran, name)

    def set_up(self, tree: Tree) -> Judgement:
        return self._run(tree, SETUP, self.run.options.setup)

    def test(self, tree: Tree, env: Mapping[str, str] = {}) -> Judgement:
        return self._run(tree, VERIFY, self.run.options.verify, env)

    def once(self, commit: str, tree: Tree | None = None) -> Judgement:
        """What a fresh clone of the commit would find."""
        self._prepare()
        (tree := tree or self.tree).fill(commit)
        prepared = self.set_up(tree)
        return self.test(tree) if prepared.ran.passed else prepared

    def verify(self, commit: str) -> Judgement:
        """A failure that does not repeat proves nothing."""
        if (first := self.once(commit)).ran.passed:
            return first
        second = self.once(commit)
        return second._replace(flaky=flakiness(first)) if second.ran.passed else second

    def rewritten(self, commit: str, paths: list[str]) -> list[str]:
        """Those of the files that the verify command writes even when they are there."""
        self.tree.fill(commit)
        self.set_up(self.tree)
        files = {path: self.tree.top / path for path in paths}
        for file in filter(self.tree.holds, files.values()):
            os.utime(file, (0, 0), follow_symlinks=False)
        self.test(self.tree)
        return [path for path, file in files.items() if not file.exists() or file.lstat().st_mtime]

    def git(self, files: str, head: str, *words: str) -> str:
        """Make a commit as the user would, with their hooks and key. `files` are staged first."""
        self._prepare()
        tree, untracked = self.tree, list[str]()
        tree.fill(files, head)
        if tree.has_hooks():  # which may need what the set-up installs
            self.set_up(tree)
            tree.add_hooks()
            untracked = tree.hide_untracked()
            if files == head:  # a lock file that it rewrote would stand in the way of a merge
                tree.git("reset", "-q", "--hard")
        with self.step("git"):
            if not (ran := tree.run(["git", *words])).passed and words[0] == "commit":
                ran = self._commit_again(words, self.repo.changed(head, files), ran)
        if ran.passed and words[0] == "commit" and self._has_added(untracked, files):
            ran = Ran(False, True, "by its hook", "It adds files that are private or the set-up's.")
        self._require(ran, words[0])
        tree.hand_over(made := tree.git("rev-parse", "HEAD").strip(), head)
        if not self.repo.has(made, head):
            self._require(Ran(False, True, "by its hook", "It rewrites the history."), words[0])
        if made != head and self.repo.ask("config", "--bool", "commit.gpgSign") == "true":
            self._require(ran := sign(self.repo, made), "commit-tree")
            return ran.output.split()[0]
        return made

    def _require(self, ran: Ran, verb: str) -> None:
        if not ran.passed:
            self.keep(command=f"git {verb}", **ran._asdict())
            raise CommitRefusedError(ran)

    def _has_added(self, untracked: list[str], files: str) -> bool:
        if not untracked:
            return False
        added = self.tree.git("diff-tree", "-r", "-z", "--name-only", files, "HEAD").split("\0")
        return outside(added, untracked) != added

    def _commit_again(self, words: tuple[str, ...], changed: list[str], first: Ran) -> Ran:
        """A hook may be flaky. And many a formatter's hook mends the files, and then fails."""
        edited = set(self.tree.git("diff", "-z", "--name-only").split("\0")) & set(changed)
        self.tree.git("update-index", "--remove", "-z", "--stdin", stdin=nul_ended(edited))
        if (ran := self.tree.run(["git", *words])).passed and not edited:
            self.flaky = flakiness(Judgement(first, "commit"))
        return ran

    def commit(self, files: str, parent: str, message: str) -> str:
        return self.git(files, parent, "commit", "-q", "--allow-empty", "-m", message)

    def commit_records(self, files: str, parent: str, message: str) -> str:
        if self.repo.changed(parent, made := self.commit(files, parent, message)):
            raise CubError("a git hook added code to the records")
        return made


def flakiness(first: Judgement) -> str:
    return f"Flaky: the {first.step} failed ({failed_tests(first.ran)}), and passed when repeated."


def failed_tests(ran: Ran) -> str:
    """It names tests and quotes nothing else, as it goes into git."""
    return first_few(list(dict.fromkeys(_FAILED_TEST.findall(ran.output)))) or ran.status
