"""Bringing what a killed run of 0.2.0 has left into today's state, so that recovery can end it.

Its slots were worktrees, and one more, the desk, held its records. Or it worked in the checkout.
"""

import json
from pathlib import Path

from cub.base.files import read_log, write_atomic
from cub.repo.commits import TRAILER
from cub.repo.repository import Repository
from cub.repo.slots import Slot
from cub.run import history, records
from cub.run.branch import CLAIMANT, Branch
from cub.run.journal import Journal
from cub.store.claims import LiveClaims
from cub.store.edit import editing
from cub.store.store import in_progress
from cub.tasks import lifecycle


def take_over(repo: Repository, journal: Journal, folder: Path) -> None:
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
    with editing(repo.project) as edit:  # a run in the checkout wrote its claims there
        for held in in_progress(edit.store.tasks):
            if held.id in journal.tasks and held.assignee == CLAIMANT and not held.elsewhere:
                lifecycle.set_status(edit, held, "open")
    for top in folder.glob(f"*/{repo.top.name}"):
        repo.ask("worktree", "remove", "--force", "--force", str(top))
