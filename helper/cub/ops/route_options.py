"""What `ask`, `briefs match` and `agents match` share: their options, and batches."""

import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from cub.base.errors import CubError, MisuseError
from cub.base.files import json_lines, read_text
from cub.base.result import LINES, Result
from cub.ops.context import Context
from cub.ops.parser import gathered

BatchLine = dict[str, str]

CONTEXT_KEYS = ("file", "code", "tool", "severity", "type")
Decide = Callable[[BatchLine], dict[str, Any]]


class Routing(NamedTuple):
    offline: bool = False
    batch: str | None = None
    online: bool = False
    timeout: float | None = None

    def may_call_model(self, cx: Context) -> bool:
        if self.offline and self.online:
            raise MisuseError("--offline and --online contradict each other. Pass one.")
        return "runs" in cx.may and (self.online or not (self.offline or self.batch))


routing_options = gathered(
    "how",
    Routing,
    click.option("--offline", is_flag=True, help="Never call a model."),
    click.option(
        "--batch",
        metavar="FILE",
        help="Route each line of a JSON Lines file (- for standard input). Nothing is run.",
    ),
    click.option(
        "--online", is_flag=True, help="Let the model decide where it is not asked by default."
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 3600, min_open=True),
        metavar="SECONDS",
        help="How long to wait for the model.",
    ),
)


def timed(route: dict[str, Any], started: float) -> dict[str, Any]:
    return {**route, "duration_ms": round((time.perf_counter() - started) * 1000)}


def routed(
    decide: Decide, request: BatchLine, batch: str | None, template: str = "route"
) -> Result:
    """The route of one request, or one JSON route for each line of a batch."""

    def route_of(asked: BatchLine) -> dict[str, Any]:
        started = time.perf_counter()
        return timed(decide(asked), started)

    if batch is None:
        if not request["text"].strip():
            raise MisuseError("There is no text to route. Give some words, or --batch FILE.")
        return Result(template, route_of(request))
    if request["text"]:
        raise MisuseError("Give either a text or --batch FILE, not both.")
    return Result(LINES, (json.dumps(route_of(line)) for line in _read_batch(batch)))


def _read_batch(path: str) -> list[BatchLine]:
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
