"""The ready rule. Every command takes a task's state from here."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from cub.base.text import first_few
from cub.base.times import local_day
from cub.tasks.family import Edges, Family, column
from cub.tasks.flow import Flow
from cub.tasks.kinds import original_of
from cub.tasks.set_aside import on_branch

# Each task is in exactly one. `other` is open without being work: an epic, a parent, a record.
STATES = ("ready", "blocked", "in_progress", "deferred", "other", "closed")
HOLDING = ("blocked", "deferred")
URGENT = 0
CHAINS_SHOWN = 3


class Obstacle(NamedTuple):
    """What an ancestor passes down: its wait on a task or, without one, its own status."""

    ancestor: str
    task: str | None


class Graph(Family):
    status, priority, is_work = column("status"), column("priority"), column("is_work")

    def waits(self, task_id: str) -> list[str]:
        """The unfinished tasks that this one depends on itself."""
        return list(dict.fromkeys(self._waits.get(task_id, ())))

    @cached_property
    def _waits(self) -> Edges:
        return self.waits_among(self.unfinished)

    def _passed_down(self, parent: str) -> list[Obstacle]:
        outside = [key for key in self.waits(parent) if not self.is_below(key, parent)]
        waits = [Obstacle(parent, key) for key in outside]
        holds = parent in self.unfinished and self.status[parent] in HOLDING
        return [Obstacle(parent, None), *waits] if holds else waits

    @cached_property
    def _inherited(self) -> dict[str, list[Obstacle]]:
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
        return {key: list(known.values()) for key, known in inherited.items()}

    @cached_property
    def state(self) -> dict[str, str]:
        state, blocked = dict(self.status), self._waits | self._inherited
        live, is_work, parts = self.unfinished, self.is_work, self.parts_left
        for key in [key for key, status in state.items() if status == "open"]:
            if key in live and key in blocked:
                state[key] = "blocked"
            elif key in live and is_work[key] and not parts.get(key):
                state[key] = "ready"
            else:
                state[key] = "other"
        return state

    @cached_property
    def frees(self) -> Edges:
        """What closing one task, and nothing else, would make ready."""
        frees: Edges = {}
        waits, inherited, parts = self._waits, self._inherited, self.parts_left
        for key in filter((waits | inherited | parts).__contains__, self.unfinished):
            needs: set[str | None] = {*waits.get(key, ()), *parts.get(key, ())}
            if key in inherited:
                needs.update(other for _, other in inherited[key])
            is_one = len(needs) == 1 and self.status[key] == "open" and self.is_work[key]
            if is_one and (only := needs.pop()) and only != key:
                frees.setdefault(only, []).append(key)
        return frees

    def obstacles(self, task_id: str) -> list[Obstacle]:
        """All that a task's ancestors pass down to it."""
        known = [] if self.tasks[task_id].finished else self._inherited.get(task_id, [])
        if len(known) < 2:
            return known
        return [o for ancestor in self.ancestors(task_id) for o in self._passed_down(ancestor)]

    def in_state(self, state: str) -> list[str]:
        return [key for key, its_state in self.state.items() if its_state == state]

    @cached_property
    def counts(self) -> dict[str, int]:
        return dict.fromkeys(STATES, 0) | Counter(self.state.values())

    @cached_property
    def cancelled(self) -> list[str]:
        return [key for key, how in self.tasks.column("resolution").items() if how == "cancelled"]

    @cached_property
    def originals(self) -> dict[str, str]:
        """For each task that was closed as a duplicate, the one that it repeats."""
        return {key: other for key in self.cancelled if (other := original_of(self.tasks[key]))}

    @cached_property
    def flow(self) -> Flow:
        return Flow(self, self._waits, self.unfinished)

    @cached_property
    def cycles(self) -> list[list[str]]:
        return self.flow.cycles()

    @cached_property
    def impact(self) -> dict[str, int]:
        """How many tasks wait, at any distance, for each task that itself waits for none."""
        free = self.unfinished.keys() - self._waits.keys()
        free -= {key for key, known in self._inherited.items() if any(o for _, o in known)}
        free -= {key for key, parts in self.parts_left.items() if parts}
        return self.flow.impacts(free)

    def by_impact(self, ids: Iterable[str]) -> list[str]:
        """Then by priority. Sorting is stable, so the older of two equals comes first."""
        impact = self.impact.get
        return sorted(sorted(ids, key=self.priority.__getitem__), key=lambda key: -impact(key, 0))

    @cached_property
    def ready(self) -> list[str]:
        """The ready tasks in the order to take them: by impact, but P0 first and unmerged last."""
        elsewhere = self.tasks.column("elsewhere")
        ranked = self.by_impact(self.in_state("ready"))
        return sorted(ranked, key=lambda key: (bool(elsewhere[key]), self.priority[key] != URGENT))

    @cached_property
    def root_blockers(self) -> list[str]:
        """The tasks that hold up others and wait for none, the one that holds up most first."""
        return self.by_impact(filter(self.impact.get, self.unfinished))

    def chains(self, roots: list[str]) -> list[list[str]]:
        """The longest chain from each of the roots that have the longest ones, blocker first."""
        longest = sorted(roots, key=lambda key: -self.flow.chain_length(key))[:CHAINS_SHOWN]
        return [chain for key in longest if len(chain := self.flow.chain(key)) > 1]

    @cached_property
    def open_epics(self) -> dict[str, int | None]:
        """Unfinished tasks of type epic, and unfinished parents at the top of their tree.

        Each has the number of its unfinished children, or None if it has no children at all.
        """
        epics = {key for key, kind in self.tasks.column("type").items() if kind == "epic"}
        epics.update(key for key in self.children if not self.parents[key])
        return {
            key: len(self.parts_left[key]) if key in self.children else None
            for key in filter(epics.__contains__, self.unfinished)
        }

    def why_not_ready(self, task_id: str) -> str:
        """The first part of the ready rule that a task fails, as words that follow its id."""
        task = self.tasks[task_id]
        if task.status == "deferred" and task.defer_until:
            return f"is deferred until {local_day(task.defer_until, '%Y-%m-%d %H:%M')}"
        if aside := on_branch(task):
            return f"was set aside by the run on the branch {aside['branch']}"
        if task.status != "open":
            status = task.status.replace("_", " ")
            return "is blocked by hand" if status == "blocked" else f"is {status}"
        if waits := self.waits(task_id):
            return f"waits on {first_few(waits)}"
        for ancestor, other in self._inherited.get(task_id, ()):
            if other:
                return f"waits on {other} (through {ancestor})"
            return f"is part of {ancestor}, which {self.why_not_ready(ancestor)}"
        if children := self.unfinished_children(task_id):
            return f"has unfinished children: {first_few(children)}"
        return "is ready" if task.is_work else f"is not work ({task.mark or task.type})"
