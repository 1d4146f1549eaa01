"""Rejecting work that others may have fetched: one more commit undoes it."""

from collections.abc import Iterable

from cub.base.text import first_few
from cub.repo import conflicts
from cub.review.finished_run import FinishedRun
from cub.review.rebuild import MisfitError
from cub.run.checks import Checks


def without(run: FinishedRun, checks: Checks, commits: Iterable[str]) -> str:
    """The tip's files with the code of these commits undone. Their records stay."""
    repo, files, gone = run.repo, run.tip, set(commits)
    for commit in (commit for commit in reversed(run.commits) if commit in gone):
        old, paths = repo.entries(f"{commit}^"), repo.changed(f"{commit}^", commit)
        inverse = repo.with_entries(commit, {path: old.get(path) for path in paths}, commit)
        files, clashes = conflicts.replay(checks.tree, inverse, files)
        if clashes:
            raise MisfitError(f"it conflicts in {first_few(list(clashes), 10)}.")
    return files
