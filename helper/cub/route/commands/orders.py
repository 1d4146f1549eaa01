"""From what a frame found to the command line of a change."""

import re
from collections.abc import Sequence

from cub.route.commands import guard
from cub.route.commands.frames import Mention
from cub.route.commands.known import Knowledge
from cub.route.commands.reading import Reading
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


def value_of(found: Sequence[Mention], key: str) -> str:
    return next((each.value for each in found if each.key == key), "")


def line_of(reading: Reading, known: Knowledge) -> Order:
    """No arguments at all, when the request does not say which task."""
    command, found = reading.command, reading.found
    targets = [each for each in found if each.key in {*TASK_SLOTS, "mine"}]
    targets.sort(key=lambda each: each.key == "other")
    ids = list(dict.fromkeys(each.value for each in targets))
    if "" in ids:
        return [], ""
    if command.startswith("task dep"):
        return _dependency(command, targets, known, reading.has("either"))
    if command == "task note":
        return ["task", "note", ids[0], *last(value_of(found, "note"))], ""
    found, doubt = _with_reason(reading)
    is_of_one = len(ids) == 1 and command in ("task release", "task update")
    task = known.tasks.get(ids[0]) if is_of_one else None
    if task and command == "task release" and not is_claimed(task) and task.assignee:
        command, found = "task update", [*found, Mention("", key="--assignee")]
        found = [m._replace(key="--notes") if m.key == "-r" else m for m in found]
    if task and value_of(found, "owner") not in ("", task.assignee):
        doubt = f"{task.id} is not assigned to {value_of(found, 'owner')}"
    elif ids[1:] and value_of(found, "owner"):
        doubt = "it does not check whose each task is"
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


def _with_reason(reading: Reading) -> tuple[list[Mention], str]:
    reason = value_of(reading.found, "-r")
    others = [each for each in reading.found if each.key != "-r"]
    if not reason or re.fullmatch(_SAYS_NOTHING, reason, re.IGNORECASE):
        return others, ""
    if reading.command == "task close" and re.search(_DISMISSING, reason):
        others.append(Mention("", key="--cancel"))
    return [Mention(reason, key="-r"), *others], guard.doubt_of_reason(reason, reading.has("aside"))


def _dependency(command: str, targets: list[Mention], known: Knowledge, either: bool) -> Order:
    waiter, other = targets
    pair = waiter.value, other.value
    if command == "task dep remove":  # the link that exists settles its direction
        tasks = known.tasks
        ones, others = ([t.id for t in each.tasks] or [each.value] for each in (waiter, other))
        pairs = [(one, two) for one in ones for two in others]
        pairs += [(two, one) for one, two in pairs if either]
        pair = next((p for p in pairs if p[0] in tasks and p[1] in tasks[p[0]].depends_on), pair)
    return [*command.split(), *pair], "it names one task twice" if pair[0] == pair[1] else ""
