"""The labels that the router chooses among, in terms of the table of commands."""

from cub.base.commands import CHANGING, COMMANDS, Op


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
