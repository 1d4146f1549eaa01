"""From a command line to a call. Click's tree is built from the table, and it runs nothing."""

from collections.abc import Callable, Sequence
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

from cub import __version__
from cub.base.commands import COMMANDS, NOUNS, command_line
from cub.base.errors import MisuseError
from cub.base.result import View
from cub.base.text import did_you_mean
from cub.ops.context import Call
from cub.ops.door import function_of

FOLDER = "cub.folder"
ABOUT = """Route plain words to a task graph, briefs and specialist agents.

\b
cub init                        start here; it imports a backlog that it finds
cub ask "what's blocked?"       what /cub does in Claude Code
cub task ready                  the work that can start now
cub board                       the backlog and a run, live
cub mcp                         serve the backlog to Codex, Cursor and other agents
"""
# What other trackers and habit call a command.
OTHER_VERBS = {
    **dict.fromkeys(("done", "finish", "complete", "resolve", "cancel"), "close"),
    **dict.fromkeys(("add", "new"), "task create"),
    **dict.fromkeys(("start", "take"), "claim"),
    **dict.fromkeys(("edit", "set", "assign", "defer"), "update"),
    **dict.fromkeys(("rm", "remove"), "delete"),
    "ls": "list",
    "find": "search",
    "view": "show",
    "comment": "note",
    "next": "suggest",
}
_VIEWS = {
    "--all": (["--all", "--full", "whole"], "Cut no rows and no text."),
    "--json": (["--json", "as_json"], "Print the complete result as JSON."),
    "--agent": (["--agent"], "Print compact Markdown for a model."),
}


class _TextWantedError(Exception):
    """The line asks for the help or the version, which is the message."""


def _text_option(flags: list[str], about: str, text: str = "") -> click.Option:
    def stop(context: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted and not context.resilient_parsing:
            raise _TextWantedError(text or context.get_help())

    return click.Option(
        flags, is_flag=True, is_eager=True, expose_value=False, callback=stop, help=about
    )


def _keep_folder(context: click.Context, _: click.Parameter, folder: Path | None) -> None:
    if folder:
        context.meta[FOLDER] = folder


def _everywhere() -> list[click.Parameter]:
    folder = click.Option(
        ["--project-dir"],
        type=click.Path(path_type=Path),
        metavar="DIR",
        expose_value=False,
        callback=_keep_folder,
        help="Use this project, not the one around the current folder.",
    )
    return [folder, _text_option(["-h", "--help"], "Show this message and exit.")]


def gathered(name: str, kind: Any, *options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Give a function these options, and their values as one argument: a named tuple."""

    # They are built once and shared, since each takes a while and several commands have them.
    holder = reduce(lambda bare, option: option(bare), reversed(options), lambda: None)

    def decorate(function: Any) -> Any:
        @wraps(function)
        def command(*first: Any, **given: Any) -> Any:
            together = kind(**{key: given.pop(key) for key in kind._fields if key in given})
            return function(*first, **given, **{name: together})

        own = getattr(function, "__click_params__", [])
        vars(command)["__click_params__"] = [*own, *vars(holder)["__click_params__"]]
        return command

    return decorate


def command_of(name: str) -> click.Command:
    def gather(
        as_json: bool = False, agent: bool = False, whole: bool = False, **args: Any
    ) -> Call:
        view: View = "agent" if agent else "json" if as_json else "people"
        return Call(name, args, click.get_current_context().meta.get(FOLDER), view, whole)

    function = function_of(name)
    views = [
        click.Option(flags, is_flag=True, help=about)
        for flag, (flags, about) in _VIEWS.items()
        if flag in COMMANDS[name].views
    ]
    params = [*reversed(getattr(function, "__click_params__", [])), *views, *_everywhere()]
    return click.Command(
        name.split()[-1],
        callback=gather,
        params=params,
        help=function.__doc__,
        add_help_option=False,
    )


class Words(click.Group):
    """`cub`, or a noun after it. A command's module is imported only when it is named."""

    def __init__(self, *path: str) -> None:
        version = _text_option(["--version"], "Show the version and exit.", f"cub {__version__}")
        super().__init__(
            path[-1] if path else "cub",
            params=_everywhere() if path else [version, *_everywhere()],
            help=NOUNS[" ".join(path)].help if path else ABOUT,
            add_help_option=False,
            context_settings={"max_content_width": 100},
        )
        self.path = list(path)

    def list_commands(self, ctx: click.Context) -> list[str]:
        names, depth = map(str.split, COMMANDS), len(self.path)
        return list(dict.fromkeys(words[depth] for words in names if words[:depth] == self.path))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """`run` is a command, and also stands before `status`."""
        if not self.path and args[0] in COMMANDS and (name := " ".join(args[:2])) in COMMANDS:
            return name, command_of(name), args[2:]
        return super().resolve_command(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.list_commands(ctx):
            name = " ".join([*self.path, cmd_name])
            return command_of(name) if name in COMMANDS else Words(*self.path, cmd_name)
        if not ctx.resilient_parsing:
            advice = _near_match(self.path, cmd_name.lower(), self.list_commands(ctx))
            ctx.fail(f"No such command {cmd_name!r}.{advice or ' For plain words, use `cub ask`.'}")
        return None


def _near_match(path: list[str], word: str, siblings: list[str]) -> str:
    """For a verb without its noun, a verb of another tracker, or a typo."""
    verb = OTHER_VERBS.get(word, word)
    meant = [name for name in COMMANDS | NOUNS if f" {name}".endswith(f" {verb}")]
    meant.sort(key=lambda name: name.split()[: len(path)] != path)
    if meant:
        return f" Did you mean `{command_line(meant[0])}`?"
    return did_you_mean(word, siblings)


def _message(error: click.UsageError) -> str:
    """For `task update --label`, Click would suggest --add-label to one who meant to filter."""
    if isinstance(error, click.NoSuchOption) and error.ctx:
        flag, own = error.option_name, error.ctx.command.params
        is_filter = any(flag in param.opts for param in command_of("task list").params)
        if is_filter and any("--where" in param.opts for param in own):
            return f"{error.format_message()} To filter by it, quote it: --where '{flag} ...'."
    return error.format_message()


def parse(argv: Sequence[str]) -> Call:
    try:
        call: Call = Words().main(list(argv), prog_name="cub", standalone_mode=False)
    except (_TextWantedError, click.exceptions.NoArgsIsHelpError) as wanted:
        return Call("", help=str(wanted))
    except click.UsageError as error:
        path = error.ctx.command_path.removeprefix("cub") if error.ctx else ""
        way_out = command_line(path, "--help")
        raise MisuseError(f"{_message(error)}\nSee `{way_out}`.") from error
    return call


def vocabulary() -> str:
    """The text of hooks/vocabulary.txt: each command with its own flags, as `-t=--type`."""
    lines = []
    for name in COMMANDS:
        flags = []
        for param in reversed(getattr(function_of(name), "__click_params__", [])):
            usual = next((flag for flag in param.opts if flag.startswith("--")), None)
            flags += [flag if flag == usual else f"{flag}={usual}" for flag in param.opts if usual]
        lines.append(" ".join([f"{name}:", *flags]))
    return "\n".join(lines)
