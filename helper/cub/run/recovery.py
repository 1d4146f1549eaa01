"""Ending a run. It goes by the journal alone, so a kill ends as a clean stop does."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cub.agents import call
from cub.agents.base import Reply, Tally
from cub.base import process
from cub.base.errors import CubError, notify, warn
from cub.base.folders import remove
from cub.base.paths import user_cache
from cub.repo.repository import Repository
from cub.run import history, journal, upgrade
from cub.run.branch import Branch
from cub.run.caller import end_call
from cub.run.change import TaskChange
from cub.run.checks import Checks
from cub.run.journal import Journal
from cub.run.shared_branch import branch_of
from cub.run.state import RunState, TaskState
from cub.store.claims import LiveClaims
from cub.store.edit import editing
from cub.store.project import Project
from cub.store.store import in_progress, load

KILLED, INTERRUPTED = "The run was killed.", "Interrupted."


def slots_folder(name: str) -> Path:
    return (user_cache() / "slots" / name).resolve()


def review_folder(project: Project) -> Path:
    """Where `accept` and `reject` verify."""
    return slots_folder(f"review-{journal.checksum(project.root)}")


def _end_task(branch: Branch, task: TaskState, why: str) -> None:
    match task.stage:
        case "working":  # only now can the slot hold what no commit does
            change = TaskChange(branch, task, Checks(branch.repo, branch.run))
            try:
                change.save()
            except (CubError, OSError) as error:
                if change.slot.top.exists():
                    task.stranded = True
                    warn(f"The changes for {task.task} stay in {change.slot.top}, as {error}")
        case "landing" if task.commit and branch.has(task.commit):
            branch.close_task(task)
            return
    branch.give_back(task, "paused", why, "`cub run resume` goes on.")


def save_stranded(branch: Branch) -> None:
    """At a resume, before any task gets a slot whose work git could not take."""
    for task in (task for task in branch.journal.tasks.values() if task.stranded):
        change = TaskChange(branch, task, Checks(branch.repo, branch.run))
        try:
            change.save()
        except (CubError, OSError) as error:
            kept = slots_folder(f"{branch.journal.name}-kept-{os.urandom(2).hex()}")
            if (folder := change.slot.top.parent).exists():
                warn(f"The last edits for {task.task} are in {folder.rename(kept)}, as {error}")
        task.stranded = False
        branch.journal.note(task)


def wind_up(branch: Branch, stopped: str | None) -> None:
    """End a run in which no thread is at work any more. After a kill here, call it again."""
    events, run = branch.journal, branch.run
    for made in events.calls.values():
        if made.is_open:
            now = call.tally(branch.project, made.session)
            end_call(events, made, now.added_to(Reply("interrupted"), Tally(*made.before)))
    for task in events.with_outcome(None):
        _end_task(branch, task, stopped or KILLED)
    # Whoever has pressed Ctrl-C does not want to wait for the tests, and no code is added.
    checks, verifies = Checks(branch.repo, run), stopped not in (KILLED, INTERRUPTED)
    branch.record([t for t in events.tasks.values() if t.unrecorded or t.history], checks, verifies)
    LiveClaims(branch.project).release(branch.holder)
    branch.close()
    folder = Path(run.slots_folder)
    remove(folder, but=[folder / str(t.slot) for t in events.tasks.values() if t.stranded])
    run.records = run.records or ("branch" if events.tasks else None)
    run.ended, run.stopped, run.wait_until = True, stopped, None
    events.note(run, "ended")


@contextmanager
def alone(project: Project) -> Iterator[None]:
    """Hold the runs' lock, after cleaning up what a kill has left."""
    with journal.exclusive(project):
        if cleaned := recover(project):
            notify(cleaned)
        _close_merged(project)
        with process.recorded_in(journal.roster(project)):
            yield


def _close_merged(project: Project) -> None:
    """Store the closes that git would not take, if the user has merged their code since."""
    waiting = {task.done_on for task in in_progress(load(project).tasks) if task.done_on}
    for name in journal.names(project):
        if any(branch.endswith(name) for branch in waiting):
            repo, events = Repository(project), Journal(journal.runs_folder(project) / name)
            merged = [t for t in events.with_outcome("done") if _is_merged(repo, events.run, t)]
            with editing(project) as edit:
                edit.adopt(line for task in merged for line in task.held_close)


def _is_merged(repo: Repository, run: RunState, task: TaskState) -> bool:
    if not (commit := repo.commit_at(task.commit or "")) or repo.branch() == run.branch:
        return False
    pending = history.unmerged(repo, run.base, run.ref if repo.has(run.ref, commit) else commit)
    # A task without files of its own has found its change made by another.
    return commit not in pending if task.files else not pending


def is_needed(project: Project) -> bool:
    left = (review_folder(project), upgrade.holding_file(project))
    return any(path.exists() for path in left) or bool(journal.unfinished(project))


def recover(project: Project) -> str:
    """Clean up after a cub that died, and say what that took. The caller holds the runs' lock."""
    if not is_needed(project):
        return ""
    events = journal.unfinished(project)
    # In a copy of a project, the journal speaks of the original's workers and slots.
    origin = events and events.run.root
    is_copy = origin and Path(origin, ".cub").exists() and not Path(origin).samefile(project.root)
    ended = 0 if is_copy else process.end_recorded(journal.roster(project))
    remove(review_folder(project))
    said = f"Ended {ended} leftover worker{'' if ended == 1 else 's'} of a killed run."
    said += "".join(f" Freed {key}." for key in upgrade.free_holding(project))
    if not events:
        return said
    repo, tasks = Repository(project), events.with_outcome(None)
    if is_copy or not origin:
        events.run.slots_folder = str(
            slots_folder(f"{events.name}-{journal.checksum(project.root)}")
        )
        events.run.tree_name = repo.top.name
    with process.recorded_in(journal.roster(project)):
        if not origin:
            upgrade.take_over(repo, events, slots_folder(events.folder.parent.name))
        wind_up(branch_of(repo, events), KILLED)
    for task in tasks:
        said += f" {'Closed' if task.commit else 'Freed'} {task.task}."
        said += f" The changes are saved under {task.saved_ref}." if task.saved_ref else ""
    return said
