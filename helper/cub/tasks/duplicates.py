"""A task that is cancelled in favour of another, which then takes its place."""

from collections.abc import Sequence

from cub.base.errors import CubError
from cub.store.edit import Edit
from cub.store.records import Task
from cub.tasks import edits, lifecycle
from cub.tasks.graph import Graph
from cub.tasks.kinds import DUPLICATE_OF, original_of


def close(
    edit: Edit, tasks: Sequence[Task], original: Task, reason: str | None, force: bool
) -> list[Task]:
    if original.id in (task.id for task in tasks):
        raise CubError(f"{original.id} cannot be a duplicate of itself. Nothing was changed.")
    if original.resolution == "cancelled":
        what = f"a duplicate of {other}" if (other := original_of(original)) else "cancelled"
        raise CubError(f"{original.id} is {what} itself. Name another task, or use --cancel.")
    reason = ": ".join(filter(None, [DUPLICATE_OF + original.id, reason]))
    closed = lifecycle.close(edit, tasks, reason, cancel=True, force=force)
    hand_over(edit, closed, original.id)
    return closed


def hand_over(edit: Edit, cancelled: Sequence[Task], heir: str) -> None:
    """What waited for these tasks, or for their epics, now waits for the heir, unless it has begun.

    The old links stay, so that they hold again if a task is reopened.
    """
    graph = Graph(edit.store.tasks)
    has_heir = {heir, *graph.ancestors(heir)}
    above = {key for task in cancelled for key in graph.ancestors(task.id)} - has_heir
    awaited = [*(task.id for task in cancelled), *above]
    waiters = {key for each in awaited for key in graph.dependants.get(each, ())}
    # Only a parent with no other part left, since its parts would inherit the wait.
    waiters |= {k for k in above if graph.is_work[k] and not graph.unfinished_children(k)}
    with edits.refusing_cycles(edit):
        for key in sorted(graph.unfinished.keys() & (waiters - has_heir)):
            if heir not in graph.depends_on[key] and graph.status[key] != "in_progress":
                edits.update(edit, graph.tasks[key], add={"depends_on": [heir]})
