"""`cub ledger`: what was done, and what it cost."""

from datetime import datetime, timedelta, timezone

import click

from cub.base import times
from cub.base.errors import CubError, MisuseError
from cub.cli.call import Call, project_dir_option, reports
from cub.cli.task_options import TASK_ID, optional_id_argument
from cub.store.records import Entry
from cub.store.store import Store, load
from cub.tasks import values
from cub.tasks.family import Family
from cub.tasks.ledger import PACE_DAYS, stats, totals


@click.group()
@project_dir_option
def ledger() -> None:
    """Show what was closed or attempted, and what it cost."""


def _entries_of(store: Store, text: str) -> tuple[str, list[Entry]]:
    """The entries of a task and of those below it. The ledger outlives deleted tasks."""
    recorded = any(text in (entry.task, entry.epic) for entry in store.entries)
    task_id = text if recorded else store.resolve(text).id
    ids = {task_id, *Family(store.tasks).descendants(task_id)}
    return task_id, [entry for entry in store.entries if entry.task in ids or entry.epic == task_id]


@ledger.command()
@optional_id_argument
@reports
def show(call: Call, task_id: str | None) -> None:
    """List the ledger's entries, newest first, or those of one task or epic.

    Example: cub ledger show k3x9q2
    """
    store = load(call.project)
    task_id, entries = (None, store.entries) if task_id is None else _entries_of(store, task_id)
    start = times.stamp(datetime.now(timezone.utc) - timedelta(days=PACE_DAYS))
    pace = sum(entry.outcome == "done" and entry.at >= start for entry in entries)
    context = {"task_id": task_id, "totals": totals(entries), "pace": pace, "days": PACE_DAYS}
    call.show("ledger_show", entries[::-1], **context)


@ledger.command("stats")
@click.option("--since", metavar="DATE", help="Only entries from this ISO 8601 date on.")
@click.option("--epic", **TASK_ID, help="Only entries of tasks below this one.")
@reports
def stats_(call: Call, since: str | None, epic: str | None) -> None:
    """Sum the ledger by day, epic and agent.

    Example: cub ledger stats --since 2026-01-01
    """
    store = load(call.project)
    entries = store.entries if epic is None else _entries_of(store, epic)[1]
    try:
        start = (since and values.moment(since)) or ""
    except CubError as error:
        raise MisuseError(f"--since: {error}") from error
    call.show("ledger_stats", stats([entry for entry in entries if entry.at >= start]))
