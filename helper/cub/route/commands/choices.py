"""What the router decides: a choice among its labels, and the command line for it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from cub.base.commands import CHANGING, COMMANDS, Op, split_command
from cub.route.route import Route
from cub.store.records import Task

ID_FLAGS = ("--epic", "--parent", "--task", "--depends-on", "--not-epic")


class Decision(NamedTuple):
    route: Route
    argv: list[str]  # empty when there is nothing to run, or the request lacks an id or a title
    doubt: str = ""  # why a likely command is not certain
    tasks: Sequence[Task] = ()  # those that the request may mean, or that are like it
    is_probable: bool = True  # a guess is more likely right than not

    @property
    def command(self) -> str:
        return split_command(self.argv)[0]

    @property
    def name(self) -> str:
        """The command, or the words of the choice where there is no line."""
        return self.command or self.route.choice.replace(".", " ")

    @property
    def ids(self) -> list[str]:
        return [self.argv[at] for at in places_of_ids(self.argv)]


def places_of_ids(argv: list[str]) -> list[int]:
    """Where a line names tasks. A title, a label or a reason may look like an id too."""
    command, arguments = split_command(argv)
    places = range(len(argv) - len(arguments), len(argv))
    found = [at for at in places[1:] if argv[at - 1] in ID_FLAGS and argv[at]]
    if command and COMMANDS[command].takes.startswith("id"):
        plain = list(takewhile(lambda at: not argv[at].startswith("-"), places))
        found += plain[:1] if command == "task note" else plain
    return found


def exactly(argv: list[str]) -> Decision:
    choice = choice_of(split_command(argv)[0] or "help")
    return Decision(Route(choice, 1.0, True, "grammar", "It is a command line."), argv)


def choice_of(command: str) -> str:
    """`task.dep` for `task dep add`, and `ledger` for `ledger stats`."""
    words = command.split()
    return ".".join(words[: 2 if words[0] in ("task", "run") else 1])


@cache
def _ops() -> dict[str, list[Op]]:
    found = defaultdict(list)
    for command, op in COMMANDS.items():
        found[choice_of(command)].append(op)
    return found


def writes(choice: str) -> bool:
    return {op.effect in CHANGING for op in _ops()[choice]} == {True}


def needs_an_id(choice: str) -> bool:
    return {op.takes for op in _ops()[choice]} == {"ids"}
