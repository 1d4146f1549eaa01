"""What the router decides: a choice among its labels, and the command line for it."""

from collections.abc import Sequence
from typing import NamedTuple

from cub.base.commands import CHANGING, COMMANDS, Op, split_command
from cub.route.route import Route
from cub.store.records import Task


class Decision(NamedTuple):
    route: Route
    argv: list[str]  # empty when there is nothing to run, or the request lacks an id or a title
    doubt: str = ""  # why a likely command is not certain
    tasks: Sequence[Task] = ()  # those that the request may mean, or that are like it
    is_probable: bool = True  # a guess is more likely right than not


def exactly(argv: list[str]) -> Decision:
    choice = choice_of(split_command(argv)[0] or "help")
    return Decision(Route(choice, 1.0, True, "grammar", "It is a command line."), argv)


def choice_of(command: str) -> str:
    """`task.dep` for `task dep add`, and `ledger` for `ledger stats`."""
    words = command.split()
    return ".".join(words[: 2 if words[0] in ("task", "run") else 1])


def _ops(choice: str) -> list[Op]:
    return [op for command, op in COMMANDS.items() if choice_of(command) == choice]


def writes(choice: str) -> bool:
    return {op.effect in CHANGING for op in _ops(choice)} == {True}


def needs_an_id(choice: str) -> bool:
    return {op.takes for op in _ops(choice)} == {"ids"}
