"""Choosing tasks by their fields or their words."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cub.base.errors import MisuseError
from cub.store.records import Task
from cub.store.store import Store
from cub.tasks import values
from cub.tasks.graph import Graph
from cub.tasks.report import LONG_EXTRAS


class Filters(NamedTuple):
    """A task must meet all that are given. It needs every label, and any of the other lists."""

    status: Sequence[str] = ()
    type: Sequence[str] = ()
    priority: Sequence[int] = ()
    label: Sequence[str] = ()
    assignee: str | None = None
    parent: str | None = None
    epic: str | None = None

    @property
    def narrows(self) -> bool:
        """An empty assignee is a filter too: it asks for the tasks that have none."""
        return any(value == "" or value for value in self)

    def apply(self, store: Store, graph: Graph, tasks: Iterable[Task]) -> list[Task]:
        found = list(tasks)
        if self.status:
            found = [task for task in found if any(_is(graph, task, s) for s in self.status)]
        if self.type:
            found = [task for task in found if task.type in self.type]
        if self.priority:
            found = [task for task in found if task.priority in self.priority]
        for label in map(str.casefold, self.label):
            found = [task for task in found if label in map(str.casefold, task.labels)]
        if self.assignee is not None:
            name = self.assignee.casefold()
            found = [task for task in found if (task.assignee or "").casefold() == name]
        if self.parent is not None:
            parent = store.resolve(self.parent).id
            found = [task for task in found if parent in task.parents]
        if self.epic is not None:
            inside = set(graph.descendants(store.resolve(self.epic).id))
            found = [task for task in found if task.id in inside]
        return found


def _is(graph: Graph, task: Task, status: str) -> bool:
    if status == "ready":
        return graph.state[task.id] == "ready"
    if status in values.CANCELLED:
        return task.resolution == "cancelled"
    return task.status == values.status(status)


def search(tasks: Iterable[Task], query: str) -> list[Task]:
    """The tasks that hold every word of the query, those with all in the id or title first."""
    words = query.casefold().split()
    if not words:
        raise MisuseError("The search text is empty. Give a word to look for.")
    in_title, elsewhere = [], []
    for task in tasks:
        head = f"{task.id} {task.title}".casefold()
        if all(word in head for word in words):
            in_title.append(task)
        elif (body := _text_of(task)) and all(word in head or word in body for word in words):
            elsewhere.append(task)
    return in_title + elsewhere


def _text_of(task: Task) -> str:
    fields = task.fields
    texts = [fields["description"], *task.labels, *fields["acceptance_criteria"], *fields["notes"]]
    texts += [fields["close_reason"], *(fields["extra"].get(key) for key in LONG_EXTRAS)]
    return "\n".join(str(text) for text in texts if text).casefold()
