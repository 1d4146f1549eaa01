"""Backlog.md's `backlog/`: one Markdown file a task, in a folder that says what became of it."""

import re
from contextlib import suppress
from itertools import product
from pathlib import Path

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.markdown import record_of
from cub.backlogs.source import BacklogFile
from cub.base.errors import CubError
from cub.base.files import read_text
from cub.catalog.frontmatter import as_items
from cub.store.records import Fields
from cub.tasks import values

_SECTIONS = {
    "description": "description", "acceptance criteria": "acceptance_criteria",
    "definition of done": "acceptance_criteria", "implementation plan": "design",
    "implementation notes": "notes", "final summary": "close_reason", "comments": "comments",
}  # fmt: skip
_NAMES = {"created_at": "created_date", "updated_at": "updated_date", "closed_at": "completed_date"}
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
            word = values.word(record.get("status", ""))
            record |= {"labels": page.items("labels"), "dependencies": page.items("dependencies")}
            record["status"] = word if values.status(word) else columns.get(word, word)
            if path.parent.name == "completed" and not word.startswith(("won", "cancel")):
                record["status"] = "closed"
            backlog.add(task_id, take.common_fields(backlog, task_id, _with_comments(record)))
    # References keep the prefix and the case that they were written with.
    numbers = {_number(key): key for key in reversed(backlog.tasks)}
    for task_id, fields in backlog.tasks.items():
        for link, key in (("depends_on", "dependencies"), ("parents", "parent_task_id")):
            targets = (numbers.get(_number(i), i) for i in take.texts(fields["extra"], key))
            fields[link] = backlog.links(task_id, targets)


def _number(task_id: str) -> str:
    return re.sub(r"^(?!draft)\D*0*", "", task_id.lower()) or task_id


def _with_comments(record: Fields) -> Fields:
    text = take.text(record, "comments")
    found = [{"author": a, "created_at": at, "text": t} for a, at, t in _COMMENT.findall(text)]
    is_whole = not _COMMENT.sub("", text).strip()
    return record | ({"comments": found if is_whole else [{"text": text}]} if text else {})


def _columns(path: Path) -> dict[str, str]:
    """A board's own words for its first and last columns."""
    import yaml

    for folder, name in product((path, *path.parents[:2]), ("config.yml", "backlog.config.yml")):
        with suppress(CubError, yaml.YAMLError, ValueError, TypeError, LookupError):
            statuses = as_items(yaml.safe_load(read_text(folder / name))["statuses"])
            return {values.word(statuses[-1]): "closed", values.word(statuses[0]): "open"}
    return {}
