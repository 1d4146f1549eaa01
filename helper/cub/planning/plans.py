"""A plan: checking it, and turning it into an epic with tasks. No model is involved here."""

import os
import re
from collections import Counter
from contextlib import nullcontext
from graphlib import CycleError, TopologicalSorter

from cub.base.errors import CubError, notices_to
from cub.base.files import parse_json
from cub.base.schema import load_schema, violation
from cub.planning import revision
from cub.research.sources import searchable
from cub.store.edit import Edit, editing
from cub.store.project import Project
from cub.store.records import Fields
from cub.store.store import Store, load
from cub.tasks import edits, lifecycle

_FENCED = re.compile(r"\s*```(?:json)?\s*?\n(\s*\{.*)```\s*", re.DOTALL)
# A path with an extension, or a bare name with the extension of a source file.
_PATH = re.compile(
    r"(?<![\w/:.@-])(?:[\w.-]+/)+[\w.-]*\w\.[A-Za-z]\w*|(?<![\w/:.@-])[a-z_][\w.-]*\."
    r"(?:py|[jt]sx?|go|rs|java|rb|sh|cpp|md|toml|ya?ml|json|html|css|sql)(?![\w(])"
)


def plan_in(text: str, name: str, project: Project, under: str | None) -> Fields | None:
    """The checked plan that a file holds, or None when it holds a request in prose."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    # Broken JSON is an error. Taken for a request, it would be paid for.
    if not re.match(r"\s*(\{|\[\s*[{\]])", text) and not name.lower().endswith(".json"):
        return None
    plan: Fields = parse_json(text, name)
    if problem := violation(plan, load_schema("plan")) or fault_of(project, plan, under):
        raise CubError(f"The plan in {name} is invalid, so nothing was changed: {problem}")
    return plan


def fault_of(project: Project, plan: Fields, under: str | None) -> str | None:
    """Why a plan that fits the schema cannot be carried out."""
    edit = Edit(load(project))
    if fault := _naming_fault(edit.store, plan, under):
        return fault
    try:
        with notices_to(lambda _: None):
            _stage(edit, plan | {"tasks": _in_order(plan)}, under)
    except CycleError as error:
        return f"its tasks wait for each other in a cycle: {edits.show_cycle(error.args[1])}"
    except CubError as error:
        return str(error).removesuffix(".")
    return None


def _naming_fault(store: Store, plan: Fields, under: str | None) -> str | None:
    keys, present = Counter(task["key"] for task in plan["tasks"]), revision.present(store, under)
    if not keys and not present:
        return "it has no tasks"
    for task in plan["tasks"]:
        if keys[task["key"]] > 1:
            return f"two tasks have the key {task['key']}"
        for key in task["depends_on"]:
            if key not in keys and not (under and key in store.tasks):
                return f"task {task['key']} depends on {key}, which is no key in the plan"
    return revision.fault(present, plan, under)


def _in_order(plan: Fields) -> list[Fields]:
    """Each task after those that it depends on."""
    tasks = {task["key"]: task for task in plan["tasks"]}
    order = TopologicalSorter({key: task["depends_on"] for key, task in tasks.items()})
    return [tasks[key] for key in order.static_order() if key in tasks]


def review(project: Project, plan: Fields) -> list[Fields]:
    """The tasks in order, each with the files that it names and that nothing provides."""
    known = [*searchable(project.root.resolve(), project.settings)]
    known += [path for task in plan["tasks"] for path in task.get("new_files", [])]

    def is_missing(path: str) -> bool:
        ending = "/" + path.removeprefix("./")
        present = any(f"/{other}".endswith(ending) for other in known)
        return not present and not os.path.exists(project.root / path)

    return [
        {"id": None, **task, "missing_files": list(filter(is_missing, _named_files(task)))}
        for task in _in_order(plan)
    ]


def _named_files(task: Fields) -> list[str]:
    prose = "\n".join([task["title"], task["description"], *task["acceptance_criteria"]])
    return list(dict.fromkeys([*task.get("files", []), *_PATH.findall(prose)]))


def carry_out(project: Project, plan: Fields, under: str | None, for_real: bool) -> Fields:
    """The reviewed plan with what it does: all of it or none, under this epic or a new one."""
    with editing(project) if for_real else nullcontext(Edit(load(project))) as edit:
        if fault := _naming_fault(edit.store, plan, under):  # a task may have moved meanwhile
            raise CubError(f"The plan no longer fits, so nothing was changed: {fault}.")
        present = revision.present(edit.store, under)
        epic, ids = _stage(edit, plan, under)
    new = {task_id: key for key, task_id in ids.items() if task_id not in present}
    tasks = []
    for task in plan["tasks"]:
        is_new = (task_id := ids[task["key"]]) in new
        tasks.append(task | {"id": None if is_new and not for_real else task_id, "is_new": is_new})
    names = {task_id: task_id for task_id in new} if for_real else new
    steps = revision.steps(edit, present, names, epic) if present else None
    return plan | {"tasks": tasks, "epic": epic if for_real else None, "revision": steps}


def _stage(edit: Edit, plan: Fields, under: str | None) -> tuple[str, dict[str, str]]:
    """Returns the epic's id, and that of each of the plan's tasks by its key."""
    store, ids = edit.store, dict[str, str]()
    about = {"type": "epic", "description": plan.get("description")}
    present = revision.present(store, under)
    epic = store.resolve(under) if under else edits.create(edit, plan["title"], **about)
    # A task that was too large is deferred, here or at the merge, and would hold its parts.
    if epic.status == "deferred" and all(task.finished for task in present.values()):
        lifecycle.set_status(edit, epic, "open", "Reopened: its parts are planned")
    twins, staged = revision.twins(present, plan), len(edit.changes)
    with edits.refusing_cycles(edit) if present else nullcontext():
        for task in plan["tasks"]:
            fields = _fields(task, ids)
            if not (key := task.get("id") or twins.get(task["key"])):
                key = edits.create(edit, **fields, parents=[epic.id]).id
            elif task.get("id"):
                revision.change(edit, present[key], fields, present)
            ids[task["key"]] = key
    revision.cancel(edit, plan.get("cancel", []), ids)
    if present and len(edit.changes) > staged and about["description"]:
        edits.update(edit, epic, add={"notes": [f"Plan revised: {about['description']}"]})
    return epic.id, ids


def _fields(task: Fields, ids: dict[str, str]) -> Fields:
    missing = ", ".join(task.get("missing_files", ()))
    kinds = {"Files": task.get("files"), "New files": task.get("new_files")}
    lists = [f"{kind}: {', '.join(paths)}" for kind, paths in kinds.items() if paths]
    text = task["description"]  # that of a changed task may hold the lists already
    return {
        "title": task["title"].strip(),
        "description": "\n\n".join([text, *(line for line in lists if line not in text)]),
        "acceptance_criteria": task["acceptance_criteria"],
        "type": task.get("type"),
        "priority": int(task["priority"]) if "priority" in task else None,
        "labels": task["labels"],
        "depends_on": [ids.get(key, key) for key in task["depends_on"]],
        "notes": [f"Named in the plan, but not found: {missing}"] if missing else [],
        "extra": {"size": task["size"]},
    }
