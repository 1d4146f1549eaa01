"""Sums over the ledger. What no entry knows stays unknown, and is never counted as zero."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta, timezone

from cub.base import times
from cub.store.records import ENTRY_FIELDS, ENTRY_SUMMARY, Entry, Fields, Task
from cub.store.store import Store
from cub.tasks.family import Family

PACE_DAYS = 7


def _sum_known(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 6) if known else None


def _without_revisions(entries: Sequence[Entry]) -> list[Entry]:
    """An answer to a reviewer has a cost, but finishes no further task. Few entries are read."""
    counts = Counter(entry.task for entry in entries if entry.outcome == "done")
    return [entry for entry in entries if counts[entry.task] < 2 or not entry.evidence("revises")]


def totals(entries: Sequence[Entry]) -> Fields:
    outcomes = [entry.outcome for entry in _without_revisions(entries)]
    cost = _sum_known(entry.cost_usd for entry in entries)
    priced = sum(entry.cost_usd is not None for entry in entries)
    return {
        "entries": len(entries),
        **{outcome: outcomes.count(outcome) for outcome in ("done", "cancelled", "failed")},
        "verified": sum(entry.verified is True for entry in entries),
        "cost_usd": cost,
        "entries_with_cost": priced,
        "mean_cost_usd": None if cost is None else round(cost / priced, 6),
        "tokens": _sum_known(entry.tokens for entry in entries),
        "duration_seconds": _sum_known(entry.duration_seconds for entry in entries),
    }


def _grouped(entries: Sequence[Entry], name: str, key: Callable[[Entry], object]) -> list[Fields]:
    groups = defaultdict(list)
    for entry in reversed(entries):
        groups[key(entry)].append(entry)
    return [{name: value, **totals(group)} for value, group in groups.items()]


def stats(entries: Sequence[Entry]) -> Fields:
    """The totals, and the same for each day, epic, agent and model, the most recent first."""
    return {
        **totals(entries),
        "by_day": _grouped(entries, "day", lambda entry: times.local_day(entry.at) or None),
        "by_epic": _grouped(entries, "epic", lambda entry: entry.epic),
        "by_agent": _grouped(entries, "agent", lambda entry: entry.agent),
        # Only a run's entries have a model, and those have a cost. The others need not be read.
        "by_model": _grouped(
            [e for e in entries if e.cost_usd is not None and e.evidence("model")],
            "model",
            lambda entry: entry.evidence("model"),
        ),
    }


def finished_work(store: Store) -> list[Entry]:
    """The ledger, and an entry for each task that was imported closed, oldest first."""
    recorded = {entry.task for entry in store.entries if entry.outcome != "failed"}
    family = Family(store.tasks)

    def fields(_kind: str, key: str) -> Fields:
        task = store.tasks[key]
        known = {"title": task.title, "summary": task.fields["close_reason"] or ""}
        return ENTRY_FIELDS | dict(zip(ENTRY_SUMMARY, summary(task), strict=True)) | known

    def summary(task: Task) -> list[object]:
        at, epic = task.closed_at or task.updated_at or "", task.parent and family.epic_of(task.id)
        return [task.id, at, task.resolution or "done", task.assignee, epic, *[None] * 4, []]

    closed = (t for t in store.tasks.values() if t.status == "closed" and t.id not in recorded)
    imported = [Entry(task.id, summary(task), fields) for task in closed]
    return sorted(store.entries + imported, key=lambda entry: entry.at)


def entries_of(store: Store, task_id: str, entries: Iterable[Entry]) -> list[Entry]:
    """The entries of a task and of those below it."""
    ids = {task_id, *Family(store.tasks).descendants(task_id)}
    return [entry for entry in entries if entry.task in ids or entry.epic == task_id]


def pace(entries: Sequence[Entry]) -> int:
    """How many tasks were done in the last few days."""
    start = times.stamp(datetime.now(timezone.utc) - timedelta(days=PACE_DAYS))
    return sum(
        entry.outcome == "done" and entry.at >= start for entry in _without_revisions(entries)
    )
