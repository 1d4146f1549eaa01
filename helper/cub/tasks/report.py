"""A task in its place in the graph, as the views and `--json` show it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from cub.store.records import Fields, Task
from cub.tasks.family import reach
from cub.tasks.graph import STATES, Graph
from cub.tasks.holders import ended_elsewhere, standing_elsewhere


class Completion(NamedTuple):
    """Of the tasks below one. Those that were cancelled are in none of the other numbers."""

    closed: int
    total: int
    ready: int
    blocked: int
    cancelled: int


class TaskReport:
    """Everything here is computed when it is asked for: a view shows ten tasks of thousands."""

    def __init__(self, graph: Graph, task: Task) -> None:
        self.graph, self.task = graph, task

    def __getattr__(self, name: str) -> Any:
        return getattr(self.task, name)

    @property
    def state(self) -> str:
        return self.graph.state[self.task.id]

    @property
    def standing(self) -> str:
        """The state, in the word that people use."""
        return standing_elsewhere(self.task) or self._standing_here

    @property
    def _standing_here(self) -> str:
        if self.state == "closed":
            return "cancelled" if self.task.resolution == "cancelled" else "closed"
        return "open" if self.state == "other" else self.state.replace("_", " ")

    @property
    def waits_on(self) -> list[str]:
        """Its own unfinished dependencies, then those that its ancestors pass down."""
        inherited = [other for _, other in self.graph.obstacles(self.task.id) if other]
        return list(dict.fromkeys(self.graph.waits(self.task.id) + inherited))

    @property
    def reason(self) -> str:
        return self.graph.why_not_ready(self.task.id)

    @property
    def blocks(self) -> list[str]:
        return self.graph.dependants.get(self.task.id, [])

    @property
    def unblocks(self) -> list[str]:
        """What would become ready if this task alone were closed."""
        return self.graph.frees.get(self.task.id, [])

    @property
    def impact(self) -> int:
        """Known only for a task that waits for none; `downstream` serves any."""
        return self.graph.impact.get(self.task.id, 0)

    @cached_property
    def downstream(self) -> list[str]:
        """Who waits for it at any distance. Its own children do not."""
        return self.graph.flow.downstream(self.task.id)

    @cached_property
    def progress(self) -> Completion:
        graph, below = self.graph, self.graph.descendants(self.task.id)
        counted = [key for key in below if graph.tasks[key].resolution != "cancelled"]
        states = [graph.state[key] for key in counted]
        closed = sum(key not in graph.unfinished for key in counted)
        ready, blocked = states.count("ready"), states.count("blocked")
        return Completion(closed, len(counted), ready, blocked, len(below) - len(counted))

    @cached_property
    def duplicates(self) -> list[str]:
        """The tasks that were closed as duplicates of this one."""
        return [key for key, other in self.graph.originals.items() if other == self.task.id]

    def as_json(self) -> Fields:
        task, fields, state = self.task, self.task.fields, self.state
        known = {
            "id": task.id,
            "title": task.title,
            "status": task.status,
            "priority": task.priority,
            "type": task.type,
            "assignee": task.assignee,
            "labels": task.labels,
            "parent": task.parent,
            "parents": task.parents,
            "children": self.graph.children.get(task.id, []),
            "depends_on": task.depends_on,
            "blocks": self.blocks,
            "state": state,
            "waits_on": self.waits_on,
            "unblocks": self.unblocks,
            "resolution": task.resolution,
            "mark": task.mark,
            "claimed_at": task.claimed_at,
            "defer_until": task.defer_until,
            "worktree": task.elsewhere and task.elsewhere["path"],
            "branch": task.elsewhere and task.elsewhere["branch"],
            "awaiting_merge": ended_elsewhere(task),
            "notes": "\n\n".join(fields["notes"]),
            "description": fields["description"],
            "acceptance_criteria": fields["acceptance_criteria"],
            "close_reason": fields["close_reason"],
            "extra": fields["extra"],
            "created_at": fields["created_at"],
            "updated_at": fields["updated_at"],
            "closed_at": fields["closed_at"],
        }
        if state == "ready":
            known["impact"] = self.impact
        if state == "blocked":
            known["reason"] = self.reason
        return known


class Reports(Sequence[Any]):
    """A list of tasks of which only those are read that a view shows."""

    def __init__(
        self, graph: Graph, ids: Iterable[str], make: Callable[[Graph, Task], Any] = TaskReport
    ) -> None:
        self.graph, self.ids, self.make = graph, list(ids), make

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, at: int | slice) -> Any:
        if isinstance(at, slice):
            return list(Reports(self.graph, self.ids[at], self.make))
        return self.make(self.graph, self.graph.tasks[self.ids[at]])

    def as_json(self) -> list[Any]:
        return list(self)


def liveliest_first(graph: Graph, ids: Iterable[str]) -> list[str]:
    """A list that is cut short should show the work at hand, and not last year's."""
    rank = {state: n for n, state in enumerate(STATES)} | {"in_progress": -1}
    return sorted(sorted(ids, key=graph.priority.__getitem__), key=lambda k: rank[graph.state[k]])


def first_steps(graph: Graph, task_id: str) -> list[list[str]]:
    """Why a task is blocked: the shortest chain to each task that holds it up and waits for none.

    The chains that end in what can be started now come first.
    """
    if graph.state[task_id] != "blocked":
        return []
    waiter = {task_id: ""}
    queue, ends = [task_id], []
    for key in queue:
        needs = TaskReport(graph, graph.tasks[key]).waits_on
        needs += graph.unfinished_children(key) if key != task_id else []
        ends += [key] if not needs and key != task_id else []
        queue += (new := [other for other in dict.fromkeys(needs) if other not in waiter])
        waiter |= dict.fromkeys(new, key)
    ends.sort(key=lambda key: graph.state[key] != "ready")
    return [[*reversed([end, *reach(end, lambda k: filter(None, [waiter[k]]))])] for end in ends]
