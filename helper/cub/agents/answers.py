"""Finding the JSON in a model's reply, and holding it to its schema."""

import json
import re
from contextlib import suppress
from typing import Any

from cub.agents.base import Reply, Schema
from cub.base.schema import violation

MAX_JSON_STARTS = 200


def checked(reply: Reply, schema: Schema | None, given: object = None) -> Reply:
    """`given` is the value that the host has handed over apart from the text."""
    if schema is None:
        return reply
    value = given or json_in(reply.text)
    if problem := "it holds no JSON object" if value is None else violation(value, schema):
        return reply._replace(failure="bad_reply", detail=problem)
    return reply._replace(value=value)


def json_in(text: str) -> dict[str, Any] | None:
    """The last JSON object in a model's text, be it bare, fenced or among prose."""
    # NaN would pass every bound of a schema.
    decoder = json.JSONDecoder(parse_constant=lambda _: None)
    found, end = None, 0
    for start in [match.start() for match in re.finditer(r'\{\s*"', text)][:MAX_JSON_STARTS]:
        if start >= end:
            with suppress(ValueError, RecursionError):
                found, end = decoder.raw_decode(text, start)
    return found
