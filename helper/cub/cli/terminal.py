"""The user of the command line: printing for them, and asking them."""

import os
import sys
from collections.abc import Sequence
from typing import TextIO

import click

from cub.base.result import Result, View, pieces
from cub.base.text import printable
from cub.ops.context import User


class Terminal(User):
    def __init__(self, view: View) -> None:
        self.view = view
        self.at_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))

    def print(self, result: Result) -> None:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        for piece in pieces(result, self.view, colour):
            click.echo(piece)

    def show(self, result: Result) -> None:
        if self.view == "json":  # standard output is for the one result
            click.echo("\n".join(pieces(result, "people")), err=True)
        else:
            self.print(result)

    def stream(self, is_the_output: bool = False) -> TextIO:
        return sys.stdout if is_the_output and self.view == "people" else sys.stderr

    def agrees(self, question: str) -> bool:
        return click.confirm(printable(question), err=True)

    def choose(self, question: str, names: Sequence[str], default: str) -> str:
        """An answer is a name, its number, or a yes to the first."""
        numbered = {str(number): name for number, name in enumerate(names, 1)}
        lines = [question, *(f"  {number}. {name}" for number, name in numbered.items())]
        click.echo(printable("\n".join(lines)), err=True)
        answers = {"y": names[0], "yes": names[0], **numbered, **{name: name for name in names}}
        kind = click.Choice(list(answers), case_sensitive=False)
        return answers[click.prompt("Which", default, type=kind, show_choices=False, err=True)]
