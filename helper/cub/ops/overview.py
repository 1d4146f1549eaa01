"""`cub status`, `suggest` and `graph`: the project as a whole."""

import click

from cub.base.git import locate, user_name
from cub.base.result import Result
from cub.ops.context import Context
from cub.ops.task_options import TASK_ID, named, optional_id_argument
from cub.store.project import Project
from cub.store.store import in_progress
from cub.tasks.graph import Graph
from cub.tasks.report import Reports
from cub.tasks.status import status as project_status
from cub.tasks.suggest import CATEGORIES, suggestions


def _headline(project: Project) -> str | None:
    """A run's code is slow to load, and many projects have had none."""
    if not ((found := locate(project.root)) and (found[1] / "cub/runs").is_dir()):
        return None
    from cub.run.status import headline

    return headline(project)


def status(cx: Context) -> Result:
    """Show counts, the progress of each epic, git, cost and the bottleneck.

    Example: cub status --agent
    """
    store = cx.store
    more = {"lacking": store.lacking_notice(), "run": _headline(cx.project)}
    return Result("status", project_status(store, Graph(store.tasks)), more)


@click.option("-n", "--limit", type=click.IntRange(1), default=5, help="How many; 5 by default.")
@click.option("-c", "--category", type=click.Choice(CATEGORIES), help="Only this kind of action.")
def suggest(cx: Context, limit: int, category: str | None) -> Result:
    """Rank what to do next, each action with its reason and its command.

    Example: cub suggest -n 3
    """
    result = suggestions(cx.store, Graph(cx.store.tasks), category, None if cx.whole else limit)
    return Result("suggest", result, {"run": _headline(cx.project)})


@optional_id_argument
@click.option("--epic", "--task", "top", **TASK_ID, help="The same as giving ID.")
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option("--closed", is_flag=True, help="Draw the project's closed tasks too.")
def graph(cx: Context, task_id: str | None, top: str | None, mermaid: bool, closed: bool) -> Result:
    """Draw the unfinished tasks, an epic, or all that one task waits for and holds up.

    Example: cub graph cub-k3x9q2 --mermaid
    """
    from cub.tasks import diagram

    store = cx.store
    tasks = Graph(store.tasks)
    top = top if task_id is None else task_id
    ids = diagram.scope(tasks, None if top is None else named(store, top).id, closed)
    result = {"nodes": Reports(tasks, ids), "edges": diagram.edges(tasks, ids)}
    if mermaid:
        whole = cx.user.view == "people"  # a diagram to paste must be complete
        return Result("graph_mermaid", result, {"label": diagram.mermaid_label}, whole=whole)
    return Result("graph", result, {"lines": diagram.tree(tasks, ids), "cycles": tasks.cycles})


def session(cx: Context) -> Result:
    """What a session of Claude Code starts with."""
    graph = Graph(cx.store.tasks)
    claimed = sorted(in_progress(graph.tasks), key=lambda t: t.claimed_at or "", reverse=True)
    me = claimed and user_name(cx.project.root)
    mine = [task for task in claimed if task.assignee == me and not task.elsewhere]
    run = _headline(cx.project)
    values = {"mine": mine, "claimed": claimed, "ready": Reports(graph, graph.ready), "run": run}
    return Result("session" if mine or run or graph.ready else "", None, values)
