"""Checks against the JSON schemas in `schemas/`."""

import json
from typing import Any

from cub.base.paths import SCHEMAS
from cub.base.text import did_you_mean

MAX_MESSAGE = 300


def load_schema(name: str) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads((SCHEMAS / f"{name}.json").read_bytes())
    return schema


def violation(value: object, schema: dict[str, Any]) -> str | None:
    """What is wrong with the value, naming the key and what is allowed. None when it is valid."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    error = best_match(Draft202012Validator(schema).iter_errors(value))
    if error is None:
        return None
    path = [str(part) for part in error.absolute_path]
    if error.validator == "additionalProperties":
        known = list(error.schema.get("properties", {}))
        key = next(key for key in error.instance if key not in known)
        advice = did_you_mean(key, known) or f" Allowed: {', '.join(known)}."
        return f"unknown key {'.'.join([*path, key])[:MAX_MESSAGE]}.{advice}"
    message = error.message if len(error.message) < MAX_MESSAGE else "..." + error.message[-200:]
    return f"{'.'.join(path)}: {message}" if path else message
