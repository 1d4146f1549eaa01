"""Ending tasks and runs. It goes by the events alone, so a kill ends as a clean stop does."""

from collections.abc import Iterator
from contextlib import contextmanager

from cub.base import process
from cub.base.errors import CubError, notify, warn
from cub.base.files import append_line
from cub.base.git import git
from cub.model.reply import Reply, cut_off
from cub.model.transcript import Tally, tally
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import Edit, editing
from cub.tasks import edits, lifecycle
from cub.work import account, journal
from cub.work.commits import TRAILER
from cub.work.site import Site
from cub.work.worktree import Worktree, failed_ref

KILLED = "The run was killed."
LAST_GASP_SECONDS = 60  # in which the worker of a killed run may still have written


def _still_held(edit: Edit, task_id: str) -> Task | None:
    """The task, unless somebody closed, released or deleted it meanwhile."""
    task, note = edit.store.tasks.get(task_id), edit.store.notes.get(task_id, {})
    if not task or task.elsewhere:
        return None
    # A kill can come between the note of a claim and its file.
    holder = note.get("assignee") if task.status == "open" else task.assignee
    return task if task.status in ("open", "in_progress") and holder == journal.CLAIMANT else None


def _disown(edit: Edit, held: Fields) -> None:
    """A task that somebody closed under its worker would stay assigned to the run."""
    task = edit.store.tasks.get(held["task"])
    if task and task.assignee == journal.CLAIMANT:
        edits.update(edit, task, {"assignee": held["assigned"]})


def close(site: Site, task_id: str, commit: str) -> None:
    """Close a task that has landed. Doing so twice changes nothing."""
    held = site.journal.tasks[task_id]
    entry = {**held["entry"], "commits": [commit]}
    with editing(site.desk) as edit:
        task = edit.store.tasks.get(task_id)
        if task and not task.finished and not task.elsewhere:
            edits.update(edit, task, {"assignee": held["assigned"] or entry["agent"]})
            lifecycle.close(edit, [task], entry["summary"], force=True, entry=entry)
        elif not any(
            e.task == task_id and commit in e.fields["commits"] for e in edit.store.entries
        ):
            edit.record(**entry)
        _disown(edit, held)
    site.journal.write("settled", task=task_id, outcome="done", commit=commit, saved_ref=None)


def give_back(
    site: Site, task_id: str, outcome: str, why: str, advice: str = "", verified: bool | None = None
) -> None:
    """Save a task's changes, take them out of the tree, and free its claim."""
    events = site.journal
    ref = failed_ref(task_id) if _shelve(site, events.tasks[task_id], why == KILLED) else None
    entry = account.entry(events, task_id, "failed", why, verified)
    note = account.parting_note(why, advice, ref)
    events.write("leaving", task=task_id, **account.up_to_date(events, task_id))
    with editing(site.desk) as edit:
        if entry["cost_usd"] != 0 or verified is not None:
            edit.record(**entry)
        if task := _still_held(edit, task_id):
            lifecycle.set_status(edit, task, "deferred" if outcome == "set_aside" else "open", note)
        _disown(edit, events.tasks[task_id])
    events.write("settled", task=task_id, outcome=outcome, summary=why, saved_ref=ref)


def _edited_since(tree: Worktree, moment: float) -> bool:
    paths = [tree.top / name for name in tree.dirty(untracked="all")]
    return any(path.exists() and path.stat().st_mtime > moment for path in paths)


def _shelve(site: Site, held: Fields, killed: bool) -> bool:
    """Returns whether there are changes under the task's ref."""
    task_id, saved, tree = held["task"], held["saved"], site.existing(held["slot"])
    # Where the checkout's HEAD has moved, the user has been at work, and the changes may be theirs.
    if tree and site.in_place and (tree.branch(), tree.head()) != (site.branch, held["base"]):
        tree = None
    if tree and site.in_place and killed and _edited_since(tree, held["at"] + LAST_GASP_SECONDS):
        warn(f"Files were edited after the run died, so the changes for {task_id} stay among them.")
        tree = None
    try:
        if tree and not held["moving"]:  # while it moves, a slot holds only a part of the work
            tree.spared, tree.by_products = held["spared"], site.journal.run["by_products"]
            _shelve_submodules(site, tree, task_id)
            saved = tree.save(held["base"], f"Unfinished work on {task_id}")
            files = tree.changed(held["base"])
            site.journal.write("saved", task=task_id, saved=saved, files=files, moving=True)
        if saved:
            site.checkout.keep(failed_ref(task_id), saved)
        if tree and not held["moving"]:
            tree.restore(held["base"])
        elif tree and site.in_place:
            tree.tidy("HEAD")
    except CubError as error:  # the claim must be freed all the same
        left = tree.top if site.in_place and tree else site.rescue(held["slot"])
        warn(f"The changes for {task_id} are left in {left}, as {error}")
        return False
    return bool(saved)


def _shelve_submodules(site: Site, tree: Worktree, task_id: str) -> None:
    for number, name in enumerate(tree.edited_submodules()):
        stem = f"{site.journal.name}-{len(site.journal.calls)}-{number}"
        patch = site.project.local / "runs" / f"{stem}.patch"
        git(tree.top / name, "add", "--all")
        git(tree.top / name, "diff", "--cached", "--binary", "--no-color", f"--output={patch}")
        git(tree.top / name, "reset", "--quiet", "--hard")
        warn(f"What {task_id} changed in the submodule {name} is saved in {patch}.")


def _landed(site: Site, held: Fields) -> str | None:
    """The task's commit, if it reached the branch just before the run ended."""
    if not held["entry"] or not (tip := site.tip()):
        return None
    log = ("log", "--no-show-signature", "--format=%H %P", "-F", f"--grep={TRAILER}{held['task']}")
    pairs = (
        line.split() for line in site.checkout.git(*log, f"{held['base']}..{tip}").splitlines()
    )
    for commit, *parents in pairs:
        if parents == [held["base"]] and not site.checkout.differ(held["verified_tree"], commit):
            return commit
        if site.in_place and parents == [held["base"]] and commit == site.checkout.head():
            site.checkout.git("reset", "--quiet", "--soft", held["base"])  # a hook changed it
    return None


def wind_up(site: Site, stopped: str | None) -> None:
    """End a run in which no thread is at work any more. After a kill here, call it again."""
    events = site.journal
    for call in events.calls.values():
        if "cost_usd" not in call:
            reply = cut_off(Reply("interrupted"), Tally(*call["before"]), tally(call["session"]))
            events.write("spent", call=call["call"], **account.figures_of(reply))
    site.guard_records()
    for held in events.with_outcome(None):
        if commit := _landed(site, held):
            close(site, held["task"], commit)
        else:
            give_back(site, held["task"], "paused", stopped or KILLED, "`cub run resume` goes on.")
    # Long after a kill, the checkout may hold the user's commits, and cub adds none on top.
    ours = {task[key] for task in events.tasks.values() for key in ("base", "commit")}
    records = None
    if events.tasks and site.in_place and stopped == KILLED and site.tip() not in ours:
        records = "checkout" if site.new_records() else "branch"
    elif events.tasks:
        records = site.commit_records()
    events.write("clearing", slots=[], records=records)
    site.clear()
    if not events.tasks:
        site.abandon()
    events.write("ended", ended=True, stopped=stopped, wait_until=None)


@contextmanager
def alone(project: Project) -> Iterator[None]:
    """Hold the runs' lock, after cleaning up what a killed run has left."""
    with journal.exclusive(project):
        if cleaned := recover(project):
            notify(cleaned)
        yield


def recover(project: Project) -> str:
    """Clean up after a run that died, and say what that took. The caller holds the runs' lock."""
    if not (events := journal.unfinished(project)):
        return ""
    ended = process.end_recorded(journal.roster(project))
    append_line(events.folder / journal.EVENTS, "")  # a power cut can leave half a line
    site, held = Site(project, events), [task["task"] for task in events.with_outcome(None)]
    with process.recorded_in(journal.roster(project)):
        if events.tasks and not site.in_place and not site.desk.settings_file.exists():
            if not site.tip():  # the desk went, and then the branch: bring back what had landed
                landed = sorted(events.with_outcome("done"), key=lambda task: task["at"])
                last = landed[-1]["commit"] if landed else events.run["base"]
                site.checkout.git("branch", "--no-track", site.branch, last)
            site.reopen_desk()
            for task in events.with_outcome("done"):
                close(site, task["task"], task["commit"])
        wind_up(site, KILLED)
    said = f"Ended {ended} leftover worker{'' if ended == 1 else 's'} of a killed run."
    for task in (events.tasks[key] for key in held):
        said += f" {'Closed' if task['commit'] else 'Freed'} {task['task']}."
        said += f" The changes are saved under {task['saved_ref']}." if task["saved_ref"] else ""
    return said
