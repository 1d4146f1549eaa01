"""Times as cub stores them: UTC to the second, so that they sort as text."""

import time
from datetime import datetime, timezone

_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


def now() -> str:
    return time.strftime(_FORMAT, time.gmtime())


def stamp(moment: datetime) -> str:
    """A time without a zone is taken as UTC, so that every machine reads it alike."""
    if moment.tzinfo:
        moment = moment.astimezone(timezone.utc)
    return moment.replace(tzinfo=None).isoformat(timespec="seconds") + "Z"


def seconds_since(stored: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat((stored or "").removesuffix("Z"))
    except ValueError:
        return None
    return time.time() - moment.replace(tzinfo=timezone.utc).timestamp()
