"""A finding, in the one shape that every checker's report is brought into."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cub.base.paths import TEMPLATES
from cub.base.redact import redact_finding

SEVERITIES = ("critical", "high", "medium", "low", "info")

# A linter's "error" is routine, so it ranks below what a security scanner calls high.
LEVELS = {
    **{severity: severity for severity in SEVERITIES},
    **dict.fromkeys(("fatal", "fatal error"), "high"),
    "error": "medium",
    "warning": "low",
    **dict.fromkeys(("note", "style", "hint", "none"), "info"),
}
# ruff calls everything an error and flake8 grades nothing, so their rule families decide.
_GRADES = (
    (re.compile(r"invalid-syntax|E9\d\d|F\d{4}|S(102|30[17]|324|50[1-7]|60[25]|609|701)"), "high"),
    (re.compile(r"S(?!101|110|112|311|4|60[367])\d+|F(6|7|82)\d+|B0\d\d|PLE\d+|E\d{4}"), "medium"),
)


class Finding(NamedTuple):
    tool: str | None
    code: str | None
    message: str
    file: str | None
    line: int | None
    severity: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or "(no file)"


class Report(NamedTuple):
    findings: Sequence[Finding] = ()
    gaps: tuple[str, ...] = ()  # what the checker says that it could not check
    doubt: str = ""  # why having no findings does not show that the code is clean

    def standing(self) -> tuple[str, str]:
        """A checker's status and its detail, as far as the report tells."""
        if self.gaps:
            return "incomplete", "; ".join(self.gaps)
        return ("unread", self.doubt) if self.doubt and not self.findings else ("ok", "")


@cache
def ruff_codes() -> dict[str, str]:
    """The code of each rule by its name, which is all that `ruff --preview` prints."""
    words = (TEMPLATES / "routing" / "ruff-rules.txt").read_text("utf-8").split()
    return dict(zip(words[::2], words[1::2], strict=True))


def finding(
    tool: str | None, code: object, message: str, file: str | None, line: object, level: str | None
) -> Finding:
    """A finding from a tool's own values. Secrets go here, so that no view or task holds one."""
    rule = str(code) if code else None
    if rule and tool == "ruff":
        rule = ruff_codes().get(rule, rule)
    if level and tool != "ruff":
        severity = LEVELS.get(level.lower(), "low")
    else:
        severity = next((grade for rules, grade in _GRADES if rules.fullmatch(rule or "")), "low")
    written = str(line).removesuffix(".0")
    number = int(written) if written.isdecimal() else None
    message = redact_finding(message.strip(), rule)
    return Finding(tool, rule, message, file or None, number or None, severity)


def project_path(file: str, root: Path) -> str:
    """The path from the project's root, also for a report that was made in another checkout."""
    path = Path(os.path.normpath(file.replace("\\", "/")))
    if path.is_absolute() and os.path.exists(path):
        for spelling in (path, path.resolve()):
            if spelling.is_relative_to(root):
                return str(spelling.relative_to(root))
    elif path.is_absolute() or file[1:2] == ":":
        for start in range(1, len(path.parts)):
            if os.path.isfile(root.joinpath(*path.parts[start:])):
                return "/".join(path.parts[start:])
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
