"""What holds up what, across any distance: impact, chains and cycles. Nothing here recurses.

A task with children is two nodes. Its start passes waits down to the children, and its end waits
for them. That keeps the number of edges linear, and a parent from looking like a cycle.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain

from cub.tasks.family import Edges, Family, inverted, reach

_START = " start"  # no id holds a space


class Flow:
    def __init__(self, family: Family, waits: Edges, live: Collection[str]) -> None:
        """`live` are the tasks that count: the unfinished ones, or all when cycles are sought.

        `waits` are the dependencies among them.
        """
        self.family = family
        self.waiters = inverted(waits)  # node -> the tasks that wait right at it
        self.holds_up = {
            node: [self._waits_at(key, node) if key in family.children else key for key in waiters]
            for node, waiters in self.waiters.items()
        }
        for parent in family.children:
            # Any other parent passes nothing on, and most tasks are then no node at all.
            if parent in waits or parent in self.waiters or family.parents[parent]:
                self._add_parent(parent, live)

    def _start(self, task_id: str) -> str:
        return task_id + _START if task_id in self.family.children else task_id

    def _waits_at(self, parent: str, dependency: str) -> str:
        """A parent that depends on one of its own parts does not hold up the others."""
        return parent if self.family.is_below(dependency, parent) else parent + _START

    def _add_parent(self, parent: str, live: Collection[str]) -> None:
        children = self.family.children
        waiters = self.waiters[parent + _START] = [k for k in children[parent] if k in live]
        # An ancestor's wait passes through a finished parent.
        below = [self._start(key) for key in children[parent] if key in live or key in children]
        self.holds_up[parent + _START] = below + [parent] * (parent in live)
        for key in waiters if parent in live else ():
            self.holds_up.setdefault(key, []).append(parent)

    def _next(self, node: str) -> Iterable[str]:
        return self.holds_up.get(node, ())

    @cached_property
    def _components(self) -> list[list[str]]:
        return list(_strong_components(self.holds_up))

    def upstream(self, task_ids: list[str]) -> set[str]:
        """Every task that any of these waits for, at any distance."""
        needs: Edges = defaultdict(list)
        for node, targets in self.holds_up.items():
            for target in targets:
                needs[target].append(node)
        needs[""] = [node for key in task_ids for node in needs[self._start(key)]]
        return set(reach("", needs.__getitem__))

    def downstream(self, task_id: str) -> list[str]:
        """Every task that waits for this one, nearest first."""
        nodes = [task_id, *reach(task_id, self._next)]
        found = dict.fromkeys(key for node in nodes for key in self.waiters.get(node, ()))
        return [key for key in found if key != task_id]

    def impacts(self, wanted: Collection[str]) -> dict[str, int]:
        """The length of `downstream` for many tasks at once, none of which is in a cycle.

        A set of tasks is an integer with a bit for each. It is dropped after its last use, or
        memory would grow with the square of the graph.
        """
        uses = Counter(chain.from_iterable(self.holds_up.values()))
        numbers: dict[str, int] = {}
        sets: dict[str, int] = {}
        counts = {}
        for component in self._components:
            union = 0
            for node in component:
                for key in self.waiters.get(node, ()):
                    union |= 1 << numbers.setdefault(key, len(numbers))
                for target in self.holds_up[node]:
                    if target in sets:
                        uses[target] -= 1
                        union |= sets[target] if uses[target] else sets.pop(target)
            for node in component:
                if node in uses:
                    sets[node] = union
                if node in wanted:
                    counts[node] = union.bit_count()
        return counts

    @cached_property
    def _tails(self) -> dict[str, tuple[int, str]]:
        """For each node, how many tasks its longest chain has after it, and the next node."""
        tails: dict[str, tuple[int, str]] = {}
        for component in self._components:
            for node in component:
                longest, following = 0, ""
                for target in self.holds_up[node]:
                    if target in tails:
                        length = tails[target][0] + (not target.endswith(_START))
                    elif target in self.holds_up:
                        continue  # inside a cycle, only settled nodes count, so that chains end
                    else:
                        length = 1
                    if length > longest and (length > 1 or self._is_step(node, target)):
                        longest, following = length, target
                tails[node] = longest, following
        return tails

    def _is_step(self, node: str, last: str) -> bool:
        """A parent that holds up nothing is where its child belongs, and not a next step."""
        waits = last in self.waiters.get(node, ())
        return waits or last.endswith(_START) or node == last + _START

    def chain_length(self, task_id: str) -> int:
        return 1 + self._tails.get(task_id, (0, ""))[0]

    def chain(self, task_id: str) -> list[str]:
        """The longest run of tasks that starts here, each holding up the next."""
        nodes = [task_id]
        while following := self._tails.get(nodes[-1], (0, ""))[1]:
            nodes.append(following)
        return [node for node in nodes if not node.endswith(_START)]

    def cycles(self) -> list[list[str]]:
        """One loop from each knot of tasks that wait for each other."""
        found: dict[frozenset[str], list[str]] = {}
        for component in self._components:
            if len(component) > 1 or component[0] in self.holds_up[component[0]]:
                node, inside = min(component), set(component)
                loop = self.loop(node, next(n for n in self._next(node) if n in inside), inside)
                found.setdefault(frozenset(loop), loop)
        return list(found.values())

    def loop(self, node: str, target: str, inside: Collection[str] | None = None) -> list[str]:
        """The shortest cycle through the edge, each task waiting for the next; or nothing."""
        came_from = {target: node}
        queue = [target]
        for current in queue:
            for other in self._next(current):
                if other not in came_from and (inside is None or other in inside):
                    came_from[other] = current
                    queue.append(other)
        if node not in came_from:
            return []
        path = [node]
        while path[-1] != target:
            path.append(came_from[path[-1]])
        ids = [step.removesuffix(_START) for step in path]
        ids = [key for n, key in enumerate(ids) if key != ids[n - 1]] or ids[:1]
        return [*ids, ids[0]]


def _strong_components(edges: Edges) -> Iterator[list[str]]:
    """Tarjan's algorithm on a stack of its own. A component comes after all that it leads to."""
    done = len(edges)  # a position that no node has
    low: dict[str, int] = {}
    path: list[str] = []
    for root in edges:
        if root in low:
            continue
        low[root] = 0
        path.append(root)
        work = [(root, 0, iter(edges[root]))]
        while work:
            node, position, targets = work[-1]
            for target in targets:
                if target in low:
                    low[node] = min(low[node], low[target])
                elif target in edges:
                    low[target] = len(path)
                    work.append((target, len(path), iter(edges[target])))
                    path.append(target)
                    break
            else:
                work.pop()
                if low[node] == position:
                    component = path[position:]
                    del path[position:]
                    for member in component:
                        low[member] = done
                    yield component
                else:
                    low[work[-1][0]] = min(low[work[-1][0]], low[node])
