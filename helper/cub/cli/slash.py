"""What the model finds in its first request after /cub, /cub:tasks and the other reads."""

import re
import shlex
from itertools import takewhile

import click

from cub.base import commands as vocabulary
from cub.base.errors import CubError, printable
from cub.base.text import one_line
from cub.cli.call import Call
from cub.cli.main import capture
from cub.route.learned import phrases, usage

MAX_QUOTED = 1200  # characters of an error or of a command line
# Each slash command: the cub command behind it, and the verbs it may mean when the user gives none.
PASSTHROUGHS = {
    "cub:tasks": ("task", "ready", "list"),
    "cub:ledger": ("ledger", "show", "stats"),
    "cub:status": ("status",),
    "cub:suggest": ("suggest",),
    "cub:doctor": ("doctor",),
}

_A_WORD = re.compile(r"[^\W\d]*(['\u2019]\w+)?[?!.]*")  # as opposed to an id, or a part of one


def expand(call: Call, name: str, text: str, prompt_id: str | None) -> None:
    """Print the answer to a slash command. It runs reads only."""
    if name in PASSTHROUGHS and (argv := _passthrough(name, text)):
        _run(call, argv)
    elif name == "cub:ledger":  # its words alone, such as "stats please", may not say so
        _ask(call, f"ledger {text}", prompt_id)
    elif name in PASSTHROUGHS or name == "cub:cub":
        _ask(call, text, prompt_id)


def _ask(call: Call, text: str, prompt_id: str | None) -> None:
    from cub.cli.ask import answer

    markdown, route, argv = answer(call.project_dir, text)
    click.echo(markdown.rstrip())
    if not (call.project_if_any and route):
        return
    if route.confident:
        usage.record(call.project, argv)
    elif prompt_id:
        phrases.await_command(call.project, prompt_id, text)


def _passthrough(name: str, text: str) -> list[str] | None:
    """The command line that the arguments mean, or None when they are plain words to route."""
    noun, *verbs = PASSTHROUGHS[name]
    try:
        words = shlex.split(text)
    except ValueError:  # a lone apostrophe
        words = text.split()
    plain = list(takewhile(lambda word: not word.startswith("-"), words))
    if not verbs:
        return [noun] if plain else [noun, *words]
    if not plain:
        return [noun, _verb_for(noun, verbs, words), *words]
    command, rest = vocabulary.split([noun, *plain])
    if not command:
        is_one_id = len(plain) == 1 and not _A_WORD.fullmatch(plain[0])
        return [noun, "show", *words] if is_one_id else None
    takes_any_words = command == "task search" or command not in vocabulary.READS
    takes_an_id = command.endswith(" show")
    return [noun, *words] if takes_any_words or len(rest) <= takes_an_id else None


def _verb_for(noun: str, verbs: list[str], words: list[str]) -> str:
    """The first verb that knows as many of these flags as any."""
    flags = {word.partition("=")[0] for word in words}
    return max(verbs, key=lambda verb: len(flags & vocabulary.commands()[f"{noun} {verb}"].keys()))


def _run(call: Call, argv: list[str]) -> None:
    command = vocabulary.split(argv)[0] or argv[0]
    length = len(command.split())
    line = [*argv[:length], "--agent", *argv[length:]]
    if not vocabulary.is_read_only(argv):
        quoted = printable(shlex.join(["cub", *line])).replace("\n", "\n    ")
        how = f":\n\n    {quoted}" if len(quoted) < MAX_QUOTED else " with the user's arguments."
        click.echo(f"# cub {command}\n\nNot run, since it makes a change. Run it with Bash{how}")
        return
    try:
        click.echo(capture(["--project-dir", str(call.project_dir or "."), *line]), nl=False)
    except CubError as error:
        cause = one_line(str(error), MAX_QUOTED)
        click.echo(f"# cub {command}\n\nError: {cause}")
        return
    if call.project_if_any:
        usage.record(call.project, argv)
