"""From what a frame found to the command line of a change."""

import re
from collections.abc import Sequence

from cub.match.words import terms
from cub.route.commands import guard
from cub.route.commands.frames import Mention
from cub.route.commands.known import Knowledge
from cub.route.commands.task_names import TASK_SLOTS
from cub.route.ids import mask_ids
from cub.store.records import PRIORITIES
from cub.tasks.kinds import is_claimed, is_unfinished
from cub.tasks.naming import title_words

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
_NO_TITLE = r"(?i)(this|that|it|them)( (one|too|later|tomorrow|if|when|once|after)\b|$)"
_WAITS = (
    r"(?:(?:which|that) )?(?:depends on|depending on|blocked by|waits (?:on|for)|comes after|after)"
)
_LINK = rf"(?i)[\s,(]+{_WAITS} (?!.*\b{_WAITS} )([^()]+?)\)?$"
_UNREAD_LINK = rf"(?i)\b{_WAITS} (?!#\d|\w+-\w)\w+|\b(assign\w* to|priority|labell?ed|tagged)\b"
# A field in a title, in a form that no frame reads.
_UNREAD_FIELD = (
    r"(?i)\bp[0-4]\b|[,;(] ?(and )?(due|by|for|assign|owner|label|tag|under|in the|after|blocked"
    r"|depend|make it|mark it|put it|give it|it should|it.?s|where|what)|\b(label|tag) \w+$|"
    r"\bpriority \w+$|\b(task|ticket|issue):|"
    r"^an? (task|ticket)\b|\b(once|when) .* (done|finished|lands|ships)$|"
    r"\b(that|which) (blocks|depends|waits)|\bwith (these |the )?(sub-?)?tasks\b|"
    r"\b(high|low|top).priority\b|\bepic$"
)


def last(text: str) -> list[str]:
    """Free text as the last argument, where it cannot pass for an option."""
    return ["--", text] if text.startswith("-") else [text]


def options(found: Sequence[Mention]) -> list[str]:
    pairs = dict.fromkeys((each.key, each.value) for each in found if each.key.startswith("-"))
    return [word for key, value in pairs for word in ([key] if key in _SWITCHES else [key, value])]


def _value(found: Sequence[Mention], *keys: str) -> str:
    return next((each.value for each in found if each.key in keys), "")


def line_of(command: str, found: Sequence[Mention], known: Knowledge) -> Order:
    """No arguments at all, when the request does not say which task."""
    if command == "task create":
        return _create(found, known)
    targets = [each for each in found if each.key in {*TASK_SLOTS, "mine"}]
    ids = list(
        dict.fromkeys(each.value for each in sorted(targets, key=lambda m: m.key == "other"))
    )
    if "" in ids:
        return [], ""
    if command.startswith("task dep"):
        return _dependency(command, targets, known, any(m.key == "either" for m in found))
    if command == "task note":
        return ["task", "note", ids[0], *last(_value(found, "note").removesuffix("?"))], ""
    found, doubt = _with_reason(command, found)
    task = known.tasks().get(ids[0]) if ids and command in ("task release", "task update") else None
    if task and command == "task release" and not is_claimed(task) and task.assignee:
        command, found = "task update", [*found, Mention("", key="--assignee")]
        found = [m._replace(key="--notes") if m.key == "-r" else m for m in found]
    if task and _value(found, "owner") not in ("", task.assignee):
        doubt = f"{task.id} is not assigned to {_value(found, 'owner')}"
    if (step := {"up": -1, "down": 1}.get(_value(found, "--priority"))) is not None:
        if not task:
            return [], ""
        level = min(max(task.priority + step, PRIORITIES[0]), PRIORITIES[-1])
        found = [m._replace(value=str(level)) if m.key == "--priority" else m for m in found]
    if command == "task delete" and targets[0].tasks:
        doubt = "only an id is enough to delete a task"
    return [*command.split(), *ids, *options(found)], doubt or _one_level(found)


def _one_level(found: Sequence[Mention]) -> str:
    levels = {each.value for each in found if each.key == "--priority"}
    return "it gives more than one priority" if len("".join(levels)) > 1 else ""


def _with_reason(command: str, found: Sequence[Mention]) -> tuple[list[Mention], str]:
    reason, others = _value(found, "-r"), [each for each in found if each.key != "-r"]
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


def _create(found: Sequence[Mention], known: Knowledge) -> Order:
    found = [Mention(known.user(), key="--assignee") if m.key == "--mine" else m for m in found]
    types = [each for each in found if each.key == "--type"]
    rank = ["--type", "--priority"]
    found = sorted(found, key=lambda m: rank.index(m.key) if m.key in rank else len(rank))
    line = ["task", "create", *options([each for each in found if each not in types[:-1]])]
    if not (title := _value(found, "title", "quote")):
        at = line.index("--many") + 1
        lines = _linked(line[at].split("\n"), known)
        unread = next(filter(None, (re.search(_UNREAD_LINK, each) for each in lines)), None)
        line[at] = "\n".join(lines)
        return line, f"{unread[0]!r} may not belong in a title" if unread else ""
    if not any(
        each.key == "quote" or each.end == each.start + 1 for each in found if each.value == title
    ):
        title = title.rstrip(" ,;?.(")
    unread = re.search(_UNREAD_FIELD, title)
    doubts = {
        "it gives no title": re.match(_NO_TITLE, title),
        "its title names a task": mask_ids(title)[1],
        "it may be filed already": known.names.duplicates(title),
        f"{unread and unread[0].strip(',;( ')!r} may not belong in the title": unread,
    }
    doubt = next((text for text, holds in doubts.items() if holds), "")
    return [*line, *last(title)], doubt or _one_level(found)


def _linked(lines: list[str], known: Knowledge) -> list[str]:
    """A list's lines, with each link as `task create --many` reads it: `after #1`, or an id."""
    from cub.tasks.filing import BULLET

    titles: list[str] = []
    written = []
    for line in lines:
        title, others = re.sub(BULLET, "", line), []
        if titles and (then := re.match(r"(?i)(and )?(then|after that),? ", title)):
            title, others = title[then.end() :], [f"#{len(titles)}"]
        if link := re.search(_LINK, title):
            named = [_earlier(words, titles, known) for words in re.split(" and |, ", link[1])]
            if all(named):
                title, others = title[: link.start()], others + named
        if head := re.match(r"(?i)(p[0-4])? ?(bug|chore|feature|epic|task)?: +", title):
            title = " ".join(
                filter(None, [title[head.end() :], head[1], head[2] and f"type:{head[2].lower()}"])
            )
        titles.append(title)
        written.append(f"{title} after {', '.join(dict.fromkeys(others))}" if others else title)
    return written


def _earlier(said: str, titles: list[str], known: Knowledge) -> str:
    words = [word for word in title_words(said) if word not in ("the", "one", "task")]
    places = {"first": 1, "second": 2, "third": 3, **{str(n): n for n in range(1, len(titles) + 1)}}
    places |= dict.fromkeys(("that", "it", "previous", "last"), len(titles))
    holders = [
        n for n, title in enumerate(titles, 1) if {*terms(title)} >= {*terms(" ".join(words))}
    ]
    if place := places.get(" ".join(words)) or (words and len(holders) == 1 and holders[0]):
        return f"#{place}"
    named = known.names.find(title_words(said), is_unfinished).tasks if words[1:] else []
    return said if said in known.tasks() else named[0].id if len(named) == 1 else ""
