"""Changes of status: claim, release, close and reopen."""

from collections.abc import Sequence

from cub.base.commands import command_line
from cub.base.errors import CubError, MisuseError
from cub.base.git import try_git, user_name
from cub.store.branches import unmerged
from cub.store.changes import fold
from cub.store.edit import Edit
from cub.store.records import TASK, Fields, Task
from cub.store.store import Store
from cub.tasks import values
from cub.tasks.edits import update
from cub.tasks.effort import measure
from cub.tasks.family import Family
from cub.tasks.graph import Graph
from cub.tasks.holders import ended_elsewhere, holder
from cub.tasks.kinds import is_put_away
from cub.tasks.set_aside import on_branch, question_of
from cub.tasks.unmerged import UnmergedWork

# These follow the status, and are always written with it so that a merge keeps them together.
_NOT_CLOSED: Fields = {"resolution": None, "closed_at": None, "close_reason": None}
_NOT_CLAIMED: Fields = {"claimed_at": None, "claim_commit": None}


def refuse_if_ended_elsewhere(task: Task) -> None:
    """A change of status here would be the later one, and so undo that work at the merge."""
    if ended_elsewhere(task):
        raise CubError(
            f"{task.id} {holder(task)}. Merge that work; "
            f"only if it was given up, use `{command_line('task reopen', task.id)}`."
        )


def claim(edit: Edit, task: Task, graph: Graph, assignee: str | None, force: bool) -> Task:
    """`force` overrides the ready rule, but never another claim."""
    task = edit.store.tasks[task.id]
    refuse_if_ended_elsewhere(task)
    if task.status == "in_progress":
        way_out = command_line("task release", task.id)
        raise CubError(f"{task.id} {holder(task)}. `{way_out}` frees it.")
    if task.status == "closed":
        way_out = command_line("task reopen", task.id)
        raise CubError(f"{task.id} is closed. `{way_out}` opens it again.")
    if not force and graph.state[task.id] != "ready":
        reason = graph.why_not_ready(task.id)
        raise CubError(f"{task.id} is not ready: it {reason}. Pass --force to claim it anyway.")
    if task.id in edit.store.branches.closes:  # it was reopened, but maybe not on this branch
        set_status(edit, task, task.status)
    root = edit.store.project.root
    fields = {
        "status": "in_progress",
        "assignee": assignee or user_name(root),
        "claimed_at": edit.at,
        "claim_commit": (try_git(root, "rev-parse", "HEAD") or "").strip() or None,
    }
    return update(edit, task, fields | _NOT_CLOSED, op="claim")


def assignee_before_claim(store: Store, task: Task) -> str | None:
    history = store.history(TASK, task.id)
    versions = (fold(TASK, history[:end]) for end in range(len(history), 0, -1))
    return next((each["assignee"] for each in versions if each["status"] != "in_progress"), None)


def change_status(
    edit: Edit, tasks: Sequence[Task], word: str, assignee: str | None, force: bool
) -> list[Task]:
    """Give tasks any status, by the rules of the command that is meant for it."""
    status = values.status(word) or "open"
    if status == "in_progress":
        graph = Graph(edit.store.tasks)
        return [claim(edit, task, graph, assignee, force) for task in tasks]
    if status == "closed":
        return close(edit, tasks, cancel=word in values.CANCELLED, force=force)
    for task in () if force else tasks:
        refuse_if_ended_elsewhere(task)
    return [set_status(edit, task, status) for task in tasks]


def set_status(edit: Edit, task: Task, status: str, note: str | None = None, **more: str) -> Task:
    """Make a task open, blocked or deferred. Any claim ends, and its owner has it back."""
    fields = {"status": status, **_NOT_CLOSED, **_NOT_CLAIMED, **more}
    task = edit.store.tasks[task.id]
    if task.status == "in_progress":
        fields["assignee"] = assignee_before_claim(edit.store, task)
    # After a merge, this tells a close that was undone on purpose from one that was never seen.
    seen = task.status == "closed" or ended_elsewhere(task) or task.id in edit.store.branches.closes
    op = "update" if seen else "move"
    return update(edit, task, fields, add={"notes": [note] if note else []}, op=op)


def defer(edit: Edit, task: Task, when: str) -> Task:
    """Put a task off until the start of a time in words. It is then open again by itself."""
    from cub.base.periods import read_time

    until = read_time(when, ahead=True).start
    if until <= edit.at:
        raise MisuseError(f"{when!r} has begun already. Give a later time.")
    refuse_if_ended_elsewhere(task)
    if task.status == "closed":
        raise CubError(f"{task.id} is closed. `{command_line('task reopen', task.id)}` opens it.")
    return set_status(edit, task, "deferred", defer_until=until)


def release(edit: Edit, task: Task, note: str | None = None) -> Task:
    task = edit.store.tasks[task.id]
    refuse_if_ended_elsewhere(task)
    if task.status != "in_progress":
        raise CubError(f"{task.id} is {task.status}, not claimed, so there is nothing to release.")
    return set_status(edit, task, "open", note)


def reopen(edit: Edit, task: Task, reason: str | None = None) -> Task:
    if not (is_put_away(task) or ended_elsewhere(task)):
        raise CubError(f"{task.id} is {task.status}, not closed, so there is nothing to reopen.")
    return set_status(edit, task, "open", reason and f"Reopened: {reason}")


def take_as_answer(edit: Edit, task: Task) -> bool:
    """Call this before adding a note. If the task waits for an answer, it is open again."""
    if not question_of(task):
        return False
    if deferral := on_branch(task):  # the next worker needs the question too
        lines = (change for _, change in unmerged(edit.store.project) if change["id"] == task.id)
        edit.adopt(change for change in lines if change["clock"] == deferral["clock"])
    set_status(edit, task, "open")
    return True


def close(
    edit: Edit,
    tasks: Sequence[Task],
    reason: str | None = None,
    *,
    cancel: bool = False,
    force: bool = False,
    entry: Fields | None = None,
) -> list[Task]:
    """Close tasks, each with a ledger entry. `entry` holds what the caller knows of the work."""
    family = Family(edit.store.tasks)
    closing = {task.id: edit.store.tasks[task.id] for task in tasks}
    for task in closing.values():
        if not force:
            refuse_if_ended_elsewhere(task)
        if task.status == "closed":
            raise CubError(f"{task.id} is already closed. Nothing was changed.")
        left = [key for key in family.unfinished_children(task.id) if key not in closing]
        if left and not force:
            raise CubError(
                f"{task.id} has unfinished children ({len(left)}, the first is {left[0]}). "
                "Close them first, or pass --force."
            )
    outcome = "cancelled" if cancel else "done"
    work = UnmergedWork(edit.store.shared) if edit.store.shared.is_on else None
    fields = {"status": "closed", "resolution": outcome, "closed_at": edit.at}
    for task in closing.values():
        known: Fields = {"task": task.id, "title": task.title, "epic": family.epic_of(task.id)}
        known |= {"outcome": outcome, "agent": task.assignee, "summary": reason}
        known |= measure(edit.store, task, reason, cancel) if entry is None else entry
        edit.record(**known)
        update(edit, task, fields | {"close_reason": reason}, op="close")
        if work or entry:  # what waits for the task must not start elsewhere before its code does
            has_code = not cancel and (bool(entry) or bool(work and work.may_be_of(task)))
            edit.changes[-1]["has_code"] = has_code
    return [edit.store.tasks[key] for key in closing]
