"""Any text as one line, for a title, a summary or a progress message."""

from cub.errors import printable


def one_line(text: str, width: int | None = None) -> str:
    line = " ".join(printable(text).split())
    return line if width is None or len(line) <= width else line[: width - 1] + "…"
