"""The command line for a choice, from the request's words, and which of them it leaves out."""

from collections.abc import Sequence
from typing import NamedTuple

from cub.base.commands import COMMANDS
from cub.match.words import STOP_WORDS
from cub.route.commands import listing, orders
from cub.route.commands.choices import choice_of
from cub.route.commands.frames import Mention, frames
from cub.route.commands.new_tasks import creation
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading, leaves_out
from cub.route.commands.task_names import BY_ID, TASK_SLOTS
from cub.route.commands.tokens import Token
from cub.tasks.naming import title_words

LISTS = ("task.list", "task.ready", "task.blocked")
TAKES_ONE_ID = ("task.claim", "task.close", "task.reopen", "task.release", "task.delete")
_TAKE_A_TASK = ("task.", "status", "ledger", "log", "graph", "run", "research")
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


class LineWriter:
    def __init__(self, reader: RequestReader, reading: Reading) -> None:
        """`reading` is the best of all frames, which may be another command's."""
        self.reader, self.reading, self.known = reader, reading, reader.known
        self.task = self._subject(reading)

    def proposal(self, choice: str) -> Proposal:
        """It is in doubt when the request has an id that the line lacks."""
        line = self._line(choice)
        if line.doubt or not choice.startswith(_TAKE_A_TASK):
            return line
        used = {word.strip(",.()") for argument in line.argv for word in argument.split()}
        ids, tokens = self.reader.ids, self.reader.tokens
        return line._replace(doubt=leaves_out(tokens[at] for at in ids if ids[at] not in used))

    def _line(self, choice: str) -> Proposal:
        reading = self.reading
        builders = {
            "task.show": self._show,
            "task.search": self._search,
            "ledger": self._ledger,
            "log": self._log,
            "graph": self._graph,
            "run": self._run,
            "routes": self._routes,
            "research": self._research,
        }
        if choice in builders:
            return builders[choice]()
        if choice in _FIXED:
            return Proposal(_FIXED[choice])
        if choice == "work":
            return Proposal(["briefs", "match", *orders.last(self.reader.text)])
        if choice in ("status", "suggest"):
            return self._overview(choice)
        if choice in LISTS:
            return self._list(choice, self.task)
        if choice.startswith("task."):
            return self._change(choice)
        if choice_of(reading.command) == choice:
            return Proposal(reading.command.split(), reading.left, reading.doubt, is_framed=True)
        return Proposal(choice.split("."))

    def _subject(self, reading: Reading) -> Mention | None:
        """The task that a request is about."""
        named = (each for each in reading.found if each.key in TASK_SLOTS and each.value)
        by_id = (Mention(task_id, at, at + 1) for at, task_id in self.reader.ids.items())
        return next(named, None) or next(by_id, None)

    def _change(self, choice: str) -> Proposal:
        task = self.task
        names = [name for name in frames().rules if name in COMMANDS and choice_of(name) == choice]
        best = self.reading if self.reading.command in names else self.reader.best_of(names)
        is_id_enough = task and choice in TAKES_ONE_ID
        if best.used and (best is self.reading or best.is_whole or not is_id_enough):
            write = creation if best.command == "task create" else orders.line_of
            argv, doubt = write(best, self.known)
            if argv or not task:
                return Proposal(argv, best.left, best.doubt or doubt, is_framed=True)
        if not (task and is_id_enough):
            return Proposal([])
        doubt = task.doubt or ("it is not plainly an order" if task.tasks else "")
        return Proposal([*choice.split("."), task.value], doubt=doubt)

    def _show(self) -> Proposal:
        task, reading, left = self.task, self.reading, self.reading.left
        if not task:
            return Proposal([])
        options = orders.options(reading.found) if reading.command == "task show" else []
        argv = ["task", "show", task.value, *options]
        if not task.tasks:  # an id leaves no doubt what it is about, but it may ask for advice
            left = [token for token in left if token.word in ("should", "happens")]
        doubt = task.doubt or leaves_out(token for token in left if token.typed not in STOP_WORDS)
        return Proposal(argv, left, doubt)

    def _list(self, choice: str, task: Mention | None = None) -> Proposal:
        listed = self.reader.read("task list")
        is_inside = listed.used and not {"in", "under", "epic"}.isdisjoint(listed.said)
        is_about_one = task and (task.tasks or (choice == "task.blocked" and not is_inside))
        is_a_scope = task and (task.tasks or listed.has("--epic", "--not-epic"))
        if task and is_about_one and not (is_a_scope and task.value in self.known.epics.tasks):
            return self._show()  # it lists what that one task waits on
        if not listed.used:
            return Proposal(choice.split("."), listed.left)
        flags, doubt = listing.filters_of(listed, self.known)
        left = listed.left
        if task and task.tasks and "--epic" not in flags:
            flags["--epic"], left = [task.value], self.reading.left
        command = listing.command_for(flags, choice.replace(".", " "))
        if command == "task list" and "--matching" in flags:
            command = "task search"
        doubt = listed.doubt or doubt or self._twofold(flags)
        return Proposal(listing.line_of(command, flags), left, doubt)

    def _twofold(self, flags: listing.Flags) -> str:
        """`billing` may be a label and an epic, and `urgent` a label and a priority."""
        said = self.reading.said
        levels = {"urgent", "critical"}.intersection(said)
        if levels and "--priority" in flags and (twins := levels & self.known.labels.keys()):
            return f"{min(twins)!r} is a priority, and a label too"
        if any(word.startswith(("label", "tag", "epic")) for word in said):
            return ""
        both = (x for x in flags.get("--label", ()) if self.known.epics.find(title_words(x)).tasks)
        return next((f"{label!r} is a label, and in an epic's title too" for label in both), "")

    def _search(self) -> Proposal:
        own = self.reader.read("task search takes")
        flags, doubt = listing.filters_of(own, self.known)
        doubt = own.doubt or doubt
        if "--matching" in flags:
            return Proposal(listing.line_of("task search", flags), own.left, doubt)
        if words := [t.raw for t in own.left if t.word not in STOP_WORDS and not t.is_mark]:
            flags["--matching"] = words
            return Proposal(listing.line_of("task search", flags), doubt=doubt)
        return self._list("task.list", self.task) if flags else Proposal([])

    def _overview(self, command: str) -> Proposal:
        """`status` and `suggest` take no filter, so a request with one gets the list that does."""
        if self.task and command == "status":  # one epic's progress is in its own view
            return self._show()
        said = {token.typed for token in self.reader.tokens if not token.is_mark} - STOP_WORDS
        may_narrow = said - frames().words or any(word.startswith(_KINDS) for word in said)
        if not (may_narrow and self.reader.read("task list").has(*_NARROWS)):
            return Proposal([command])
        instead = self._list("task.ready" if command == "suggest" else "task.list")
        return instead._replace(doubt=instead.doubt or f"{command} takes no filter")

    def _ledger(self) -> Proposal:
        if self.task and self.reading.command != "task list":
            return Proposal(["ledger", "show", self.task.value], doubt=self.task.doubt)
        own = self.reader.read("ledger takes", BY_ID)
        if not own.used:
            return Proposal(["ledger", "show"])
        if own.has("event") and own.is_whole and not own.has("total"):
            return self._list("task.list")  # the ledger has no creations or edits
        flags, doubt = listing.filters_of(own, self.known, is_ledger=True)
        if not own.is_whole:
            flags = {key: values for key, values in flags.items() if key not in _IDIOMS}
        command = "ledger stats" if own.has("total") else "ledger show"
        return Proposal(listing.line_of(command, flags), own.left, own.doubt or doubt)

    def _log(self) -> Proposal:
        own = self.reading if self.reading.command == "log" else self.reader.read("log")
        task = self._subject(own)
        argv = ["log", *([task.value] if task else []), *orders.options(own.found)]
        return Proposal(argv, own.left, own.doubt or leaves_out(own.left))

    def _graph(self) -> Proposal:
        own = self.reader.read("graph takes")
        task = self.task or self._subject(own)
        argv = ["graph", *([task.value] if task else []), *orders.options(own.found)]
        return Proposal(argv, own.left, task.doubt if task else "")

    def _run(self) -> Proposal:
        own = self.reader.read("run takes")
        target = next((each for each in own.found if each.key in ("--task", "--epic")), None)
        target = target or (self.task and self.task._replace(key="--task"))
        found = own.found
        if target:
            key = "--epic" if target.value in self.known.epics.tasks else target.key
            others = (each for each in found if each.key not in ("--task", "--epic", "--once"))
            found = [target._replace(key=key), *others]
        argv = ["run", *orders.options(found)]
        doubt = leaves_out(t for t in own.left if t.word.isdigit())
        return Proposal(argv, doubt=doubt or (target.doubt if target else ""))

    def _routes(self) -> Proposal:
        own = self.reader.read("routes takes")
        verbs = (each.value for each in own.found if each.key == "verb")
        meant = (verb for verb in verbs if verb == "stats" or not own.has("shown"))
        return Proposal(["routes", next(meant, "show")])

    def _research(self) -> Proposal:
        ids = list(self.reader.ids.values())
        about = ["--task", ids[0]] if ids else orders.last(self.reader.text)
        return Proposal(["research", *about])
