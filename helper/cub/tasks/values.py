"""Statuses, priorities and times as people and other tools write them."""

import re

from cub.base import times
from cub.base.errors import CubError
from cub.store.records import PRIORITIES, STATUSES

CANCELLED = frozenset(("cancelled", "canceled", "wontfix"))
_STATUS_WORDS = {
    **{status: status for status in STATUSES},
    **dict.fromkeys(("pending", "todo", "to_do", "retry", "pinned"), "open"),
    **dict.fromkeys(("inprogress", "hooked", "review", "in_review", "claimed"), "in_progress"),
    **dict.fromkeys(("done", "completed", *CANCELLED), "closed"),
}
_PRIORITY_WORDS = {
    **{f"{mark}{level}": level for level in PRIORITIES for mark in ("", "p")},
    "critical": 0,
    "urgent": 0,
    "highest": 0,
    "high": 1,
    "medium": 2,
    "normal": 2,
    "low": 3,
    "lowest": 4,
    "backlog": 4,
}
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
    from dateutil.parser import isoparse

    if value is None or not str(value).strip():
        return None
    try:
        # A space before the zone is not ISO, but it is how git and people write it.
        return times.stamp(isoparse(re.sub(r" (?=[+-]\d+(:\d+)?$)", "", str(value).strip())))
    except (ValueError, OverflowError):
        shown = repr(value)[:MAX_ECHO]
        raise CubError(f"time {shown} is not ISO 8601, such as 2026-01-31T09:30:00Z.") from None
