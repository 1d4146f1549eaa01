"""The errors that cub expects. Code raises them and `cli.main` prints them."""

import re
import sys

# C0 and C1 controls, line separators, bidirectional overrides and lone surrogates.
# It is compiled on first use, since that takes long and most text is printable.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


class CubError(Exception):
    """A failure. Its message gives the cause and the way out, in a line or two."""

    exit_code = 1


class MisuseError(CubError):
    """The command was called in a way that can never work."""

    exit_code = 2


def printable(text: str) -> str:
    """The text without anything that a terminal would act on. Tabs and newlines stay."""
    return text if text.isprintable() else re.sub(_UNPRINTABLE, " ", text)


def warn(message: str) -> None:
    print(f"cub: warning: {printable(message)}", file=sys.stderr)


def did_you_mean(word: str, known: list[str], cutoff: float = 0.6) -> str:
    """A sentence naming the nearest known word, or nothing when none is near."""
    from difflib import get_close_matches

    near = get_close_matches(word, known, n=1, cutoff=cutoff)
    return f" Did you mean {near[0]}?" if near else ""
