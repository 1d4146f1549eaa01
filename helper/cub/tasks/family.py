"""Parents and children. A task may have several parents, and an import may bring a loop."""

from collections.abc import Callable, Iterable, Mapping

from cub.store.records import Task


def reach(start: str, neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """Everything that can be reached from `start`, nearest first, without `start` itself."""
    found, seen = [start], {start}
    for node in found:
        for other in neighbours(node):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found[1:]


class Family:
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self.tasks = tasks
        self.children: dict[str, list[str]] = {}
        for task in tasks.values():
            for parent in task.parents:
                if parent in tasks:
                    self.children.setdefault(parent, []).append(task.id)

    def ancestors(self, task_id: str) -> list[str]:
        return reach(task_id, lambda key: [p for p in self.tasks[key].parents if p in self.tasks])

    def descendants(self, task_id: str) -> list[str]:
        return reach(task_id, lambda key: self.children.get(key, ()))

    def unfinished_children(self, task_id: str) -> list[str]:
        return [key for key in self.children.get(task_id, ()) if not self.tasks[key].finished]

    def is_below(self, task_id: str, ancestor: str) -> bool:
        if ancestor not in self.children:
            return False
        return ancestor in self.tasks[task_id].parents or ancestor in self.ancestors(task_id)

    def epic_of(self, task_id: str) -> str | None:
        """The nearest ancestor of type epic, or else the parent."""
        above = self.ancestors(task_id)
        return next((k for k in above if self.tasks[k].type == "epic"), above[0] if above else None)
