"""The one function that runs `claude -p`, and its two profiles: routing and agents."""

import json
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cub.base import process
from cub.base.paths import PLUGIN_ROOT
from cub.model import log
from cub.model.reply import Reply, Schema, read_reply
from cub.store.project import Place

# A retry needs time for the host to start and for a request.
MIN_RETRY_SECONDS = 0.5
# `verbose` in the user's settings would change the shape of the output.
COMMON_FLAGS = ("-p", "--output-format", "json", "--settings", '{"verbose":false}')
# `@file` in a prompt would send that file, even with no tools.
COMMON_ENV = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
# `claude -p` never asks whether to trust a folder, and a clone's `.claude/settings.json` can name
# commands. Even `--safe-mode` runs its `apiKeyHelper`.
NO_PROJECT_SETTINGS = ("--setting-sources", "user")


class Profile(NamedTuple):
    name: str  # for the log: "routing", or the agent's name
    flags: Sequence[str]
    env: Mapping[str, str]
    timeout: float
    schema: Schema | None
    budget_usd: float | None = None


def routing_profile(system: str, schema: Schema, *, model: str, timeout: float) -> Profile:
    """A small model that sees only the text: no tools, hooks, plugins or CLAUDE.md.

    The host's `--json-schema` would add a tool, so `system` has to ask for the JSON.
    """
    flags = [
        *("--model", model, "--effort", "low", "--tools", "", "--system-prompt", system),
        *("--safe-mode", "--strict-mcp-config", "--disable-slash-commands"),
        *("--no-session-persistence", "--max-turns", "1", *NO_PROJECT_SETTINGS),
    ]
    env = {
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "CLAUDE_CODE_DISABLE_THINKING": "1",
        "MAX_THINKING_TOKENS": "0",
    }
    return Profile(log.ROUTING, flags, env, timeout, schema)


def agent_profile(
    agent: str,
    *,
    tools: Sequence[str],
    turns: int,
    budget_usd: float,
    timeout: float,
    schema: Schema | None = None,
    flags: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Profile:
    """One of the plugin's or the user's agents, with hooks on. Pass its permissions in `flags`."""
    flags = [
        *("--plugin-dir", str(PLUGIN_ROOT), f"--agent={agent}", "--tools", ",".join(tools)),
        *("--max-turns", str(turns), *flags),
        *([] if any(tool.startswith("mcp__") for tool in tools) else ["--strict-mcp-config"]),
        *(["--json-schema", json.dumps(schema)] if schema else []),
    ]
    # Left alone, the host spends three minutes on a refused login. Two tries ride out a blip.
    env = {"CLAUDE_CODE_MAX_RETRIES": "2", **(env or {})}
    return Profile(agent, flags, env, timeout, schema, budget_usd)


def find_claude() -> str | None:
    """The `claude` on PATH or else, inside Claude Code, the one that is running."""
    return shutil.which("claude") or shutil.which(os.environ.get("CLAUDE_CODE_EXECPATH", ""))


def call_model(place: Place, profile: Profile, prompt: str) -> Reply:
    """Ask, within the profile's time and budget. A failure is in the reply and is never raised.

    A reply that breaks the schema is asked for once more. The reply's cost covers both calls.
    """
    first = _call_once(place, profile, prompt)
    spent = first.cost_usd or 0.0
    timeout = profile.timeout - first.seconds
    budget = None if profile.budget_usd is None else profile.budget_usd - spent
    out_of_money = budget is not None and budget <= 0
    if first.failure != "bad_reply" or timeout < MIN_RETRY_SECONDS or out_of_money:
        return first
    correction = f"\n\nYour last reply was refused: {first.detail}. Reply with the JSON asked for."
    rest = profile._replace(timeout=timeout, budget_usd=budget)
    second = _call_once(place, rest, prompt + correction)
    return second._replace(
        cost_usd=None if second.cost_usd is None else spent + second.cost_usd,
        tokens=(first.tokens or 0) + (second.tokens or 0),
        seconds=first.seconds + second.seconds,
    )


def _call_once(place: Place, profile: Profile, prompt: str) -> Reply:
    began = time.monotonic()
    try:
        reply = _run_claude(place.root, profile, prompt)
    except KeyboardInterrupt:
        log.log_call(place, profile.name, Reply("interrupted", seconds=time.monotonic() - began))
        raise
    log.log_call(place, profile.name, reply)
    return reply


def _run_claude(folder: Path, profile: Profile, prompt: str) -> Reply:
    if not (claude := find_claude()):
        return Reply("no_claude", "it is not on PATH", cost_usd=0.0)
    argv = [claude, *COMMON_FLAGS, *profile.flags]
    if profile.budget_usd is not None:
        argv += ["--max-budget-usd", f"{profile.budget_usd:.6g}"]
    try:
        done = process.run(
            argv,
            cwd=folder,
            timeout=profile.timeout,
            stdin=f"Request: {prompt}",  # a prompt that starts with / would be run as a command
            env={**COMMON_ENV, **profile.env},
        )
    except process.StartError as error:
        return Reply("no_claude", str(error), cost_usd=0.0)
    return read_reply(done, profile.schema)
