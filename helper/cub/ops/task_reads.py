"""`cub task`: the commands that only read."""

import click

from cub.base.result import Result
from cub.ops.branches import across_branches
from cub.ops.context import Context
from cub.ops.filter_options import status_filter, with_filters
from cub.ops.task_options import named, task_id_argument
from cub.tasks.filters import Filters
from cub.tasks.graph import Graph
from cub.tasks.holders import claimants, holder
from cub.tasks.log import authors
from cub.tasks.passages import passages
from cub.tasks.report import Reports, TaskReport, first_steps, liveliest_first
from cub.tasks.set_aside import question_of


@across_branches
@click.option(
    "--by", type=click.Choice(["impact", "priority"]), default="impact", help="The order."
)
@with_filters
def ready(cx: Context, by: str, filters: Filters) -> Result:
    """List the work that can start now, and what each unblocks.

    Example: cub task ready --type bug --by priority
    """
    store = cx.store
    graph, filters = Graph(store.tasks), filters.settled(store)
    found = filters.apply(graph, graph.ready)
    by_impact = graph.by_impact(found)
    by_priority = sorted(by_impact, key=graph.priority.__getitem__)
    best = Reports(graph, found[:1] + by_impact[:1] + by_priority[:1])
    result = Reports(graph, by_impact if by == "impact" else by_priority)
    return Result(
        "task_ready", result, {"counts": graph.counts, "best": best, "filters": filters.described}
    )


@across_branches
@with_filters
def blocked(cx: Context, filters: Filters) -> Result:
    """List the tasks that cannot start, and what holds them up.

    Example: cub task blocked --epic cub-k3x9q2
    """
    store = cx.store
    graph, filters = Graph(store.tasks), filters.settled(store)
    found = filters.apply(graph, graph.in_state("blocked"))
    roots = graph.root_blockers if found else []
    if filters.given:
        roots = list(filter(graph.flow.upstream(found).__contains__, roots))
    return Result(
        "task_blocked",
        Reports(graph, sorted(found, key=graph.priority.__getitem__)),
        {
            "counts": graph.counts,
            "roots": Reports(graph, roots),
            "chains": graph.chains(roots),
            "cycles": graph.cycles,
            "filters": filters.described,
        },
    )


@across_branches
@status_filter
@with_filters
def list_(cx: Context, filters: Filters) -> Result:
    """List tasks of every status, the work at hand first.

    Example: cub task list --status open --label backend
    """
    return _listed(cx, filters, None)


@across_branches
@click.argument("words", nargs=-1, required=True)
@status_filter
@with_filters
def search_(cx: Context, words: tuple[str, ...], filters: Filters) -> Result:
    """Find tasks that hold all the WORDS in any of their text.

    Example: cub task search login timeout --status open
    """
    return _listed(cx, filters, " ".join(words))


def _listed(cx: Context, filters: Filters, query: str | None) -> Result:
    store = cx.store
    graph, filters = Graph(store.tasks), filters.settled(store)
    found = liveliest_first(graph, filters.apply(graph, graph.state))
    found = Filters(matching=query).apply(graph, found)
    states = [graph.state[key] for key in found]
    return Result(
        "task_list",
        Reports(graph, found),
        {
            "counts": {state: states.count(state) for state in graph.counts},
            "everything": graph.counts,
            "by_hand": "blocked" in filters.status,
            "query": query,
            "filters": filters.described,
        },
    )


@across_branches
@task_id_argument
def show(cx: Context, task_id: str) -> Result:
    """Show one task, what it waits on and what it blocks.

    Example: cub task show k3x9q2 --full
    """
    graph = Graph(cx.store.tasks)
    report = TaskReport(graph, named(cx.store, task_id))
    path = first_steps(graph, report.id)
    extra, epic = report.fields["extra"], graph.epic_of(report.id)
    children = graph.children.get(report.id, [])
    above = TaskReport(graph, graph.tasks[epic]) if epic else None
    progress = {
        "progress": report.progress._asdict() if children else None,
        "epic": above and {"id": epic, "title": above.title, **above.progress._asdict()},
    }
    people = authors(cx.store, report.id) | {
        "claimants": claimants(cx.store, report.task) if report.status == "in_progress" else [],
        "question": question_of(report.task),
    }
    links = {"downstream": report.downstream, "blocked_through": path}
    return Result(
        "task_show",
        report.as_json() | links | progress | people,
        {
            "task": report,
            "epic": above,
            "waits_on": Reports(graph, report.waits_on),
            "blocks": Reports(graph, [key for key in report.blocks if key in graph.unfinished]),
            "children": Reports(graph, liveliest_first(graph, children)),
            "extras": passages(extra),
            "path": path,
            "starts": Reports(graph, dict.fromkeys(chain[-1] for chain in path)),
            "holder": holder(report.task),
        },
    )
