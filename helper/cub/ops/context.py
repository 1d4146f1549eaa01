"""What a command is called with: its arguments, its place, its user and what it may do."""

import io
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO, get_args

from cub.base.commands import OPS, Effect
from cub.base.errors import CubError, MisuseError
from cub.base.result import Result, View
from cub.store.project import Place, Project, find_place, require_project

if TYPE_CHECKING:
    from cub.store.store import Store

READING: frozenset[Effect] = frozenset(["reads"])
ANYTHING: frozenset[Effect] = frozenset(get_args(Effect))


class Call(NamedTuple):
    """One command, with the arguments for its function."""

    name: str
    args: Mapping[str, Any] = {}
    folder: Path | None = None  # --project-dir
    view: View = "people"
    whole: bool = False  # --all
    help: str = ""  # what --help or --version gives in place of the command

    @property
    def effect(self) -> Effect:
        if self.help:
            return "reads"
        op = OPS[self.name]
        given = (key for key in op.effect_with if self.args.get(key) not in (None, False))
        return next((op.effect_with[key] for key in given), op.effect)


class User:
    """Whoever called. This one gets the result alone, as a model does; a front end may do more."""

    view: View = "agent"
    at_terminal = False
    shows_sharing = False  # it has a place of its own for how the shared backlog stands

    @property
    def can_answer(self) -> bool:
        return self.at_terminal and self.view == "people"

    def show(self, result: Result) -> None:
        """Show something before the command goes on."""

    def stream(self, is_the_output: bool = False) -> TextIO:
        """Where to write progress."""
        return io.StringIO()

    def agrees(self, question: str) -> bool:
        return False

    def choose(self, question: str, names: Sequence[str], default: str) -> str:
        return default


class Context:
    """The first argument of every command's function."""

    def __init__(
        self, folder: Path | None, user: User | None = None, may: frozenset[Effect] = READING
    ) -> None:
        self.folder, self.user, self.may = folder, user or User(), may
        self.whole = False

    @cached_property
    def place(self) -> Place:
        return find_place(self.folder)

    @property
    def project(self) -> Project:
        """Using this outside a project is the error that says how to start."""
        return require_project(self.place)

    @cached_property
    def store(self) -> "Store":
        """For reading. A change goes through `editing`, which loads it again under the lock."""
        from cub.store.store import load  # the research gate, on every edit, does without

        return load(self.project)

    def confirm(self, question: str, flag: str = "--yes") -> None:
        """Go on only if the user agrees. Without a terminal, name the flag that agrees."""
        if not self.user.can_answer:
            raise MisuseError(f"{question} There is no terminal to ask on: pass {flag} to agree.")
        if not self.user.agrees(question):
            raise CubError("Stopped.")
