"""A plan: checking it, and turning it into an epic with tasks. No model is involved here."""

import os
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter

from cub.base.errors import CubError
from cub.base.files import parse_json
from cub.base.schema import load_schema, violation
from cub.research.sources import searchable
from cub.store.project import Project
from cub.store.records import Fields
from cub.store.store import editing
from cub.tasks import edits, lifecycle, set_aside

_FENCED = re.compile(r"\s*```(?:json)?\s*?\n(\s*\{.*)```\s*", re.DOTALL)
# A path with an extension, or a bare name with the extension of a source file.
_PATH = re.compile(
    r"(?<![\w/:.@-])(?:[\w.-]+/)+[\w.-]*\w\.[A-Za-z]\w*|(?<![\w/:.@-])[a-z_][\w.-]*\."
    r"(?:py|[jt]sx?|go|rs|java|rb|sh|cpp|md|toml|ya?ml|json|html|css|sql)(?![\w(])"
)


def plan_in(text: str, name: str) -> Fields | None:
    """The checked plan that a file holds, or None when it holds a request in prose."""
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1]
    # Broken JSON is an error. Taken for a request, it would be paid for.
    if not re.match(r"\s*(\{|\[\s*[{\]])", text) and not name.lower().endswith(".json"):
        return None
    plan: Fields = parse_json(text, name)
    if problem := violation(plan, load_schema("plan")) or graph_fault(plan):
        raise CubError(f"The plan in {name} is invalid, so nothing was created: {problem}")
    return plan


def graph_fault(plan: Fields) -> str | None:
    keys = Counter(task["key"] for task in plan["tasks"])
    for task in plan["tasks"]:
        if keys[task["key"]] > 1:
            return f"two tasks have the key {task['key']}"
        if unknown := [key for key in task["depends_on"] if key not in keys]:
            return f"task {task['key']} depends on {unknown[0]}, which is no key in the plan"
    try:
        _in_order(plan)
    except CycleError as error:
        return f"its tasks wait for each other in a cycle: {edits.show_cycle(error.args[1])}"
    return None


def _in_order(plan: Fields) -> list[Fields]:
    """Each task after those that it depends on."""
    tasks = {task["key"]: task for task in plan["tasks"]}
    order = TopologicalSorter({key: task["depends_on"] for key, task in tasks.items()})
    return [tasks[key] for key in order.static_order()]


def review(project: Project, plan: Fields) -> list[Fields]:
    """The tasks in order, each with the files that it names and that nothing provides."""
    known = [*searchable(project.root.resolve(), project.settings)]
    known += [path for task in plan["tasks"] for path in task.get("new_files", [])]

    def is_missing(path: str) -> bool:
        ending = "/" + path.removeprefix("./")
        present = any(f"/{other}".endswith(ending) for other in known)
        return not present and not os.path.exists(project.root / path)

    return [
        {**task, "id": None, "missing_files": list(filter(is_missing, _named_files(task)))}
        for task in _in_order(plan)
    ]


def _named_files(task: Fields) -> list[str]:
    prose = "\n".join([task["title"], task["description"], *task["acceptance_criteria"]])
    return list(dict.fromkeys([*task.get("files", []), *_PATH.findall(prose)]))


def create(project: Project, plan: Fields, under: str | None) -> str:
    """Create all the reviewed tasks, or none, under this epic or a new one. Each gets its `id`."""
    ids: dict[str, str] = {}
    with editing(project) as edit:
        about = {"type": "epic", "description": plan.get("description")}
        epic = edit.store.resolve(under) if under else edits.create(edit, plan["title"], **about)
        # A task that was too large is deferred, here or at the merge, and would hold its parts.
        if epic.status == "deferred" or epic.id in set_aside.on_branches(edit.store):
            lifecycle.set_status(edit, epic, "open", "Reopened: its parts are planned")
        for task in plan["tasks"]:
            missing = ", ".join(task["missing_files"])
            task["id"] = ids[task["key"]] = edits.create(
                edit,
                task["title"],
                description=_with_files(task),
                acceptance_criteria=task["acceptance_criteria"],
                type=task.get("type"),
                priority=int(task["priority"]) if "priority" in task else None,
                labels=task["labels"],
                parents=[epic.id],
                depends_on=[ids[key] for key in task["depends_on"]],
                notes=[f"Named in the plan, but not found: {missing}"] if missing else [],
                extra={"size": task["size"]},
            ).id
    return epic.id


def _with_files(task: Fields) -> str:
    kinds = {"Files": task.get("files"), "New files": task.get("new_files")}
    lists = [f"{kind}: {', '.join(paths)}" for kind, paths in kinds.items() if paths]
    return "\n\n".join([task["description"], *lists])
