"""One commit's edits to a file, made on an older version of it.

A patch would not apply where its context came from a commit in between, and a merge would bring
that commit's lines along.
"""

import re
import tempfile
from pathlib import Path

from copies import try_git

HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def transplanted(before: str, after: str, onto: str) -> str:
    new, lines = (re.findall(r".*\n|.+", text) for text in (after, onto))
    drift = _edits(before, onto)
    for gone, added in reversed(_edits(before, after)):
        lines[_place(gone.start, drift) : _place(gone.stop, drift)] = new[added.start : added.stop]
    return "".join(lines)


def _place(line: int, drift: list[tuple[range, range]]) -> int:
    """Where a line is after these edits, or would be."""
    for gone, added in reversed(drift):
        if line >= gone.start:
            return added.stop + line - gone.stop if line >= gone.stop else added.start
    return line


def _edits(old: str, new: str) -> list[tuple[range, range]]:
    """git aligns a hunk with the blocks of code, where difflib would cut a test in two."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "old").write_bytes(old.encode())
        Path(scratch, "new").write_bytes(new.encode())
        diff = try_git(Path(scratch), "diff", "--no-index", "-U0", "old", "new").out
    return [(_lines(*hunk[:2]), _lines(*hunk[2:])) for hunk in HUNK.findall(diff)]


def _lines(first: str, count: str) -> range:
    length = int(count or 1)
    start = int(first) - 1 if length else int(first)
    return range(start, start + length)
