"""Exact grammar: a request that already is a command line, or nearly."""

import re
import shlex
from collections.abc import Callable

from cub.base.commands import COMMANDS, NOUNS, flags_of, split_command
from cub.route.ids import ID, mask_ids

WordTest = Callable[[str], bool]

VIEW_FLAGS = ("--agent", "--json")

_FLAG = r"(?s)--?[A-Za-z][\w-]*(=.*)?|--"
_TEXT_NOT_SYNTAX = re.compile(r"(?<=\w)'(?=\w)|\\(?=\w)")
# Unicode sets these two aside for a program's own use.
_HIDE, _SHOW = str.maketrans("'\\", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "'\\")
_PART_OF_AN_ID = re.compile(r"(?=.*\d)[\w.-]*\w")  # a full stop ends the sentence
# `task create fails on long titles` is about the command, and does not call it.
_COMPLAINT = re.compile(r"is|isn.?t|was|does|doesn.?t|(fail|crash|hang|throw|return|seem|keep)e?s")


def may_be_an_id(word: str) -> bool:
    return bool(_PART_OF_AN_ID.fullmatch(word)) or mask_ids(word)[0] == ID


def unwrapped(text: str) -> str:
    """The request itself, from a pasted `cub ask "what's next"`."""
    found = re.fullmatch(r"""(?:cub ask|/cub)\s+(["']?)(?!-)(.+)\1""", text, re.DOTALL)
    if not found or _COMPLAINT.fullmatch(found[2].split(" ")[0]):
        return text
    return text if parse(text, lambda _: False, lambda _: False) else found[2]


def parse(text: str, is_id: WordTest, is_part: WordTest, after: str = "") -> list[str] | None:
    """The arguments for `cub`, or None when the text is plain words.

    `is_part` tells a part of an id from a word of a title.
    `after` is the word that a slash command stands for, as `task` for /cub:tasks.
    """
    try:
        words = [word for word in _shell_words(text) if word not in VIEW_FLAGS]
    except ValueError:  # a lone quote
        return None
    if after:
        is_one_id = after in NOUNS and words and is_id(words[0]) and words[0][0] != "-"
        words = ["cub", after, *["show"] * bool(is_one_id), *words]
    explicit = words[:1] in (["cub"], ["/cub"])
    words = ["--help" if word == "-h" else word for word in words[explicit:]]
    if words == ["--help"]:
        return words
    if len(words) == 1 and is_id(bare := words[0].strip("#`?.!")):
        return ["task", "show", bare]
    if len(words) == 3 and words[1].lower() == "task" and words[2][:1].isdigit():
        del words[1]  # `show task 12` is then told the full id
    command, arguments = _command_of(words, is_meant=bool(after))
    # `task close` is written out, where a bare `close` may start a sentence.
    spelt_out = explicit or (" " in command and command.startswith(f"{words[0].lower()} "))
    fitted = _fit(command, arguments, spelt_out, is_id, is_part, bool(after)) if command else None
    return None if fitted is None else [*command.split(), *fitted]


def _command_of(words: list[str], is_meant: bool) -> tuple[str, list[str]]:
    """The command that the words start with, and the rest. `task` or a verb may be left out."""
    lowered = [word.lower() for word in words]
    command, rest = split_command(lowered)
    if not command and words and lowered[0] in NOUNS:
        is_vague = lowered[0] == "task" and not is_meant  # in a sentence it may mean any list
        return "" if is_vague else _usual_verb(lowered[0], words[1:]), words[1:]
    if not command:
        command, rest = split_command(["task", *lowered])
    return command, words[len(words) - len(rest) :]


def _shell_words(text: str) -> list[str]:
    """As a shell splits it, but the apostrophe of `don't` and the backslash of `C:\\x` are text."""
    hidden = _TEXT_NOT_SYNTAX.sub(lambda found: found[0].translate(_HIDE), text)
    return [word.translate(_SHOW) for word in shlex.split(hidden)]


def _usual_verb(noun: str, words: list[str]) -> str:
    """The first of a noun's usual commands that knows as many of these flags as any."""
    flags = {word.partition("=")[0] for word in words}
    if noun == "ledger" and flags & {"--since", "--epic"}:  # both verbs know them; sums are meant
        return "ledger stats"
    usual = [f"{noun} {verb}" for verb in NOUNS[noun].usual]
    return max(usual, key=lambda command: len(flags & flags_of(command).keys()), default="")


def _fit(
    command: str,
    arguments: list[str],
    spelt_out: bool,
    is_id: WordTest,
    is_part: WordTest,
    is_meant: bool,
) -> list[str] | None:
    """The arguments if the command could take them. `run doctor` and `plan my day` are English."""
    known, takes = [*flags_of(command), "--all", "--full", "--help", "--"], COMMANDS[command].takes
    flagged = [at for at, word in enumerate(arguments) if re.fullmatch(_FLAG, word)]
    if takes == "text" and spelt_out and flagged and flagged[0]:  # a title may speak of other flags
        flagged = [at for at in flagged if arguments[at].partition("=")[0] in known]
    first_flag = min(flagged, default=len(arguments))
    plain, options = arguments[:first_flag], arguments[first_flag:]
    if options and not spelt_out and options[0].partition("=")[0] not in known:
        return None
    if plain and options[:1] == ["--"]:  # a dash in a sentence
        return None
    if not plain:
        return options if options or takes not in ("ids", "text") else None
    if takes == "text":
        quoted = len(plain) == 1 and " " in plain[0]
        meant = is_meant or quoted or (spelt_out and not _COMPLAINT.fullmatch(plain[0]))
        return [" ".join(plain), *options] if meant else None
    if command in ("task update", "task note") and not (options or plain[1:] or spelt_out):
        return None  # it does not say what to change
    word = plain[0] if len(plain) == 1 else ""
    if command == "task note" and spelt_out and len(plain) > 1 and is_id(plain[0]):
        return [plain[0], " ".join(plain[1:]), *options]
    if takes.startswith("id"):
        may_be_a_part = word and (is_meant or _PART_OF_AN_ID.fullmatch(word))
        fits = all(map(is_id, plain)) or word.isdigit() or (may_be_a_part and is_part(word))
    elif takes == "name":
        fits = word and not _COMPLAINT.fullmatch(word)
    else:
        fits = takes == "file" and ".json" in word
    return [*plain, *_with_one_reason(options)] if fits else None


def _with_one_reason(options: list[str]) -> list[str]:
    """A reason needs no quotes."""
    if options[:1] not in (["-r"], ["--reason"]):
        return options
    later = (at for at, word in enumerate(options) if at > 1 and re.fullmatch(_FLAG, word))
    end = next(later, len(options))
    return [options[0], " ".join(options[1:end]), *options[end:]]
