"""Doctor's checks of the graph and the claims: what an import or a merge can bring in."""

from collections.abc import Iterator
from itertools import pairwise
from shlex import quote

from cub.checks import Check, Severity
from cub.store.project import Project
from cub.store.records import TASK
from cub.store.store import Store
from cub.tasks.edits import show_cycle
from cub.tasks.graph import Graph
from cub.tasks.lifecycle import stale_claims


def checks(project: Project) -> Iterator[Check]:
    store = Store(project)
    graph = Graph(store.tasks)
    yield from [*_cycles(store, graph), *_missing(store)] or [
        Check("graph", "ok", "no cycle and no missing id")
    ]
    yield from list(_claims(store)) or [Check("claims", "ok", "none is stale or doubled")]


def _cycles(store: Store, graph: Graph) -> Iterator[Check]:
    for loop in graph.flow.cycles():
        edge = next(((a, b) for a, b in pairwise(loop) if b in graph.tasks[a].depends_on), None)
        fix = f"cub task update {quote(loop[0])} --parent ''"
        if edge:
            fix = f"cub task dep remove {quote(edge[0])} {quote(edge[1])}"
        # A cycle that came whole from another tool must not make a new project fail its check.
        imported = all("source" in change for key in loop for change in store.history(TASK, key))
        severity: Severity = "warning" if imported else "error"
        yield Check("cycle", severity, f"each waits for the next: {show_cycle(loop)}", fix)


def _missing(store: Store) -> Iterator[Check]:
    for task in store.tasks.values():
        severity: Severity = "info" if task.finished else "warning"
        for other in task.depends_on:
            if other not in store.tasks:
                fix = f"cub task dep remove {quote(task.id)} {quote(other)}"
                yield Check("missing id", severity, f"{task.id} depends on {other}", fix)
        for other in task.parents:
            if other not in store.tasks:
                fix = f"cub task update {quote(task.id)} --remove-parent {quote(other)}"
                yield Check("missing id", severity, f"{task.id} has the parent {other}", fix)


def _claims(store: Store) -> Iterator[Check]:
    for task in store.tasks.values():
        if len(task.claimants) > 1 and not task.finished:
            detail = f"{task.id} was claimed on separate branches by {' and '.join(task.claimants)}"
            yield Check("double claim", "error", detail, f"cub task release {quote(task.id)}")
    for task, age in stale_claims(store):
        detail = f"{task.id} has been with {task.assignee or 'someone'} for {age}"
        yield Check("stale claim", "warning", detail, f"cub task release {quote(task.id)}")
