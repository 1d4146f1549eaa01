"""What the model finds in its first request after /cub, /cub:tasks and the other reads."""

import shlex

import click

from cub.cli.call import Call
from cub.cli.main import capture
from cub.errors import CubError, printable
from cub.learning import phrases, usage, vocabulary

MAX_QUOTED = 1200  # characters of an error or of a command line
# Each slash command: the cub command behind it, and its verb when the user gives none.
PASSTHROUGHS = {
    "cub:tasks": ("task", "ready"),
    "cub:ledger": ("ledger", "show"),
    "cub:status": ("status", None),
    "cub:suggest": ("suggest", None),
    "cub:doctor": ("doctor", None),
}


def expand(call: Call, name: str, text: str, prompt_id: str | None) -> None:
    """Print the answer to a slash command. It runs reads only."""
    if name in PASSTHROUGHS and (argv := _passthrough(name, text)):
        _run(call, argv)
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
    noun, verb = PASSTHROUGHS[name]
    try:
        words = shlex.split(text)
    except ValueError:  # a lone apostrophe
        words = text.split()
    if verb is None:
        return [noun, *words] if not words or words[0].startswith("-") else [noun]
    first, known = words[0] if words else "", vocabulary.commands()
    if vocabulary.split([noun, *words])[0]:
        return [noun, *words]
    if not words or first.startswith("-"):
        is_filter = first in known["task list"] and first not in known["task ready"]
        return [noun, "list" if noun == "task" and is_filter else verb, *words]
    is_one_id = all(word.startswith("-") for word in words[1:]) and not first.isalpha()
    return [noun, "show", *words] if is_one_id else None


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
        cause = " ".join(printable(str(error)).split())[:MAX_QUOTED]
        click.echo(f"# cub {command}\n\nError: {cause}")
        return
    if call.project_if_any:
        usage.record(call.project, argv)
