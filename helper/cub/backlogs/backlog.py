"""What every reader makes of its file, and the conversions that they share."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from itertools import count
from typing import Any

from cub.backlogs.markdown import list_items
from cub.base.errors import CubError
from cub.store.records import MAX_ID_LENGTH, TASK_FIELDS, Fields, is_id
from cub.tasks import values

UNTITLED = "(untitled)"
REWORDED = 0.75  # the share of its words that a text keeps when it is only edited
HOME = "source_backlog"  # in `extra`: the repository, branch or feature that a task is from
_DELETED = ("tombstone", "deleted")
_TIMES = ("created_at", "updated_at", "closed_at")
_CANCELLED = ("won't_do", "won\u2019t_do", "wont_do", "not_planned", "duplicate")
_STATUSES = dict.fromkeys((*_CANCELLED, "complete", "passed"), "closed") | {"not_started": "open"}


class Backlog:
    """One file's content in cub's terms. Nothing has been written yet."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tasks: dict[str, Fields] = {}
        self.given: dict[str, str] = {}  # each task's id in the file, where it may be there twice
        self.tombstones: dict[str, str | None] = {}  # each with the time of its task's creation
        self.entries: dict[str, Fields] = {}
        self.left_out: list[str] = []
        self.remarks: dict[str, list[str]] = defaultdict(list)  # what is said, and of whom
        self.ids_shift = False  # a task is known by its words, since its id may change
        self.is_part = False  # one page of a folder, so the others have not gone
        self.home = ""  # which backlog of its kind the file says that it is
        self.unsaid: set[str] = set()  # the fields that this copy of the file does not carry
        self._suffixes: dict[str, Iterator[str]] = {}

    def remark(self, subject: str, predicate: str) -> None:
        self.remarks[predicate].append(subject)

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """A fault costs only what is read in this block."""
        try:
            yield
        except CubError as error:
            self.left_out.append(f"{place}: {error}")

    def objects(self, records: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Fields]]:
        for place, record in records:
            if isinstance(record, dict):
                yield place, record
            else:
                self.left_out.append(f"{place}: a task must be a JSON object.")

    def add(self, task_id: str, fields: Fields, versions: bool = False) -> str:
        """A repeated id is another task or, with `versions`, maybe what a union merge left."""
        fields = {**TASK_FIELDS, **fields}
        if self.home:
            fields["extra"][HOME] = self.home
        earlier, given = self.tasks.get(task_id), task_id
        if earlier and versions and is_same_task(earlier, fields):
            self.remark(task_id, "is there twice; its newer version was taken.")
            fields = earlier if is_older(fields, earlier) else fields
        elif earlier:
            task_id = self.unused(task_id)
            self.remark(task_id, "has a suffix, since its id is there twice.")
        self.tasks[task_id], self.given[task_id] = fields, given
        return task_id

    def unused(self, task_id: str) -> str:
        """For a task about to be added. The count goes on, however often one id recurs."""
        suffixes = self._suffixes.setdefault(task_id, numbered(task_id))
        return next(key for key in suffixes if key not in self.tasks)

    def bury(self, task_id: str, record: Fields) -> bool:
        """Whether the record is a tombstone, which is then noted."""
        if is_tombstone := values.word(record.get("status")) in _DELETED:
            self.tombstones[task_id] = self.moment(task_id, record, "created_at")
        return is_tombstone

    def links(self, task_id: str, targets: Iterable[object]) -> list[str]:
        found = []
        for target in targets:
            with self.reading(f"a link of {task_id}"):
                found.append(identifier(target))
        return list(dict.fromkeys(found))

    def moment(self, task_id: str, record: Fields, key: str) -> str | None:
        """Take a time out of a record. Real files hold broken ones, which stay as they are."""
        try:
            found = values.moment(record.get(key))
        except CubError as error:
            self.remark(task_id, f"keeps its {key} as text: {error}")
            return None
        record.pop(key, None)
        return found

    def priority(self, task_id: str, record: Fields, absent: int = TASK_FIELDS["priority"]) -> int:
        value = record.pop("priority", None)
        try:
            return absent if value in (None, "") else values.priority(value)
        except CubError as error:
            record["source_priority"] = value
            self.remark(task_id, f"is P{TASK_FIELDS['priority']}: {error}")
            return int(TASK_FIELDS["priority"])

    def status_fields(self, task_id: str, given: object, extra: Fields) -> Fields:
        """The status in our terms. A word that we lack is kept in `extra`."""
        word = values.word(given or "open")
        status = _STATUSES.get(word) or values.status(word)
        if status is None:
            self.remark(task_id, f"has the unknown status {str(given)[:40]!r} and is deferred.")
        elif word in ("hooked", "review", "in_review", "retry"):
            self.remark(task_id, f"has the status {word!r}, which is {status} here.")
        if status != word:
            extra["source_status"] = word
        outcome = "cancelled" if word in (*values.CANCELLED, *_CANCELLED) else "done"
        return {
            "status": status or "deferred",
            "resolution": outcome if status == "closed" else None,
            "mark": "pinned" if word == "pinned" else None,
        }


def is_same_task(one: Fields, other: Fields) -> bool:
    """The times of creation tell, though a bare date does not alone. Without them, titles do."""
    created, texts = {one["created_at"], other["created_at"]}, ("title", "description")
    if None in created:
        return bool(one["title"] == other["title"]) and not are_apart(one, other)
    if len(created) > 1:
        return all(one[key] == other[key] for key in texts)
    return "T00:00:00" not in one["created_at"] or any(agree(one[k], other[k]) for k in texts)


def are_apart(one: Fields, other: Fields) -> bool:
    """Whether they name different backlogs, and are not word for word the same task in both."""
    ours, theirs = one["extra"].get(HOME), other["extra"].get(HOME)
    is_copy = all(one[key] and one[key] == other[key] for key in ("title", "description"))
    return bool(ours and theirs and ours != theirs and not is_copy)


def agree(one: str, other: str) -> bool:
    """Whether nothing speaks against two texts being one: they are much alike, or one is absent."""
    ours, theirs = _words(one), _words(other)
    return not (ours and theirs) or 2 * len(ours & theirs) >= REWORDED * (len(ours) + len(theirs))


@cache
def _words(text: str) -> frozenset[str]:
    return frozenset(text.lower().split())


def is_older(one: Fields, other: Fields) -> bool:
    return bool(one["updated_at"] and one["updated_at"] < (other["updated_at"] or ""))


def numbered(task_id: str) -> Iterator[str]:
    stem = task_id[: MAX_ID_LENGTH - len("-1000000")]
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def digest(words: str, length: int = 6) -> str:
    """An id for what has none: the same on every branch, and at every import."""
    return sha256(words.encode(errors="replace")).hexdigest()[:length]


def identifier(value: object) -> str:
    if value is None:
        raise CubError("an id is missing.")
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    found = str(value).strip() if type(value) in (str, int, float) else None
    if found is None or not is_id(found):
        raise CubError(
            f"{repr(value)[:60]} cannot be an id: it needs 1 to {MAX_ID_LENGTH} characters, "
            "with no space or any of ` | < \\, and no - or # in front."
        )
    return found


def as_words(value: object) -> str:
    """Any value as text: a list by its lines, and a person or a label by its name."""
    if isinstance(value, list):
        return "\n".join(map(as_words, value))
    if isinstance(value, dict):
        return str(value.get("login") or value.get("name") or json.dumps(value, ensure_ascii=False))
    return "" if value is None else str(value)


def text(record: Fields, key: str) -> str:
    """Take a text field out of a record. What is left in a record is what we do not model."""
    return as_words(record.pop(key, None))


def as_list(value: Any) -> list[Any]:
    """One value alone is a list of one."""
    return [] if value in (None, "") else value if isinstance(value, list) else [value]


def items(record: Fields, key: str) -> list[Any]:
    return as_list(record.pop(key, None))


def texts(record: Fields, key: str) -> list[str]:
    return [found for item in items(record, key) if (found := as_words(item))]


def criteria(record: Fields, key: str) -> list[str]:
    """A list as it is, and a text by its items."""
    return list_items(text(record, key)) if isinstance(record.get(key), str) else texts(record, key)


def common_fields(backlog: Backlog, task_id: str, record: Fields, priority: int = 2) -> Fields:
    """The fields under the names that beads gives them. The rest of the record is the `extra`."""
    return {
        "title": text(record, "title").strip() or UNTITLED,
        "description": text(record, "description"),
        "type": (text(record, "issue_type") or text(record, "type")).strip().lower() or "task",
        "priority": backlog.priority(task_id, record, priority),
        "assignee": ", ".join(texts(record, "assignee")) or None,
        "labels": texts(record, "labels"),
        "notes": texts(record, "notes"),
        "close_reason": text(record, "close_reason") or None,
        "acceptance_criteria": criteria(record, "acceptanceCriteria")
        + criteria(record, "acceptance_criteria"),
        **{key: backlog.moment(task_id, record, key) for key in _TIMES},
        **backlog.status_fields(task_id, record.pop("status", None), record),
        "extra": record,
    }


def renamed(record: Fields, **names: str) -> Fields:
    """The record, with each key that is named here under our name for it."""
    ours = {theirs: name for name, theirs in names.items()}
    return {ours.get(key, key): value for key, value in record.items()}
