"""A plan for an epic that has tasks already. A task that the plan does not name is kept."""

import json
from collections import Counter
from typing import NamedTuple

from cub.base.errors import CubError, warn
from cub.base.text import folded, one_line
from cub.store.edit import Edit
from cub.store.records import Fields, Task
from cub.store.store import Store
from cub.tasks import duplicates, edits, lifecycle
from cub.tasks.differences import differences
from cub.tasks.graph import Graph
from cub.tasks.naming import Names, listing
from cub.tasks.report import TaskReport

FINISHED_LENGTH = 300
_OF_FINISHED = ("title", "description", "close_reason")
_OF_UNFINISHED = (
    "title", "description", "acceptance_criteria", "labels", "depends_on",
    "type", "priority", "size", "parents", "notes",
)  # fmt: skip


class PlanStep(NamedTuple):
    action: str  # add, change, cancel or keep
    id: str  # for a task that is yet to be added, its key
    title: str
    detail: str


def present(store: Store, epic: str | None) -> dict[str, Task]:
    return {key: store.tasks[key] for key in Graph(store.tasks).descendants(epic)} if epic else {}


def _is_fixed(task: Task) -> bool:
    """A task that was closed on another branch is in progress here."""
    return task.finished or task.status == "in_progress"


def for_planners(store: Store, epic: str | None) -> list[str]:
    """A line of JSON for each task. One that may be rewritten is whole, so that nothing is lost."""
    graph, lines = Graph(store.tasks), []
    for task in present(store, epic).values():
        fields = task.fields | {"size": task.fields["extra"].get("size")}
        if task.finished:
            fields["description"] = one_line(fields["description"], FINISHED_LENGTH)
        if task.parents == [epic]:
            fields["parents"] = []
        state = TaskReport(graph, task).standing
        shown: Fields = {"id": task.id, "state": state, "fixed": _is_fixed(task)}
        keys = _OF_FINISHED if task.finished else _OF_UNFINISHED
        shown |= {key: fields[key] for key in keys if fields[key] not in (None, "", [])}
        lines.append(json.dumps(shown, ensure_ascii=False).replace("</", "<\\/"))
    return lines


def fault(tasks: dict[str, Task], plan: Fields, epic: str | None) -> str | None:
    """What is wrong with the ids by which the plan names the epic's tasks."""
    cancels, keys = plan.get("cancel", []), {each["key"]: each.get("id") for each in plan["tasks"]}
    named = Counter(each["id"] for each in [*plan["tasks"], *cancels] if each.get("id"))
    for key, times in named.items():
        if key not in tasks:
            return f"{key} is no task below {epic or 'an epic that --epic names'}"
        if times > 1:
            return f"{key} is changed or cancelled twice"
        if _is_fixed(tasks[key]):
            state = "finished" if tasks[key].finished else "in progress"
            return f"{key} is {state}, so it stays as it is: leave it out, or add a task after it"
    if taken := [key for key in keys if key in tasks and keys[key] != key]:
        return f"the key {taken[0]} is a task's id: to change that task, give it as `id` too"
    heirs = {None, *keys, *_staying(tasks, plan)}
    if lost := [each["replaced_by"] for each in cancels if each.get("replaced_by") not in heirs]:
        return f"replaced_by names {lost[0]}, which is no key in the plan and no task that stays"
    return None


def _staying(tasks: dict[str, Task], plan: Fields) -> dict[str, Task]:
    leaving = {each["id"] for each in plan.get("cancel", [])}
    return {k: t for k, t in tasks.items() if k not in leaving and t.resolution != "cancelled"}


def twins(tasks: dict[str, Task], plan: Fields) -> dict[str, str]:
    """For each new task that has the title of one which stays, by its key: the id of that one."""
    staying = _staying(tasks, plan)
    titles = {key: task.title for key, task in staying.items()}
    titles |= {each["id"]: each["title"] for each in plan["tasks"] if each.get("id")}
    by_title, found = {folded(one_line(title)): key for key, title in titles.items()}, {}
    names = Names(staying)
    for new in (each for each in plan["tasks"] if not each.get("id")):
        title = one_line(new["title"], 80)
        if twin := by_title.get(folded(one_line(new["title"]))):
            found[new["key"]] = twin
            warn(f"{title!r} is there already as {twin}, which is kept in its place.")
        elif staying and (alike := names.duplicates(new["title"])):
            warn(f"{title!r} may be a duplicate of {listing(alike)}.")
    return found


def change(edit: Edit, task: Task, wanted: Fields, inside: dict[str, Task]) -> None:
    """Write only what differs. The task keeps its labels, and its waits outside the epic."""
    old = task.fields
    plain = ("title", "description", "type", "priority")
    assign = {key: wanted[key] for key in plain if wanted[key] not in (None, old[key])}
    add = {key: [x for x in wanted[key] if x not in old[key]] for key in ("labels", "depends_on")}
    dropped = [key for key in task.depends_on if key in inside and key not in wanted["depends_on"]]
    remove = {"depends_on": dropped}
    if (criteria := wanted["acceptance_criteria"]) != old["acceptance_criteria"]:
        add["acceptance_criteria"] = criteria
        remove["acceptance_criteria"] = old["acceptance_criteria"]
    if assign or any(add.values()) or any(remove.values()):
        assign["extra"] = old["extra"] | wanted["extra"]
        edits.update(edit, task, assign, add, remove)


def cancel(edit: Edit, wanted: list[Fields], ids: dict[str, str]) -> None:
    family, leaving = Graph(edit.store.tasks), {each["id"] for each in wanted}
    for key in leaving:
        if left := [part for part in family.unfinished_children(key) if part not in leaving]:
            raise CubError(f"{key} cannot be cancelled while its part {left[0]} stays.")
    # A part goes before its parent, which is not closed over unfinished children.
    for each in sorted(wanted, key=lambda each: -len(family.ancestors(each["id"]))):
        closed = lifecycle.close(edit, [family.tasks[each["id"]]], each["reason"], cancel=True)
        if heir := each.get("replaced_by"):
            duplicates.hand_over(edit, closed, ids.get(heir) or heir)


def steps(edit: Edit, before: dict[str, Task], names: dict[str, str], epic: str) -> list[Fields]:
    """What the edit does to each task of the epic, and to any other that it touches.

    `names` has what to call each new task, whose id means nothing until it is stored.
    """
    graph, found = Graph(edit.store.tasks), []
    for key, name in names.items():
        after = ", ".join(names.get(each, each) for each in graph.depends_on[key])
        found.append(PlanStep("add", name, graph.tasks[key].title, after and f"after {after}"))
    for key, title, detail in differences(edit, names):
        if graph.tasks[key].resolution == "cancelled":
            found.append(PlanStep("cancel", key, title, graph.tasks[key].fields["close_reason"]))
        elif key != epic:
            found.append(PlanStep("change", key, title, detail))
    touched = {step.id for step in found}
    for kept in (graph.tasks[key] for key in before if key not in touched):
        found.append(PlanStep("keep", kept.id, kept.title, TaskReport(graph, kept).standing))
    return [step._asdict() for step in found]
