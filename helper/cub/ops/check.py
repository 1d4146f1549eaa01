"""One row of `cub doctor`."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "info", "ok"]


class Check(NamedTuple):
    name: str
    severity: Severity
    detail: str
    fix: str = ""  # what the user can do
    repair: Callable[[], str] | None = None  # what `doctor --fix` does; it returns what it did
