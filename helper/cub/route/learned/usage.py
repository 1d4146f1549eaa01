"""The log of commands that ran, compiled into the table and into weights for the router."""

import re
from contextlib import suppress
from pathlib import Path

from cub.base import times
from cub.base.errors import CubError
from cub.base.files import Log, append_json, locked, read_cache, read_log, write_cache
from cub.route.learned import table
from cub.route.learned.table import Row, merge, read_table, table_file
from cub.store.project import Project

LOG = "route-log.jsonl"
RECENT_USE = "recent-routes.json"
SECONDS_A_DAY = 86400
_DATED = r"\d{4}-\d\d-\d\d"


def _lock_file(project: Project) -> Path:
    return project.local / "routes.lock"


def _log(project: Project) -> Log:
    return Log(project.folder / LOG, project.folder / "route-log.1.jsonl")


def log_size(project: Project) -> int:
    with suppress(OSError):
        return _log(project).path.stat().st_size
    return 0


def record(project: Project, argv: list[str]) -> None:
    """Log a command that a hook ran itself, as the hook's shell logs the Bash tool's."""
    if command := table.normalize(argv):
        with suppress(CubError):
            append_json(_log(project).path, {"ts": times.now(), "cmd": command})


def weights(project: Project) -> dict[str, float]:
    """The use of each command ("task ready"), halved for each half-life since the last one."""
    try:
        rows = read_table(table_file(project))
    except CubError:
        return {}  # a tie-break is not worth failing a request for; doctor reports the file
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


def _entries(log: Log) -> list[tuple[str, str]]:
    """The day and command line of each sound entry, oldest first."""
    pairs = ((entry.get("ts"), entry.get("cmd")) for entry in log.records())
    sound = [
        (when, line)
        for when, line in pairs
        if isinstance(when, str) and isinstance(line, str) and re.match(_DATED, when)
    ]
    return [(when[:10], line) for when, line in sorted(sound, key=lambda entry: entry[0])]


def compile_routes(
    project: Project, min_count: int, max_entries: int, refresh: bool
) -> tuple[list[Row], int]:
    """Merge the log into the table. Returns its rows, and the number of entries that were read.

    Without `refresh`, only a new command rewrites the file.
    """
    with locked(_lock_file(project)):
        log = _log(project)
        entries = _entries(log)[-max_entries:]
        # The shell appends to this log, so its size is looked at here, in the setting's unit.
        if len(read_log(log.path)) > project.settings["learning"]["rotate_entries"]:
            log.roll_over()
            log.path.touch()
        uses = ((table.normalize_line(line), day) for day, line in entries)
        recent = merge((Row(command, 1, day) for command, day in uses if command), add=True)
        # The tracked table changes seldom, and a command in daily use must not fade meanwhile.
        write_cache(project.cache / RECENT_USE, LOG, recent)
        known = read_table(table_file(project))
        listed = {row.command for row in known}
        earned = [row for row in recent if row.times_used >= min_count or row.command in listed]
        rows = merge([*known, *earned])[: table.MAX_ROWS]
        if refresh or any(row.command not in listed for row in rows):
            table.write_table(project, rows)
    return rows, len(entries)


def clear(project: Project) -> None:
    """Forget the table, and the logs from which the next compile would bring it back."""
    with locked(_lock_file(project)):
        _log(project).clear()
        for path in (table_file(project), project.cache / RECENT_USE):
            path.unlink(missing_ok=True)
