"""Taking tasks off a run's branch, and reopening them. Their work stays under a ref."""

from contextlib import suppress
from itertools import dropwhile
from typing import TextIO

from cub.base.commands import command_line
from cub.base.errors import CubError
from cub.base.files import read_text, write_atomic
from cub.base.process import uninterrupted
from cub.base.text import first_few
from cub.repo.commits import UNDOES, likely_styles
from cub.repo.repository import task_ref
from cub.review import revert
from cub.review.accept import move_branch
from cub.review.finished_run import FinishedRun
from cub.review.rebuild import MisfitError, checks_for, replay, require_green
from cub.run import history, records
from cub.run.branch import CLAIMANT
from cub.run.checks import Checks
from cub.run.state import Stage
from cub.store.changes import DONE, Change, fold
from cub.store.edit import Edit, editing
from cub.store.records import ENTRY, TASK, Fields
from cub.tasks import edits, lifecycle
from cub.tasks.family import Family

Reasons = dict[str, str]  # for each task that is taken back, why


def require_unmerged(run: FinishedRun, task_id: str) -> None:
    if task_id in run.merged:
        raise CubError(
            f"{task_id} is merged into {run.merged[task_id]} already. To undo it, `git revert` "
            f"its commit, and then `{command_line('task reopen', task_id)}`."
        )


def with_dependants(run: FinishedRun, reasons: Reasons) -> Reasons:
    """Add the run's tasks that waited for these: directly, through an epic, or as a parent."""
    store = run.store_if_merged()
    family, found = Family(store.tasks), dict(reasons)
    below, waiting = {key: set(family.descendants(key)) for key in family.children}, list(found)
    while waiting:
        gone = waiting.pop()
        wholes = {key for key, parts in below.items() if gone in parts}
        direct = [t.id for t in store.tasks.values() if {gone, *wholes} & set(t.depends_on)]
        for key in sorted({*wholes, *direct, *(k for d in direct for k in below.get(d, ()))}):
            if key in run.done and key not in found and key not in run.merged:
                found[key] = f"Taken back with {gone}, which it depends on."
                waiting.append(key)
    return found


def reject(run: FinishedRun, reasons: Reasons, blamed: list[str], stream: TextIO) -> Fields:
    repo, reverts = run.repo, run.is_published
    _require_separable(run, reasons, reverts)
    with checks_for(run, stream) as checks:
        if reverts:
            files, reasons = _revert(run, checks, reasons)
        else:
            files, reasons = _replay(run, checks, reasons, run.run.base, list(run.commits))
        refs = {key: task_ref("rejected", key) for key in reasons}
        lines = taking_back(run, "rejected", reasons, refs, blamed, reverts)
        parent = tip = run.tip if reverts else files
        # The branch must tell the truth by itself, since somebody else may merge it.
        if is_on_branch := any(line["kind"] == ENTRY for line in run.lines):
            kept = history.lines_added(repo, run.run.base, parent)
            told = [line for line in run.lines if line not in kept] + lines
            files = history.with_lines(repo, files, parent, run.name, told)
        if is_on_branch or reverts:
            tip = _commit(checks, run, files, parent, list(reasons) if reverts else [])
    run.require_unmoved()
    with uninterrupted():
        for key, ref in refs.items():
            repo.keep(ref, [repo.commit_at(ref) or run.tip, *run.commits_of(key)][-1])
        move_branch(run, tip, "cub run reject")
        if run.review_mark.exists() and read_text(run.review_mark) == run.tip:
            write_atomic(run.review_mark, tip)  # a part of what was reviewed needs no new review
        if not is_on_branch:
            with editing(run.project) as edit:
                edit.adopt(lines)
        return finish(run.anew(), list(reasons))


def finish(run: FinishedRun, rejected: list[str]) -> Fields:
    """All that follows the move of the branch. After a kill, it can be done again."""
    with editing(run.project) as edit:  # the next worker needs the reason, merged or not
        edit.adopt(
            line for line in run.lines if line["id"] in rejected and line["id"] in edit.store.tasks
        )
    update_journal(run)
    tasks = [run.tasks[key] for key in rejected]
    rows = [
        {"id": task.task, "reason": task.summary, "saved_ref": task.saved_ref} for task in tasks
    ]
    return {"rejected": rows, "kept": list(run.done), "published": run.is_published}


def update_journal(run: FinishedRun) -> None:
    """So that `cub run status` agrees."""
    for key, task in run.tasks.items():
        if run.journal and (noted := run.journal.tasks.get(key)):
            noted.stage = task.stage
            noted.commit, noted.summary, noted.saved_ref = task.commit, task.summary, task.saved_ref
            run.journal.save(noted, task.stage)


def _revert(run: FinishedRun, checks: Checks, reasons: Reasons) -> tuple[str, Reasons]:
    """Returns the files that the branch should have, and all that had to go."""

    def undone(tasks: Reasons) -> tuple[str, Reasons]:
        files = revert.without(run, checks, (c for key in tasks for c in run.commits_of(key)))
        require_green(checks, files, passed_before=run.tip)
        return files, tasks

    with suppress(MisfitError):
        return undone(reasons)
    # Undo all since the first of them, and see which of the others still fit.
    owned = filter(run.owners.get, run.commits)
    later = list(dropwhile(lambda commit: run.owners[commit] not in reasons, owned))
    try:
        return undone(_replay(run, checks, reasons, revert.without(run, checks, later), later)[1])
    except MisfitError as error:
        raise CubError(f"Without the rejected work, {error}\nNothing was changed.") from error


def _require_separable(run: FinishedRun, reasons: Reasons, reverts: bool) -> None:
    has_merges = not reverts and run.repo.git("rev-list", "--merges", f"{run.run.base}..{run.tip}")
    lost = [k for k in reasons if run.done[k].files and not run.done[k].commit]
    if has_merges or any(not run.repo.commit_at(task_ref("rejected", key)) for key in lost):
        raise CubError(
            f"{run.branch} was merged into or rewritten since the run, so its tasks cannot be "
            "told apart. `git revert` the commit there, and reopen the task."
        )


def _replay(
    run: FinishedRun, checks: Checks, reasons: Reasons, tip: str, commits: list[str]
) -> tuple[str, Reasons]:
    """Returns the new tip, and all that had to go."""
    for commit in commits:
        if (owner := run.owners.get(commit)) in reasons:
            continue
        try:
            if owner and not run.done[owner].files and tip != run.repo.commit_at(f"{commit}^"):
                raise MisfitError("the change that it found made already may be gone.")
            tip = replay(checks, commit, tip)
        except MisfitError as error:
            if not owner:
                raise CubError(
                    f"{commit[:7]} on {run.branch} is no task's commit, and without the rejected "
                    f"work {error}\nNothing was changed."
                ) from error
            why = records.gist(f"Taken back, as without the rejected work {error}")
            reasons = with_dependants(run, reasons | {owner: why})
    return tip, reasons


def taking_back(
    run: FinishedRun,
    how: Stage,
    reasons: Reasons,
    refs: dict[str, str],
    blamed: list[str],
    reverts: bool = False,
) -> list[Change]:
    """Each task is reopened, and its cost stays as a failed attempt. Only the blamed are bad."""
    edit = Edit(store := run.store_if_merged())
    for key, entry in run.entries.items():
        if entry["outcome"] == "done" and (task_id := entry["task"]) in reasons:
            extra = entry["extra"] | {"outcome": how, "saved_ref": refs[task_id]}
            extra |= {history.REVERTED: True} if reverts else {}
            verdict = {"outcome": "failed", "verified": False if task_id in blamed else None}
            fields = verdict | {"summary": records.gist(reasons[task_id]), "commits": []}
            edit.stage(ENTRY, key, "update", set=fields | {"extra": extra})
    for key in (key for key in reasons if key in store.tasks):
        task = store.tasks[key]
        note = f"{reasons[key]} (Run {run.name}'s work is kept under {refs[key]}.)"
        # Unless somebody has changed its status since this run closed it.
        if task.status == "closed" and task.fields["close_reason"] == run.done[key].summary:
            lines = [line for line in store.history(TASK, key) if line["op"] != DONE]
            earlier = fold(
                TASK, lines[: max(n for n, c in enumerate(lines) if c["op"] == "close") - 1]
            )
            owner = None if earlier["assignee"] == CLAIMANT else earlier["assignee"]
            task = edits.update(edit, lifecycle.set_status(edit, task, "open"), {"assignee": owner})
        edits.update(edit, task, add={"notes": [note]})
    return edit.changes


def _commit(checks: Checks, run: FinishedRun, files: str, parent: str, undone: list[str]) -> str:
    refusal, trailers = "", "".join(f"\n{UNDOES}{key}" for key in undone)
    title = f"Revert {first_few(undone)}" if undone else f"Record a rejection in run {run.name}"
    for style in likely_styles(run.repo, run.tip):
        try:
            made = checks.commit(files, parent, f"{style.subject(title)}\n{trailers}")
            if run.repo.changed(files, made):
                raise CubError("a git hook added code to the records")
            return made
        except CubError as error:
            refusal = refusal or str(error)
    raise CubError(f"Nothing was changed, as {refusal}")
