"""The tasks that the board shows for what was typed after `/`."""

from typing import Any

from cub.base.text import folded
from cub.ops.context import Context
from cub.ops.door import perform
from cub.ops.parser import parse


def found(cx: Context, text: str) -> list[Any]:
    """`@ann` keeps those whose assignee has that in the name, and `@` alone those with none."""
    names = [word[1:] for word in text.split() if word.startswith("@")]
    words = " ".join(word for word in text.split() if not word.startswith("@"))
    tasks = _listed(cx, "search", "--", words) if words else _listed(cx, "list")
    if names:
        return [task for task in tasks if any(_belongs(task, name) for name in names)]
    theirs = [task for task in _listed(cx, "list") if _belongs(task, words)] if words else []
    return list({task.id: task for task in [*theirs, *tasks]}.values())


def _listed(cx: Context, *argv: str) -> list[Any]:
    return list(perform(cx, parse(["task", *argv])).data)


def _belongs(task: Any, name: str) -> bool:
    return folded(name) in folded(task.assignee or "") if name else not task.assignee
