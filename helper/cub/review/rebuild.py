"""Making and verifying a merge or a shorter branch in a fresh tree, before anything moves."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TextIO

from cub.base import process
from cub.base.errors import CubError, warn
from cub.base.folders import remove
from cub.base.progress import Progress
from cub.base.text import first_few
from cub.review.finished_run import FinishedRun
from cub.run import preflight
from cub.run.checks import Checks, CommitRefusedError
from cub.run.recovery import review_folder
from cub.sandbox import probe


class MisfitError(CubError):
    """Two pieces of work do not go together. The message is a clause."""


@contextmanager
def checks_for(finished: FinishedRun, stream: TextIO) -> Iterator[Checks]:
    """The caller is alone."""
    project, options = finished.project, finished.options_here()
    folder, name = review_folder(project), finished.repo.top.name
    run = replace(finished.run, options=options, slots_folder=str(folder), tree_name=name)
    checks = Checks(finished.repo, run, step=partial(Progress(stream).step, finished.branch))
    run.base = finished.own_commit
    checks.prepare = partial(_prepare, checks)
    with process.interruptible():
        try:
            yield checks
        finally:
            remove(folder)


def _prepare(checks: Checks) -> None:
    if checks.tree.sandbox:
        probe.require(checks.tree.sandbox)
        preflight.learn_hosts(checks)


def combine(checks: Checks, onto: str, *words: str) -> str:
    """Merge or cherry-pick, and return the new commit."""
    try:
        return checks.git(onto, onto, *words)
    except CommitRefusedError as error:
        if files := checks.tree.git("diff", "--name-only", "--diff-filter=U").splitlines():
            raise MisfitError(f"it conflicts in {first_few(files, 10)}.") from error
        raise CubError(f"Nothing was changed, as {error}") from error


def require_green(checks: Checks, commit: str, passed_before: str = "") -> None:
    """If a commit that passed in the run fails here too, the fault is not in the work."""
    judged = checks.verify(commit)
    if judged.fault and checks.tree.refused:  # the project may have a new registry
        preflight.learn_hosts(checks, anew=True)
        judged = checks.verify(commit)
    if judged.flaky:
        warn(judged.flaky)
    if judged.fault and passed_before and (fault := checks.verify(passed_before).fault):
        raise CubError(
            f"A fresh copy cannot verify this: on {passed_before[:7]}, which passed in the run, "
            f"{fault}\nNothing was changed."
        )
    if judged.fault:
        raise MisfitError(judged.fault)


def replay(checks: Checks, commit: str, onto: str) -> str:
    if checks.repo.commit_at(f"{commit}^") == onto:
        return commit
    made = combine(checks, onto, "cherry-pick", "--keep-redundant-commits", commit)
    if checks.repo.changed(onto, made):
        require_green(checks, made, passed_before=commit)
    return made
