"""A part of the graph, laid out as a tree or as Mermaid's nodes and edges."""

from collections import defaultdict
from typing import NamedTuple

from cub.base.text import one_line
from cub.store.records import Fields
from cub.tasks.family import reach
from cub.tasks.graph import Graph
from cub.tasks.report import TaskReport

# Deeper levels are drawn at this one, or a long chain would walk off the screen.
MAX_DEPTH = 12
MERMAID_TITLE = 60
_INDENT = 3


class Line(NamedTuple):
    branch: str
    task: TaskReport


def scope(graph: Graph, task_id: str | None, closed: bool) -> list[str]:
    """The project's tasks; an epic's; or all that one task waits for and holds up."""
    if task_id is None:
        return list(graph.tasks if closed else graph.unfinished)
    related = {task_id, *graph.descendants(task_id)}
    if task_id not in graph.children:
        related.update(reach(task_id, lambda key: graph.depends_on.get(key, ())))
        related.update(reach(task_id, lambda key: graph.dependants.get(key, ())))
    return [key for key in graph.tasks if key in related]


def edges(graph: Graph, ids: list[str]) -> list[Fields]:
    inside = set(ids)
    return [
        {"from": other, "to": key, "kind": kind}
        for key in ids
        for kind, others in (
            ("child", graph.tasks[key].parents),
            ("blocks", graph.tasks[key].depends_on),
        )
        for other in others
        if other in inside
    ]


def tree(graph: Graph, ids: list[str]) -> list[Line]:
    """Each task once: below the sibling that it waits for, or else below its parent."""
    inside = set(ids)
    below: dict[str | None, list[str]] = defaultdict(list)
    arrows = set()
    for key in ids:
        task = graph.tasks[key]
        siblings = [k for k in task.depends_on if k in inside and k != key]
        if task.parent in inside:
            siblings = [k for k in siblings if graph.tasks[k].parent == task.parent]
        if siblings and key not in graph.children:
            arrows.add(key)
        above = siblings[-1] if key in arrows else task.parent
        below[above if above in inside else None].append(key)
    lines: dict[str, Line] = {}
    for root in below[None] + ids:  # only a cycle leaves any of `ids` undrawn
        stack = [(root, "", "")]
        while stack:
            key, branch, margin = stack.pop()
            if key in lines:
                continue
            lines[key] = Line(branch, TaskReport(graph, graph.tasks[key]))
            margin = margin[: MAX_DEPTH * _INDENT]
            for position, child in enumerate(reversed(below[key])):
                corner, rail = ("├", "│  ") if position else ("└", "   ")
                link = "▶ " if child in arrows else "─ "
                stack.append((child, margin + corner + link, margin + rail))
    return list(lines.values())


def mermaid_label(task: TaskReport) -> str:
    """Anything that Mermaid could act on becomes an entity code."""
    text = f"{task.id}: {one_line(task.title, MERMAID_TITLE)}"
    return "".join(c if c.isalnum() or c in " .,:-_/…" else f"#{ord(c)};" for c in text)
