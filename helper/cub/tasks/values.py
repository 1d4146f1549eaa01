"""Statuses, priorities and times as people and other tools write them."""

import re

from cub.base import times
from cub.base.errors import CubError
from cub.store.records import PRIORITIES

_SAID = {
    "open": ("open", "pending"),
    "in_progress": ("in_progress", "inprogress", "claimed"),
    "blocked": ("blocked",),
    "deferred": ("deferred",),
    "closed": ("closed", "done", "completed"),
    "cancelled": ("cancelled", "canceled", "wontfix"),
}
CANCELLED = frozenset(_SAID["cancelled"])
_STATUS_WORDS = {
    **{word: status for status, words in _SAID.items() for word in words},
    **dict.fromkeys(CANCELLED, "closed"),
    # These are a status in another tool's file, and mostly something else in a sentence.
    **dict.fromkeys(("todo", "to_do", "retry", "pinned"), "open"),
    **dict.fromkeys(("hooked", "review", "in_review"), "in_progress"),
}
PRIORITY_NAMES = {
    **dict.fromkeys(("critical", "urgent", "highest"), 0),
    "high": 1,
    **dict.fromkeys(("medium", "normal"), 2),
    "low": 3,
    **dict.fromkeys(("lowest", "backlog"), 4),
}
_PRIORITY_WORDS = {f"{p}{level}": level for level in PRIORITIES for p in ("", "p")} | PRIORITY_NAMES
MAX_ECHO = 60


def word(value: object) -> str:
    """`In Progress`, `in-progress` and `IN_PROGRESS` are one word."""
    return re.sub(r"[\s_-]+", "_", str(value).strip().lower())


def status(value: object) -> str | None:
    return _STATUS_WORDS.get(word(value))


def priority(value: object) -> int:
    level = _PRIORITY_WORDS.get(str(value).strip().lower().removesuffix(".0"))
    if level is None:
        raise CubError(
            f"priority {repr(value)[:MAX_ECHO]} is not 0 to 4, P0 to P4, "
            "critical, high, medium or low."
        )
    return level


def moment(value: object) -> str | None:
    """Any ISO 8601 date or time, in the stored form."""
    if value is None or not str(value).strip():
        return None
    try:
        return times.stamp(times.from_iso(str(value).strip()))
    except (ValueError, OverflowError):
        shown = repr(value)[:MAX_ECHO]
        raise CubError(f"time {shown} is not ISO 8601, such as 2026-01-31T09:30:00Z.") from None
