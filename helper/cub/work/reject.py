"""Taking work back: some tasks off a run's branch, or the whole run. It stays under a ref."""

from pathlib import Path
from typing import TextIO

from cub.base import times
from cub.base.errors import CubError
from cub.base.files import write_atomic
from cub.base.git import try_git
from cub.base.process import uninterrupted
from cub.store import changes
from cub.store.changes import Change
from cub.store.project import Project
from cub.store.records import ENTRY, Fields, Task
from cub.store.store import Edit, Store, editing, load
from cub.tasks import edits, lifecycle
from cub.tasks.family import Family
from cub.work import account
from cub.work.accept import move_checkout
from cub.work.bench import Bench, bench_for
from cub.work.commits import Style, commit_records
from cub.work.delivery import Delivery
from cub.work.worktree import failed_ref

Reasons = dict[str, str]  # for each task that is taken back, why


def with_dependants(delivery: Delivery, store: Store, reasons: Reasons) -> Reasons:
    """Add the run's tasks that waited for these: directly, through an epic, or as a parent."""
    family, found = Family(store.tasks), dict(reasons)
    below, waiting = {key: set(family.descendants(key)) for key in family.children}, list(found)
    while waiting:
        gone = waiting.pop()
        wholes = {key for key, parts in below.items() if gone in parts}
        direct = [t.id for t in store.tasks.values() if {gone, *wholes} & set(t.depends_on)]
        for key in sorted({*wholes, *direct, *(k for d in direct for k in below.get(d, ()))}):
            if key in delivery.done and key not in found:
                found[key] = f"Taken back with {gone}, which it depends on."
                waiting.append(key)
    return found


def reject(delivery: Delivery, reasons: Reasons, blamed: list[str], stream: TextIO) -> Fields:
    project, checkout, done = delivery.project, delivery.checkout, delivery.done
    with bench_for(delivery, stream) as bench:
        reasons, moved = _rebuild(delivery, bench, reasons)
        scratch = Edit(load(project))
        held = _still_closed(delivery, scratch.store, reasons)
        # The branch must tell the truth by itself, since somebody else may merge it.
        if on_branch := any(change["kind"] == ENTRY for change in delivery.records):
            _amend_ledger(scratch, delivery, reasons, blamed, moved)
            for task in held:
                _reopen(scratch, delivery, task)
            _commit_records(bench, delivery, scratch.changes)
        tip = bench.tree.head()
    delivery.require_unmoved({})
    refs = {key: failed_ref(key).replace("/failed/", "/rejected/", 1) for key in reasons}
    plan: Fields = {"tip": tip, "reasons": reasons, "refs": refs, "blamed": blamed, "moved": moved}
    plan |= {"held": [task.id for task in held], "on_branch": on_branch}
    with uninterrupted():
        for key, ref in refs.items():
            checkout.keep(ref, done[key]["commit"])
        delivery.note("rejecting", rejecting=plan)
        try:
            if delivery.is_here:
                move_checkout(checkout, delivery.branch, tip)
            else:
                checkout.git("update-ref", "-m", "cub run reject", delivery.ref, tip, delivery.tip)
        except CubError:
            delivery.note("rejecting", rejecting=None)
            raise
        return _carry_out(delivery, plan)


def finish(delivery: Delivery) -> Fields | None:
    """Finish a rejection that a kill cut short, or forget it if the branch had not moved."""
    plan, checkout = delivery.run["rejecting"], delivery.checkout
    tip = delivery.tip or "HEAD"  # it may have been merged and deleted since
    taken = [task for key, task in delivery.done.items() if key in plan["reasons"]]

    def has(commit: str) -> bool:
        return try_git(checkout.top, "merge-base", "--is-ancestor", commit, tip) is not None

    if has(plan["tip"]) and not any(task["files"] and has(task["commit"]) for task in taken):
        with uninterrupted():
            return _carry_out(delivery, plan)
    delivery.note("rejecting", rejecting=None)
    return None


def _carry_out(delivery: Delivery, plan: Fields) -> Fields:
    """All that follows the move of the branch. It can be done twice."""
    reasons, refs, moved = plan["reasons"], plan["refs"], plan["moved"]
    with editing(delivery.project) as edit:
        if not plan["on_branch"]:
            _amend_ledger(edit, delivery, reasons, plan["blamed"], moved)
        _free(edit, delivery, plan["held"], reasons, refs)
    for key, landed in delivery.done.items():
        if key in reasons:
            facts = {"outcome": "rejected", "summary": reasons[key], "saved_ref": refs[key]}
            delivery.note("rejected", task=key, commit=None, **facts)
        elif landed["commit"] in moved:
            delivery.note("replayed", task=key, commit=moved[landed["commit"]])
    delivery.note("rejecting", rejecting=None)
    rejected = [{"id": k, "reason": why, "saved_ref": refs[k]} for k, why in reasons.items()]
    return {"rejected": rejected, "kept": [key for key in delivery.done if key not in reasons]}


def _rebuild(delivery: Delivery, bench: Bench, reasons: Reasons) -> tuple[Reasons, dict[str, str]]:
    """Leave the bench at the new tip. Returns all that went, and each moved commit's new id."""
    checkout, base, store = delivery.checkout, delivery.run["base"], load(delivery.project)
    listed = checkout.git("rev-list", "--reverse", "--parents", f"{base}..{delivery.tip}")
    line = [row.split() for row in listed.splitlines()]
    landed = {task["commit"] for task in delivery.done.values()}
    if any(len(row) != 2 for row in line) or landed - {base, *(row[0] for row in line)}:
        raise CubError(
            f"{delivery.branch} was merged into or rewritten since the run, so its tasks cannot be "
            "told apart. `git revert` the commit there, and reopen the task."
        )
    owners = {task["commit"]: key for key, task in delivery.done.items() if task["files"]}
    first = next((n for n, row in enumerate(line) if owners.get(row[0]) in reasons), len(line))
    start = line[first][1] if line[first:] else delivery.tip
    bench.move(start)
    if any(owners.get(c) not in reasons and checkout.differ(p, c) for c, p in line[first:]):
        bench.calibrate(start, may_be_red=start == base)
    moved = {}
    for commit, _ in line[first:]:
        owner, known = owners.get(commit), len(reasons)
        fault = None if owner in reasons else _replay(bench, commit, owner or commit[:7])
        if fault and not owner:
            raise CubError(
                f"{commit[:7]} on {delivery.branch} is no task's commit, and without the rejected "
                f"work {fault}\nNothing was changed."
            )
        if fault and owner:
            reasons = reasons | {owner: f"Taken back, as without the rejected work {fault}"}
        # A task without files found its change made already, perhaps by one that has gone.
        for key, task in delivery.done.items():
            if task["commit"] == commit and not task["files"]:
                reasons = reasons | {key: reasons.get(key, "Taken back with the work before it.")}
        if len(reasons) > known:
            reasons = with_dependants(delivery, store, reasons)
        moved[commit] = bench.tree.head()
    return reasons, moved


def _replay(bench: Bench, commit: str, subject: str) -> str | None:
    """Make a commit again on the bench, or say why it cannot stay."""
    before = bench.tree.head()
    if files := bench.combine("cherry-pick", "--keep-redundant-commits", commit):
        return f"it conflicts in {files}."
    if bench.tree.differ(before, "HEAD") and (fault := bench.fault(subject)):
        bench.move(before)
        return account.gist(fault)
    return None


def _still_closed(delivery: Delivery, store: Store, reasons: Reasons) -> list[Task]:
    """The tasks whose status nobody has changed since this run closed them."""
    clocks = {change["clock"] for change in delivery.records}

    def by_this_run(task: Task) -> bool:
        if task.elsewhere:
            return task.elsewhere["clock"] in clocks
        return bool(task.fields["close_reason"] == delivery.done[task.id]["entry"]["summary"])

    return [store.tasks[k] for k in reasons if k in store.tasks and by_this_run(store.tasks[k])]


def _reopen(edit: Edit, delivery: Delivery, task: Task) -> None:
    opened = lifecycle.set_status(edit, task, "open")
    if task.status == "closed" and not delivery.events.tasks[task.id]["assigned"]:
        edits.update(edit, opened, {"assignee": None})  # the close named its worker


def _free(
    edit: Edit, delivery: Delivery, held: list[str], reasons: Reasons, refs: dict[str, str]
) -> None:
    tasks = edit.store.tasks
    for key in reasons.keys() & tasks.keys():
        note = f"{reasons[key]} (Run {delivery.events.name}'s work is kept under {refs[key]}.)"
        if note not in tasks[key].fields["notes"]:  # or it was freed before a kill
            if key in held:
                _reopen(edit, delivery, tasks[key])
            edits.update(edit, tasks[key], {}, add={"notes": [note]})


def _amend_ledger(
    edit: Edit, delivery: Delivery, reasons: Reasons, blamed: list[str], moved: dict[str, str]
) -> None:
    """What was taken back becomes a failed attempt, with its cost. Only the blamed count as bad."""
    for key, entry in delivery.entries(edit.store).items():
        task = entry["task"]
        if entry["outcome"] == "done" and task in reasons:
            verdict = {"outcome": "failed", "verified": False if task in blamed else None}
            fields = verdict | {"summary": account.gist(reasons[task]), "commits": []}
            edit.stage(ENTRY, key, "update", set=fields)
        elif moved.keys() & entry["commits"]:
            commits = [moved.get(commit, commit) for commit in entry["commits"]]
            edit.stage(ENTRY, key, "update", set={"commits": commits})


def _write(project: Project, records: list[Change]) -> Path:
    """Unlike an edit, this tells other worktrees nothing."""
    path = project.changes / changes.new_file_name(times.now())
    write_atomic(path, changes.encode(records))
    return path


def _commit_records(bench: Bench, delivery: Delivery, records: list[Change]) -> None:
    tree = bench.tree
    if bench.site.needs_setup(tree):  # for the hooks
        bench.site.set_up(tree)
    title = f"Record a rejection in run {delivery.events.name}"
    path = str(_write(tree.project, records).relative_to(tree.top))
    try:
        commit_records(tree, Style(*delivery.run["style"]).subject(title), [path])
    except CubError as error:
        raise CubError(f"Nothing was changed, as {error}") from error


def discard(delivery: Delivery, home: str | None) -> Fields:
    """`home` is where to go from the run's branch. After a kill, doing it again finishes it."""
    project, checkout = delivery.project, delivery.checkout
    ref = f"refs/cub/discarded/{delivery.events.name}"
    reasons = dict.fromkeys(delivery.done, "Discarded with its run.")
    with uninterrupted():
        if home:
            move_checkout(checkout, home, checkout.tip_of(home))
        checkout.keep(ref, delivery.tip)
        with editing(project) as edit:
            held = [task.id for task in _still_closed(delivery, edit.store, reasons)]
            _free(edit, delivery, held, reasons, dict.fromkeys(reasons, ref))
        scratch = Edit(store := load(project))
        lacking = [c for c in delivery.records if c not in store.history(c["kind"], c["id"])]
        _amend_ledger(scratch, delivery, reasons, [], {})
        if records := lacking + scratch.changes:
            _write(project, records)
        for key, why in reasons.items():
            delivery.note("discarded", task=key, outcome="discarded", summary=why)
        checkout.git("branch", "--quiet", "-D", delivery.branch)
        delivery.note("discarded", decided="discarded")
    return {"freed": held, "saved_ref": ref}
