"""Choosing tasks by their fields or their words."""

from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

from cub.base.errors import MisuseError, warn
from cub.base.git import user_name
from cub.base.text import folded, one_line
from cub.base.times import Period
from cub.store.records import Task
from cub.store.store import Store
from cub.tasks import values
from cub.tasks.graph import Graph
from cub.tasks.kinds import is_epic
from cub.tasks.passages import passages

Test = Callable[[Task], bool]
EVENTS = ("created", "updated", "closed")


class Filters(NamedTuple):
    """A task must meet all that are given. It needs every label, and any of the other lists."""

    status: Sequence[str] = ()
    type: Sequence[str] = ()
    priority: Sequence[int] = ()
    label: Sequence[str] = ()
    any_label: Sequence[str] = ()
    assignee: Sequence[str] = ()  # an empty name asks for the tasks that have none
    unassigned: bool = False
    mine: bool = False
    parent: str | None = None
    epic: str | None = None
    matching: str | None = None
    not_status: Sequence[str] = ()
    not_type: Sequence[str] = ()
    not_priority: Sequence[int] = ()
    not_label: Sequence[str] = ()
    not_assignee: Sequence[str] = ()
    not_epic: str | None = None
    created_since: Period | None = None
    created_until: Period | None = None
    updated_since: Period | None = None
    updated_until: Period | None = None
    closed_since: Period | None = None
    closed_until: Period | None = None

    def settled(self, store: Store) -> "Filters":
        """With full ids for the names of tasks, and with `mine` and `unassigned` as assignees."""
        named = {key: getattr(self, key) for key in ("parent", "epic", "not_epic")}
        ids: dict[str, Any] = {
            key: _parent(store, text).id for key, text in named.items() if text is not None
        }
        people = [*self.assignee, *[""] * self.unassigned]
        for name in filter(None, [*self.assignee, *self.not_assignee]):
            _warn_if_unknown(name, {each or "" for each in store.tasks.column("assignee").values()})
        if self.mine:
            people.append(user_name(store.project.root))
        return self._replace(assignee=people, unassigned=False, mine=False, **ids)

    @property
    def given(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value or value == ""}

    @property
    def described(self) -> str:
        """What an answer says that it applied."""
        return "; ".join(_described(key, value) for key, value in self.given.items())

    def apply(self, graph: Graph, ids: Iterable[str]) -> list[str]:
        """For settled filters."""
        if not self.given:
            return list(ids)
        found = [graph.tasks[key] for key in ids]
        for key, wanted in self.given.items():
            if key != "matching":
                keep = filterfalse if key.startswith("not_") else filter
                found = list(keep(_test(graph, key.removeprefix("not_"), wanted, key), found))
        return [t.id for t in (found if self.matching is None else search(found, self.matching))]


def _warn_if_unknown(name: str, known: set[str]) -> None:
    """`tom` is not `Tom Baker`, and an empty list would not say so."""
    near = sorted(each for each in known if folded(name) in folded(each))
    if near and name.casefold() not in map(str.casefold, known):
        warn(f"No task is assigned to {one_line(name)}. Did you mean {one_line(near[0])}?")


def _parent(store: Store, text: str) -> Task:
    from cub.tasks.naming import resolve  # most lists name no task

    return resolve(store, text, is_epic)


def _test(graph: Graph, field: str, wanted: Any, key: str) -> Test:
    event, _, edge = field.partition("_")
    if event in EVENTS:
        start, end = (wanted.start, "~") if edge == "since" else ("0", wanted.end)
        return lambda task: start <= (getattr(task, f"{event}_at") or "") < end
    if field == "status":
        return lambda task: any(_is(graph, task, status) for status in wanted)
    if field in ("type", "priority"):
        return lambda task: getattr(task, field) in wanted
    if field == "parent":
        return lambda task: wanted in task.parents
    if field == "epic":
        inside = {*graph.descendants(wanted), *([wanted] if key == "not_epic" else [])}
        return lambda task: task.id in inside
    texts = {text.casefold() for text in wanted}
    if field == "assignee":
        return lambda task: (task.assignee or "").casefold() in texts
    if key == "label":
        return lambda task: texts.issubset(map(str.casefold, task.labels))
    return lambda task: not texts.isdisjoint(map(str.casefold, task.labels))


def _described(key: str, value: Any) -> str:
    name = key.replace("_", " ").replace("any label", "label")
    if isinstance(value, Period):
        return f"{name} {value.said}"
    if isinstance(value, str):
        return f"{name} {value}"
    shown = [f"P{each}" if isinstance(each, int) else each or "nobody" for each in value]
    return f"{name} {(' and ' if key == 'label' else ' or ').join(shown)}"


def _is(graph: Graph, task: Task, status: str) -> bool:
    if status == "ready":
        return graph.state[task.id] == "ready"
    if status == "waiting":
        return graph.state[task.id] == "blocked"
    if status in values.CANCELLED:
        return task.resolution == "cancelled"
    return task.status == values.status(status)


def search(tasks: Iterable[Task], query: str) -> list[Task]:
    """The tasks that hold every word of the query, those with all in the id or title first."""
    words = query.casefold().split()
    if not words:
        raise MisuseError("The search text is empty. Give a word to look for.")
    in_title, elsewhere = [], []
    for task in tasks:
        head = f"{task.id} {task.title}".casefold()
        if all(word in head for word in words):
            in_title.append(task)
        elif (body := _text_of(task)) and all(word in head or word in body for word in words):
            elsewhere.append(task)
    return in_title + elsewhere


def _text_of(task: Task) -> str:
    fields = task.fields
    texts = [fields["description"], *task.labels, *fields["acceptance_criteria"], *fields["notes"]]
    texts += [fields["close_reason"], *passages(fields["extra"]).values()]
    return "\n".join(str(text) for text in texts if text).casefold()
