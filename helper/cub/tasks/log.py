"""Who changed what, and when."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cub.base.text import folded
from cub.store import changes
from cub.store.changes import Change, fold
from cub.store.records import TASK, Fields
from cub.store.store import Store
from cub.tasks.differences import between

_VERBS = {"create": "created", "import": "imported", "delete": "deleted"}


class Logged(NamedTuple):
    at: str
    by: str | None  # an earlier release did not record it
    id: str
    title: str
    change: str
    note: str | None
    clock: int


def logged(store: Store, ids: Iterable[str], since: str = "", by: str = "") -> list[Logged]:
    """Newest first. A part of a name finds its bearer."""
    found = (each for key in ids for each in _of_task(store.history(TASK, key), since, folded(by)))
    return sorted(found, key=lambda each: (each.at, each.clock), reverse=True)


def _of_task(history: list[Change], since: str, by: str) -> Iterator[Logged]:
    twins = changes.twins_in(history)
    history = [line for line in history if changes.birth_of(line) not in twins]
    closes = {line["clock"] for line in history if line["op"] == "close"}
    lines = [c for c in history if c["op"] != changes.DONE or c["clock"] + 1 not in closes]
    for count, line in enumerate(lines):
        at, author = str(line.get("at", "")), line.get("by") and str(line["by"])
        if at < since or by not in folded(author or ""):
            continue
        old, new = fold(TASK, lines[:count]), fold(TASK, lines[: count + 1])
        notes = new["notes"][len(old["notes"]) :] if line["op"] != "import" else []
        if old != new and (change := _in_words(line, old, new) or "noted" * bool(notes)):
            note = "\n\n".join(notes) or (new["close_reason"] if line["op"] == "close" else None)
            yield Logged(at, author, line["id"], new["title"], change, note, line["clock"])


def _in_words(line: Change, old: Fields, new: Fields) -> str:
    if line["op"] == "close":
        return "cancelled" if new["resolution"] == "cancelled" else "closed"
    if line["op"] == changes.DONE:
        return f"done on {new['done_on']}, awaiting merge"
    if line["op"] == "claim":
        holder = f" for {new['assignee']}" * (new["assignee"] != line.get("by"))
        is_confirmation = old[changes.UNCONFIRMED] == line["clock"] - 1
        return "" if is_confirmation else f"claimed{holder}"
    verb = "deleted" if new.get("deleted") and not old.get("deleted") else _VERBS.get(line["op"])
    return verb or between(old, new | {"notes": old["notes"]})


def authors(store: Store, task_id: str) -> Fields:
    """For `task show`: who began the task, who changed it last, and who wrote each note."""
    history = store.history(TASK, task_id)
    writers = {
        text: {"by": line.get("by"), "at": line.get("at")}
        for line in history
        for text in (*line.get("set", {}).get("notes", ()), *line.get("add", {}).get("notes", ()))
        if "source" not in line
    }
    return {
        "created_by": history[0].get("by") if history[0]["op"] == "create" else None,
        "updated_by": history[-1].get("by") if "source" not in history[-1] else None,
        "signed_notes": [
            {"text": text, "by": None, "at": None} | writers.get(text, {})
            for text in store.tasks[task_id].fields["notes"]
        ],
    }
