"""Joining a run's branch with the remote's copy, to which others may have pushed."""

from functools import reduce
from typing import TextIO

from cub.base.errors import CubError
from cub.base.text import first_few
from cub.repo.commits import TRAILER, UNDOES, tasks_named
from cub.review.accept import move_branch
from cub.review.finished_run import FinishedRun
from cub.review.rebuild import MisfitError, checks_for, replay
from cub.run import history
from cub.sharing.origin import Origin


def caught_up(run: FinishedRun, origin: Origin, stream: TextIO) -> FinishedRun:
    """After a fetch. Commits that were never pushed go on top of what others have pushed."""
    ours, theirs = run.own_tip, origin.tips.get(run.branch)
    if theirs and not (run.run.remote or run.repo.has(ours, theirs)):
        try:
            tip = _on_top(run, ours, theirs, stream)
        except MisfitError as error:
            raise CubError(
                f"{run.branch} does not fit with {origin.name}'s copy, as {error}\ncub never "
                f"pushes by force. Switch to it, and merge {origin.name}/{run.branch}."
            ) from error
        run.require_unmoved({run.branch: run.repo.tip_of(run.branch) and ours})
        move_branch(run, tip, f"cub: catch up with {origin.name}")
        run = run.anew()
    run.require_branch()  # there may be a third copy
    return run


def _on_top(run: FinishedRun, ours: str, theirs: str, stream: TextIO) -> str:
    repo = run.repo
    fork = repo.ask("merge-base", "--fork-point", f"refs/heads/{run.branch}", theirs)
    if fork and not repo.has(ours, fork):
        raise MisfitError("it was rewritten here.")
    new = history.unmerged(repo, run.run.base, ours, theirs)  # a forge can rebase a branch
    sides = (new, history.unmerged(repo, run.run.base, theirs, ours))
    here, there = (repo.git("show", "-s", "--format=%B", *c, "--") if c else "" for c in sides)
    for one, other in ((here, there), (there, here)):
        undone = set(tasks_named(one, UNDOES)) - set(tasks_named(other, UNDOES))
        if both := sorted(undone & set(tasks_named(other, TRAILER))):
            raise MisfitError(
                f"one has rejected {first_few(both)}, and the other has a revision of that, which "
                "needs a `git revert` too."
            )
    with checks_for(run, stream) as checks:
        return reduce(lambda onto, commit: replay(checks, commit, onto), new, theirs)
