"""Commit messages in the project's convention, and whether git will make a commit at all."""

import os
import re
import tempfile
import textwrap
from typing import NamedTuple

from cub.base.errors import CubError
from cub.base.text import one_line
from cub.store.records import Task
from cub.work.verify import Ran
from cub.work.worktree import Worktree, literal

MAX_SUBJECT = 72
SUBJECTS_READ = 20
TRAILER = "Task: "
# A task's type, one of its labels or the first word of its title, in that order, gives the type.
TYPES = {
    "fix": ("bug", "fix", "bugfix", "security"),
    "feat": ("feature", "enhancement", "story", "add", "implement", "support", "allow"),
    "docs": ("docs", "documentation", "document"),
    "test": ("test", "tests", "testing"),
    "refactor": ("refactor", "refactoring", "simplify", "rename", "extract"),
    "perf": ("performance", "perf"),
    "chore": ("chore",),
}
_CONVENTIONAL = re.compile(rf"({'|'.join(TYPES)}|build|ci|style|revert)(\([^()]+\))?!?: \S")


class Style(NamedTuple):
    prefix: str
    conventional: bool

    def for_task(self, task: Task, summary: str) -> str:
        words = [task.type, *task.labels, *task.title.split()[:1]]
        kinds = (kind for word in words for kind, signs in TYPES.items() if word.lower() in signs)
        body = textwrap.fill(summary, MAX_SUBJECT, break_on_hyphens=False)
        return f"{self.subject(task.title, next(kinds, 'chore'))}\n\n{body}\n\n{TRAILER}{task.id}"

    def subject(self, title: str, kind: str = "chore") -> str:
        if self.conventional and not _CONVENTIONAL.match(title):
            lowered = re.sub(r"^[A-Z](?=[a-z]*\b)", lambda first: first[0].lower(), title)
            title = f"{kind}: {lowered.rstrip('.')}"
        return self.prefix + one_line(title, MAX_SUBJECT)


def find_style(tree: Worktree) -> Style:
    """`run.commit_prefix` if it is set, else what the log or the commit-msg hook wants."""
    if prefix := tree.project.settings["run"]["commit_prefix"]:
        return Style(prefix, False)
    log = tree.git("log", "--no-merges", "--no-show-signature", f"-{SUBJECTS_READ}", "--format=%s")
    usual = 2 * sum(map(bool, map(_CONVENTIONAL.match, log.splitlines()))) > log.count("\n")
    styles = Style("", usual), Style("", not usual)
    return next((s for s in styles if not refusal(tree, trial_message(s))), styles[0])


def commit_records(tree: Worktree, subject: str, paths: list[str]) -> None:
    """Commit these change files and no code, or else raise with no commit made."""
    before = tree.head()
    tree.git("add", *literal(paths))
    if not (outcome := tree.commit(subject, paths)).passed:
        tree.git("reset", "--quiet", *literal(paths))
        raise CubError(f"git refused the commit of the records {outcome.said}")
    if tree.differ(before, "HEAD"):
        tree.git("reset", "--quiet", before)
        raise CubError("a git hook added code to the records, which nothing has verified")


def trial_message(style: Style) -> str:
    return f"{style.subject('Record the tasks and the ledger')}\n\n{TRAILER}cub-trial"


def refusal(tree: Worktree, message: str) -> Ran | None:
    """What stops a commit with this message, whatever it changes: a hook, a key or the identity."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(message + "\n")
        file.flush()
        for name, *more in (("prepare-commit-msg", "message"), ("commit-msg",)):
            if refused := hook_refusal(tree, name, file.name, *more):
                return refused
    signs = tree.git("config", "--bool", "--default=false", "commit.gpgsign").strip() == "true"
    made = tree.command(["git", "commit-tree", *["-S"] * signs, "-m", "Trial", "HEAD^{tree}"])
    return None if made.passed else made


def hook_refusal(tree: Worktree, name: str, *arguments: str) -> Ran | None:
    if not os.access(tree.hooks / name, os.X_OK):
        return None
    # Through the shell, which like git runs a script that has no #! line.
    ran = tree.command(["/bin/sh", "-c", '"$0" "$@"', str(tree.hooks / name), *arguments])
    return None if ran.passed else ran._replace(status=f"its {name} hook, {ran.status}")
