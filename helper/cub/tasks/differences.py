"""What an edit changes, in words. An edit that is never stored makes it a preview."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cub.base.text import first_few
from cub.store.changes import fold
from cub.store.edit import Edit
from cub.store.records import TASK, TASK_FIELDS, Fields

_WORDS = ("status", "resolution", "priority", "type", "assignee", "defer_until")
_LISTS = ("labels", "parents", "depends_on")
_TEXTS = ("title", "description", "acceptance_criteria", "notes")


class Difference(NamedTuple):
    id: str
    title: str  # as it was
    change: str


def differences(edit: Edit, names: Mapping[str, str] = {}) -> list[Difference]:
    """For each task that was there before, and is not the same now. `names` stand for new ids."""
    store, found = edit.store, []
    for key in dict.fromkeys(change["id"] for change in edit.changes if change["kind"] == TASK):
        history = store.history(TASK, key)
        if stored := [change for change in history if change not in store.staged[TASK, key]]:
            old, new = fold(TASK, stored), fold(TASK, history)
            new["depends_on"] = [names.get(other, other) for other in new["depends_on"]]
            if change := between(old, new):
                found.append(Difference(key, old["title"], change))
    return found


def between(old: Fields, new: Fields) -> str:
    return "; ".join(filter(None, (_said(name, old[name], new[name]) for name in TASK_FIELDS)))


def _said(field: str, old: Any, new: Any) -> str:
    name = field.replace("_", " ")
    if old == new or field not in (*_WORDS, *_LISTS, *_TEXTS):
        return ""
    if field == "resolution":  # the status says the rest
        return "cancelled" if new == "cancelled" else ""
    if field in _LISTS:
        signed = [f"+{x}" for x in new if x not in old] + [f"-{x}" for x in old if x not in new]
        return f"{name} {first_few(signed, joint=' ')}"
    if field in _TEXTS:
        return f"new {name}"
    return f"{name} {new}" if old is None else f"{name} {old} → {'none' if new is None else new}"
