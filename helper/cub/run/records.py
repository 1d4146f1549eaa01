"""What a run writes in the store about a task: ledger entries, its close, or why it came back."""

import time
from collections.abc import Iterable
from copy import copy

from cub.agents.base import Reply
from cub.agents.budget import all_priced, any_estimated, cost_of, denied_calls
from cub.base.redact import for_git, redact
from cub.base.text import one_line
from cub.run.journal import Journal
from cub.run.state import CallState, Stage, TaskState
from cub.store.branches import BY_A_RUN
from cub.store.changes import Change
from cub.store.edit import Edit
from cub.store.records import Fields
from cub.store.store import Store
from cub.tasks import edits, lifecycle

MAX_SUMMARY = 300
# In an entry's `extra`, under the names that they have in a task's state.
EVIDENCE = ("proof", "tests_removed", "follow_ups", "question", "remarks", "saved_ref", "agents")
AUTHORS = ("worker", "model", "reviewer", "reviewer_model")  # there too, where they are known


def gist(text: str) -> str:
    return one_line(for_git(text), MAX_SUMMARY)


def replies_in(calls: Iterable[CallState]) -> list[Reply]:
    kept = ("cost_usd", "ceiling_usd", "is_estimate", "tokens", "denied")
    return [Reply(**{key: getattr(c, key) for key in kept}) for c in calls if not c.is_open]


def denied_tools(replies: list[Reply]) -> list[str]:
    """Without their arguments, which may hold secrets, since tasks and the ledger are in git."""
    return sorted({call.partition("(")[0] for call in denied_calls(replies)})


def _entry(
    journal: Journal, task: TaskState, outcome: Stage, why: str, verified: bool | None
) -> Fields:
    """For all that was spent since the last entry, and with all that a review needs."""
    run, replies = journal.run, replies_in(journal.calls_of(task.task)[task.recorded :])
    commands = {key: redact(getattr(run.options, key), "config") for key in ("verify", "setup")}
    manifest = {key: getattr(run, key) for key in ("base", "started_from", "sandboxed")}
    manifest["warnings"] = [for_git(warning) for warning in run.warnings]
    extra = {
        "run": journal.name,
        "queue": run.options.branch,
        "outcome": outcome,
        "manifest": manifest | commands,
        "attempt": task.attempts,
        **{key: getattr(task, key) for key in AUTHORS},
        "verification": dict(task.checks),
        "denied_tools": denied_tools(replies),
        "cost_incomplete": not all_priced(replies),
        "cost_estimated": any_estimated(replies),
    }
    if run.revises:
        reply = task.report if outcome == "done" else task.reply
        keys = [point["key"] for point in run.feedback[task.task] if reply or outcome == "done"]
        extra |= {"revises": run.revises, "answers": keys, "reply": for_git(reply), "manifest": {}}
    return {
        **{
            key: getattr(task, key)
            for key in ("task", "title", "epic", "skills", "strategy", "files")
        },
        "outcome": "done" if outcome == "done" else "failed",
        "agent": task.agent or "complexity-gate",
        "cost_usd": cost_of(replies),
        "tokens": sum(reply.tokens or 0 for reply in replies) or None,
        "duration_seconds": round(task.at - task.recorded_at, 1),
        "verified": verified,
        "summary": gist(why),
        "extra": {k: v for k, v in extra.items() if v}
        | {k: copy(getattr(task, k)) for k in EVIDENCE},
    }


def add_entry(
    store: Store, journal: Journal, task: TaskState, outcome: Stage, why: str, verified: bool | None
) -> None:
    """For an attempt that did not land. A pause before any spending is worth none."""
    edit, entry = Edit(store), _entry(journal, task, outcome, why, verified)
    if entry["cost_usd"] != 0 or outcome != "paused":
        edit.record(**entry)
    task.unrecorded = task.unrecorded + edit.changes
    task.recorded, task.recorded_at = len(journal.calls_of(task.task)), time.time()


def add_note(store: Store, task: TaskState, outcome: Stage, *sentences: str) -> None:
    edit, saved = Edit(store), f"The changes are saved under {task.saved_ref}."
    note = BY_A_RUN + " ".join(for_git(s) for s in (*sentences, task.saved_ref and saved) if s)
    if (stored := store.tasks.get(task.task)) and outcome == "set_aside":
        lifecycle.set_status(edit, stored, "deferred", note)
    elif stored:
        edits.update(edit, stored, add={"notes": [note]})
    task.unrecorded = task.unrecorded + edit.changes


def closing(store: Store, journal: Journal, task: TaskState) -> list[Change]:
    edit, entry = Edit(store), _entry(journal, task, "done", task.summary or "", True)
    if journal.run.revises:  # the task is closed already
        edit.record(**entry)
        return task.unrecorded + edit.changes
    stored = edits.update(
        edit, store.tasks[task.task], {"assignee": task.assigned or entry["agent"]}
    )
    lifecycle.close(edit, [stored], entry["summary"], force=True, entry=entry)
    return task.unrecorded + edit.changes
