"""`cub status`, `cub suggest` and `cub graph`: the project as a whole."""

import click

from cub.cli.call import Call, reports
from cub.cli.task_options import TASK_ID, optional_id_argument
from cub.store.store import load
from cub.tasks.graph import Graph
from cub.tasks.report import by_id, reported
from cub.tasks.status import status as project_status
from cub.tasks.suggest import CATEGORIES, suggestions


@click.command()
@reports
def status(call: Call) -> None:
    """Show counts, the progress of each epic, git, cost and the bottleneck.

    Example: cub status --agent
    """
    store = load(call.project)
    graph = Graph(store.tasks)
    call.show("status", project_status(store, graph), best=reported(graph, graph.ready[:1]))


@click.command()
@click.option("-n", "--limit", type=click.IntRange(1), default=5, help="How many; 5 by default.")
@click.option("-c", "--category", type=click.Choice(CATEGORIES), help="Only this kind of action.")
@reports
def suggest(call: Call, limit: int, category: str | None) -> None:
    """Rank what to do next, each action with its reason and its command.

    Example: cub suggest -n 3
    """
    store = load(call.project)
    graph = Graph(store.tasks)
    found = [item for item in suggestions(store, graph) if category in (None, item.kind.category)]
    shown = [item.described() for item in (found if call.whole else found[:limit])]
    result = {"total_suggestions": len(found), "suggestions": shown}
    call.show("suggest", result, counts=graph.counts)


@click.command()
@optional_id_argument
@click.option("--epic", "--task", "named", **TASK_ID, help="The same as giving ID.")
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart.")
@click.option("--closed", is_flag=True, help="Draw the project's closed tasks too.")
@reports
def graph(call: Call, task_id: str | None, named: str | None, mermaid: bool, closed: bool) -> None:
    """Draw the unfinished tasks, an epic, or all that one task waits for and holds up.

    Example: cub graph cub-k3x9q2 --mermaid
    """
    from cub.tasks import diagram

    store = load(call.project)
    tasks = Graph(store.tasks)
    named = named if task_id is None else task_id
    ids = diagram.scope(tasks, None if named is None else store.resolve(named).id, closed)
    result = {"nodes": by_id(tasks, ids), "edges": diagram.edges(tasks, ids)}
    if mermaid:
        call.whole = call.whole or not call.agent  # a diagram to paste must be complete
        call.show("graph_mermaid", result, label=diagram.mermaid_label)
    else:
        call.show("graph", result, lines=diagram.tree(tasks, ids), cycles=tasks.flow.cycles())
