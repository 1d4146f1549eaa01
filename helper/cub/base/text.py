"""Making any text fit for a title, a message or a terminal."""

import re
from collections.abc import Sequence
from unicodedata import combining, normalize

# C0 and C1 controls, line separators, bidirectional overrides and lone surrogates.
# It is compiled on first use, since that takes long and most text is printable.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """The text without anything that a terminal would act on. Tabs and newlines stay."""
    return text if text.isprintable() else re.sub(_UNPRINTABLE, " ", text)


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def folded(text: str) -> str:
    """For comparing: without case or accents."""
    if text.isascii():
        return text.lower()
    parted = normalize("NFKD", text.casefold())
    for mark in filter(combining, set(parted)):  # far faster than a test of each letter
        parted = parted.replace(mark, "")
    return parted


def first_few(words: Sequence[str], most: int = 3, joint: str = ", ") -> str:
    """The start of a list, and the exact number of the others."""
    more = f" (+{len(words) - most} more)" if len(words) > most else ""
    return joint.join(words[:most]) + more


def did_you_mean(word: str, known: list[str], cutoff: float = 0.6) -> str:
    """A sentence naming the nearest known word, or nothing when none is near."""
    from difflib import get_close_matches

    near = get_close_matches(word, known, n=1, cutoff=cutoff)
    return f" Did you mean {near[0]}?" if near else ""
