"""Times as people say them, in the local zone: `yesterday`, `last week`, `3 days ago`, a date."""

import re
from datetime import datetime, timedelta

from cub.base import times
from cub.base.errors import MisuseError
from cub.base.text import one_line
from cub.base.times import Period

DAYS_AWAY = {"today": 0, "tonight": 0, "yesterday": -1, "tomorrow": 1}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
HOURS_IN = {"minute": 1 / 60, "hour": 1, "day": 24, "week": 168}
HOURS_IN |= {"fortnight": 336, "month": 720, "year": 8760}
_COUNTS = {**{word: n for n, word in enumerate(NUMBERS)}, "a": 1, "an": 1, "couple": 2, "few": 3}
_UNITS = {spelt: unit for unit in HOURS_IN for spelt in (unit, f"{unit}s")}
_UNITS |= {"h": "hour", "hrs": "hour", "d": "day", "w": "week", "wk": "week", "wks": "week"}
_UNITS |= {"m": "minute", "min": "minute", "mins": "minute", "hr": "hour"}
_STEPS = {"last": -1, "previous": -1, "this": 0, "next": 1}
DAY = timedelta(days=1)
_TIME_OF_DAY = re.compile(r"\d\d?(:\d\d){0,2} ?[ap]m|\d\d?(:\d\d){1,2}", re.IGNORECASE)

Span = tuple[datetime, datetime]


def read_time(said: str, ahead: bool = False) -> Period:
    if period := try_time(said, ahead):
        return period
    raise MisuseError(
        f"{one_line(said, 60)!r} is not a time. Give a date such as 2026-01-31, or words such as "
        "yesterday, monday, 'last week', '3 days ago' or 'in 2 weeks'."
    )


def try_time(said: str, ahead: bool = False, exact: bool = False) -> Period | None:
    """`ahead` makes a bare `friday` the coming one, and not the last.

    A count of days or more means a whole day, unless it is to be `exact`.
    """
    now = datetime.now()  # without a zone, so that a day is a day when the clocks change
    words = [
        word for word in re.sub(r"(?<=\d)(?=[a-z])", " ", said.lower()).split() if word != "of"
    ]
    try:
        span = _named(words, now, ahead) or _counted(words, now, ahead, exact)
        span = span or _time_of_day(said.strip(), now, ahead) or _date(said.strip(), now, ahead)
        return span and Period(said, *(times.stamp(edge.astimezone()) for edge in span))
    except (ValueError, OverflowError):
        return None


def _day(moment: datetime) -> Span:
    start = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    return start, start + DAY


def _named(words: list[str], now: datetime, ahead: bool) -> Span | None:
    match words:
        case ["now"]:
            return now, now
        case [day] | ["earlier", day] if day in DAYS_AWAY:
            return _day(now + DAYS_AWAY[day] * DAY)
        case ["this", "morning" | "afternoon" | "evening"]:
            return _day(now)
        case ["last", "night"]:
            return _day(now)[0] - DAY / 4, now
        case [step, "week" | "month" | "year" as unit] if step in _STEPS:
            return _calendar(unit, _STEPS[step], now)
        case [day] | ["last" | "this" | "next", day] if day in WEEKDAYS:
            away = (WEEKDAYS.index(day) - now.weekday()) % 7
            if ahead or words[0] == "next":
                return _day(now + DAY * (away or 7))
            return _day(now + DAY * (away - 7 if away or words[0] == "last" else 0))
    return None


def _counted(words: list[str], now: datetime, ahead: bool, exact: bool) -> Span | None:
    match words:
        case [*amount, "ago"] if length := _length(amount):
            moment = now - length
        case ["in", *amount] if length := _length(amount):
            moment = now + length
        case amount if ahead and (length := _length(amount)):
            moment = now + length
        case ["the", "last" | "past", *amount] | ["last" | "past", *amount] | amount:
            length = _length(amount if amount == words or amount[1:] else ["a", *amount])
            return (now - length, now + DAY) if length else None
    by_the_clock = exact or any(_UNITS.get(word) in ("minute", "hour") for word in words)
    return (moment, moment) if by_the_clock else _day(moment)


def _length(words: list[str]) -> timedelta | None:
    match words:
        case [count, unit] | ["a", count, unit] if unit in _UNITS:
            number = float(count) if re.fullmatch(r"[\d.]+", count) else _COUNTS.get(count, 0)
            return timedelta(hours=number * HOURS_IN[_UNITS[unit]])
    return None


def _time_of_day(said: str, now: datetime, ahead: bool) -> Span | None:
    if not _TIME_OF_DAY.fullmatch(said):
        return None
    from dateutil.parser import parse  # slow to import, and most times do without

    moment = parse(said, default=_day(now)[0])
    moment += DAY * (moment <= now) if ahead else -DAY * (moment > now)
    return moment, moment


def _calendar(unit: str, step: int, now: datetime) -> Span:
    today = _day(now)[0]
    if unit == "week":
        monday = today + DAY * (7 * step - today.weekday())
        return monday, monday + 7 * DAY
    months = 12 if unit == "year" else 1
    first = (today.year * 12 + today.month - 1) // months * months + step * months
    start, end = (datetime(n // 12, n % 12 + 1, 1) for n in (first, first + months))
    return start, end


def _date(said: str, now: datetime, ahead: bool) -> Span | None:
    """ISO 8601, or a day with its month's name. `3/4` is refused, since countries differ."""
    if re.match(r"\d{4}($|-\d\d|\d{4})", said):
        moment = times.from_iso(said)
        if len(said) < len("20260131"):
            return _calendar("month" if "-" in said else "year", 0, moment)
        return _day(moment) if len(said) <= len("2026-01-31") else (moment, moment)
    words = re.findall(r"[a-z]{3,}", said.lower())
    if len(words) != 1 or not any(month.startswith(words[0]) for month in MONTHS):
        return None
    from dateutil.parser import parse

    moment = parse(said, default=datetime(now.year, 1, 1))
    if not re.search(r"\d{4}", said) and (moment + DAY < now if ahead else moment > now):
        moment = moment.replace(year=now.year + (1 if ahead else -1))
    return _day(moment) if re.search(r"(?<!\d)\d\d?(?!\d)", said) else _calendar("month", 0, moment)
