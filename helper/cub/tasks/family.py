"""Parents and children. A task may have several parents, and an import may bring a loop."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from cub.store.records import Task
from cub.store.table import Records

Edges = dict[str, list[str]]


def column(field: str) -> "cached_property[dict[str, Any]]":
    return cached_property(lambda family: family.tasks.column(field))


def reach(start: str, neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """Everything that can be reached from `start`, nearest first, without `start` itself."""
    found, seen = [start], {start}
    for node in found:
        for other in neighbours(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found[1:]


def inverted(edges: Edges) -> Edges:
    found: Edges = {}
    for key, others in edges.items():
        for other in others:
            found.setdefault(other, []).append(key)
    return found


class Family:
    """What concerns one task reads that task, and what concerns all of them reads columns."""

    parents, depends_on = column("parents"), column("depends_on")

    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self.tasks = Records.copy_of(tasks)

    @cached_property
    def unfinished(self) -> dict[str, None]:
        return {key: None for key, is_so in self.tasks.column("finished").items() if not is_so}

    @cached_property
    def children(self) -> Edges:
        return {key: below for key, below in inverted(self.parents).items() if key in self.parents}

    @cached_property
    def dependants(self) -> Edges:
        """The tasks that name each task as a dependency, finished or not."""
        return inverted(self.depends_on)

    def waits_among(self, live: Collection[str]) -> Edges:
        """For each of these tasks that depends on others of them, those others."""
        waits: Edges = {}
        for key in live:
            for other in self.depends_on[key]:
                if other in live:
                    waits.setdefault(key, []).append(other)
        return waits

    def ancestors(self, task_id: str) -> list[str]:
        return reach(task_id, lambda key: [p for p in self.tasks[key].parents if p in self.tasks])

    def descendants(self, task_id: str) -> list[str]:
        return reach(task_id, lambda key: self.children.get(key, ()))

    @cached_property
    def parts_left(self) -> Edges:
        """The unfinished children of each parent."""
        is_unfinished = self.unfinished.__contains__
        return {key: [*filter(is_unfinished, below)] for key, below in self.children.items()}

    def unfinished_children(self, task_id: str) -> list[str]:
        return self.parts_left.get(task_id, [])

    def is_below(self, task_id: str, ancestor: str) -> bool:
        if ancestor not in self.children:
            return False
        return ancestor in self.tasks[task_id].parents or ancestor in self.ancestors(task_id)

    def epic_of(self, task_id: str) -> str | None:
        """The nearest ancestor of type epic, or else the parent."""
        above = self.ancestors(task_id)
        return next((k for k in above if self.tasks[k].type == "epic"), above[0] if above else None)
