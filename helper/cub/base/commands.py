"""cub's own subcommand and flag names: the only words that may be logged or tracked.

They stand in `hooks/vocabulary.txt`, so that the hook's shell can read them too. Each line is a
command, a colon, and its flags, with other spellings as `-t=--type`.
"""

from collections.abc import Sequence
from functools import cache

from cub.base.paths import PLUGIN_ROOT

VOCABULARY = PLUGIN_ROOT / "hooks" / "vocabulary.txt"
# What a hook may run unasked. `doctor --fix` is the one flag that turns such a read into a write.
READS = frozenset(
    (
        *("task show", "task list", "task ready", "task blocked", "task search"),
        *("status", "suggest", "graph", "ledger show", "ledger stats", "doctor"),
        *("routes show", "routes stats", "briefs list", "briefs show"),
        *("agents list", "agents stats"),
    )
)


@cache
def commands() -> dict[str, dict[str, str]]:
    """Each command's words, with the usual name for every spelling of its flags."""
    lines = (line.partition(":") for line in VOCABULARY.read_text("utf-8").splitlines())
    return {
        command: {flag.partition("=")[0]: flag.rpartition("=")[2] for flag in flags.split()}
        for command, _, flags in lines
    }


def split(argv: Sequence[str]) -> tuple[str, list[str]]:
    """The command that these words after `cub` name (empty for none), and its arguments."""
    words = list(argv)
    while words and words[0].startswith("--project-dir"):
        del words[: 1 if "=" in words[0] else 2]
    for length in range(min(len(words), 3), 0, -1):
        if (command := " ".join(words[:length])) in commands():
            return command, words[length:]
    return "", words


def is_read_only(argv: Sequence[str]) -> bool:
    command, args = split(argv)
    return command in READS and "--fix" not in args


def normalize(argv: Sequence[str]) -> str | None:
    """`cub run --task` for `run --task cub-042 --json`. None for what is no use of a command."""
    command, args = split(argv)
    options = args[: args.index("--")] if "--" in args else args
    if not command or "--help" in options or "-h" in options:
        return None
    known = commands()[command]
    flags = {known.get(word.partition("=")[0]) for word in options}
    return " ".join(["cub", command, *sorted(filter(None, flags))])


def normalize_line(line: str) -> list[str]:
    """The same for every cub command in a shell line."""
    from cub.base.shell import simple_commands

    found = (normalize(words[1:]) for words in simple_commands(line) if words[0] == "cub")
    return [command for command in found if command]
