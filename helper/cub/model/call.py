"""The one function that runs `claude -p`, for routing and for agents."""

import json
import math
import os
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cub.base import process
from cub.base.paths import PLUGIN_ROOT
from cub.model import log
from cub.model.reply import Reply, Schema, cut_off, json_in, read_reply
from cub.model.stream import Stream
from cub.model.transcript import tally
from cub.store.project import Place

# A retry needs time for the host to start and for a request.
MIN_RETRY_SECONDS = 0.5
COMMON_FLAGS = ("-p", "--output-format", "stream-json", "--verbose")
LOGIN_CHECK_SECONDS = 20
# `@file` in a prompt would send that file, even with no tools.
COMMON_ENV = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
# Left alone, the host spends three minutes on a refused login. Two tries ride out a blip.
# No agent commits, so the host's advice on that would only lengthen each request.
AGENT_ENV = {"CLAUDE_CODE_MAX_RETRIES": "2", "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}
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
    session: str | None = None  # a conversation to begin, or to go on with if it has begun
    silence: float = math.inf  # how long it may print nothing
    on_tool: Callable[[str], None] | None = None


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


def agent_flags(agent: str, tools: Sequence[str], turns: int, schema: Schema | None) -> list[str]:
    """For one of the plugin's or the user's agents, with hooks on. Add its permissions."""
    return [
        *("--plugin-dir", str(PLUGIN_ROOT), f"--agent={agent}", "--tools", ",".join(tools)),
        *("--max-turns", str(turns)),
        *([] if any(tool.startswith("mcp__") for tool in tools) else ["--strict-mcp-config"]),
        *(["--json-schema", json.dumps(schema)] if schema else []),
    ]


def find_claude() -> str | None:
    """The `claude` on PATH or else, inside Claude Code, the one that is running."""
    return shutil.which("claude") or shutil.which(os.environ.get("CLAUDE_CODE_EXECPATH", ""))


def lacks_login(folder: Path) -> bool:
    """Claude Code hides a login by token from the commands that it runs, so there it is asked."""
    if not os.environ.get("CLAUDECODE") or os.environ.get("ANTHROPIC_API_KEY"):
        return False
    argv = [find_claude() or "claude", "auth", "status"]
    said = process.run(argv, cwd=folder, timeout=LOGIN_CHECK_SECONDS).out
    return (json_in(said) or {}).get("loggedIn") is False


def correction(refused: Reply) -> str:
    return f"Your last reply was refused: {refused.detail}. Reply with the JSON asked for."


def call_model(place: Place, profile: Profile, prompt: str) -> Reply:
    """Ask, within the profile's time. A failure is in the reply and is never raised.

    A reply that breaks the schema is asked for once more. The reply's cost covers both calls.
    """
    first = call_once(place, profile, prompt)
    timeout = profile.timeout - first.seconds
    if first.failure != "bad_reply" or timeout < MIN_RETRY_SECONDS:
        return first
    second = call_once(place, profile._replace(timeout=timeout), f"{prompt}\n\n{correction(first)}")
    return second._replace(
        cost_usd=None if second.cost_usd is None else (first.cost_usd or 0.0) + second.cost_usd,
        tokens=(first.tokens or 0) + (second.tokens or 0),
        seconds=first.seconds + second.seconds,
    )


def call_once(place: Place, profile: Profile, prompt: str) -> Reply:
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
    before, stream = tally(profile.session), Stream(profile.on_tool)
    if profile.session:
        argv += ["--resume" if before.replies else "--session-id", profile.session]
    try:
        done = process.run(
            argv,
            cwd=folder,
            timeout=profile.timeout,
            stdin=f"Request: {prompt}",  # a prompt that starts with / would be run as a command
            env={**COMMON_ENV, **profile.env},
            on_line=stream.read,
            silence=lambda: profile.silence,
        )
    except process.StartError as error:
        return Reply("no_claude", str(error), cost_usd=0.0)
    reply = read_reply(done, profile.schema, stream, before)
    if reply.cost_usd is None and profile.session:
        return cut_off(reply, before, tally(profile.session))
    return reply
