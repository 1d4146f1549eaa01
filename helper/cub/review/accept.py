"""Accepting a run. The merge is made and verified elsewhere, and the checkout only follows it."""

import shlex
from functools import reduce
from typing import TextIO

from cub.base.commands import command_line
from cub.base.errors import CubError
from cub.base.files import read_text
from cub.base.process import uninterrupted
from cub.base.text import first_few
from cub.repo.repository import Repository
from cub.review.finished_run import FinishedRun
from cub.review.rebuild import MisfitError, checks_for, combine, replay, require_green
from cub.run import history
from cub.run.checks import Checks
from cub.run.recovery import KILLED
from cub.sharing.origin import Origin
from cub.store.edit import editing
from cub.store.records import Fields

UNFINISHED_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply")


def require_home(run: FinishedRun) -> None:
    """The user's branch is this one or, from the run's own, the one that it started from."""
    if any(run.repo.git_path(name).exists() for name in UNFINISHED_OPERATIONS):
        raise CubError("A merge, rebase or cherry-pick is under way. Finish it first.")
    if not run.repo.tip_of(run.home):
        raise CubError("Switch to a branch of your own first.")
    if run.is_here:
        run.repo.require_unused(run.home)


def require_as_reviewed(run: FinishedRun) -> None:
    seen = read_text(run.review_mark) if run.review_mark.exists() else run.tip
    if run.pending and seen != run.tip and not _has_only_ended(run, seen):
        raise CubError(f"{run.branch} has moved since your review. Run `cub run review` again.")
    require_wanted(run)


def _has_only_ended(run: FinishedRun, seen: str) -> bool:
    """The clean-up after a kill, which `accept` itself may just have done, adds a record."""
    is_next = run.run.stopped == KILLED and run.repo.commit_at(f"{run.tip}^") == seen
    return is_next and not run.adds_code(run.tip)


def require_wanted(run: FinishedRun) -> None:
    for key, task in run.done.items():
        stored = run.store.tasks.get(key)
        is_dropped = run.store.is_deleted(key) or (stored and stored.resolution == "cancelled")
        if is_dropped and task.commit in run.pending:
            raise CubError(
                f"{key} was cancelled or deleted after its work had landed on {run.branch}. "
                f"Take that off with `{command_line('run reject', key, '-r', 'WHY')}` first."
            )


def move_checkout(repo: Repository, branch: str, commit: str) -> None:
    """Put the checkout on a branch at a commit, unless that touches anything uncommitted."""
    edited, moved = (
        set(repo.listed("diff", "--name-only", "--no-renames", *pair, "--"))
        for pair in (["HEAD"], ["HEAD", commit])
    )
    if clash := sorted(edited & moved):  # git itself would bring back a file that was deleted
        raise CubError(
            f"That would overwrite your uncommitted changes to {first_few(clash, 10)}, so nothing "
            "was changed. Commit or stash them, and try again."
        )
    is_forward = repo.branch() == branch and repo.has(commit, repo.commit_at("HEAD"))
    how = ("merge", "--ff-only", "--no-squash") if is_forward else ("switch", "-C", branch)
    refusal = "git did not move the branch"
    try:
        repo.git(*how, "--quiet", "--no-overwrite-ignore", commit, config=["merge.autoStash=false"])
    except CubError as error:  # which may be only a hook's complaint
        refusal = str(error)
    if (repo.branch(), repo.commit_at("HEAD")) != (branch, commit):
        raise CubError(f"Nothing was changed, as {refusal}")


def move_branch(run: FinishedRun, tip: str, why: str) -> None:
    """The run's own, which is made if this clone has only a fetched copy."""
    if run.run.remote:  # a branch that machines share is only there
        Origin(run.repo).push(tip, run.branch)
    elif run.is_here:
        move_checkout(run.repo, run.branch, tip)
    else:
        before = run.repo.tip_of(run.branch)
        run.repo.git("update-ref", "-m", why, f"refs/heads/{run.branch}", tip, before)


def at_the_end(run: FinishedRun, stream: TextIO) -> None:
    """For `cub run --accept`. A run that stopped early keeps its branch, to be resumed."""
    if run.users_branch != run.run.started_from:
        raise CubError(
            f"You have left {run.run.started_from} since. `cub run accept` merges it here."
        )
    require_home(run)
    run.review_mark.unlink(missing_ok=True)
    require_as_reviewed(run)
    accept(run, stream, is_final=not run.run.stopped)


def accept(run: FinishedRun, stream: TextIO, is_final: bool = True) -> Fields:
    ours = result = run.repo.tip_of(run.home)
    ahead = run.repo.git("rev-list", "--no-merges", f"{ours}..{run.tip}").split()
    # What the run only started from stays out.
    left_out = sum(commit not in run.commits for commit in ahead) if run.pending else 0
    if run.pending:
        with checks_for(run, stream) as checks:
            try:
                if set(ahead) == set(run.pending):
                    result = _merged(run, checks, ours)
                else:
                    result = reduce(lambda onto, c: replay(checks, c, onto), run.pending, ours)
            except MisfitError as error:
                switch = f"git switch {shlex.quote(run.home)} && " * run.is_here
                raise CubError(
                    f"With {run.home}, {error}\nNothing was changed. Merge by hand with "
                    f"`{switch}git merge {run.ref.split('/', 2)[2]}`, after which `cub run accept` "
                    "cleans up. Or `cub run reject` the task that does not fit."
                ) from error
    run.require_unmoved({run.home: ours})
    with uninterrupted():
        move_checkout(run.repo, run.home, result)
        with editing(run.project) as edit:
            edit.adopt(run.held_closes)
            if left_out:  # the tasks themselves may be among that
                lines = history.lines_with(run.repo, run.tip, run.tasks)
                edit.adopt(line for line in lines if line["id"] in run.tasks)
        if is_final:
            run.decide("accepted")
    facts = {"other_commits": run.other_commits, "left_out": left_out}
    return {"into": run.home, "commit": result, "tasks": list(run.done), **facts}


def _merged(run: FinishedRun, checks: Checks, ours: str) -> str:
    result, message = run.tip, f"Merge branch '{run.branch}'"
    if not run.repo.has(run.tip, ours):
        result = combine(checks, ours, "merge", "--no-ff", "-m", message, run.tip)
    # Only this machine's journal can tell that nobody has amended or rebased a task's commit.
    ran = {task.commit for task in run.journal.tasks.values()} if run.journal else set()
    last = [commit for commit in run.commits if commit in ran][-1:]
    if all(run.repo.changed(known, result) for known in (ours, *last)):
        require_green(checks, result, passed_before="".join(last))
    return result
