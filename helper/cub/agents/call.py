"""The one function that calls a model, for routing and for agents."""

import time

from cub.agents import claude, log
from cub.agents.base import Backend, Reply, Request
from cub.store.project import Place

BACKEND: Backend = claude
# A retry needs time for the host to start and for a request.
MIN_RETRY_SECONDS = 0.5


def correction(refused: Reply) -> str:
    return f"Your last reply was refused: {refused.detail}. Reply with the JSON asked for."


def call_model(place: Place, request: Request) -> Reply:
    """A reply that breaks the schema is asked for once more. The cost covers both calls."""
    first = call_once(place, request)
    timeout = request.timeout - first.seconds
    if first.failure != "bad_reply" or timeout < MIN_RETRY_SECONDS:
        return first
    prompt = f"{request.prompt}\n\n{correction(first)}"
    second = call_once(place, request._replace(timeout=timeout, prompt=prompt))
    return second._replace(
        cost_usd=None if second.cost_usd is None else (first.cost_usd or 0.0) + second.cost_usd,
        tokens=(first.tokens or 0) + (second.tokens or 0),
        seconds=first.seconds + second.seconds,
    )


def call_once(place: Place, request: Request) -> Reply:
    name = log.ROUTING if isinstance(request.role, str) else request.role.agent.cli_name
    began = time.monotonic()
    try:
        reply = BACKEND.call(request, place.settings["run"])
    except KeyboardInterrupt:
        log.log_call(place, name, Reply("interrupted", seconds=time.monotonic() - began))
        raise
    log.log_call(place, name, reply)
    return reply
