"""What may be spent, and each task's account: a ledger entry an attempt, and its outcome."""

import time
from typing import NamedTuple

from cub.base.redact import redact
from cub.base.text import one_line
from cub.model.reply import Reply
from cub.route.agents.router import Selection
from cub.store.records import Fields, Task

MAX_SUMMARY = 300


class Budget:
    """A cap in dollars. A task's budget draws on the run's too."""

    def __init__(self, cap: float, parent: "Budget | None" = None) -> None:
        self.cap, self.parent = cap, parent
        self.replies: list[Reply] = []
        self._charges: list[float] = []  # a list, since parallel advisers add to it

    @property
    def left(self) -> float:
        own = max(0.0, self.cap - sum(self._charges))
        return min(own, self.parent.left) if self.parent else own

    def charge(self, reply: Reply, allowance: float) -> None:
        """A call that was cut off may have spent all that it was allowed, so that is charged."""
        self.replies.append(reply)
        self._charges.append(allowance if reply.cost_usd is None else reply.cost_usd)
        if self.parent:
            self.parent.charge(reply, allowance)


def cost_of(replies: list[Reply]) -> float | None:
    """The known cost. It is None, and not zero, when cut-off calls are all that can have spent."""
    known = round(sum(reply.cost_usd or 0.0 for reply in replies), 6)
    return known if known or all_priced(replies) else None


def all_priced(replies: list[Reply]) -> bool:
    return all(reply.cost_usd is not None for reply in replies)


class TaskOutcome(NamedTuple):
    task: str
    title: str
    outcome: str  # "done", "failed" or "set_aside"
    summary: str
    attempts: int
    agent: str | None
    cost_usd: float | None
    denied: list[str]
    commit: str | None = None
    saved_ref: str | None = None


class Account:
    def __init__(self, task: Task, epic: str | None, budget: Budget) -> None:
        self.task, self.epic, self.budget = task, epic, budget
        self.attempts = 0
        self.team: Selection | None = None
        self.files: list[str] = []
        self.checks: Fields = {}
        # Where the last entry left off.
        self._recorded_calls, self._recorded_at = 0, time.monotonic()

    def begin_attempt(self, team: Selection) -> None:
        self.attempts += 1
        self.team, self.files, self.checks = team, [], {}

    def entry(self, outcome: str, summary: str, verified: bool | None) -> Fields:
        """A ledger entry for all that was spent since the last, the gate and recovery included."""
        replies, now = self.budget.replies[self._recorded_calls :], time.monotonic()
        seconds, self._recorded_at = now - self._recorded_at, now
        self._recorded_calls += len(replies)
        team = self.team
        extra = {
            "attempt": self.attempts,
            "agents": [agent.name for agent in team.agents] if team else [],
            "verification": self.checks,
            "denied_tools": denied_tools(replies),
            "cost_incomplete": not all_priced(replies),
        }
        return {
            "task": self.task.id,
            "title": self.task.title,
            "epic": self.epic,
            "outcome": outcome,
            "agent": team.editor.name if team else "complexity-gate",
            "skills": team.credited if team else [],
            "strategy": team.strategy if team else None,
            "cost_usd": cost_of(replies),
            "tokens": sum(reply.tokens or 0 for reply in replies) or None,
            "duration_seconds": round(seconds, 1),
            "files": self.files,
            "verified": verified,
            "summary": one_line(redact(summary), MAX_SUMMARY),
            "extra": {key: value for key, value in extra.items() if value},
        }

    def result(self, outcome: str, summary: str) -> TaskOutcome:
        replies, task = self.budget.replies, self.task
        denied = list(dict.fromkeys(call for reply in replies for call in reply.denied))
        agent = self.team.editor.name if self.team else None
        return TaskOutcome(
            task.id, task.title, outcome, summary, self.attempts, agent, cost_of(replies), denied
        )


def denied_tools(replies: list[Reply]) -> list[str]:
    """Without their arguments, which may hold secrets, since tasks and the ledger are in git."""
    return sorted({call.partition("(")[0] for reply in replies for call in reply.denied})
