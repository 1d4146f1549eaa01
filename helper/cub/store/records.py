"""The two kinds of record in the store, tasks and ledger entries, and their fields."""

from collections.abc import Callable, Sequence
from typing import Any

from cub.base import times

Fields = dict[str, Any]

TASK = "task"
ENTRY = "ledger"

STATUSES = ("open", "in_progress", "blocked", "deferred", "closed")
PRIORITIES = range(5)
MAX_ID_LENGTH = 120
# Epics, and records that beads keeps among its issues without their being work.
NOT_WORK = frozenset(
    ("epic", "message", "merge-request", "gate", "molecule", "agent", "role", "rig", "event")
)

# Every stored field with its default. A list changes element by element, so that additions on
# two branches both survive; any other field changes whole.
TASK_FIELDS: Fields = {
    "title": "",
    "status": "open",
    "priority": 2,
    "type": "task",
    "assignee": None,
    "labels": [],
    "parents": [],
    "depends_on": [],
    "mark": None,  # "pinned", "ephemeral" or "template"
    "resolution": None,  # "done" or "cancelled"
    "claimed_at": None,
    "defer_until": None,  # when a deferred task is open again; any later status clears it
    "claim_commit": None,  # HEAD at the time of the claim
    "description": "",
    "acceptance_criteria": [],
    "notes": [],
    "close_reason": None,
    "created_at": None,
    "updated_at": None,
    "closed_at": None,
    "extra": {},  # what an import or an audit knows and cub does not model
}

ENTRY_FIELDS: Fields = {
    "task": "",
    "at": "",
    "outcome": "done",  # "done" or "cancelled" for a close, "failed" for an attempt
    "agent": None,
    "epic": None,
    "cost_usd": None,  # None is unknown, which is not zero
    "tokens": None,
    "duration_seconds": None,
    "verified": None,
    "skills": [],
    "title": "",
    "summary": "",
    "strategy": None,
    "commits": [],
    "files": [],
    "extra": {},
}

# The index holds each record's summary, so that most commands never open a change file. The
# orders are those of the classes' slots.
TASK_SUMMARY = (
    *list(TASK_FIELDS)[:12], "created_at", "updated_at", "closed_at", "claimants", "done_on"
)  # fmt: skip
ENTRY_SUMMARY = tuple(list(ENTRY_FIELDS)[:10])

NOWHERE: Fields = {"path": None, "branch": None, "committed": False}

Reader = Callable[[str, str], Fields]


class Task:
    """A task's summary. `fields` reads the rest, such as the description, when it is asked for."""

    __slots__ = ("id", *TASK_SUMMARY, "finished", "elsewhere", "_read", "_fields")

    title: str
    status: str
    priority: int
    type: str
    assignee: str | None
    labels: list[str]
    parents: list[str]
    depends_on: list[str]
    mark: str | None
    resolution: str | None
    claimed_at: str | None
    defer_until: str | None
    created_at: str | None
    updated_at: str | None
    closed_at: str | None
    claimants: list[str]  # more than one when a merge joined two claims
    done_on: str | None  # the branch of a close that the shared backlog has word of

    def __init__(self, task_id: str, summary: Sequence[Any], read: Reader) -> None:
        self.id = task_id
        (
            self.title, self.status, self.priority, self.type, self.assignee, self.labels,
            self.parents, self.depends_on, self.mark, self.resolution, self.claimed_at,
            self.defer_until, self.created_at, self.updated_at, self.closed_at, self.claimants,
            self.done_on,
        ) = summary  # fmt: skip
        if self.defer_until and is_due(self.status, self.defer_until):
            self.status, self.defer_until = "open", None
        self.finished = self.status == "closed" or self.mark == "pinned"
        self.elsewhere: Fields | None = None  # another worktree's claim or close, not yet merged
        if self.done_on:
            self.elsewhere = NOWHERE | {
                "state": "closed",
                "branch": self.done_on,
                "committed": True,
            }
        self._read = read
        self._fields: Fields | None = None

    @property
    def fields(self) -> Fields:
        """Every key of TASK_FIELDS, as stored on this branch."""
        if self._fields is None:
            self._fields = self._read(TASK, self.id)
        return self._fields

    @property
    def parent(self) -> str | None:
        return self.parents[0] if self.parents else None

    @property
    def is_work(self) -> bool:
        return self.type not in NOT_WORK and not self.mark


class Entry:
    """One line of the ledger: a close, or an attempt by `cub run`."""

    __slots__ = ("id", *ENTRY_SUMMARY, "_read")

    task: str
    at: str
    outcome: str
    agent: str | None
    epic: str | None
    cost_usd: float | None
    tokens: int | None
    duration_seconds: float | None
    verified: bool | None
    skills: list[str]

    def __init__(self, entry_id: str, summary: Sequence[Any], read: Reader) -> None:
        self.id = entry_id
        (
            self.task, self.at, self.outcome, self.agent, self.epic, self.cost_usd, self.tokens,
            self.duration_seconds, self.verified, self.skills,
        ) = summary  # fmt: skip
        self._read = read

    @property
    def fields(self) -> Fields:
        return self._read(ENTRY, self.id)

    @property
    def proof(self) -> str | None:
        return self.evidence("proof")

    def evidence(self, key: str) -> str | None:
        found = self.fields["extra"].get(key)
        return found if isinstance(found, str) else None  # an import can put anything there

    def as_json(self) -> Fields:
        fields = self.fields
        return {"id": self.id, **{key: fields[key] for key in ENTRY_FIELDS}, "proof": self.proof}


def is_due(status: str, until: str | None) -> bool:
    """Whether a deferral has run out. Nothing is written when it does: every reader asks."""
    return status == "deferred" and until is not None and until <= times.now()


def is_id(text: object) -> bool:
    """Whether the text can stand whole in a table cell, a code span and a command line."""
    return (
        isinstance(text, str)
        and 0 < len(text) <= MAX_ID_LENGTH
        and text.isprintable()
        and text[0] not in "-#"
        and not any(character in text for character in " `|<\\")
    )
