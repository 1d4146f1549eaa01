"""Times as cub stores them: UTC to the second, so that they sort as text."""

import re
import time
from datetime import datetime, timezone
from typing import NamedTuple

_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_UNITS = (("days", 86400), ("h", 3600), ("min", 60))


class Period(NamedTuple):
    """From `start` to just before `end`, both in the stored form."""

    said: str
    start: str
    end: str


def now() -> str:
    return time.strftime(_FORMAT, time.gmtime())


def stamp(moment: datetime) -> str:
    """A time without a zone is taken as UTC, so that every machine reads it alike."""
    if moment.tzinfo:
        moment = moment.astimezone(timezone.utc)
    return moment.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def from_iso(text: str) -> datetime:
    """Any ISO 8601 date or time. Anything else raises ValueError or OverflowError."""
    from dateutil.parser import isoparse

    # A space before the zone is not ISO, but it is how git and people write it.
    return isoparse(re.sub(r" (?=[+-]\d+(:\d+)?$)", "", text))


def seconds_since(stored: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat((stored or "").removesuffix("Z"))
    except ValueError:
        return None
    return time.time() - moment.replace(tzinfo=timezone.utc).timestamp()


def duration(seconds: float | None) -> str:
    """In the largest unit of which there are two or more."""
    if seconds is None:
        return "unknown"
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.0f} {unit}"


def clock(moment: float) -> str:
    today = time.localtime(moment)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if today else "%a %H:%M", time.localtime(moment))


def local_day(stored: str | None, form: str = "%Y-%m-%d") -> str:
    """The date that it was here, or nothing."""
    seconds = seconds_since(stored)
    return (
        "" if seconds is None else time.strftime(form, time.localtime(round(time.time() - seconds)))
    )
