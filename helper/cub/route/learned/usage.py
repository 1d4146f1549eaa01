"""The log of commands that ran, compiled into the table and into weights for the router."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from cub.base import times
from cub.base.commands import normalize, normalize_line
from cub.base.errors import CubError
from cub.base.files import append_json, locked, read_cache, read_log, write_cache
from cub.route.learned.table import MAX_ROWS, Row, merge, read_table, table_file, write_table
from cub.store.project import Project

LOG = "route-log.jsonl"
ROTATED_LOG = "route-log.1.jsonl"
RECENT_USE = "recent-routes.json"
SECONDS_A_DAY = 86400

_DATED = re.compile(r"\d{4}-\d\d-\d\d")


class Compiled(NamedTuple):
    rows: list[Row]
    entries: int


def _lock_file(project: Project) -> Path:
    return project.local / "routes.lock"


def record(project: Project, argv: list[str]) -> None:
    """Log a command that a hook ran itself, as the hook's shell logs the Bash tool's."""
    log = project.folder / LOG
    if (command := normalize(argv)) and not log.is_symlink():  # a clone could point one anywhere
        append_json(log, {"ts": times.now(), "cmd": command})


def weights(project: Project) -> dict[str, float]:
    """The use of each command ("task ready"), halved for each half-life since the last one."""
    try:
        rows = read_table(table_file(project))
    except CubError:
        return {}  # a tie-break is not worth failing a request for; doctor reports the file
    if not rows:
        return {}
    listed = {row.command for row in rows}
    recent = [Row(*row) for row in read_cache(project.cache / RECENT_USE, LOG) or []]
    half_life = project.settings["learning"]["half_life_days"] * SECONDS_A_DAY
    weight: dict[str, float] = {}
    for row in merge([*rows, *(row for row in recent if row.command in listed)]):
        age = times.seconds_since(row.last_used)
        half_lives = 1 if age is None else max(age, 0) / half_life
        words = row.command.removeprefix("cub ").partition(" -")[0]
        weight[words] = weight.get(words, 0) + row.times_used * 0.5**half_lives
    return weight


def _entries(path: Path) -> list[tuple[str, str]]:
    """The time and command line of each sound entry, ours or classic cub's."""
    pairs = (
        (entry.get("ts", entry.get("timestamp")), entry.get("cmd", entry.get("command")))
        for entry in read_log(path)
    )
    return [
        (when, line)
        for when, line in pairs
        if isinstance(when, str) and isinstance(line, str) and _DATED.match(when)
    ]


def _read_and_rotate(project: Project) -> list[tuple[str, str]]:
    log, rotated = project.folder / LOG, project.folder / ROTATED_LOG
    older, newer = _entries(rotated), _entries(log)
    if len(newer) > project.settings["learning"]["rotate_entries"]:
        # A rename and never a rewrite: a hook that has the log open appends to the renamed
        # file, which the next compile reads too.
        os.replace(log, rotated)
        log.touch()
    return sorted(older + newer, key=lambda entry: entry[0])


def compile_routes(project: Project, min_count: int, max_entries: int, refresh: bool) -> Compiled:
    """Merge the log into the table. Without `refresh`, only a new command rewrites the file."""
    with locked(_lock_file(project)):
        entries = _read_and_rotate(project)[-max_entries:]
        uses = (Row(cmd, 1, when[:10]) for when, line in entries for cmd in normalize_line(line))
        recent = merge(uses, add=True)
        # The tracked table changes seldom, and a command in daily use must not fade meanwhile.
        write_cache(project.cache / RECENT_USE, LOG, recent)
        known = read_table(table_file(project))
        listed = {row.command for row in known}
        earned = [row for row in recent if row.times_used >= min_count or row.command in listed]
        rows = merge([*known, *earned])[:MAX_ROWS]
        if refresh or any(row.command not in listed for row in rows):
            write_table(project, rows)
    return Compiled(rows, len(entries))


def clear(project: Project) -> None:
    """Forget the table, and the logs from which the next compile would bring it back."""
    logs = (project.folder / LOG, project.folder / ROTATED_LOG, project.cache / RECENT_USE)
    with locked(_lock_file(project)):
        for path in (table_file(project), *logs):
            path.unlink(missing_ok=True)
