"""Claude Code as a backend: the command line of `claude -p` for a request."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cub.agents import claude_sandbox
from cub.agents.answers import json_in
from cub.agents.base import HaltError, Reply, Request, Role
from cub.agents.claude_output import Output
from cub.agents.claude_transcript import tally
from cub.base import process
from cub.base.git import top_of
from cub.base.paths import PLUGIN_ROOT
from cub.catalog.frontmatter import read_document

__all__ = ["call", "find", "require", "tally"]

LOGIN_CHECK_SECONDS = 20
USUAL_BASH_MS = 120_000
SLOWER_UNDER_LOAD = 3
# `@file` in a prompt would send that file, even with no tools.
COMMON_ENV = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
# Left alone, the host spends three minutes on a refused login. Two tries ride out a blip.
# No agent commits, so the host's advice on that would only lengthen each request.
AGENT_ENV = {"CLAUDE_CODE_MAX_RETRIES": "2", "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1"}
BARE_ENV = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_THINKING": "1",
    "MAX_THINKING_TOKENS": "0",
}
# `claude -p` never asks whether to trust a folder, and a clone's `.claude/settings.json` can name
# commands. Even `--safe-mode` runs its `apiKeyHelper`.
NO_PROJECT_SETTINGS = ("--setting-sources", "user")
# No tools, hooks, plugins or CLAUDE.md. `--json-schema` would add a tool, so the instructions
# have to ask for the JSON.
BARE_FLAGS = (
    *("--effort", "low", "--tools", "", "--safe-mode", "--strict-mcp-config", "--max-turns", "1"),
    *("--disable-slash-commands", "--no-session-persistence", *NO_PROJECT_SETTINGS),
)
FORBIDDEN = (
    *(f"Bash(git {verb}:*)" for verb in ("commit", "push", "stash", "switch", "checkout", "reset")),
    "Edit(./.cub/**)",
)


def find() -> str | None:
    """The `claude` on PATH or else, inside Claude Code, the one that is running."""
    return process.which("claude") or process.which(os.environ.get("CLAUDE_CODE_EXECPATH", ""))


def require(folder: Path, settings: Mapping[str, Any], is_sandboxed: bool) -> None:
    if not (claude := find()):
        raise HaltError("This needs Claude Code, and `claude` is not on PATH. Install it first.")
    if os.environ.get("CLAUDECODE") and not os.environ.get("ANTHROPIC_API_KEY"):
        said = process.run([claude, "auth", "status"], cwd=folder, timeout=LOGIN_CHECK_SECONDS).out
        if (json_in(said) or {}).get("loggedIn") is False:
            raise HaltError(
                "A `claude` started from here is not logged in: Claude Code hides "
                "CLAUDE_CODE_OAUTH_TOKEN from its commands. Use a terminal, or `claude auth login`."
            )


def call(request: Request, settings: Mapping[str, Any]) -> Reply:
    if not (claude := find()):
        return Reply("no_claude", "it is not on PATH", cost_usd=0.0)
    role, before = request.role, tally(request.session, settings)
    if isinstance(role, str):
        flags, env = ["--system-prompt", role, *BARE_FLAGS], {**BARE_ENV, **request.env}
    else:
        flags, env = _as_agent(role, request, settings)
    argv = [claude, "-p", "--output-format", "stream-json", "--verbose", *flags]
    argv += [f"--model={request.model}"] if request.model else []
    if request.budget_usd is not None:
        argv += ["--max-budget-usd", f"{request.budget_usd:.6g}"]
    if request.session:
        argv += ["--resume" if before.replies else "--session-id", request.session]
    output = Output(request, may_pay=settings["extra_usage"] or isinstance(role, str))
    try:
        done = process.run(
            argv,
            cwd=request.folder,
            timeout=request.timeout,
            stdin=f"Request: {request.prompt}",  # one that starts with / would be run as a command
            env={**COMMON_ENV, **env},
            on_line=output.read,
            silence=output.patience,
        )
    except process.StartError as error:
        return Reply("no_claude", str(error), cost_usd=0.0)
    reply = output.reply(done, before)
    if reply.cost_usd is None and request.session:
        return tally(request.session, settings).added_to(reply, before)
    return reply


def _as_agent(
    role: Role, request: Request, settings: Mapping[str, Any]
) -> tuple[list[str], dict[str, str | None]]:
    flags, env = agent_flags(role), {**AGENT_ENV, **request.env}
    if (wait := round(SLOWER_UNDER_LOAD * request.verify_seconds * 1000)) > USUAL_BASH_MS:
        env |= {"BASH_DEFAULT_TIMEOUT_MS": str(wait), "BASH_MAX_TIMEOUT_MS": str(5 * wait)}
    if request.schema:
        flags += ["--json-schema", json.dumps(request.schema)]
    if not request.sandbox:
        return flags + _permission_flags(role, request.folder, settings), env
    confining, variables = claude_sandbox.confine(role, request.sandbox, settings)
    return flags + confining, env | variables


def agent_flags(role: Role) -> list[str]:
    """`--tools` cannot add to an agent's own list, nor take Glob or Grep from it.

    For that the agent is defined again, under the same name. So is one that the host would not
    load: it lacks a name or a description, or is the user's and works in a copy of the project.
    """
    agent, tools = role.agent, role.tools
    flags = ["--plugin-dir", str(PLUGIN_ROOT), f"--agent={agent.cli_name}"]
    flags += ["--tools", ",".join(tools), "--max-turns", str(role.turns)]
    flags += [] if any(tool.startswith("mcp__") for tool in tools) else ["--strict-mcp-config"]
    flags += [] if role.project_settings else NO_PROJECT_SETTINGS
    document = read_document(Path(agent.path))
    declared = {tool.partition("(")[0] for tool in document.items("tools")}
    fits = not declared or declared & {"Glob", "Grep"} <= set(tools) <= declared
    may_be_absent = not agent.builtin and role.checkout
    if fits and not may_be_absent and document.text("name") and document.text("description"):
        return flags
    definition = {"description": document.description, "prompt": document.body, "tools": tools}
    model = {"model": document.text("model")} if document.text("model") else {}
    return [*flags, "--agents", json.dumps({agent.cli_name: definition | model})]


def _permission_flags(role: Role, folder: Path, settings: Mapping[str, Any]) -> list[str]:
    shell = "Bash" in role.tools
    allowed = [rule for command in role.commands if shell for rule in _rules_for(command)]
    allowed += settings["allowed_tools"] if role.may_edit or shell else []
    denied = [*FORBIDDEN, *([] if role.may_edit else ["Edit(./**)"])]
    if role.checkout and not folder.is_relative_to(top := top_of(role.checkout)):
        denied.append("Edit(/" + re.sub(r"[][*?]", r"\\\g<0>", str(top)) + "/**)")
    return [
        *("--permission-mode", settings["permission_mode"] if role.may_edit else "dontAsk"),
        *("--disallowedTools", *denied),
        *(["--allowedTools", *allowed] if allowed else []),
    ]


def _rules_for(command: str) -> list[str]:
    """The host checks each part of a compound command. Arguments may follow: one test, say."""
    parts = [part.strip() for part in re.split(r"&&|\|\|?|;|\n", command)]
    # A rule has no way to quote these, so they would end it early or widen it.
    return [f"Bash({part}:*)" for part in parts if part and not re.search(r"[()*]", part)]
