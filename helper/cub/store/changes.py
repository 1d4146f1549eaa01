"""The stored format: immutable files of JSON lines, each line one change to one record.

docs/storage.md describes it. What a release wrote, every later release must read.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from cub.base.errors import CubError
from cub.store.records import (
    ENTRY,
    ENTRY_FIELDS,
    PRIORITIES,
    STATUSES,
    TASK,
    TASK_FIELDS,
    Fields,
    is_id,
)

Change = dict[str, Any]

FORMAT = 1
SUFFIX = ".jsonl"
# These change a status that was not closed, so one that follows a close never saw it.
WHILE_UNFINISHED = ("claim", "move", "done")
DONE = "done"  # the op of word of a close, which is still on the `branch` that the line names
UNCONFIRMED = "unconfirmed"  # marks a claim that no remote has decided. It displaces nothing.
WRITTEN_NAME = r"\d{8}T\d{6}Z-[0-9a-f]{12}\.jsonl"
MAX_OPEN_BYTES = 2**18  # a write takes over an uncommitted file up to this size
MAX_CLOCK = 2**63
DEFAULTS = {TASK: TASK_FIELDS, ENTRY: ENTRY_FIELDS}

_NUMBER = (int, float, type(None))
# A field has the type of its default, or is optional text, unless it is listed here.
_TYPES: dict[str, tuple[type, ...]] = {
    **{
        key: (str, type(None)) if default is None else (type(default),)
        for key, default in (TASK_FIELDS | ENTRY_FIELDS).items()
    },
    "cost_usd": _NUMBER,
    "tokens": _NUMBER,
    "duration_seconds": _NUMBER,
    "verified": (bool, type(None)),
    "deleted": (bool,),
}
LIST_FIELDS = frozenset(key for key, types in _TYPES.items() if types == (list,))
_STATES = {"in_progress": "claimed", "closed": "closed"}


class DamagedLineError(ValueError):
    """A line that is not a change. The message says why."""


class NewerFormatError(CubError):
    """A later release wrote it."""


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


_decode = json.JSONDecoder(parse_constant=_refuse_constant).decode


def new_file_name(at: str) -> str:
    """A name that no other branch will choose, in a folder for the month."""
    compact = at.replace("-", "").replace(":", "")
    return f"{at[:7]}/{compact}-{os.urandom(6).hex()}{SUFFIX}"


def encode(changes: Iterable[Change]) -> bytes:
    return b"".join(map(_line, changes))


def _line(change: Change) -> bytes:
    # A lone surrogate has no UTF-8 form; the backslash form is also JSON's escape for it.
    text = json.dumps(change, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="backslashreplace") + b"\n"


def lines_of(data: Iterable[bytes]) -> Iterator[tuple[int, int, bytes]]:
    """The number, byte offset and content of each line that is not blank."""
    offset = 0
    for number, line in enumerate(data, 1):
        if line.strip():
            yield number, offset, line
        offset += len(line)


def parse(line: bytes, where: str) -> Change:
    try:
        change = _decode(line.decode().removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        conflict = line.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"))
        raise DamagedLineError("a conflict marker" if conflict else "not valid JSON") from None
    if not isinstance(change, dict) or type(change.get("v")) is not int:
        raise DamagedLineError("not a cub record")
    if change["v"] > FORMAT:
        raise NewerFormatError(
            f"{where} is in format version {change['v']}, and this cub reads up to {FORMAT}. "
            "Upgrade cub to a newer release; nothing was changed."
        )
    if fault := find_fault(change):
        raise DamagedLineError(f"invalid {fault}")
    return change


def intact(lines: Iterable[bytes], where: str) -> list[Change]:
    found = []
    for line in lines:
        with suppress(DamagedLineError):
            found.append(parse(line, where))
    return found


def find_fault(change: Change) -> str | None:
    """The first key of a change that holds what it may not."""
    clock = change.get("clock")
    head = {
        "kind": change.get("kind") in (TASK, ENTRY),
        "id": is_id(change.get("id")),
        "clock": type(clock) is int and 0 <= clock < MAX_CLOCK,
        "op": isinstance(change.get("op"), str),
    }
    if not all(head.values()):
        return next(key for key, valid in head.items() if not valid)
    for part in ("set", "add", "remove", "base"):
        fields = change.get(part, {})
        if not isinstance(fields, dict):
            return part
        for key, value in fields.items():
            if not fits(key, value) or (part in ("add", "remove") and key not in LIST_FIELDS):
                return str(key) or part
    return None


def fits(key: str, value: Any) -> bool:
    """Whether a field can hold the value. Fields that this release does not know hold anything."""
    if key in _TYPES and type(value) not in _TYPES[key]:
        return False
    if key in LIST_FIELDS:
        return all(type(item) is str for item in value)
    return not (key == "status" and value not in STATUSES) and not (
        key == "priority" and value not in PRIORITIES
    )


def event_of(change: Change) -> Fields | None:
    """What a change of status means to other branches. An import only reports another tracker."""
    assigned = change.get("set", {})
    if (
        "source" in change
        or change["op"] == DONE
        or not ("status" in assigned or assigned.get("deleted"))
    ):
        return None
    state = "deleted" if assigned.get("deleted") else _STATES.get(assigned["status"], "freed")
    return {
        "state": state,
        "assignee": assigned.get("assignee"),
        "at": str(change.get("at")),
        "clock": change["clock"],
    }


def settles_status(change: Change) -> bool:
    """Whether an earlier claim, on another branch or on the remote, is over with this change."""
    return change["op"] == DONE or bool(event_of(change) and not change.get(UNCONFIRMED))


def standing_close(changes: Iterable[Change]) -> Change | None:
    """A task's last close, unless it was reopened on purpose since."""
    close = None
    for change in changes:
        if "status" in change.get("set", {}) and change["op"] not in WHILE_UNFINISHED:
            close = change if change["op"] == "close" else None
    return close


def twins_in(changes: Sequence[Change]) -> list[int]:
    """The clocks at which other tasks were created under this one's id, in other clones."""
    return sorted({change["clock"] for change in changes if change["op"] == "create"})[1:]


def birth_of(change: Change) -> object:
    return change["clock"] if change["op"] == "create" else change.get("born")


def _distinct(changes: Sequence[Change]) -> Iterator[Change]:
    """The changes, without what only comes of two branches doing the same."""
    newest = max((c for c in changes if c["op"] == "import"), key=_age, default=None)
    last_update, twins = None, twins_in(changes)
    at_one_clock: list[Change] = []
    for change in changes:
        if at_one_clock and at_one_clock[0].get("clock") != change.get("clock"):
            at_one_clock = []
        if change in at_one_clock or birth_of(change) in twins:  # a line can be in two places
            continue
        at_one_clock.append(change)
        if change["op"] == "import" and change != newest:
            continue
        if change["op"] == "reimport":
            update = [change.get(key) for key in ("source", "set", "add", "remove")]
            if update == last_update:  # it would undo the edits made since the first time
                continue
            last_update = update
        yield change


def _age(change: Change) -> tuple[str, str]:
    return change.get("set", {}).get("updated_at") or "", str(change.get("at"))


def fold(kind: str, changes: Sequence[Change]) -> Fields:
    """A record's fields, from its changes in order. Field by field, the later change wins."""
    fields = dict(DEFAULTS[kind])  # lists are replaced below, never altered, so they can be shared
    fields["done_on"] = fields[UNCONFIRMED] = None
    claimants: list[str] = []
    for change in _distinct(changes) if len(changes) > 1 else changes:
        assigned = change.get("set", {})
        if change.get(UNCONFIRMED) and fields["status"] in _STATES:
            continue
        if "status" in assigned:
            claimants = [] if fields[UNCONFIRMED] else claimants
            fields["defer_until"] = None  # a release without deferral times sets statuses too
            fields["done_on"] = str(change.get("branch")) if change["op"] == DONE else None
            fields[UNCONFIRMED] = change["clock"] if change.get(UNCONFIRMED) else None
        fields.update(assigned)
        for key, items in change.get("remove", {}).items():
            fields[key] = [item for item in fields.get(key, ()) if item not in items]
        for key, items in change.get("add", {}).items():
            present = fields.get(key, [])
            # Notes are a log, in which a line can recur. Two branches may import the same one.
            is_log = key == "notes" and "source" not in change
            new = items if is_log else [i for i in dict.fromkeys(items) if i not in present]
            fields[key] = present + new
        if change["op"] == "claim":
            claimants.append(assigned.get("assignee") or "someone")
        elif "status" in assigned and change["op"] not in ("close", DONE):
            # Only a branch that has not seen a close can claim after it, so those two count too.
            claimants = []
    fields["claimants"] = claimants
    return fields
