"""Batch files: JSON Lines of requests to route."""

from cub.base.errors import CubError
from cub.base.files import json_lines, read_text

Request = dict[str, str]

CONTEXT_KEYS = ("file", "code", "tool", "severity", "type")


def read_batch(path: str) -> list[Request]:
    """Each line's `text`, with the context keys that it has. One bad line refuses the file."""
    requests = []
    for number, row in json_lines(read_text(path), path):
        given = {key.strip().lower(): row[key] for key in row} if isinstance(row, dict) else {}
        text = given.get("text")
        if not isinstance(text, str) or not text.strip():
            raise CubError(f'{path}:{number}: no text. A line looks like {{"text": "fix login"}}.')
        context = {key: given[key] for key in CONTEXT_KEYS if given.get(key) not in (None, "")}
        requests.append({"text": text, **{key: str(value) for key, value in context.items()}})
    return requests
