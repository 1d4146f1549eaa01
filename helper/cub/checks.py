"""The shape of a health check. Features make them and `cub doctor` collects them."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Severity = Literal["ok", "info", "warning", "error"]


class Check(NamedTuple):
    name: str
    severity: Severity
    detail: str
    fix: str = ""  # what the user can do
    repair: Callable[[], str] | None = None  # what `doctor --fix` does; it returns what it did
