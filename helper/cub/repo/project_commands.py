"""Running one of the project's own commands, and what came of it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from cub.base import process
from cub.base.redact import PRINTED
from cub.base.text import one_line

OUTPUT_KEPT = 6000
OUTPUT_SHOWN = 300
# How a launcher says that there is nothing to launch. Its exit code is that of a failed test.
NOTHING_TO_RUN = re.compile(
    r"\s*(\S*python\S*: (No module named|can't open file)|npm (ERR!|error) Missing script"
    r"|make: \*\*\* No (rule to make target|targets)|/bin/sh: .*([Ss]yntax error|unexpected EOF)"
    r"|(ba)?sh: .*(cannot open|No such file))"
)


class Ran(NamedTuple):
    passed: bool
    started: bool
    status: str  # "exit 1", or "timed out after 600 s"
    output: str

    @property
    def said(self) -> str:
        """How it ended, and its last words."""
        words = one_line(self.output[-OUTPUT_SHOWN:])
        return f"({self.status})." + (words and PRINTED + words)


def run_command(
    root: Path, command: str | list[str], timeout: float, env: Mapping[str, str | None] = {}
) -> Ran:
    done = process.run(command, cwd=root, timeout=timeout, env=env)
    missing = done.code and not done.out.strip() and NOTHING_TO_RUN.match(done.err)
    return Ran(
        passed=done.code == 0,
        started=done.code not in process.SHELL_CANNOT_START and not missing,
        status=f"timed out after {timeout:g} s" if done.code is None else f"exit {done.code}",
        # Test runners sum up at the end.
        output="\n".join(_plain(part)[-OUTPUT_KEPT:] for part in (done.out, done.err)).strip(),
    )


def _plain(output: str) -> str:
    """Turning colour off instead would change what some projects' tests see."""
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", output).strip()
