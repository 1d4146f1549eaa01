"""What a run's tasks cost and came to, from its events: ledger entries and summary rows."""

import time
from collections.abc import Iterable

from cub.base.redact import redact
from cub.base.text import one_line
from cub.model.reply import Reply
from cub.store.records import Fields
from cub.work.journal import Journal

MAX_SUMMARY = 300
FIGURES = ("cost_usd", "tokens", "denied", "ceiling_usd")


def figures_of(reply: Reply) -> Fields:
    return {key: getattr(reply, key) for key in FIGURES}


def replies_in(calls: Iterable[Fields]) -> list[Reply]:
    """Of the calls that have ended."""
    return [Reply(**{key: call[key] for key in FIGURES}) for call in calls if "cost_usd" in call]


def cost_of(replies: list[Reply]) -> float | None:
    """The known cost. It is None, and not zero, when cut-off calls are all that can have spent."""
    known = round(sum(reply.cost_usd or 0.0 for reply in replies), 6)
    return known if known or all_priced(replies) else None


def all_priced(replies: list[Reply]) -> bool:
    return all(reply.cost_usd is not None for reply in replies)


def denied_calls(replies: list[Reply]) -> list[str]:
    return list(dict.fromkeys(call for reply in replies for call in reply.denied))


def denied_tools(replies: list[Reply]) -> list[str]:
    """Without their arguments, which may hold secrets, since tasks and the ledger are in git."""
    return sorted({call.partition("(")[0] for call in denied_calls(replies)})


def gist(text: str) -> str:
    return one_line(redact(text), MAX_SUMMARY)


def parting_note(why: str, advice: str, ref: str | None) -> str:
    """What a task is told when a run gives it back."""
    saved = f"The changes are saved under {ref}." if ref else ""
    return redact(" ".join(filter(None, ("cub run:", why, advice, saved))))


def entry(journal: Journal, task_id: str, outcome: str, why: str, verified: bool | None) -> Fields:
    """A ledger entry for all that was spent since the last, the gate and recovery included."""
    task = journal.tasks[task_id]
    replies = replies_in(journal.calls_of(task_id)[task["recorded"] :])
    extra = {
        "run": journal.name,
        "attempt": task["attempts"],
        "agents": task["agents"],
        "verification": task["checks"],
        "denied_tools": denied_tools(replies),
        "cost_incomplete": not all_priced(replies),
        "question": task["question"],
    }
    always = {key: task[key] for key in ("proof", "tests_removed", "follow_ups")}
    return {
        **{key: task[key] for key in ("task", "title", "epic", "skills", "strategy", "files")},
        "outcome": outcome,
        "agent": task["agent"] or "complexity-gate",
        "cost_usd": cost_of(replies),
        "tokens": sum(reply.tokens or 0 for reply in replies) or None,
        "duration_seconds": round(task["at"] - task["recorded_at"], 1),
        "verified": verified,
        "summary": gist(why),
        "extra": {key: value for key, value in extra.items() if value} | always,
    }


def up_to_date(journal: Journal, task_id: str) -> Fields:
    """The event's fields that say that the ledger has all of a task's calls."""
    return {"recorded": len(journal.calls_of(task_id)), "recorded_at": time.time()}


def row(journal: Journal, task: Fields) -> Fields:
    replies = replies_in(journal.calls_of(task["task"]))
    keys = ("task", "title", "outcome", "summary", "attempts", "agent", "commit", "saved_ref")
    more = {"cost_usd": cost_of(replies), "denied": denied_calls(replies)}
    return {**{key: task[key] for key in (*keys, "question")}, **more}
