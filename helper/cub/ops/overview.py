"""`cub status`, `suggest`, `graph` and `ledger`: the project as a whole."""

import click

from cub.base.errors import CubError, MisuseError
from cub.base.result import Result
from cub.ops.context import Context
from cub.ops.task_options import TASK_ID, optional_id_argument
from cub.tasks import ledger, values
from cub.tasks.graph import Graph
from cub.tasks.report import by_id, reported
from cub.tasks.status import status as project_status
from cub.tasks.suggest import CATEGORIES, suggestions


def status(cx: Context) -> Result:
    """Show counts, the progress of each epic, git, cost and the bottleneck.

    Example: cub status --agent
    """
    store = cx.store
    graph = Graph(store.tasks)
    return Result(
        "status", project_status(store, graph), {"best": reported(graph, graph.ready[:1])}
    )


@click.option("-n", "--limit", type=click.IntRange(1), default=5, help="How many; 5 by default.")
@click.option("-c", "--category", type=click.Choice(CATEGORIES), help="Only this kind of action.")
def suggest(cx: Context, limit: int, category: str | None) -> Result:
    """Rank what to do next, each action with its reason and its command.

    Example: cub suggest -n 3
    """
    store = cx.store
    graph = Graph(store.tasks)
    found = [item for item in suggestions(store, graph) if category in (None, item.kind.category)]
    shown = [item.described() for item in (found if cx.whole else found[:limit])]
    result = {"total_suggestions": len(found), "suggestions": shown}
    return Result("suggest", result, {"counts": graph.counts})


@optional_id_argument
@click.option("--epic", "--task", "named", **TASK_ID, help="The same as giving ID.")
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option("--closed", is_flag=True, help="Draw the project's closed tasks too.")
def graph(
    cx: Context, task_id: str | None, named: str | None, mermaid: bool, closed: bool
) -> Result:
    """Draw the unfinished tasks, an epic, or all that one task waits for and holds up.

    Example: cub graph cub-k3x9q2 --mermaid
    """
    from cub.tasks import diagram

    store = cx.store
    tasks = Graph(store.tasks)
    named = named if task_id is None else task_id
    ids = diagram.scope(tasks, None if named is None else store.resolve(named).id, closed)
    result = {"nodes": by_id(tasks, ids), "edges": diagram.edges(tasks, ids)}
    if mermaid:
        whole = cx.user.view == "people"  # a diagram to paste must be complete
        return Result("graph_mermaid", result, {"label": diagram.mermaid_label}, whole=whole)
    return Result(
        "graph", result, {"lines": diagram.tree(tasks, ids), "cycles": tasks.flow.cycles()}
    )


@optional_id_argument
def ledger_show(cx: Context, task_id: str | None) -> Result:
    """List the ledger's entries, newest first, or those of one task or epic.

    Example: cub ledger show k3x9q2
    """
    store = cx.store
    task_id, entries = (
        (None, store.entries) if task_id is None else ledger.entries_of(store, task_id)
    )
    figures = {
        "totals": ledger.totals(entries),
        "pace": ledger.pace(entries),
        "days": ledger.PACE_DAYS,
    }
    return Result("ledger_show", entries[::-1], {"task_id": task_id, **figures})


@click.option("--since", metavar="DATE", help="Only entries from this ISO 8601 date on.")
@click.option("--epic", **TASK_ID, help="Only entries of tasks below this one.")
def ledger_stats(cx: Context, since: str | None, epic: str | None) -> Result:
    """Sum the ledger by day, epic and agent.

    Example: cub ledger stats --since 2026-01-01
    """
    store = cx.store
    entries = store.entries if epic is None else ledger.entries_of(store, epic)[1]
    try:
        start = (since and values.moment(since)) or ""
    except CubError as error:
        raise MisuseError(f"--since: {error}") from error
    return Result("ledger_stats", ledger.stats([entry for entry in entries if entry.at >= start]))


def session(cx: Context) -> Result:
    """What a session of Claude Code starts with."""
    graph = Graph(cx.store.tasks)
    claimed = sorted(graph.in_state("in_progress"), key=lambda t: t.claimed_at or "", reverse=True)
    return Result("session", None, {"claimed": claimed, "ready": graph.ready})
