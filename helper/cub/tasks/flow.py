"""What holds up what, across any distance: impact, chains and cycles. Nothing here recurses.

A task with children is two nodes. Its start passes waits down to the children, and its end waits
for them. That keeps the number of edges linear, and a parent from looking like a cycle.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from functools import cached_property
from itertools import chain

from cub.tasks.family import Edges, Family, reach

_START = " start"  # no id holds a space
Ids = list[str]
Parents = Callable[[str], Ids]


def _start(family: Family, task_id: str) -> str:
    return task_id + _START if task_id in family.children else task_id


def _edges(family: Family, node: str, live: Container[str], parents: Parents) -> tuple[Ids, Ids]:
    """The tasks that wait right at a node, and the nodes that it holds up."""
    task_id, children = node.removesuffix(_START), family.children
    if node != task_id:
        waiters = [key for key in children[task_id] if key in live]
        # An ancestor's wait passes through a finished parent.
        below = [_start(family, key) for key in children[task_id] if key in live or key in children]
        return waiters, below + [task_id] * (task_id in live)
    waiters = [key for key in family.dependants.get(node, ()) if key in live]
    after = [k + _START if k in children and not family.is_below(node, k) else k for k in waiters]
    return waiters, after + [key for key in parents(node) if key in live]


def downstream(family: Family, task_id: str) -> Ids:
    """Every task that waits for this one, nearest first. No other task is read."""
    found: Ids = []
    live = family.unfinished

    def follow(node: str) -> Ids:
        waiters, targets = _edges(family, node, live, lambda key: family.tasks[key].parents)
        found.extend(waiters)
        return targets

    if task_id in live:
        reach(task_id, follow)
    return [key for key in dict.fromkeys(found) if key != task_id]


def held_up_by(family: Family, task_id: str) -> set[str]:
    """The task and every node after it, finished or not. No other task is read."""

    def follow(node: str) -> Ids:
        return _edges(family, node, family.tasks, lambda key: family.tasks[key].parents)[1]

    return {task_id, *reach(task_id, follow)}


class Flow:
    def __init__(self, family: Family, live: Collection[str]) -> None:
        """`live` are the tasks that count: the unfinished ones, or all when cycles are sought."""
        self.family = family
        self.holds_up: Edges = {}
        self.waiters: Edges = {}  # node -> the tasks that wait right at it
        for node in chain(live, (key + _START for key in family.children)):
            waiters, targets = _edges(family, node, live, family.parents.__getitem__)
            if targets:
                self.waiters[node], self.holds_up[node] = waiters, targets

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
        needs[""] = [node for key in task_ids for node in needs[_start(self.family, key)]]
        return set(reach("", needs.__getitem__))

    def impacts(self, wanted: Collection[str]) -> dict[str, int]:
        """The length of `downstream` for many tasks at once, none of which is in a cycle.

        A set of tasks is an integer with a bit for each, less its low zeros, and is dropped after
        its last use. Without those two, memory would grow with the square of the graph.
        """
        uses = Counter(chain.from_iterable(self.holds_up.values()))
        numbers: dict[str, int] = {}
        sets: dict[str, tuple[int, int]] = {}
        counts = {}
        for component in self._components:
            parts = []
            for node in component:
                for key in self.waiters.get(node, ()):
                    parts.append((numbers.setdefault(key, len(numbers)), 1))
                for target in self.holds_up[node]:
                    if target in sets:
                        uses[target] -= 1
                        parts.append(sets[target] if uses[target] else sets.pop(target))
            if not parts:
                continue
            union = parts[0] if len(parts) == 1 else _union(parts)
            for node in component:
                if node in uses:
                    sets[node] = union
                if node in wanted:
                    counts[node] = union[1].bit_count()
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
        return last in self.waiters[node] or last.endswith(_START) or node == last + _START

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


def _union(parts: list[tuple[int, int]]) -> tuple[int, int]:
    low, bits = min(parts)[0], 0
    for shift, part in parts:
        bits |= part << (shift - low)
    return low, bits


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
