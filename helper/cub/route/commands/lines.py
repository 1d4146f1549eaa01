"""The command line for a choice, from the request's words, and which of them it leaves out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cub.base.commands import COMMANDS, flags_of
from cub.match.words import STOP_WORDS
from cub.route.commands import listing, orders
from cub.route.commands.choices import choice_of
from cub.route.commands.frames import Mention, frames
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading
from cub.route.commands.task_names import BY_ID, TASK_SLOTS
from cub.route.commands.tokens import Token
from cub.tasks.naming import title_words

LISTS = ("task.list", "task.ready", "task.blocked")
TAKES_ONE_ID = ("task.claim", "task.close", "task.reopen", "task.release", "task.delete")
_FIXED = {
    "agents": ["agents", "list"],
    "briefs": ["briefs", "list"],
    "help": ["--help"],
    "none": [],
}
# Among words that no frame reads, these are seldom filters: `what's left of the budget`.
_IDIOMS = ("--status", "--not-status", "--matching", "--mine", "--not-assignee")
_KINDS = ("bug", "feature", "chore", "unassigned", "label", "tag", "epic")
_NARROWS = ("--label", "--assignee", "--epic", "--type", "--unassigned", "--matching")


class Proposal(NamedTuple):
    argv: list[str]  # empty when there is nothing to run, or the request lacks a task or a title
    left: Sequence[Token] = ()
    doubt: str = ""
    is_framed: bool = False  # a frame read it, and not the matcher alone


def proposal(choice: str, reader: RequestReader, reading: Reading | None) -> Proposal:
    """`reading` is the best of all frames, which may be another command's."""
    if choice in _FIXED:
        return Proposal(_FIXED[choice])
    if choice == "work":
        return Proposal(["briefs", "match", *orders.last(reader.text)])
    task = _subject(reader, reading)
    if choice in _BUILDERS:
        return _BUILDERS[choice](reader, reading, task)
    if choice in LISTS:
        return _list(choice, reader, reading, task)
    if choice.startswith("task."):
        return _change(choice, reader, reading, task)
    if reading and choice_of(reading.command) == choice:
        return Proposal(reading.command.split(), reading.left, reading.doubt, is_framed=True)
    return Proposal(choice.split("."))


def _subject(reader: RequestReader, reading: Reading | None) -> Mention | None:
    """The task that a request is about."""
    named = (m for m in (reading.found if reading else ()) if m.key in TASK_SLOTS and m.value)
    by_id = (Mention(task_id, at, at + 1) for at, task_id in reader.ids.items())
    return next(named, None) or next(by_id, None)


def _other_ids(reader: RequestReader, argv: Sequence[str]) -> str:
    used = {word.strip(",.()") for argument in argv for word in argument.split()}
    left = [task_id for task_id in reader.ids.values() if task_id not in used]
    return f"the command leaves out {left[0]}" if left else ""


def _change(
    choice: str, reader: RequestReader, reading: Reading | None, task: Mention | None
) -> Proposal:
    names = [name for name in frames().rules if name in COMMANDS and choice_of(name) == choice]
    own = [reading] if reading and reading.command in names else map(reader.read, names)
    best = min(filter(None, own), key=lambda each: each.cost, default=None)
    if best and (best is reading or not task or choice not in TAKES_ONE_ID or best.is_whole):
        argv, doubt = _order(best, reader)
        if argv or not task:
            return Proposal(argv, best.left, best.doubt or doubt or _other_ids(reader, argv), True)
    if not task or choice not in TAKES_ONE_ID:
        return Proposal([])
    argv = [*choice.split("."), task.value]
    doubt = task.doubt or _other_ids(reader, argv)
    return Proposal(argv, doubt=doubt or ("it is not plainly an order" if task.tasks else ""))


def _order(reading: Reading, reader: RequestReader) -> orders.Order:
    if reading.command != "task create":
        return orders.line_of(reading.command, reading.found, reader.known)
    from cub.route.commands.new_tasks import creation  # its imports would slow every question

    return creation(reading.found, reader.known)


def _show(reader: RequestReader, reading: Reading | None, task: Mention | None) -> Proposal:
    if not task:
        return Proposal([])
    own = reading if reading and reading.command == "task show" else None
    argv = ["task", "show", task.value, *orders.options(own.found if own else ())]
    left = reading.left if reading else reader.tokens
    if not task.tasks:  # an id leaves no doubt what it is about, but it may ask for advice
        left = [token for token in left if token.word in ("should", "happens")]
    odd = [token.raw for token in left if token.typed not in STOP_WORDS]
    doubt = task.doubt or (f"the command leaves out {odd[0][:40]!r}" if odd else "")
    return Proposal(argv, left, doubt or _other_ids(reader, argv))


def _list(
    choice: str, reader: RequestReader, reading: Reading | None, task: Mention | None
) -> Proposal:
    listed = reader.read("task list")
    is_epic = task and task.value in reader.known.epics.tasks
    is_inside = listed and any(token.word in ("in", "under", "epic") for token in reader.tokens)
    if task and not is_epic and (task.tasks or (choice == "task.blocked" and not is_inside)):
        return _show(reader, reading, task)  # it lists what that one task waits on
    if not listed:
        return Proposal(choice.split("."), reader.tokens)
    flags, doubt = listing.filters_of(listed, reader.known.user)
    left = listed.left
    if task and task.tasks and "--epic" not in flags:
        flags["--epic"], left = [task.value], reading.left if reading else ()
    command = listing.command_for(flags, choice.replace(".", " "))
    if command == "task list" and "--matching" in flags:
        return _found(flags, left, doubt)
    argv = [*command.split(), *listing.arguments(flags, flags_of(command))]
    return Proposal(argv, left, listed.doubt or doubt or _twofold(reader, flags))


def _twofold(reader: RequestReader, flags: listing.Flags) -> str:
    """`billing` may be a label and an epic, and `urgent` a label and a priority."""
    said = {token.word for token in reader.tokens if "--priority" in flags} & {"urgent", "critical"}
    if said and (twins := said & reader.known.labels.keys()):
        return f"{min(twins)!r} is a priority, and a label too"
    if any(token.word.startswith(("label", "tag", "epic")) for token in reader.tokens):
        return ""
    both = (x for x in flags.get("--label", ()) if reader.known.epics.find(title_words(x)).tasks)
    return next((f"{label!r} is a label, and in an epic's title too" for label in both), "")


def _found(flags: listing.Flags, left: Sequence[Token], doubt: str) -> Proposal:
    query = " ".join(flags.pop("--matching"))
    line = listing.arguments(flags, flags_of("task search"))
    return Proposal(["task", "search", *line, *orders.last(query)], left, doubt)


def _search(reader: RequestReader, reading: Reading | None, task: Mention | None) -> Proposal:
    own = reader.read("task search takes")
    flags, doubt = listing.filters_of(own, reader.known.user) if own else ({}, "")
    left = own.left if own else reader.tokens
    if "--matching" in flags:
        return _found(flags, left, doubt)
    words = [token.raw for token in left if token.word not in STOP_WORDS and not token.is_mark]
    if words:
        return _found(flags | {"--matching": words}, (), doubt)
    return _list("task.list", reader, reading, task) if flags else Proposal([])


def _overview(command: str) -> Callable[[RequestReader, Reading | None, Mention | None], Proposal]:
    """`status` and `suggest` take no filter, so a request with one gets the list that does."""

    def build(reader: RequestReader, reading: Reading | None, task: Mention | None) -> Proposal:
        if task and command == "status":  # one epic's progress is in its own view
            return _show(reader, reading, task)
        said = {token.typed for token in reader.tokens if not token.is_mark} - STOP_WORDS
        may_narrow = said - frames().words or any(word.startswith(_KINDS) for word in said)
        listed = reader.read("task list") if may_narrow else None
        if not (listed and listed.has(*_NARROWS)):
            return Proposal([command])
        instead = _list("task.ready" if command == "suggest" else "task.list", reader, None, None)
        return instead._replace(doubt=instead.doubt or f"{command} takes no filter")

    return build


def _ledger(reader: RequestReader, reading: Reading | None, task: Mention | None) -> Proposal:
    if task and not (reading and reading.command == "task list"):
        return Proposal(["ledger", "show", task.value], doubt=task.doubt)
    own = reader.read("ledger takes", BY_ID)
    if not own:
        return Proposal(["ledger", "show"])
    if own.has("event") and own.is_whole and not own.has("total"):  # it has no creations or edits
        return _list("task.list", reader, reading, None)
    flags, doubt = listing.filters_of(own, reader.known.user, is_ledger=True)
    if not own.is_whole:
        flags = {key: values for key, values in flags.items() if key not in _IDIOMS}
    command = "ledger stats" if own.has("total") else "ledger show"
    argv = [*command.split(), *listing.arguments(flags, flags_of(command))]
    return Proposal(argv, own.left, own.doubt or doubt)


def _graph(reader: RequestReader, reading: Reading | None, task: Mention | None) -> Proposal:
    own = reader.read("graph takes")
    task = task or _subject(reader, own)
    argv = ["graph", *([task.value] if task else []), *orders.options(own.found if own else ())]
    return Proposal(argv, own.left if own else reader.tokens, task.doubt if task else "")


def _run(reader: RequestReader, reading: Reading | None, task: Mention | None) -> Proposal:
    own = reader.read("run takes")
    found = list(own.found if own else ())
    targets = [each for each in found if each.key in ("--task", "--epic")]
    if task and not targets:
        targets = [task._replace(key="--task")]
    if targets and targets[0].value in reader.known.epics.tasks:
        targets[0] = targets[0]._replace(key="--epic")
    dropped = ("--task", "--epic", *["--once"] * bool(targets))
    argv = ["run", *orders.options([*targets[:1], *(m for m in found if m.key not in dropped)])]
    numbers = [t.raw for t in (own.left if own else reader.tokens) if t.word.isdigit()]
    doubt = f"the command leaves out {numbers[0]}" if numbers else _other_ids(reader, argv)
    return Proposal(argv, doubt=doubt or next((each.doubt for each in targets), ""))


def _routes(reader: RequestReader, _reading: Reading | None, _task: Mention | None) -> Proposal:
    own = reader.read("routes takes")
    verbs = [each.value for each in (own.found if own else ()) if each.key == "verb"]
    verbs = [verb for verb in verbs if verb == "stats" or not (own and own.has("shown"))]
    return Proposal(["routes", next(iter(verbs), "show")])


def _research(reader: RequestReader, _reading: Reading | None, _task: Mention | None) -> Proposal:
    about = ["--task", *list(reader.ids.values())[:1]] if reader.ids else orders.last(reader.text)
    return Proposal(["research", *about])


_BUILDERS: dict[str, Callable[[RequestReader, Reading | None, Mention | None], Proposal]] = {
    "task.show": _show,
    "task.search": _search,
    "status": _overview("status"),
    "suggest": _overview("suggest"),
    "ledger": _ledger,
    "graph": _graph,
    "run": _run,
    "routes": _routes,
    "research": _research,
}
