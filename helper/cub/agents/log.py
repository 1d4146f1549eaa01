"""The log of model calls. It holds figures, and none of the user's text."""

import json
from typing import TYPE_CHECKING, Any, NamedTuple

from cub.base import times
from cub.base.errors import warn
from cub.base.files import Log
from cub.store.project import Place
from cub.store.settings import Settings

if TYPE_CHECKING:
    from cub.agents.base import Reply

Record = dict[str, Any]

ROUTING = "routing"
RECENT_CALLS = 20
FIXES = {
    "no_claude": "Install Claude Code, or pass --offline.",
    "login": "Run `claude auth login`, or pass --offline.",
    "timeout": "Raise model.timeout_seconds in .cub/settings.json, or pass --offline.",
    "rate_limit": "Wait for the limit to reset, or pass --offline.",
}
OTHER_FIX = "Check that `claude -p hello` works, and model.routing_model in .cub/settings.json."


class Fault(NamedTuple):
    name: str
    detail: str
    fix: str


def _log(place: Place) -> Log:
    return Log(place.local / "model-calls.jsonl", place.local / "model-calls.old.jsonl")


def calls(place: Place) -> list[Record]:
    return [
        call
        for call in _log(place).records()
        if all(isinstance(call.get(key), str) for key in ("at", "profile", "outcome"))
        and isinstance(call.get("seconds"), int | float)
        and isinstance(call.get("cost_usd", ""), int | float | None)
    ]


def log_call(place: Place, profile: str, reply: "Reply") -> None:
    figures = {"cost_usd": reply.cost_usd, "tokens": reply.tokens}
    outcome = {"outcome": reply.failure or "ok", "seconds": round(reply.seconds, 3)}
    _log(place).add(json.dumps({"at": times.now(), "profile": profile, **outcome, **figures}))
    if profile == ROUTING:  # an agent's caller has a budget, and reports failures itself
        settings = place.settings["model"]
        streak = _failing(calls(place), settings) if reply.failure else None
        for fault in filter(None, [_costly([figures], settings), streak]):
            warn(f"{fault.detail} {fault.fix}")


def faults(place: Place) -> list[Fault]:
    logged, settings = calls(place), place.settings["model"]
    routing = [call for call in logged if call["profile"] == ROUTING]
    return list(filter(None, [_costly(routing, settings), _failing(logged, settings)]))


def _costly(routing_calls: list[Record], settings: Settings) -> Fault | None:
    limit = settings["warn_above_usd"]
    dearest = max((call["cost_usd"] or 0 for call in routing_calls[-RECENT_CALLS:]), default=0)
    if dearest <= limit:
        return None
    return Fault(
        "routing cost",
        f"A routing call cost ${dearest:.4f}, which is over ${limit:g}.",
        "Set model.routing_model to haiku in .cub/settings.json, or pass --offline.",
    )


def _failing(all_calls: list[Record], settings: Settings) -> Fault | None:
    count = settings["warn_after_failures"]
    outcomes = [call["outcome"] for call in all_calls if call["outcome"] != "interrupted"][-count:]
    if len(outcomes) < count or "ok" in outcomes:
        return None
    detail = f"The last {count} model calls failed ({', '.join(dict.fromkeys(outcomes))})."
    return Fault("model calls", detail, FIXES.get(outcomes[-1], OTHER_FIX))
