"""What `ask`, `briefs match` and `agents match` share: their options, and printing routes."""

import json
import time
from collections.abc import Callable
from typing import Any

import click

from cub.base.errors import MisuseError
from cub.cli.call import Call, Command
from cub.route.batch import Request, read_batch

Decide = Callable[[Request], dict[str, Any]]

_OPTIONS = (
    click.option("--offline", is_flag=True, help="Never call a model."),
    click.option(
        "--batch",
        metavar="FILE",
        help="Route each line of a JSON Lines file (- for standard input). Nothing is run.",
    ),
    click.option("--online", is_flag=True, help="Let a batch call the model."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 3600, min_open=True),
        metavar="SECONDS",
        help="How long to wait for the model.",
    ),
)


def routing_options(function: Command) -> Command:
    """Adds `offline`, `batch`, `online` and `timeout`. Put it above `@reports`."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def may_call_model(offline: bool, batch: str | None, online: bool) -> bool:
    if offline and online:
        raise MisuseError("--offline and --online contradict each other. Pass one.")
    return online or not (offline or batch)


def timed(decide: Decide, request: Request) -> dict[str, Any]:
    """A route as JSON data, with the time that it took."""
    started = time.perf_counter()
    route = decide(request)
    return {**route, "duration_ms": round((time.perf_counter() - started) * 1000)}


def show_routes(
    call: Call, decide: Decide, request: Request, batch: str | None, view: str = "route"
) -> None:
    """Print the route of one request, or one JSON route for each line of a batch."""
    if batch is None:
        if not request["text"].strip():
            raise MisuseError("There is no text to route. Give some words, or --batch FILE.")
        call.show(view, timed(decide, request))
    elif request["text"]:
        raise MisuseError("Give either a text or --batch FILE, not both.")
    else:
        for line in read_batch(batch):
            click.echo(json.dumps(timed(decide, line)))
