"""What a run holds at the moment, kept on disk so that even a kill -9 can be cleaned up after."""

import json
from pathlib import Path
from typing import NamedTuple

from cub.base import process
from cub.base.errors import CubError, warn
from cub.base.files import read_log, write_atomic
from cub.base.redact import redact
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import Edit, editing
from cub.tasks import lifecycle
from cub.work.worktree import Worktree, failed_ref

CLAIMANT = "cub-run"


class Holding(NamedTuple):
    task: str
    branch: str
    base: str
    spared: list[str]


def roster(project: Project) -> Path:
    return project.local / "workers"


def _file(project: Project) -> Path:
    return project.local / "run.json"


def begin(project: Project, holding: Holding) -> None:
    write_atomic(_file(project), json.dumps(holding._asdict()))


def end(project: Project) -> None:
    _file(project).unlink(missing_ok=True)


def is_open(project: Project) -> bool:
    return _file(project).exists() or any(roster(project).glob("[0-9]*"))


def still_held(edit: Edit, holding: Holding) -> Task | None:
    """The task, unless somebody closed, released or deleted it meanwhile."""
    task = edit.store.tasks.get(holding.task)
    ours = task and task.status == "in_progress" and task.assignee == CLAIMANT
    return task if task and ours and not task.elsewhere else None


def give_back(
    tree: Worktree, holding: Holding, note: str, status: str = "open", entry: Fields | None = None
) -> str | None:
    """Save and undo a task's changes, and free its claim. Returns the ref that has the changes."""
    ref = failed_ref(holding.task)
    # Where HEAD has moved, the user has been at work, and the changes may be theirs.
    ours = tree.is_at(holding.branch, holding.base)
    try:
        saved = ours and tree.restore("HEAD", ref, f"Unfinished work on {holding.task}")
    except CubError as error:  # the claim must be freed all the same
        saved = False
        warn(f"The changes for {holding.task} are left in the working tree, as {error}")
    if saved:
        note += f" The changes are saved under {ref}."
    with editing(tree.project) as edit:
        if entry:
            edit.record(**entry)
        if task := still_held(edit, holding):
            lifecycle.set_status(edit, task, status, f"cub run: {redact(note)}")
    end(tree.project)
    return ref if saved else None


def recover(tree: Worktree) -> str:
    """Clean up after a run that died, and say what that took. The caller holds the run's lock."""
    ended = process.end_recorded(roster(tree.project))
    done = f"Ended {ended} leftover worker{'' if ended == 1 else 's'} of a killed run."
    for record in read_log(_file(tree.project)):
        if record.keys() >= set(Holding._fields):
            holding = Holding._make(map(record.get, Holding._fields))
            tree.spared = holding.spared
            why = "The run was killed."
            entry = {"task": holding.task, "outcome": "failed", "summary": why}
            ref = give_back(tree, holding, why, entry=entry)
            done += f" Freed {holding.task}."
            done += f" The uncommitted changes are saved under {ref}." if ref else ""
    end(tree.project)
    return done
