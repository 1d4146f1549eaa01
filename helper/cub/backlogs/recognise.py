"""Telling the formats apart by their content, and finding their files in a project."""

from pathlib import Path
from typing import Any

from cub.backlogs.backlog import Backlog, Records
from cub.backlogs.formats import beads, classic, export, taskmaster
from cub.base.errors import CubError
from cub.base.files import json_lines, parse_json, read_text

CLASSIC_LEDGER = ".cub/ledger/index.jsonl"
USUAL_PLACES = (
    ".beads/issues.jsonl",
    ".cub/tasks.jsonl",
    ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json",
    CLASSIC_LEDGER,
)
_CLASSIC_KEYS = frozenset(
    ("dependsOn", "depends_on", "blocks", "acceptanceCriteria", "priority_numeric", "parent")
)
_BEADS_KEYS = frozenset(
    ("dependencies", "content_hash", "created_by", "close_reason", "deleted_at")
)
_ALWAYS_IN_BEADS = frozenset(("issue_type", "created_at", "updated_at"))


class UnknownFormatError(CubError):
    """The file holds no backlog that cub knows."""


def find_backlogs(root: Path) -> list[Path]:
    return [root / place for place in USUAL_PLACES if (root / place).is_file()]


def read_backlog(path: Path) -> Backlog:
    name, text = str(path), read_text(path)
    if not text.strip():
        raise UnknownFormatError(f"{name} is empty, so there is nothing to import.")
    values = _values(text, name)
    if len(values) == 1:
        if tags := taskmaster.tags_of(values[0][1]):
            return taskmaster.read(tags, name)
        if isinstance(values[0][1], list):  # as `bd list --json` prints
            values = [(f"{name}: record {n}", item) for n, item in enumerate(values[0][1], 1)]
    objects = [value for _, value in values if isinstance(value, dict)]
    if not any({"id", "title"} <= set(value) or export.MARK in value for value in objects):
        raise _unknown(name, "no record has an id and a title")
    for place, value in values:
        if not isinstance(value, dict):
            raise CubError(f"{place}: a task must be a JSON object.")
    return _read_records(values)


def _unknown(name: str, why: str) -> UnknownFormatError:
    return UnknownFormatError(
        f"{name} is not a file of beads, classic cub, Task Master or `cub export`: {why}."
    )


def _values(text: str, name: str) -> list[tuple[str, Any]]:
    """The file's lines, when its first is JSON by itself; otherwise the one document."""
    first = text.lstrip().partition("\n")[0].rstrip()
    if not first.startswith(("{", "[", "<<<<<<<")):
        raise _unknown(name, "it does not start with JSON")
    if not first.endswith(("{", "[", ",")):
        return [(f"{name}:{number}", value) for number, value in json_lines(text, name)]
    return [(name, parse_json(text, name))]


def _read_records(records: Records) -> Backlog:
    keys = [record.keys() for _, record in records]
    if any(export.MARK in found for found in keys):
        return export.read(records)
    if all("completed" in found and "status" not in found for found in keys):
        return classic.read_ledger(records)
    votes = sum(len(found & _BEADS_KEYS) - len(found & _CLASSIC_KEYS) for found in keys)
    if votes > 0 or (votes == 0 and all(found >= _ALWAYS_IN_BEADS for found in keys)):
        return beads.read(records)
    return classic.read(records)
