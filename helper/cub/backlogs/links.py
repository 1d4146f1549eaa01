"""Links under the keys that people give them, and a word on whatever else looks like one."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Set
from itertools import product
from typing import NamedTuple

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.base.text import one_line
from cub.store.records import Fields
from cub.tasks import values

# From a task, and what it calls another, to that one's id.
Resolver = Callable[[str, object], object]

NOT_KEPT = "looks like a link or a state, and was not taken as one."
_KEYS = re.compile(
    r"(?P<depends_on>dep(?:s|ends|endson|endenc(?:y|ies))|blocked(?:by|on)|blockers|requires|needs"
    r"|prereq(?:uisite)?s|after|wait(?:s|ing)?(?:on|for))|(?P<blocks>block(?:s|ing)|dependents)"
    r"|(?P<parents>parent(?:task)?(?:id)?)|(?P<children>children|subissues)"
)
_REVERSED = {"blocks": "depends_on", "children": "parents"}
_OF_WORK = {"priority", "assignee", "depends_on", "dependsOn", "acceptance_criteria"}
_STATE_OR_LINK = re.compile(
    r"(?i)stat[eu]|(?:done|complete|closed|finished|resol|archived)(?!.*(?:at|date|by)$)"
    r"|column|stage|dep(?:end|s$)|block|requires|parent|child|sub.?(?:task|issue)"
)
_SUSPECT_KEY = re.compile(
    r"(?i)skip|cancel|defer|wait|prereq|predecessor|progress$|^(?:passe|before|epic)"
)
_HARMLESS_KEY = re.compile(
    r"(?i)^(?:source_|previous|is_?sub|recommended)|(?:count|reason|notes|_at)$"
)
_CLAUSE = r"(?:(?!\b(?:but|see)\b|\. ).)*"
# A `sure` cue is one whatever follows it. The others are everyday words, unless an id follows.
_SUSPECT_LINE = re.compile(
    r"(?im)(?P<sure>(?:^|[(\[|\u2014])[^\w\n]{0,9}(?:depends(?: on)?\b|waiting (?:on|for)\b|(?:deps"
    r"|dependenc(?:y|ies)|prerequisites?|requires|blocks|parent|status)(?=\**[:\n]))|~~\w"
    r"|\bblocked (?:by|on)\b|(?-i:\b(?:BLOCKED|SKIPPED|CANCELL?ED|ON HOLD)\b))"
    rf"\W*(?P<what>{_CLAUSE})|\b(?<!not )(?<!n't )(?:depends? on|requires|needs|blocks|after"
    r"|wait\w* (?:on|for))(?= \W?(?:#|(?:task|issue|story|ticket)s? |[a-z]+[-\d]))"
    rf"(?P<whom>{_CLAUSE})"
)
_NOTHING = ("none", "no", "nothing", "n")  # the last is of "n/a"


class StatedLink(NamedTuple):
    task: str
    kind: str  # a group of `_KEYS`
    other: str


def take_links(
    backlog: Backlog, resolve: Resolver = lambda _, name: name, but: Container[str] = ()
) -> None:
    """Make links of what is left in each task's `extra`, but for keys that its reader knows."""
    found = [
        link
        for task_id, fields in backlog.tasks.items()
        for key in list(fields["extra"])
        if key not in but
        for link in _links_under(backlog, task_id, key, resolve)
    ]
    ends: dict[tuple[str, str], list[str]] = defaultdict(list)
    for task_id, kind, other in sorted(found, key=lambda link: link.kind in _REVERSED):
        if kind not in _REVERSED:
            ends[task_id, kind].append(other)
        elif other in backlog.tasks:
            ends[other, _REVERSED[kind]].append(task_id)
        elif backlog.tasks[task_id]["status"] != "closed":
            backlog.remark(task_id, f"does not hold {other}, which is not in the file.")
    for (task_id, kind), others in ends.items():
        backlog.tasks[task_id][kind] = list(dict.fromkeys(backlog.tasks[task_id][kind] + others))
    name_stray_lines(backlog)


def is_plain(record: Fields, known: Set[str]) -> bool:
    """Whether a record is ours, bar a few keys of its maker's that hide no state and no link."""
    # `children` may hold whole tasks, which would be lost.
    foreign = [key for key in record.keys() - known if kind_of(key) in (None, "children")]
    is_task = values.status(record["status"]) if "status" in record else record.keys() & _OF_WORK
    hides = any(map(_STATE_OR_LINK.search, foreign))
    return not foreign or bool(is_task and 2 * len(foreign) < len(record) and not hides)


def kind_of(key: str) -> str | None:
    found = _KEYS.fullmatch(re.sub(r"[\W_]", "", key.lower()))
    return found.lastgroup if found else None


def _links_under(backlog: Backlog, task_id: str, key: str, resolve: Resolver) -> list[StatedLink]:
    fields, kind, found = backlog.tasks[task_id], kind_of(key), []
    value = fields["extra"][key]
    if kind == "parents" and fields["parents"]:  # the file's nesting has said so already
        return []
    if not kind or isinstance(value, bool):
        if value and (kind or _is_suspect(key, value)) and fields["status"] != "closed":
            backlog.remark(f"The key {key[:40]!r} of {task_id}", NOT_KEPT)
        return []
    names = _names(value)
    for name in names:
        with backlog.reading(f"a link of {task_id}"):
            other = resolve(task_id, name)
            other = other.get("id", other) if isinstance(other, dict) else other
            found.append(StatedLink(task_id, kind, take.identifier(other)))
    if kind not in _REVERSED and len(found) == len(names):
        del fields["extra"][key]
    return found


def _names(value: object) -> list[object]:
    """The value is one name or record, a list of them, or GitHub's page of `nodes`."""
    if isinstance(value, str):
        return [name for name in value.split(",") if name.strip().lower() not in ("", "none")]
    return take.as_list((value.get("nodes", value) or None) if isinstance(value, dict) else value)


def _is_suspect(key: str, value: object) -> bool:
    if isinstance(value, dict) and any(kind_of(inner) and value[inner] for inner in value):
        return True
    is_like = _STATE_OR_LINK.search(key) or _SUSPECT_KEY.search(key)
    return bool(is_like) and not _HARMLESS_KEY.search(key)


def name_stray_lines(backlog: Backlog) -> None:
    """Those of an unfinished task's text, unless the tasks that they name are linked or done."""
    ids = {name.lower(): key for key in backlog.tasks for name in (key.rpartition("-")[2], key)}
    for task_id, fields in backlog.tasks.items():
        text = "\n".join([fields["description"] or fields["title"], *fields["notes"]])
        for line in _SUSPECT_LINE.finditer(text) if fields["status"] != "closed" else ():
            words = re.findall(r"\w+(?:[-.]\w+)*", (line["what"] or line["whom"] or "").lower())
            names = words + re.findall(r"\bt\d+", " ".join(words))  # the ends of "T1-T3"
            named = {ids[name] for name in names if name in ids} - {task_id}
            is_news = any(_are_unlinked(backlog.tasks, task_id, other) for other in named)
            if is_news or (line["sure"] and not named and "".join(words[:1]) not in _NOTHING):
                backlog.remark(f"{one_line(line[0], 60)!r} in {task_id}", NOT_KEPT)


def _are_unlinked(tasks: dict[str, Fields], one: str, other: str) -> bool:
    pairs = product(((one, other), (other, one)), _REVERSED.values())
    is_linked = any(end in tasks[start][link] for (start, end), link in pairs)
    return tasks[other]["status"] != "closed" and not is_linked
