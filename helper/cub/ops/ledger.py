"""`cub ledger`: what was closed or attempted, and what it cost."""

import click

from cub.base.result import Result
from cub.base.times import Period
from cub.ops.context import Context
from cub.ops.filter_options import status_filter, with_filters
from cub.ops.task_options import WHEN, named, optional_id_argument
from cub.store.records import Entry
from cub.store.store import Store
from cub.tasks import ledger
from cub.tasks.filters import Filters
from cub.tasks.graph import Graph

_since = click.option("--since", **WHEN, help="Only entries from then on.")
_until = click.option("--until", **WHEN, help="Only entries up to then.")


@optional_id_argument
@_since
@_until
@status_filter
@with_filters
def show(cx: Context, task_id: str | None, filters: Filters, **edges: Period | None) -> Result:
    """List the ledger's entries, newest first, or those of one task or epic.

    Example: cub ledger show --since yesterday
    """
    entries, described = _chosen(cx.store, filters, **edges)
    if task_id is not None:
        task_id = _recorded(cx.store, task_id)
        entries = ledger.entries_of(cx.store, task_id, entries)
    figures = {"totals": ledger.totals(entries), "pace": ledger.pace(entries)}
    about = {"task_id": task_id, "filters": described, "days": ledger.PACE_DAYS}
    return Result("ledger_show", entries[::-1], about | figures)


@_since
@_until
@status_filter
@with_filters
def stats(cx: Context, filters: Filters, **edges: Period | None) -> Result:
    """Sum the ledger by day, epic, agent and model.

    Example: cub ledger stats --since "last week"
    """
    entries, described = _chosen(cx.store, filters, **edges)
    return Result("ledger_stats", ledger.stats(entries), {"filters": described})


def _recorded(store: Store, text: str) -> str:
    """The ledger outlives deleted tasks."""
    is_recorded = any(text in (entry.task, entry.epic) for entry in store.entries)
    return text if is_recorded else named(store, text).id


def _chosen(
    store: Store, filters: Filters, since: Period | None = None, until: Period | None = None
) -> tuple[list[Entry], str]:
    """The entries that are asked for, and the filters in words."""
    entries, described = ledger.finished_work(store), []
    if filters.epic is not None:
        epic = _recorded(store, filters.epic)
        entries, described = ledger.entries_of(store, epic, entries), [f"epic {epic}"]
    if (filters := filters._replace(epic=None).settled(store)).given:
        kept = set(filters.apply(Graph(store.tasks), store.tasks))
        entries = [entry for entry in entries if entry.task in kept]
        described.append(filters.described)
    if since:
        entries = [entry for entry in entries if entry.at >= since.start]
        described.append(f"since {since.said}")
    if until:
        entries = [entry for entry in entries if entry.at < until.end]
        described.append(f"until {until.said}")
    return entries, "; ".join(described)
