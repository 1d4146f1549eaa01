"""What `cub doctor` says about runs."""

from collections.abc import Iterator

from cub.base.files import LockBusyError
from cub.base.git import locate
from cub.checks import Check
from cub.store.project import Project
from cub.work import journal
from cub.work.worktree import Worktree


def checks(project: Project) -> Iterator[Check]:
    if not journal.is_open(project) or not locate(project.root):
        return
    tree = Worktree(project)

    def repair() -> str:
        with tree.exclusive():
            return journal.recover(tree)

    try:
        with tree.exclusive():
            detail = "A `cub run` was killed. Its workers may still be running, and its task held."
    except LockBusyError:
        yield Check("run", "info", "A `cub run` is at work in this working tree.")
    else:
        yield Check("run", "error", detail, "Run `cub doctor --fix`.", repair)
