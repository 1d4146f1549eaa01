"""New tasks as a person files them: with a look for duplicates, and several from a list."""

import re

from cub.base.errors import MisuseError, warn
from cub.base.text import one_line
from cub.store.edit import Edit
from cub.store.records import Fields, Task
from cub.tasks import edits
from cub.tasks.naming import Names, listing

BULLET = r"^\s*(?:[-*+\u2022]|\d+[.)])\s+(?:\[ \]\s+)?"
_REFERENCE = r"(?:#\d+|\w+-[\w.-]*\w)"
_REFERENCES = rf"{_REFERENCE}(?:(?:,| and|, and) ?{_REFERENCE})*"
# One field at the end of a line, as in `Load test, p1, after #1 and #2`.
_FIELD = (
    r"(?i)[\s,;(]+(?:p(?P<priority>[0-4])"
    r"|type:(?P<type>\w+)|label:(?P<labels>[^\s)]+)|@(?P<assignee>[\w.-]+)"
    rf"|(?:after|depends on|blocked by) (?P<depends_on>{_REFERENCES})"
    rf"|under (?P<parents>{_REFERENCE}))\)?$"
)


def create(edit: Edit, title: str, fields: Fields, names: Names | None = None) -> Task:
    twins = (names or Names(edit.store.tasks)).duplicates(title)
    task = edits.create(edit, title, **fields)
    if twins:
        warn(f"{task.id} may be a duplicate of {listing(twins)}.")
    return task


def create_many(edit: Edit, text: str, common: Fields) -> list[Task]:
    lines = [re.sub(BULLET, "", one_line(line)) for line in text.splitlines()]
    names = Names(edit.store.tasks)
    made: list[Task] = []
    for line in filter(None, lines):
        title, fields = _taken_apart(edit, line, made, common)
        if title.casefold() in (task.title.casefold() for task in made):
            warn(f"Line {len(made) + 1} has the title of an earlier line.")
        made.append(create(edit, title, fields, names))
    if not made:
        raise MisuseError("--many has no lines. Give one title a line.")
    return made


def _taken_apart(edit: Edit, title: str, made: list[Task], common: Fields) -> tuple[str, Fields]:
    fields = dict(common)
    while found := re.search(_FIELD, title):
        key = found.lastgroup or ""
        value = found[key]
        if key in edits.LINKS:
            references = re.findall(_REFERENCE, value)
            if not all(re.search(r"\d", each) or each in edit.store.tasks for each in references):
                break  # `redirect after sign-in` is a title
            ids = [_linked(edit, each, made) for each in references]
            fields[key] = ids if key == "parents" else [*fields[key], *ids]
        elif key == "labels":
            fields[key] = [*fields[key], *filter(None, value.split(","))]
        else:
            fields[key] = int(value) if key == "priority" else value
        title = title[: found.start()]
    return title, fields


def _linked(edit: Edit, reference: str, made: list[Task]) -> str:
    if not reference.startswith("#"):
        return edit.store.resolve(reference).id
    if not 0 < int(reference[1:]) <= len(made):
        raise MisuseError(
            f"Line {len(made) + 1} names {reference}, which is no earlier line. None was created."
        )
    return made[int(reference[1:]) - 1].id
