"""Choosing several tasks for one change: by their ids, or by filters and a yes to what follows.

The filters are one value, `--where`, since `--label` and the like are new values in `task update`.
"""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import click

from cub.base.errors import CubError, MisuseError, notices_to
from cub.base.result import Result, View, pieces
from cub.ops.context import Context
from cub.ops.filter_options import status_filter, with_filters
from cub.ops.parser import gathered
from cub.ops.task_options import complete_id, named
from cub.sharing.claiming import take
from cub.store.edit import Edit, editing
from cub.store.records import Task
from cub.store.store import Store, load
from cub.tasks.differences import differences
from cub.tasks.filters import Filters, Test
from cub.tasks.graph import Graph

EXAMPLE = "--where '--label ui --status open'"
QUESTION_LENGTH = 100
Changer = Callable[[Edit, list[Task]], list[Task]]  # it returns those that it changed


class TaskChoice(NamedTuple):
    task_ids: tuple[str, ...]
    where: Filters | None
    yes: bool

    @property
    def may_be_finished(self) -> bool:
        """Whether the filters ask for a status or a time of closing."""
        given = self.where.given if self.where else {}
        return any(key == "status" or key.startswith("closed_") for key in given)


def _filters(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Filters | None:
    if not texts:
        return None
    options = status_filter(with_filters(lambda: None)).__click_params__
    try:
        words = shlex.split(" ".join(texts))
        line = click.Command("", params=options, add_help_option=False).make_context("", [*words])
    except (ValueError, click.UsageError) as error:
        cause = error.format_message() if isinstance(error, click.UsageError) else str(error)
        raise click.BadParameter(f"{cause.rstrip('.')}. Quote filters so: {EXAMPLE}.") from error
    filters = Filters(**line.params)
    # A list passes over an empty filter. Here an unset variable would widen a change.
    if not filters.given or any(re.fullmatch(r"(--[\w-]+=)?[\s,]*", w) for w in [*texts, *words]):
        raise click.BadParameter(f"A filter is empty. Give them so: {EXAMPLE}.")
    return filters


with_selection = gathered(
    "chosen",
    TaskChoice,
    click.argument("task_ids", nargs=-1, metavar="[ID...]", shell_complete=complete_id),
    click.option(
        "--where",
        multiple=True,
        callback=_filters,
        metavar="FILTERS",
        help="In place of ids, filters of `task list` as one text: '--label ui -p 3-4'.",
    ),
    click.option("-y", "--yes", is_flag=True, help="Apply the change that the filters showed."),
)


class Changed(NamedTuple):
    before: Graph
    after: Graph
    ids: list[str]


def change_all(
    cx: Context, chosen: TaskChoice, fits: Test | None, change: Changer, is_claim: bool = False
) -> Changed:
    """All or none. `fits` settles a name that several tasks have, and narrows the filters."""
    if bool(chosen.task_ids) == (chosen.where is not None):
        raise MisuseError(f"Give task ids or filters, one of the two. Quote filters so: {EXAMPLE}.")
    agreed = _agreed(cx, chosen.where, fits, change) if chosen.where and not chosen.yes else None

    def stage(edit: Edit, *_: object) -> Changed:
        store, before = edit.store, Graph(edit.store.tasks)
        if chosen.where:
            tasks = _matching(store, chosen.where.settled(store), fits)
        else:
            tasks = list({t.id: t for t in _named(store, chosen.task_ids, fits)}.values())
        if agreed and agreed != {task.id for task in tasks}:
            raise CubError("Other tasks match the filters now, so nothing was changed. Try again.")
        ids = [task.id for task in change(edit, tasks)]
        return Changed(before, Graph(store.tasks), ids)

    if is_claim:
        return take(cx.project, stage)
    with editing(cx.project) as edit:
        return stage(edit)


def _agreed(cx: Context, filters: Filters, fits: Test | None, change: Changer) -> set[str]:
    """Try the change without storing it, and ask. No lock is held while the user thinks."""
    edit = Edit(load(cx.project))
    filters = filters.settled(edit.store)
    tasks = _matching(edit.store, filters, fits)
    values = {"filters": filters.described, "matched": len(tasks)}
    values["is_all"] = len(tasks) == len(list(filter(fits, edit.store.tasks.values())))
    with notices_to(lambda _: None):  # they speak of what has happened
        change(edit, tasks)
    preview = Result("task_preview", differences(edit), values, whole=cx.whole, command="preview")
    view: View = "agent" if cx.user.view == "agent" else "people"
    shown = "\n".join(pieces(preview, view, reserve=QUESTION_LENGTH))
    cx.confirm(f"{shown}\n\nApply that?")
    return {task.id for task in tasks}


def _matching(store: Store, filters: Filters, fits: Test | None) -> list[Task]:
    found = [store.tasks[key] for key in filters.apply(Graph(store.tasks), store.tasks)]
    if not (tasks := list(filter(fits, found))):
        left = f", but for {len(found)} whose status rules them out" if found else ""
        raise CubError(f"No task matches ({filters.described}){left}. Nothing was changed.")
    return tasks


def _named(store: Store, texts: tuple[str, ...], fits: Test | None) -> list[Task]:
    """Words without quotes are one name: `close cart total` must not close two tasks."""
    if len(texts) > 1 and all(text.isalpha() and text not in store.tasks for text in texts):
        with suppress(CubError):
            return [store.resolve(text) for text in texts]
        return [named(store, " ".join(texts), fits)]
    is_name = [" " in text.strip() or len(texts) == 1 for text in texts]
    return [
        named(store, text, fits) if by_words else store.resolve(text)
        for text, by_words in zip(texts, is_name, strict=True)
    ]
