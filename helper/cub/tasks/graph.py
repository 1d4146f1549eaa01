"""The ready rule. Every command takes a task's state from here."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from cub.base.text import first_few
from cub.base.times import local_day
from cub.store.records import Task
from cub.tasks.family import Family
from cub.tasks.flow import Flow

# Each task is in exactly one. `other` is open without being work: an epic, a parent, a record.
STATES = ("ready", "blocked", "in_progress", "deferred", "other", "closed")
HOLDING = ("blocked", "deferred")
URGENT = 0


class Obstacle(NamedTuple):
    """What an ancestor passes down: its wait on a task or, without one, its own status."""

    ancestor: str
    task: str | None


class Graph(Family):
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        super().__init__(tasks)
        self.unfinished = {key: task for key, task in tasks.items() if not task.finished}
        live = self.unfinished.keys()
        self._waiting = {k for k, t in self.unfinished.items() if not live.isdisjoint(t.depends_on)}
        self._inherited = self._inherit()
        self.state = {
            k: self._judge(t) if t.status == "open" else t.status for k, t in tasks.items()
        }

    def waits(self, task_id: str) -> list[str]:
        """The unfinished tasks that this one depends on itself."""
        if task_id not in self._waiting:
            return []
        return [k for k in dict.fromkeys(self.tasks[task_id].depends_on) if k in self.unfinished]

    def _passed_down(self, parent: str) -> list[Obstacle]:
        outside = [key for key in self.waits(parent) if not self.is_below(key, parent)]
        waits = [Obstacle(parent, key) for key in outside]
        holds = parent in self.unfinished and self.tasks[parent].status in HOLDING
        return [Obstacle(parent, None), *waits] if holds else waits

    def _inherit(self) -> dict[str, dict[str | None, Obstacle]]:
        """Up to two obstacles for each descendant: enough to tell none, one and several apart."""
        inherited: dict[str, dict[str | None, Obstacle]] = {}
        queue = [(parent, self._passed_down(parent)) for parent in self.children]
        for parent, obstacles in queue:
            for child in self.children[parent] if obstacles else ():
                known = inherited.setdefault(child, {})
                new = [o for o in obstacles[:2] if o.task not in known][: 2 - len(known)]
                known.update((obstacle.task, obstacle) for obstacle in new)
                if new and child in self.children:
                    queue.append((child, new))
        return inherited

    def _judge(self, task: Task) -> str:
        if task.finished:
            return "other"
        if task.id in self._waiting or task.id in self._inherited:
            return "blocked"
        has_parts = task.id in self.children and self.unfinished_children(task.id)
        return "ready" if task.is_work and not has_parts else "other"

    @cached_property
    def frees(self) -> dict[str | None, list[str]]:
        """What closing one task, and nothing else, would make ready."""
        frees = defaultdict(list)
        for key, task in self.unfinished.items():
            if self.state[key] != "ready" and task.status == "open" and task.is_work:
                needs: set[str | None] = set(self._inherited.get(key, ()))
                needs.update(self.unfinished.keys() & task.depends_on)
                if key in self.children:
                    needs.update(self.unfinished_children(key))
                if len(needs) == 1 and key not in needs:
                    frees[needs.pop()].append(key)
        return frees

    def obstacles(self, task_id: str) -> list[Obstacle]:
        """All that a task's ancestors pass down to it."""
        known = self._inherited.get(task_id, {}) if task_id in self.unfinished else {}
        if len(known) < 2:
            return list(known.values())
        return [o for ancestor in self.ancestors(task_id) for o in self._passed_down(ancestor)]

    def in_state(self, state: str) -> list[Task]:
        return [self.tasks[key] for key, value in self.state.items() if value == state]

    @cached_property
    def counts(self) -> dict[str, int]:
        counted = Counter(self.state.values())
        return {state: counted[state] for state in STATES}

    @cached_property
    def dependants(self) -> dict[str, list[str]]:
        """The tasks that name each task as a dependency, finished or not."""
        found: dict[str, list[str]] = {}
        for task in self.tasks.values():
            for other in task.depends_on:
                found.setdefault(other, []).append(task.id)
        return found

    @cached_property
    def flow(self) -> Flow:
        return Flow(self, self.unfinished)

    @cached_property
    def impact(self) -> dict[str, int]:
        """How many tasks wait, at any distance, for each task that itself waits for none."""
        free = self.unfinished.keys() - self._waiting
        free -= {key for key, obstacles in self._inherited.items() if any(obstacles)}
        free -= {key for key in self.children if self.unfinished_children(key)}
        return self.flow.impacts(free)

    def by_impact(self, task: Task) -> tuple[int, int]:
        """A sort key. Sorting is stable, so the older of two equals comes first."""
        return -self.impact.get(task.id, 0), task.priority

    @cached_property
    def ready(self) -> list[Task]:
        """The ready tasks in the order to take them: by impact, but P0 first and unmerged last."""
        return sorted(
            self.in_state("ready"),
            key=lambda t: (bool(t.elsewhere), t.priority != URGENT, self.by_impact(t)),
        )

    @cached_property
    def root_blockers(self) -> list[Task]:
        """The tasks that hold up others and wait for none, the one that holds up most first."""
        roots = [task for key, task in self.unfinished.items() if self.impact.get(key)]
        return sorted(roots, key=self.by_impact)

    def why_not_ready(self, task_id: str) -> str:
        """The first part of the ready rule that a task fails, as words that follow its id."""
        task = self.tasks[task_id]
        if task.status == "deferred" and task.defer_until:
            return f"is deferred until {local_day(task.defer_until, '%Y-%m-%d %H:%M')}"
        if task.status != "open":
            status = task.status.replace("_", " ")
            return "is blocked by hand" if status == "blocked" else f"is {status}"
        if waits := self.waits(task_id):
            return f"waits on {first_few(waits)}"
        for ancestor, other in self._inherited.get(task_id, {}).values():
            if other:
                return f"waits on {other} (through {ancestor})"
            return f"is part of {ancestor}, which {self.why_not_ready(ancestor)}"
        if children := self.unfinished_children(task_id):
            return f"has unfinished children: {first_few(children)}"
        return "is ready" if task.is_work else f"is not work ({task.mark or task.type})"
