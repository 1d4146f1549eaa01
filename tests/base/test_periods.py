import time
from datetime import datetime

import pytest

from cub.base import periods, times
from cub.base.errors import MisuseError


@pytest.fixture(autouse=True)
def wednesday_in_new_york(monkeypatch):
    """11 March 2026, three days after the clocks went forward."""

    class Frozen(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2026, 3, 11, 22, 30)

    monkeypatch.setattr(periods, "datetime", Frozen)
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("said", "start", "end"),
    [
        ("today", "03-11T04:00", "03-12T04:00"),
        ("Yesterday", "03-10T04:00", "03-11T04:00"),
        ("sunday", "03-08T05:00", "03-09T04:00"),
        ("wednesday", "03-11T04:00", "03-12T04:00"),
        ("last wednesday", "03-04T05:00", "03-05T05:00"),
        ("this week", "03-09T04:00", "03-16T04:00"),
        ("last month", "02-01T05:00", "03-01T05:00"),
        ("2 days ago", "03-09T04:00", "03-10T04:00"),
        ("the past two weeks", "02-26T03:30", "03-13T02:30"),
        ("past week", "03-05T03:30", "03-13T02:30"),
        ("3h", "03-11T23:30", "03-13T02:30"),
        ("in a couple of days", "03-13T04:00", "03-14T04:00"),
        ("2026-01-31", "01-31T05:00", "02-01T05:00"),
        ("2026-02", "02-01T05:00", "03-01T05:00"),
        ("2026-01-31T09:30:00Z", "01-31T09:30", "01-31T09:30"),
        ("Feb 3rd", "02-03T05:00", "02-04T05:00"),
        ("january", "01-01T05:00", "02-01T05:00"),
    ],
)
def test_a_time_is_local(said, start, end):
    assert periods.read_time(said) == (said, f"2026-{start}:00Z", f"2026-{end}:00Z")


@pytest.mark.parametrize(
    ("said", "behind", "ahead"),
    [("monday", "2026-03-09", "2026-03-16"), ("1 Dec", "2025-12-01", "2026-12-01")],
)
def test_a_day_without_a_date_is_the_nearest_on_the_side_asked_for(said, behind, ahead):
    found = [times.local_day(periods.read_time(said, side).start) for side in (False, True)]
    assert found == [behind, ahead]


@pytest.mark.parametrize("said", ["", "soon", "3/4", "5", "2026-13-01", "9" * 30 + " days", "day"])
def test_anything_else_is_refused(said):
    with pytest.raises(MisuseError, match="is not a time"):
        periods.read_time(said)


@pytest.mark.parametrize(
    ("said", "exact", "start"),
    [
        ("23h", False, "03-13T01:30"),
        ("24h", False, "03-13T02:30"),
        ("in 36 hours", False, "03-13T14:30"),
        ("90m", False, "03-12T04:00"),
        ("45 minutes", False, "03-12T03:15"),
        ("2.5h", False, "03-12T05:00"),
        ("6am", False, "03-12T10:00"),
        ("23:15", False, "03-12T03:15"),
        ("2 days", False, "03-13T04:00"),
        ("2 days", True, "03-14T02:30"),
    ],
)
def test_hours_and_minutes_go_by_the_clock(said, exact, start):
    assert periods.try_time(said, ahead=True, exact=exact).start == f"2026-{start}:00Z"


def test_a_time_of_day_in_the_past_is_the_latest():
    assert periods.read_time("11pm").start == "2026-03-11T03:00:00Z"
