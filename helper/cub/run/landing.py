"""The commit that lands a change. What is verified last is the very commit that the branch gets."""

from cub.agents.base import HaltError
from cub.repo.commits import Style
from cub.run import preflight, records
from cub.run.change import TaskChange
from cub.run.checks import CommitRefusedError
from cub.run.failures import AttemptError, OvertakenError
from cub.store.records import ENTRY, Task


def verified_commit(change: TaskChange, stored: Task, alone: str) -> str:
    """`alone` is the base on which the change has passed its checks."""
    task, branch, tags = change.task, change.branch, [stored.type, *stored.labels]
    message = Style(*change.run.style).for_task(task.task, task.title, tags, task.summary or "")
    message += branch.trailer
    while True:
        branch.require_claim(task)
        lines, known = records.closing(branch.store(task), change.journal, task), task.remarks
        made = _commit(change, branch.with_records(change.commit, [task], lines), message)
        change.require_no_secret(made)
        _verify(change, made, is_replayed=bool(change.repo.changed(alone, task.base)))
        change.note_refusals()
        if task.remarks == known:  # or else the records must say what has come to light
            break
    if not change.run.commits_records:
        next(line for line in lines[::-1] if line["kind"] == ENTRY)["set"]["commits"] = [made]
    task.commit, task.closing = made, lines
    change.journal.note(task, "verified")
    return made


def _commit(change: TaskChange, files: str, message: str) -> str:
    try:
        return change.checks.commit(files, change.task.base, message)
    except CommitRefusedError as error:
        # Only if git takes another commit can it be objecting to the change itself.
        base, flags = change.task.base, ["--no-verify"] * change.run.options.allow_red
        if preflight.refusal(change.checks, base, base, message, *flags):
            raise HaltError(str(error)) from error
        raise AttemptError(str(error), error.ran.output) from error


def _verify(change: TaskChange, made: str, is_replayed: bool) -> None:
    try:
        change.require_green(made)
    except AttemptError as red:
        if is_replayed:
            why = f"It passed alone, but not with the work that has landed since. {red}"
            raise OvertakenError(why, red.output, verified=None) from red
        if change.repo.changed(change.commit, made):
            raise AttemptError(f"A git hook changed the commit. {red}", red.output) from red
        raise HaltError(
            "The change passed, but its commit fails, which adds only a message and cub's "
            f"records. `cub run resume` finds out whether it can do without those. {red}"
        ) from red
