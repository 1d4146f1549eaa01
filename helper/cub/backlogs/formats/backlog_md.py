"""Backlog.md's `backlog/`: one Markdown file a task, in a folder that says what became of it."""

import os
import re
from contextlib import suppress
from itertools import product
from pathlib import Path

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.links import Resolver, take_links
from cub.backlogs.markdown import record_of
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError
from cub.base.files import read_text
from cub.catalog.frontmatter import as_items, as_text
from cub.store.records import Fields
from cub.tasks import values

_SECTIONS = {
    "description": "description", "acceptance criteria": "acceptance_criteria",
    "definition of done": "acceptance_criteria", "implementation plan": "design",
    "implementation notes": "notes", "final summary": "close_reason", "comments": "comments",
}  # fmt: skip
_NAMES = {"created_at": "created_date", "updated_at": "updated_date", "closed_at": "completed_date"}
_CONFIG = "backlog.config.yml"
_COMMENT = re.compile(r"(?ms)^(?:author: *([^\n]*)\n)?created: *([^\n]*)\n---\n(.*?)\n---$")


def recognises(source: BacklogFile) -> bool:
    return source.has_a_task_page("created_date", "ordinal")


def read(source: BacklogFile, backlog: Backlog) -> None:
    backlog.ids_shift = True  # with the project's prefix, and from `task-1` to `TASK-1`
    backlog.is_part = source.path.is_file()
    columns = _columns(source.path.resolve())
    for path, page in source.pages.items():
        with backlog.reading(path.name.partition(" - ")[0]):
            if path.parent.name == "drafts" or path.parent.parent.name == "archive":
                raise CubError("a draft, or archived.")
            record = take.renamed(record_of(page, _SECTIONS), **_NAMES)
            task_id = take.identifier(record.pop("id", None))
            if "status" not in record and _parts(task_id)[0] in ("doc", "decision", "m"):
                raise CubError("a document, not a task.")
            word = values.word(record.get("status", ""))
            people = [name.lstrip("@") for name in page.items("assignee")]
            record |= {"labels": page.items("labels"), "assignee": people}
            record["status"] = word if values.status(word) else columns.get(word, word)
            if path.parent.name == "completed" and not word.startswith(("won", "cancel")):
                record["status"] = "closed"
            backlog.add(task_id, take.common_fields(backlog, task_id, _with_comments(record)))
    take_links(backlog, _resolver(backlog))


def _resolver(backlog: Backlog) -> Resolver:
    """References keep their case and padding, and `task-` after the project has left it."""
    # Of two files with one id, the unfinished one is that which can hold a task.
    keys = sorted(backlog.tasks, key=lambda key: backlog.tasks[key]["status"] == "closed")
    ids = {_parts(backlog.given[key]): key for key in reversed(keys)}
    prefixes = {prefix for prefix, _ in ids}

    def resolve(_: str, name: object) -> object:
        prefix, number = _parts(str(name))
        meant = prefixes if prefix in {"", "task"} - prefixes else {prefix}
        found = [ids[each, number] for each in meant if (each, number) in ids]
        return found[0] if len(found) == 1 else name

    return resolve


def _parts(task_id: str) -> tuple[str, str]:
    prefix, _, number = task_id.strip().lower().rpartition("-")
    return prefix, re.sub(r"\b0+(?=\d)", "", number)


def _with_comments(record: Fields) -> Fields:
    text = take.text(record, "comments")
    found = [{"author": a, "created_at": at, "text": t} for a, at, t in _COMMENT.findall(text)]
    is_whole = not _COMMENT.sub("", text).strip()
    return record | ({"comments": found if is_whole else [{"text": text}]} if text else {})


def _columns(path: Path) -> dict[str, str]:
    """A board's own words for its first and last columns."""
    for folder, name in product((path, *path.parents[:4]), ("config.yml", _CONFIG)):
        if statuses := as_items(_setting(folder / name, "statuses")):
            return {values.word(statuses[-1]): "closed", values.word(statuses[0]): "open"}
    return {}


def own_folder(root: Path) -> list[Path]:
    """The one that the project's settings name, unless it lies outside the project."""
    name = as_text(_setting(root / _CONFIG, "backlog_directory"))
    is_there = name and os.path.isdir(folder := root / name)
    return [folder] if is_there and folder.resolve().is_relative_to(root.resolve()) else []


def _setting(file: Path, key: str) -> object:
    import yaml

    with suppress(CubError, yaml.YAMLError, ValueError, TypeError, LookupError):
        return yaml.safe_load(read_text(file))[key]
    return None
