"""The one function that calls a model, for routing and for agents."""

import time
from collections.abc import Iterable
from importlib import import_module
from typing import cast

from cub.agents import log
from cub.agents.base import Backend, Reply, Request, Tally
from cub.store.project import Place, Project

HOSTS = ("claude", "codex")  # each is a module here, and the name of its program
# A retry needs time for the host to start and for a request.
MIN_RETRY_SECONDS = 0.5


def backend(host: str) -> Backend:
    """Imported only now, so that routing does not wait for the others."""
    return cast(Backend, import_module(f"cub.agents.{host}"))


def tally(place: Place, session: str | None) -> Tally:
    """Only the host that has had the conversation knows of it."""
    return max(backend(host).tally(session, place.settings["run"]) for host in HOSTS)


def require(project: Project, hosts: Iterable[str], is_sandboxed: bool) -> None:
    for host in dict.fromkeys(hosts):
        backend(host).require(project.root, project.settings["run"], is_sandboxed)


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
        reply = backend(request.host).call(request, place.settings["run"])
    except KeyboardInterrupt:
        log.log_call(place, name, Reply("interrupted", seconds=time.monotonic() - began))
        raise
    log.log_call(place, name, reply)
    return reply._replace(host=request.host)
