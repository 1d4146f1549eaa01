"""Columns for a terminal, where a character may take no cell, one or two."""

from collections.abc import Sequence
from itertools import zip_longest

GAP = "  "
NARROWEST_TITLE, NARROWEST = 24, 8


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from wcwidth import wcswidth  # its tables are slow to load

    return max(0, wcswidth(text))


def aligned(rows: Sequence[Sequence[str]], room: int) -> list[str]:
    """The lines of a table whose first row is its head. A `room` of 0 is without limit.

    To fit, a title is cut and other text is wrapped, so that no id or command loses a part.
    """
    is_title = [head == "Title" for head in rows[0]]
    columns = list(zip(*rows, strict=True))
    widths = [max(map(cells, column)) for column in columns]
    least = [
        NARROWEST_TITLE if title else max(cells(word) for word in " ".join(column).split(" "))
        for title, column in zip(is_title, columns, strict=True)
    ]
    # Only the first column is never broken: its id is what gets copied.
    for floors in (least, [least[0], *(min(width, NARROWEST) for width in least[1:])]):
        while room and sum(widths) + len(GAP) * (len(widths) - 1) > room:
            loose = [at for at, width in enumerate(widths) if width > floors[at]]
            if not loose:
                break
            widths[max(loose, key=lambda at: widths[at] / (1 + is_title[at]))] -= 1
    lines = []
    for row in rows:
        parts = [(_cut if is_title[at] else _wrapped)(row[at], w) for at, w in enumerate(widths)]
        for line in zip_longest(*parts, fillvalue=""):
            lines.append(GAP.join(map(_padded, line, widths)).rstrip())
    return lines


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cells(text))


def _start(text: str, width: int) -> str:
    text = text[:width]
    while cells(text) > width:
        text = text[:-1]
    return text


def _cut(text: str, width: int) -> list[str]:
    return [text if cells(text) <= width else _start(text, width - 1).rstrip() + "…"]


def _wrapped(text: str, width: int) -> list[str]:
    lines: list[str] = []
    for word in text.split(" "):
        if lines and cells(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
        while cells(lines[-1]) > width:
            start = _start(lines[-1], width)
            lines[-1:] = [start, lines[-1][len(start) :]]
    return lines
