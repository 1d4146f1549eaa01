"""The log of model calls and routing decisions. It holds figures, and none of the user's text."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cub.base import times
from cub.base.errors import CubError, warn
from cub.base.files import append_json, read_log
from cub.base.paths import user_cache
from cub.checks import Check
from cub.store.project import Project
from cub.store.settings import Settings, load_settings

if TYPE_CHECKING:
    from cub.model.reply import Reply

Record = dict[str, Any]

ROUTING = "routing"
CALLS = "model-calls"
DECISIONS = "route-decisions"
MAX_LOG_BYTES = 2**20
RECENT_CALLS = 20
FIXES = {
    "no_claude": "Install Claude Code, or pass --offline.",
    "login": "Run `claude auth login`, or pass --offline.",
    "timeout": "Raise model.timeout_seconds in .cub/settings.json, or pass --offline.",
    "rate_limit": "Wait for the limit to reset, or pass --offline.",
}
OTHER_FIX = "Check that `claude -p hello` works, and model.routing_model in .cub/settings.json."


def _files(project: Project | None, name: str) -> tuple[Path, Path]:
    folder = project.local if project else user_cache()
    return folder / f"{name}.old.jsonl", folder / f"{name}.jsonl"


def _append(project: Project | None, name: str, record: Record) -> None:
    old, current = _files(project, name)
    with suppress(CubError, OSError):  # a read-only project still gets its answer
        append_json(current, {"at": times.now(), **record})
        if current.stat().st_size > MAX_LOG_BYTES:
            current.replace(old)


def read(project: Project | None, name: str, *keys: str) -> list[Record]:
    """A log's records that have text under all these keys, oldest first."""
    records = (record for path in _files(project, name) for record in read_log(path))
    return [r for r in records if all(isinstance(r.get(key), str) for key in ("at", *keys))]


def calls(project: Project | None) -> list[Record]:
    return [
        call
        for call in read(project, CALLS, "profile", "outcome")
        if isinstance(call.get("seconds"), int | float)
        and isinstance(call.get("cost_usd", ""), int | float | None)
    ]


def settings_of(project: Project | None) -> Settings:
    section: Settings = (project.settings if project else load_settings(None))["model"]
    return section


def log_decision(project: Project | None, source: str) -> None:
    """Count one route for `routes stats`. It costs one append, and never fails."""
    _append(project, DECISIONS, {"source": source})


def log_call(project: Project | None, profile: str, reply: "Reply") -> None:
    figures = {"cost_usd": reply.cost_usd, "tokens": reply.tokens}
    outcome = {"outcome": reply.failure or "ok", "seconds": round(reply.seconds, 3)}
    _append(project, CALLS, {"profile": profile, **outcome, **figures})
    if profile == ROUTING:  # an agent's caller has a budget, and reports failures itself
        settings = settings_of(project)
        streak = _failing(calls(project), settings) if reply.failure else None
        for check in filter(None, [_costly([figures], settings), streak]):
            warn(f"{check.detail} {check.fix}")


def problems(project: Project | None) -> list[Check]:
    logged, settings = calls(project), settings_of(project)
    routing = [call for call in logged if call["profile"] == ROUTING]
    return list(filter(None, [_costly(routing, settings), _failing(logged, settings)]))


def _costly(routing_calls: list[Record], settings: Settings) -> Check | None:
    limit = settings["warn_above_usd"]
    dearest = max((call["cost_usd"] or 0 for call in routing_calls[-RECENT_CALLS:]), default=0)
    if dearest <= limit:
        return None
    return Check(
        "routing cost",
        "warning",
        f"A routing call cost ${dearest:.4f}, which is over ${limit:g}.",
        "Set model.routing_model to haiku in .cub/settings.json, or pass --offline.",
    )


def _failing(all_calls: list[Record], settings: Settings) -> Check | None:
    count = settings["warn_after_failures"]
    outcomes = [call["outcome"] for call in all_calls if call["outcome"] != "interrupted"][-count:]
    if len(outcomes) < count or "ok" in outcomes:
        return None
    detail = f"The last {count} model calls failed ({', '.join(dict.fromkeys(outcomes))})."
    return Check("model calls", "warning", detail, FIXES.get(outcomes[-1], OTHER_FIX))
