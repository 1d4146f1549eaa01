"""What every reader makes of its file, and the conversions that they share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cub.base.errors import CubError
from cub.store.records import MAX_ID_LENGTH, TASK_FIELDS, Fields, is_id
from cub.tasks import values

# A record of the source, with the place that an error in it should name.
Records = list[tuple[str, Fields]]

UNTITLED = "(untitled)"
_TIMES = ("created_at", "updated_at", "closed_at")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")


class Backlog:
    """One file's content in cub's terms. Nothing has been written yet."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tasks: dict[str, Fields] = {}
        self.tombstones: set[str] = set()
        self.entries: dict[str, Fields] = {}
        self.remarks: list[str] = []

    def add(self, task_id: str, fields: Fields) -> None:
        """A repeated id is another version of a task, as a union merge leaves, or another task."""
        fields = {**TASK_FIELDS, **fields}
        earlier = self.tasks.get(task_id)
        if earlier and not is_same_task(earlier, fields):
            task_id = self.unused(task_id)
        elif earlier:
            self.remarks.append(f"{task_id} is there twice; its newer version was taken.")
            fields = earlier if is_older(fields, earlier) else fields
        self.tasks[task_id] = fields

    def unused(self, task_id: str) -> str:
        number = 2
        while f"{task_id}-{number}" in self.tasks:
            number += 1
        self.remarks.append(f"{task_id} is there twice; the second is now {task_id}-{number}.")
        return f"{task_id}-{number}"

    def moment(self, task_id: str, record: Fields, key: str) -> str | None:
        """Take a time out of a record. Real files hold broken ones, which stay as they are."""
        try:
            found = values.moment(record.get(key))
        except CubError as error:
            self.remarks.append(f"{task_id} keeps its {key} as text: {error}")
            return None
        record.pop(key, None)
        return found

    def status_fields(self, task_id: str, given: object, extra: Fields) -> Fields:
        """The status in our terms. A word that we lack is kept in `extra`."""
        word = values.word(given or "open")
        status = values.status(word)
        if status is None:
            self.remarks.append(f"{task_id} has the unknown status {word[:40]!r} and is deferred.")
        if status != word:
            extra["source_status"] = word
        outcome = "cancelled" if word in values.CANCELLED else "done"
        return {
            "status": status or "deferred",
            "resolution": outcome if status == "closed" else None,
            "mark": "pinned" if word == "pinned" else None,
        }


def is_same_task(one: Fields, other: Fields) -> bool:
    created = one["created_at"] and one["created_at"] == other["created_at"]
    return bool(created or one["title"] == other["title"])


def is_older(one: Fields, other: Fields) -> bool:
    return bool(one["updated_at"] and one["updated_at"] < (other["updated_at"] or ""))


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the record's place in front of any error."""
    try:
        yield
    except CubError as error:
        raise CubError(f"{place}: {error}") from error


def identifier(value: object) -> str:
    if value is None:
        raise CubError("an id is missing.")
    found = str(value).strip() if type(value) in (str, int, float) else None
    if found is None or not is_id(found):
        raise CubError(
            f"{repr(value)[:60]} cannot be an id: it needs 1 to {MAX_ID_LENGTH} characters, "
            "with no space or any of ` | < \\, and no - or # in front."
        )
    return found


def text(record: Fields, key: str) -> str:
    """Take a text field out of a record. What is left in a record is what we do not model."""
    value = record.pop(key, None)
    if isinstance(value, dict | list):
        raise CubError(
            f"{key} must be text, not a {'list' if isinstance(value, list) else 'object'}."
        )
    return "" if value is None else str(value)


def items(record: Fields, key: str) -> list[Any]:
    """Take a list out of a record. One value alone is a list of one."""
    value = record.pop(key, None)
    return [] if value in (None, "") else value if isinstance(value, list) else [value]


def texts(record: Fields, key: str) -> list[str]:
    return [found for item in items(record, key) if (found := text({key: item}, key))]


def ids(record: Fields, key: str) -> list[str]:
    return list(dict.fromkeys(identifier(item) for item in texts(record, key)))


def criteria(record: Fields, key: str) -> list[str]:
    """A list as it is, and a text by its lines."""
    if not isinstance(record.get(key), str):
        return texts(record, key)
    return [_BULLET.sub("", line).strip() for line in text(record, key).split("\n") if line.strip()]


def priority(record: Fields, absent: int) -> int:
    value = record.pop("priority", None)
    return absent if value is None or value == "" else values.priority(value)


def common_fields(backlog: Backlog, task_id: str, record: Fields) -> Fields:
    """The fields that beads and classic cub name alike."""
    return {
        "title": text(record, "title").strip() or UNTITLED,
        "description": text(record, "description"),
        "type": (text(record, "issue_type") or text(record, "type")).strip().lower() or "task",
        "assignee": text(record, "assignee") or None,
        "labels": texts(record, "labels"),
        "notes": texts(record, "notes"),
        "close_reason": text(record, "close_reason") or None,
        "acceptance_criteria": criteria(record, "acceptanceCriteria")
        + criteria(record, "acceptance_criteria"),
        **{key: backlog.moment(task_id, record, key) for key in _TIMES},
        **backlog.status_fields(task_id, record.pop("status", None), record),
    }
