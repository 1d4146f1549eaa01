"""Any text as one line, for a title, a summary or a progress message."""

from collections.abc import Sequence

from cub.base.errors import printable


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def first_few(words: Sequence[str], most: int = 3, joint: str = ", ") -> str:
    """The start of a list, and the exact number of the others."""
    more = f" (+{len(words) - most} more)" if len(words) > most else ""
    return joint.join(words[:most]) + more
