"""What the runs of older releases have left.

Those of 0.1.0 worked in the checkout, and kept no journal. Those of 0.2.0 could too. Or else their
slots were worktrees, and one more, the desk, held their records.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from cub.base.files import read_log, write_atomic
from cub.repo.commits import TRAILER
from cub.repo.repository import Repository, task_ref
from cub.repo.slots import Slot
from cub.run import history, records
from cub.run.branch import CLAIMANT, Branch
from cub.run.journal import Journal
from cub.store.branches import TRUNKS
from cub.store.claims import LiveClaims
from cub.store.edit import editing
from cub.store.project import Project
from cub.store.records import Fields
from cub.store.store import in_progress
from cub.tasks import edits, lifecycle


def started_from(repo: Repository, branch: str) -> str:
    """For a run whose records do not say: the branch that the checkout left for it, or a trunk."""
    moves = repo.ask("log", "--walk-reflogs", "--format=%gs", "HEAD", "--")
    first = re.findall(f"(?m)^checkout: moving from (.+) to {re.escape(branch)}$", moves)[-1:]
    return next(filter(repo.tip_of, (*first, *TRUNKS)), "")


def names_no_run(entry: Fields) -> bool:
    """Whether a run of 0.1.0 made this entry."""
    extra = entry["extra"]
    return "run" not in extra and ("attempt" in extra or entry["agent"] == "complexity-gate")


def completed(entry: Fields, run: str) -> Fields:
    """Such an entry's `extra`, with what a review looks for there."""
    has_saved = entry["outcome"] == "failed" and entry["files"]
    saved_ref = task_ref("failed", entry["task"]) if has_saved else None
    return {**entry["extra"], "run": run, "saved_ref": saved_ref}


def holding_file(project: Project) -> Path:
    """A run of 0.1.0 that was killed has left its task's id here."""
    return project.local / "run.json"


def free_holding(project: Project) -> list[str]:
    """Returns the tasks that were still held. Their edits stay in the checkout."""
    owners = {each.get("task"): each.get("assignee") for each in read_log(holding_file(project))}
    freed = _free(project, owners) if owners else []
    holding_file(project).unlink(missing_ok=True)
    return freed


def _free(project: Project, owners: Mapping[str | None, str | None]) -> list[str]:
    """A run in the checkout wrote its claims there. Each task goes back to whoever had it."""
    with editing(project) as edit:
        claimed = (task for task in in_progress(edit.store.tasks) if task.assignee == CLAIMANT)
        held = [task for task in claimed if task.id in owners and not task.elsewhere]
        for task in held:
            freed = lifecycle.set_status(edit, task, "open")
            edits.update(edit, freed, {"assignee": owners[task.id]})
    return [task.id for task in held]


def take_over(repo: Repository, journal: Journal, folder: Path) -> None:
    """Bring a killed run of 0.2.0 into today's state, so that recovery can end it."""
    run, desk = journal.run, folder / "desk" / repo.top.name
    has_slots = journal.written["run", ""]["options"]["jobs"]
    files = (desk / repo.inside).glob(f".cub/changes/*/*.run-{journal.name[-4:]}.jsonl")
    lines = [line for file in sorted(files) for line in read_log(file) if line["op"] != "claim"]
    for task in journal.tasks.values():
        old, top = journal.written["task", task.task], folder / str(task.slot) / repo.top.name
        about = (line for line in lines if task.task in (line["id"], line["set"].get("task")))
        task.unrecorded = task.unrecorded or list(about)
        if task.outcome:
            continue
        if has_slots and top.exists() and not old["moving"]:
            slot = Slot(repo, top, run.branch, task.slot, is_sandboxed=False)
            slot.from_outside("read-tree", task.base)
            write_atomic(slot.furnishings_file, json.dumps([old["spared"], {}, [[], []]]))
            task.saved = slot.snapshot(task.base, run.by_products).commit
            task.files = repo.changed(task.base, task.saved)
            task.saved = task.saved if task.files else None
        search = (
            "rev-list",
            "-1",
            "-F",
            f"--grep={TRAILER}{task.task}",
            f"{task.base}..{run.branch}",
        )
        task.commit = (has_slots and old["entry"] and repo.ask(*search)) or None
        task.stage = "done" if task.commit else "checking"
    run.commits_records = history.are_tracked(repo)
    LiveClaims(repo.project).release(str(desk))
    branch = Branch(repo, journal)
    for task in journal.tasks.values():
        store = branch.store()
        store.include(task.unrecorded)
        if (
            task.outcome == "done"
            and task.task in store.tasks
            and not store.tasks[task.task].finished
        ):
            task.unrecorded = records.closing(store, journal, task)
        journal.save(task, "upgraded")
    _free(repo.project, {key: task.assigned for key, task in journal.tasks.items()})
    for top in folder.glob(f"*/{repo.top.name}"):
        repo.ask("worktree", "remove", "--force", "--force", str(top))
