"""Parents and children. A task may have several parents, and an import may bring a loop."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, wraps
from itertools import compress
from typing import Any

from cub.store.records import Task
from cub.store.table import Records, Value

Edges = dict[str, list[str]]


def kept(*fields: str) -> Callable[[Callable[[Any], Value]], "cached_property[Value]"]:
    """A property that is saved for later commands, until a task changes in one of these fields."""

    def decorate(derive: Callable[[Any], Value]) -> "cached_property[Value]":
        @wraps(derive)
        def get(family: "Family") -> Value:
            return family.tasks.kept(derive.__name__, fields, lambda: derive(family))

        return cached_property(get)

    return decorate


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


def _inverted(edges: Edges) -> Edges:
    inverted: Edges = {}
    for key, others in edges.items():
        for other in others:
            inverted.setdefault(other, []).append(key)
    return inverted


class Family:
    """What concerns one task reads that task, and what concerns all of them reads columns."""

    parents, depends_on = column("parents"), column("depends_on")

    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self.tasks = Records.copy_of(tasks)

    @cached_property
    def unfinished(self) -> dict[str, None]:
        return dict.fromkeys(compress(self.tasks, self._are_unfinished))

    @kept("finished")
    def _are_unfinished(self) -> list[bool]:
        return [not finished for finished in self.tasks.column("finished").values()]

    @kept("parents")
    def children(self) -> Edges:
        return {key: below for key, below in _inverted(self.parents).items() if key in self.parents}

    @kept("depends_on")
    def dependants(self) -> Edges:
        """The tasks that name each task as a dependency, finished or not."""
        return _inverted(self.depends_on)

    def ancestors(self, task_id: str) -> list[str]:
        return reach(task_id, lambda key: [p for p in self.tasks[key].parents if p in self.tasks])

    def descendants(self, task_id: str) -> list[str]:
        return reach(task_id, lambda key: self.children.get(key, ()))

    def unfinished_children(self, task_id: str) -> list[str]:
        return [key for key in self.children.get(task_id, ()) if key in self.unfinished]

    def is_below(self, task_id: str, ancestor: str) -> bool:
        if ancestor not in self.children:
            return False
        return ancestor in self.tasks[task_id].parents or ancestor in self.ancestors(task_id)

    def epic_of(self, task_id: str) -> str | None:
        """The nearest ancestor of type epic, or else the parent."""
        above = self.ancestors(task_id)
        return next((k for k in above if self.tasks[k].type == "epic"), above[0] if above else None)
