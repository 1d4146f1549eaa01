"""The one renderer: a command's result in, the view for people or for agents out.

A view is one template in `templates/views/` that serves both. Every `{{ value }}` in it is made
one harmless line. The structure comes from the methods of `Layout`, which templates call by name:

    {% call(task) table(tasks, "ID", "Title") %}     one line of the body is one cell
    {{ task.id }}
    {{ task.title|short }}
    {% endcall %}
    {% call analysis() %}                            one line is one bullet
    Recommendation: `{{ cub("task claim", best.id) }}`
    {% endcall %}
"""

import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from shutil import get_terminal_size
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from cub.base import times
from cub.base.commands import command_line
from cub.base.paths import TEMPLATES, user_cache
from cub.base.text import first_few, one_line, printable

AGENT_BUDGET = 2000
WHOLE_ROWS = 15
CUT_ROWS = 10
ROWS_FOR_PEOPLE = 50
TITLE_WIDTH = 80
QUOTE_LENGTH = 500
QUOTE_LENGTH_A_ROW = 100  # quotes shrink with the tables, once few rows are left
# Tried in turn until a view fits its budget: (title width, most rows). Titles give way first.
SQUEEZES = (
    *((width, WHOLE_ROWS) for width in (TITLE_WIDTH, 60, 45, 30)),
    *((30, rows) for rows in (10, 8, 6, 5, 4, 3, 2, 1)),
    (12, 1),
)
UNLIMITED = 10**9

_LAYOUT_PARTS = ("section", "table", "outline", "bullets", "analysis", "quote", "code")
_PIPE = re.compile(r"(\\*)\|")
_TAG = re.compile(r"<(?=[A-Za-z/!])")
_HEADING = re.compile(r"^([>*+\-\d.) ]*)(#|=+$|-+$|```|~~~)")


class Formatted(str):
    """Text that the layout made, which is printed as it is."""


class Layout:
    """How one rendering looks, and how much it may show."""

    def __init__(self, agent: bool, colour: bool, width: int, rows: int) -> None:
        self.agent, self.colour, self.width, self.rows = agent, colour, width, rows
        self.whole = rows == UNLIMITED

    def line(self, value: object) -> str:
        text = one_line(str(value))
        if self.agent and ("|" in text or "<" in text):
            text = _TAG.sub(r"\\<", _PIPE.sub(r"\1\1\\|", text))
        return text

    def bold(self, text: str) -> str:
        if self.agent:
            return f"**{text}**"
        return f"\x1b[1m{text}\x1b[0m" if self.colour else text

    def section(self, title: str) -> Formatted:
        title = self.line(title)
        return Formatted(f"\n## {title}\n" if self.agent else f"\n{self.bold(title)}")

    def shown(self, items: Sequence[Any]) -> Sequence[Any]:
        """The part of a list that there is room for."""
        if self.agent and self.rows <= WHOLE_ROWS < len(items):
            return items[: min(self.rows, CUT_ROWS)]
        return items[: self.rows]

    def table(
        self, items: Sequence[Any], *heads: str, caller: Callable[[Any], str], total: int = 0
    ) -> Formatted:
        """`total` is the length of the whole list, when the command has cut it already."""
        if not items:
            return Formatted()
        rows = [[cell.strip() for cell in caller(i).split("\n")[:-1]] for i in self.shown(items)]
        if self.agent:
            lines = [f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows]]
        else:
            from cub.base.tables import aligned

            lines = aligned([heads, *rows], 0 if self.whole else get_terminal_size((0, 0)).columns)
            lines[0] = self.bold(lines[0])
        return Formatted("\n" + "\n".join(lines) + f"\n\n{self.showing(items, total)}\n\n")

    def showing(self, items: Sequence[Any], total: int = 0) -> Formatted:
        shown, total = len(self.shown(items)), total or len(items)
        notice = f"Showing {shown} of {total}. Use --all for complete list."
        return Formatted(notice if shown < total else "")

    def outline(self, items: Sequence[Any], caller: Callable[[Any], str]) -> Formatted:
        """One line an item, set in by its `branch`: the lines of a tree, or nothing."""
        lines = [
            (" " * len(item.branch) + "- " if self.agent else item.branch) + caller(item).strip()
            for item in self.shown(items)
        ]
        return Formatted("\n" + "\n".join(lines) + f"\n\n{self.showing(items)}\n\n")

    def bullets(self, caller: Callable[[], str]) -> Formatted:
        """Lines of the form `Label: text`, as bullets with a bold label."""
        pairs = [line.strip().partition(":") for line in caller().split("\n") if line.strip()]
        return Formatted("".join(f"- {self.bold(label)}:{text}\n" for label, _, text in pairs))

    def analysis(self, caller: Callable[[], str]) -> Formatted:
        body = self.bullets(caller)
        return Formatted(f"{self.section('Analysis')}\n{body}" if body else "")

    def code(self, line: str) -> Formatted:
        """A command line, set in as a block, with nothing escaped: it must run as it stands."""
        return Formatted("    " + printable(line).replace("\n", "\n    "))

    def quote(self, text: str) -> Formatted:
        """Several lines of a user's text, set off so that none can pass for cub's own."""
        room = UNLIMITED if self.whole else min(QUOTE_LENGTH, self.rows * QUOTE_LENGTH_A_ROW)
        lines = printable(text[:room]).strip().split("\n")
        if self.agent:
            lines = ["> " + _HEADING.sub(r"\1\\\2", self.line(line)) for line in lines]
        else:
            lines = ["  " + line for line in lines]
        cut = "…\n\nCut short. Use --full for the whole text." if len(text) > room else ""
        return Formatted("\n".join(line.rstrip() for line in lines) + cut)


@jinja2.pass_context
def _finalize(context: jinja2.runtime.Context, value: object) -> object:
    if isinstance(value, Formatted | int):
        return value
    return "-" if value is None else context["layout"].line(value)


@jinja2.pass_context
def _short(context: jinja2.runtime.Context, text: str | None, multiple: int = 1) -> str | None:
    """Cut a user's text to the width that there is room for, or a multiple of it."""
    width = context["layout"].width * multiple
    return text if not text or len(text) <= width else text[: width - 1].rstrip() + "…"


@jinja2.pass_context
def _some(
    context: jinja2.runtime.Context, words: Sequence[str], most: int = 3, joint: str = ", "
) -> str:
    """As many words of a list as there is room for."""
    layout = context["layout"]
    most = UNLIMITED if layout.whole else min(most, layout.rows)
    return first_few(words, most, joint) or "-"


def _count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def _money(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "under $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:.2f}"


class _BytecodeCache(jinja2.FileSystemBytecodeCache):
    """Compiling a view takes longer than the rest of a command. Failing to cache it is no error."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, ValueError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            (user_cache() / "templates").mkdir(parents=True, exist_ok=True)
            super().dump_bytecode(bucket)


@cache
def _environment(views: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=_BytecodeCache(str(user_cache() / "templates")) if views else None,
        finalize=_finalize if views else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(short=_short, some=_some, arg=shlex.quote)
    environment.globals["cub"] = command_line
    environment.filters.update(count=_count, money=_money, duration=times.duration)
    environment.filters["day"] = times.local_day
    return environment


def render_text(template: str, /, **values: object) -> str:
    """A prompt or a generated file. Values go in unchanged."""
    return _environment(views=False).get_template(template).render(values)


def _fill(view: str, layout: Layout, values: dict[str, Any]) -> str:
    template = _environment(views=True).get_template(f"views/{view}.j2")
    parts = {name: getattr(layout, name) for name in _LAYOUT_PARTS}
    return re.sub(r"\n{3,}", "\n\n", template.render(values, layout=layout, **parts)).strip("\n")


def for_people(view: str, values: dict[str, Any], *, whole: bool, colour: bool) -> str:
    width, rows = (UNLIMITED, UNLIMITED) if whole else (TITLE_WIDTH, ROWS_FOR_PEOPLE)
    return _fill(view, Layout(False, colour, width, rows), values)


def for_agent(
    view: str, values: dict[str, Any], *, command: str, whole: bool, reserve: int = 0
) -> str:
    """The Markdown envelope. `reserve` is the part of the budget that the caller needs."""
    room = AGENT_BUDGET - reserve - 1  # the final newline counts
    for width, rows in [(UNLIMITED, UNLIMITED)] if whole else SQUEEZES:
        text = f"# {command}\n\n{_fill(view, Layout(True, False, width, rows), values)}"
        if whole or len(text) < room:
            return text
    # Only very long ids come this far. Whole lines go, so that no id is cut.
    notice = "\n\nCut short. Use --all for complete list."
    return text[: room - len(notice)].rpartition("\n")[0].rstrip() + notice
