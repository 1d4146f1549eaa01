"""Commits as the project has them: the convention of their messages, and their signature."""

import re
import textwrap
from typing import NamedTuple

from cub.base.text import one_line
from cub.repo.project_commands import Ran, run_command
from cub.repo.repository import Repository

MAX_SUBJECT = 72
SUBJECTS_READ = 20
CLOSING = re.compile(r"(?i)\b((?:clos|fix|resolv)(?:e[sd]?|ing)?:? +)(\S*(?:#|/issues/|GH-)\d+)")
TRAILER, UNDOES = "Task: ", "Reverts-task: "
QUEUE_TRAILER = "Cub-Branch: "  # by which any clone finds a branch that machines share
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

    def for_task(self, task_id: str, title: str, tags: list[str], summary: str) -> str:
        words = [*tags, *title.split()[:1]]
        kinds = (kind for word in words for kind, signs in TYPES.items() if word.lower() in signs)
        title = one_line(title)
        body = textwrap.fill(_disarmed(one_line(summary)), MAX_SUBJECT, break_on_hyphens=False)
        return f"{self.subject(title, next(kinds, 'chore'))}\n\n{body}\n\n{TRAILER}{task_id}"

    def subject(self, title: str, kind: str = "chore") -> str:
        if self.conventional and not _CONVENTIONAL.match(title):
            lowered = re.sub(r"^[A-Z](?=[a-z]*\b)", lambda first: first[0].lower(), title)
            title = f"{kind}: {lowered.rstrip('.')}"
        subject = _disarmed(self.prefix + one_line(title), len(self.prefix))
        return self.prefix + one_line(subject[len(self.prefix) :], MAX_SUBJECT)


def _disarmed(text: str, start: int = 0) -> str:
    """An imported title may speak of another repository's issues, which a forge would close."""
    return CLOSING.sub(lambda m: f"{m[1]}({m[2]})" if m.start(2) >= start else m[0], text)


def tasks_named(message: str, trailers: str = f"{TRAILER}|{UNDOES}") -> list[str]:
    return re.findall(rf"(?m)^(?:{trailers})(\S+)$", message)


def likely_styles(repo: Repository, commit: str) -> list[Style]:
    """`run.commit_prefix` if it is set, else what the log has and then what a hook may want."""
    if prefix := repo.project.settings["run"]["commit_prefix"]:
        return [Style(prefix, False)]
    log = repo.git("log", "--no-merges", f"-{SUBJECTS_READ}", "--format=%s", commit, "--")
    usual = 2 * sum(map(bool, map(_CONVENTIONAL.match, log.splitlines()))) > log.count("\n")
    return [Style("", usual), Style("", not usual)]


def sign(repo: Repository, commit: str) -> Ran:
    """Make the commit again with the user's key. The output starts with its new id."""
    shown = repo.git("log", "-1", "--format=%T%x00%P%x00%an%x00%ae%x00%aD%x00%B", commit, "--")
    tree, parents, name, email, date, message = shown.split("\0")
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    words = [word for parent in parents.split() for word in ("-p", parent)]
    argv = ["git", "commit-tree", "-S", *words, "-m", message.rstrip(), tree]
    return run_command(
        repo.top, argv, repo.project.settings["run"]["verify_timeout_seconds"], author
    )
