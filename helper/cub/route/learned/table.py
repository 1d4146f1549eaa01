"""`learned-routes.md`, the tracked table of the commands that a team uses most."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from cub.base.commands import flags_of, split_command
from cub.base.files import read_text, write_atomic
from cub.store.project import Project

MAX_ROWS = 15
MAX_TABLE_BYTES = 2**20
UNDATED = "-"  # sorts before any date
HEAD = "# Learned routes\n\n| Command | Times used | Last used |\n| --- | --- | --- |\n"

_ROW = r"(?m)^[ \t]*\|([^\n]*?)\| *(\d{1,9}) *(?:\||$) *(\d{4}-\d\d-\d\d)?"


class Row(NamedTuple):
    command: str
    times_used: int
    last_used: str


def table_file(project: Project) -> Path:
    return project.folder / "learned-routes.md"


def normalize(argv: Sequence[str]) -> str | None:
    """`cub run --task` for `run --task cub-042 --json`: cub's own names, and no word of a user's.

    None for what is no use of a command.
    """
    command, args = split_command(argv)
    options = args[: args.index("--")] if "--" in args else args
    if not command or "--help" in options or "-h" in options:
        return None
    flags = {flags_of(command).get(word.partition("=")[0]) for word in options}
    return " ".join(["cub", command, *sorted(filter(None, flags))])


def normalize_line(line: str) -> str | None:
    """The same for a line of the log or a cell of the table, which anyone may have edited."""
    program, *argv = line.replace("`", " ").split() or [""]
    return normalize(argv) if program == "cub" else None


def merge(rows: Iterable[Row], *, add: bool = False) -> list[Row]:
    """One row a command, most used first, with its later date and higher (or added) count."""
    merged: dict[str, Row] = {}
    for command, times, day in rows:
        _, known_times, known_day = merged.get(command, (command, 0, UNDATED))
        count = times + known_times if add else max(times, known_times)
        merged[command] = Row(command, count, max(day, known_day))
    return sorted(merged.values(), key=lambda row: (-row.times_used, row.command))


def _text(path: Path) -> str:
    return read_text(path, MAX_TABLE_BYTES) if path.exists() else ""


def read_table(path: Path) -> list[Row]:
    """A union merge leaves duplicates, which fold here."""
    rows = (
        Row(command, int(times), day or UNDATED)
        for cell, times, day in re.findall(_ROW, _text(path))
        if (command := normalize_line(cell))
    )
    return merge(rows)


def write_table(project: Project, rows: list[Row]) -> None:
    path = table_file(project)
    before = _text(path)
    if before and "Times used" not in before:  # not cub's own, and its text may be private
        write_atomic(project.local / path.name, before)
    text = HEAD + "".join(f"| `{command}` | {times} | {day} |\n" for command, times, day in rows)
    if text != before:
        write_atomic(path, text)
