"""`cub task`: the commands that write."""

from contextlib import nullcontext
from itertools import islice
from typing import Any

import click

from cub.base.errors import CubError, MisuseError
from cub.base.files import read_text
from cub.base.result import Result
from cub.base.text import first_few, one_line
from cub.ops import task_options as options
from cub.ops.context import Context
from cub.ops.task_bulk import Changed, TaskChoice, change_all, with_selection
from cub.ops.task_options import TASK_ID, complete_id, listed, named, task_id_argument
from cub.route.agents.owners import free_for
from cub.sharing.claiming import SPREAD, Ordering, take
from cub.store.edit import Edit, editing
from cub.store.records import Fields, Task
from cub.tasks import duplicates, edits, kinds, lifecycle, values
from cub.tasks.filters import Filters, Test
from cub.tasks.graph import Graph
from cub.tasks.report import Reports, TaskReport


def _changed(edit: Edit, task: Task, verb: str, detail: str = "") -> Result:
    report = TaskReport(Graph(edit.store.tasks), task)
    return Result("task_changed", report, {"verb": verb, "detail": detail})


def _all_changed(chosen: TaskChoice, done: Changed, verb: str) -> Result:
    tasks = Reports(done.after, done.ids)
    if len(tasks) == 1 and not chosen.where:
        return Result("task_changed", tasks[0], {"verb": verb, "detail": ""})
    return Result("task_all_changed", {verb.lower(): tasks}, {"verb": verb, "tasks": tasks})


_TEXTS: dict[str, Any] = {
    "multiple": True,
    "callback": lambda _context, _option, texts: [text for text in texts if text.strip()],
}
_criteria = click.option(
    "--acceptance",
    "--criteria",
    "acceptance_criteria",
    **_TEXTS,
    help="Add an acceptance criterion.",
)
_notes = click.option("--notes", "--note", **_TEXTS, help="Add a note.")
_description = click.option("-d", "--description", help="What is to be done, and why.")
_type = click.option(
    "-t",
    "--type",
    type=options.task_type,
    metavar="TYPE",
    help="task, bug, feature, epic or any word.",
)
_priority = click.option(
    "-p",
    "--priority",
    type=options.priority,
    metavar="0-4",
    help="0 is the highest; new tasks get 2.",
)
_assignee = click.option("-a", "--assignee", help="Who it belongs to.")
_parent = click.option("--parent", "--epic", **TASK_ID, help="The task or epic that it is part of.")
_reason = click.option("-r", "--reason", help="Why, for the record.")


@click.argument("title", required=False)
@click.option(
    "--many",
    metavar="LINES",
    help="A task for each line; - reads them from standard input. `after #1` or `under #1` at the "
    "end of a line links it to an earlier one. The other options apply to all.",
)
@_description
@_type
@_priority
@_assignee
@_parent
@click.option("-l", "--label", "labels", **listed(), help="A label.")
@click.option("--depends-on", **listed(), **TASK_ID, help="A task that it waits for.")
@_criteria
@_notes
def create(
    cx: Context, title: str | None, many: str | None, parent: str | None, **fields: Any
) -> Result:
    """Create a task, or several: all or none.

    Example: cub task create "Fix the login timeout" -t bug -p 1 --acceptance "Sessions last 8 h"
    """
    from cub.tasks import filing

    if (title is None) == (many is None):
        raise MisuseError("Give a TITLE or --many, one of the two.")
    lines = read_text("-") if many == "-" else many
    with editing(cx.project) as edit:
        store = edit.store
        fields["parents"] = [named(store, parent, kinds.is_epic).id] if parent else []
        fields["depends_on"] = [
            named(store, text, kinds.is_unfinished).id for text in fields["depends_on"]
        ]
        if lines is None:
            return _changed(edit, filing.create(edit, title or "", fields), "Created")
        tasks = filing.create_many(edit, lines, fields)
    return Result("task_created", Reports(Graph(store.tasks), [task.id for task in tasks]))


@options.optional_id_argument  # apart from the others, since `id` is an argument of the MCP tool
@click.option("--title", help="A new title.")
@click.option(
    "-s", "--status", type=options.status, metavar="STATUS", help="open, blocked, deferred, ..."
)
@click.option("--defer", metavar="TIME", help="Defer it until then: friday, 'in 3 days', a date.")
@_description
@_type
@_priority
@_assignee
@_parent
@click.option("--remove-parent", **listed(), **TASK_ID, help="Leave one parent, by its full id.")
@click.option("--add-label", "-l", **listed(), help="Add a label.")
@click.option("--remove-label", **listed(), help="Remove a label.")
@_criteria
@click.option("--clear-acceptance", is_flag=True, help="Drop the present criteria first.")
@_notes
@click.option("-f", "--force", is_flag=True, help="With --status: as for `claim` and `close`.")
@with_selection
def update(
    cx: Context,
    task_id: str | None,
    chosen: TaskChoice,
    status: str | None,
    defer: str | None,
    force: bool,
    **given: Any,
) -> Result:
    """Change tasks, all or none. An empty --assignee or --parent removes it.

    Filters go inside --where. They leave finished tasks out, unless they have --status or a time
    of closing.

    \b
    cub task update k3x9q2 --status deferred --notes "Waiting for the new API"
    cub task update --where '--label ui --unassigned' --assignee ann
    """
    if defer is not None and status not in (None, "deferred"):
        raise MisuseError("--defer sets the status itself. Leave --status out.")
    status = status if defer is None else "deferred"
    if not status and all(value in (None, [], ()) or value is False for value in given.values()):
        raise MisuseError("Nothing to change. `cub task update --help` lists what can be.")

    def change(edit: Edit, tasks: list[Task]) -> list[Task]:
        for task in tasks if given["notes"] and not status else ():
            lifecycle.take_as_answer(edit, task)
        if defer is not None:
            tasks = [lifecycle.defer(edit, task, defer) for task in tasks]
        elif status:
            tasks = lifecycle.change_status(edit, tasks, status, given["assignee"], force)
        _set_fields(edit, tasks, given)
        return tasks

    if task_id is not None:
        chosen = chosen._replace(task_ids=(task_id, *chosen.task_ids))
    is_any = chosen.may_be_finished if chosen.where else status == "open"
    is_claim = values.status(status or "") == "in_progress"
    done = change_all(cx, chosen, None if is_any else kinds.is_unfinished, change, is_claim)
    return _all_changed(chosen, done, "Updated")


@task_id_argument
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
def note(cx: Context, task_id: str, words: tuple[str, ...]) -> Result:
    """Add a note to a task. It answers a worker's question, if there is one.

    Example: cub task note k3x9q2 "It only happens with three or more items"
    """
    if not (text := " ".join(words).strip()):
        raise MisuseError("The note is empty.")
    with editing(cx.project) as edit:
        task = named(edit.store, task_id, kinds.is_unfinished)
        answers = lifecycle.take_as_answer(edit, task)
        task = edits.update(edit, task, add={"notes": [text]})
    return _changed(edit, task, "Answered" if answers else "Noted on", text)


def _set_fields(edit: Edit, tasks: list[Task], given: Fields) -> None:
    """What the options of `update` set, add and remove."""
    if given["title"] is not None and len(tasks) > 1:
        raise MisuseError(f"--title is for one task, and {len(tasks)} were chosen.")
    plain = ("title", "description", "type", "priority")
    assign = {key: given[key] for key in plain if given[key] is not None}
    if given["assignee"] is not None:
        assign["assignee"] = given["assignee"].strip() or None
    if given["parent"] is not None:
        assign["parents"] = (
            [named(edit.store, given["parent"], kinds.is_epic).id] if given["parent"] else []
        )
    add = {
        "labels": given["add_label"],
        **{key: given[key] for key in ("acceptance_criteria", "notes")},
    }
    unwanted = {"labels": given["remove_label"], "parents": given["remove_parent"]}
    for key, items in unwanted.items():
        if absent := [x for x in items if not any(x in getattr(task, key) for task in tasks)]:
            whose = first_few([task.id for task in tasks])
            raise CubError(f"{absent[0]} is not among the {key} of {whose}. Nothing was changed.")
    relinks = "parents" in assign or unwanted["parents"]
    with edits.refusing_cycles(edit) if relinks else nullcontext():
        for task in tasks:
            remove = {k: [x for x in unwanted[k] if x in getattr(task, k)] for k in unwanted}
            if given["clear_acceptance"]:
                remove["acceptance_criteria"] = task.fields["acceptance_criteria"]
            if assign or any(add.values()) or any(remove.values()):
                edits.update(edit, task, assign, add, remove)


@options.optional_id_argument
@click.option("--next", "pick", is_flag=True, help="Claim the task that `task ready` recommends.")
@click.option("--epic", **TASK_ID, help="Only a task below this one.")
@click.option("-l", "--label", **listed(), help="Only a task with this label.")
@click.option("-a", "--assignee", help="The owner; by default, the git user.")
@click.option("-f", "--force", is_flag=True, help="Claim it although it is not ready.")
def claim(
    cx: Context, task_id: str | None, pick: bool, assignee: str | None, force: bool, **only: Any
) -> Result:
    """Take a task. Of several claims, in any worktree or clone that shares, exactly one wins.

    Example: cub task claim --next --assignee worker-2
    """
    if pick == (task_id is not None):
        raise MisuseError("Give a task id or --next, one of the two.")

    def stage(edit: Edit, order: Ordering) -> Result:
        graph, filters = Graph(edit.store.tasks), Filters(**only).settled(edit.store)
        if task_id is None:
            ready = [graph.tasks[key] for key in filters.apply(graph, graph.ready)]
            task = _next(ready, free_for(cx.project.root, assignee or edit.author), order)
        elif not filters.apply(
            graph, [(task := named(edit.store, task_id, kinds.is_unfinished)).id]
        ):
            raise MisuseError(f"{task.id} does not match --epic or --label, so it was not claimed.")
        return _changed(edit, lifecycle.claim(edit, task, graph, assignee, force), "Claimed")

    return take(cx.project, stage)


def _next(ready: list[Task], is_free: Test, order: Ordering) -> Task:
    if free := list(islice(filter(is_free, ready), SPREAD)):
        return order(free)[0]
    if ready:
        raise CubError(
            f"No task is ready to claim but those of others, such as {ready[0].id} "
            f"({one_line(ready[0].assignee or '')}). Give its id to take it all the same."
        )
    raise CubError("No task is ready to claim. `cub task blocked` shows why.")


@task_id_argument
@_reason
def release(cx: Context, task_id: str, reason: str | None) -> Result:
    """Free a claim, so that anyone can take the task.

    Example: cub task release k3x9q2 -r "Needs a design first"
    """
    with editing(cx.project) as edit:
        task = lifecycle.release(edit, named(edit.store, task_id, kinds.is_claimed), reason)
    return _changed(edit, task, "Released")


@_reason
@click.option("--cancel", is_flag=True, help="Close it as not to be done.")
@click.option("--duplicate-of", **TASK_ID, help="Cancel it in favour of this task.")
@click.option("-f", "--force", is_flag=True, help="Close it although children are unfinished.")
@with_selection
def close(
    cx: Context,
    chosen: TaskChoice,
    reason: str | None,
    cancel: bool,
    duplicate_of: str | None,
    force: bool,
) -> Result:
    """Close tasks, all or none, and say what became ready.

    \b
    cub task close k3x9q2 m7t2wd -r "Fixed by the new session store"
    cub task close --where '--priority 4 --updated-until 2025-01-01' --cancel
    """

    def change(edit: Edit, tasks: list[Task]) -> list[Task]:
        if duplicate_of is None:
            return lifecycle.close(edit, tasks, reason, cancel=cancel, force=force)
        ids = {task.id for task in tasks}  # its title is likely to be theirs too
        original = named(edit.store, duplicate_of, lambda task: task.id not in ids)
        if chosen.where:  # filters that find the duplicates find the original too
            tasks = [task for task in tasks if task.id != original.id] or tasks
        return duplicates.close(edit, tasks, original, reason, force)

    before, graph, ids = change_all(cx, chosen, kinds.is_unfinished, change)
    freed = [key for key in graph.in_state("ready") if before.state[key] != "ready"]
    parents = dict.fromkeys(key for each in ids for key in graph.tasks[each].parents)
    return Result(
        "task_closed",
        {
            "closed": Reports(graph, ids),
            "became_ready": Reports(graph, freed),
        },
        {
            "original": duplicate_of and kinds.original_of(graph.tasks[ids[0]]),
            "finished_parents": Reports(
                graph,
                [k for k in parents if k in graph.unfinished and not graph.unfinished_children(k)],
            ),
        },
    )


@_reason
@with_selection
def reopen(cx: Context, chosen: TaskChoice, reason: str | None) -> Result:
    """Open closed, deferred or blocked tasks again, all or none.

    Example: cub task reopen k3x9q2 -r "It came back"
    """

    def change(edit: Edit, tasks: list[Task]) -> list[Task]:
        return [lifecycle.reopen(edit, task, reason) for task in tasks]

    return _all_changed(chosen, change_all(cx, chosen, kinds.is_put_away, change), "Reopened")


@task_id_argument
@click.option("-f", "--force", "--yes", is_flag=True, help="Do not ask first.")
def delete(cx: Context, task_id: str, force: bool) -> Result:
    """Delete a task, by its full id. Its children stay, and its id is never used again.

    Example: cub task delete cub-k3x9q2 --force
    """
    if not force:
        task = cx.store.resolve(task_id, exact=True)
        cx.confirm(f"Delete {task.id} ({one_line(task.title, 80)})?", "--force")
    with editing(cx.project) as edit:
        task = edit.store.resolve(task_id, exact=True)
        unlinked = edits.delete(edit, task)
    return Result("task_deleted", {"id": task.id, "title": task.title, "unlinked": unlinked})


_depends_on_argument = click.argument("other_id", metavar="DEPENDS_ON", shell_complete=complete_id)


@task_id_argument
@_depends_on_argument
def dep_add(cx: Context, task_id: str, other_id: str) -> Result:
    """Make ID wait for DEPENDS_ON. A cycle is refused.

    Example: cub task dep add m7t2wd k3x9q2
    """
    with editing(cx.project) as edit:
        task, other = (named(edit.store, text, kinds.is_unfinished) for text in (task_id, other_id))
        if other.id not in task.depends_on:
            with edits.refusing_cycles(edit):
                task = edits.update(edit, task, add={"depends_on": [other.id]})
    return _changed(edit, task, "Updated", f"It depends on {other.id}: {other.title}")


@task_id_argument
@_depends_on_argument
def dep_remove(cx: Context, task_id: str, other_id: str) -> Result:
    """Stop ID from waiting for DEPENDS_ON, which may be a task that no longer exists.

    Example: cub task dep remove m7t2wd k3x9q2
    """
    with editing(cx.project) as edit:
        task, other = named(edit.store, task_id, lambda each: bool(each.depends_on)), other_id
        if other not in task.depends_on:
            other = named(edit.store, other_id, lambda each: each.id in task.depends_on).id
        if other not in task.depends_on:
            raise CubError(f"{task.id} does not depend on {other}. Nothing was changed.")
        task = edits.update(edit, task, remove={"depends_on": [other]})
    return _changed(edit, task, "Updated", f"It no longer depends on {other}")
