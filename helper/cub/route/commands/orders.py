"""From what a frame found to the command line of a change."""

import re
from collections.abc import Sequence

from cub.route.commands import guard
from cub.route.commands.frames import Mention
from cub.route.commands.known import Knowledge
from cub.route.commands.task_names import TASK_SLOTS
from cub.store.records import PRIORITIES
from cub.tasks.kinds import is_claimed

Order = tuple[list[str], str]  # the arguments, and what stands in the way of being sure of them

_SWITCHES = (
    "--cancel",
    "--next",
    "--full",
    "--mermaid",
    "--closed",
    "--background",
    "--dry-run",
    "--once",
)
_SAYS_NOTHING = r"(please|thanks?( you)?|done|complete\w*|finished|closed|(\w+ ){1,2}it( out)?)\W*"
_DISMISSING = r"(?i)\bcancell?ed\W*$|won.?t ?(fix|do)|(not|no longer) needed"


def last(text: str) -> list[str]:
    """Free text as the last argument, where it cannot pass for an option."""
    return ["--", text] if text.startswith("-") else [text]


def options(found: Sequence[Mention]) -> list[str]:
    pairs = dict.fromkeys((each.key, each.value) for each in found if each.key.startswith("-"))
    return [word for key, value in pairs for word in ([key] if key in _SWITCHES else [key, value])]


def value_of(found: Sequence[Mention], *keys: str) -> str:
    return next((each.value for each in found if each.key in keys), "")


def line_of(command: str, found: Sequence[Mention], known: Knowledge) -> Order:
    """No arguments at all, when the request does not say which task."""
    targets = [each for each in found if each.key in {*TASK_SLOTS, "mine"}]
    ids = list(
        dict.fromkeys(each.value for each in sorted(targets, key=lambda m: m.key == "other"))
    )
    if "" in ids:
        return [], ""
    if command.startswith("task dep"):
        return _dependency(command, targets, known, any(m.key == "either" for m in found))
    if command == "task note":
        return ["task", "note", ids[0], *last(value_of(found, "note"))], ""
    found, doubt = _with_reason(command, found)
    task = known.tasks().get(ids[0]) if ids and command in ("task release", "task update") else None
    if task and command == "task release" and not is_claimed(task) and task.assignee:
        command, found = "task update", [*found, Mention("", key="--assignee")]
        found = [m._replace(key="--notes") if m.key == "-r" else m for m in found]
    if task and value_of(found, "owner") not in ("", task.assignee):
        doubt = f"{task.id} is not assigned to {value_of(found, 'owner')}"
    if (step := {"up": -1, "down": 1}.get(value_of(found, "--priority"))) is not None:
        if not task:
            return [], ""
        level = min(max(task.priority + step, PRIORITIES[0]), PRIORITIES[-1])
        found = [m._replace(value=str(level)) if m.key == "--priority" else m for m in found]
    if command == "task delete" and targets[0].tasks:
        doubt = "only an id is enough to delete a task"
    return [*command.split(), *ids, *options(found)], doubt or one_level(found)


def one_level(found: Sequence[Mention]) -> str:
    levels = {each.value for each in found if each.key == "--priority"}
    return "it gives more than one priority" if len("".join(levels)) > 1 else ""


def _with_reason(command: str, found: Sequence[Mention]) -> tuple[list[Mention], str]:
    reason, others = value_of(found, "-r"), [each for each in found if each.key != "-r"]
    if not reason or re.fullmatch(_SAYS_NOTHING, reason, re.IGNORECASE):
        return others, ""
    doubt = guard.doubt_of_reason(reason, any(each.key == "aside" for each in found))
    dismissed = command == "task close" and re.search(_DISMISSING, reason)
    return [
        Mention(reason, key="-r"),
        *others,
        *[Mention("", key="--cancel")] * bool(dismissed),
    ], doubt


def _dependency(command: str, targets: list[Mention], known: Knowledge, either: bool) -> Order:
    waiter, other = sorted(targets, key=lambda each: each.key == "other")
    pair = waiter.value, other.value
    if command == "task dep remove":  # the link that exists settles its direction
        tasks = known.tasks()
        ones, others = ([t.id for t in each.tasks] or [each.value] for each in (waiter, other))
        pairs = [(one, two) for one in ones for two in others]
        pairs += [(two, one) for one, two in pairs if either]
        pair = next((p for p in pairs if p[0] in tasks and p[1] in tasks[p[0]].depends_on), pair)
    return [*command.split(), *pair], "it names one task twice" if pair[0] == pair[1] else ""
