"""Codex as a backend: the command line of `codex exec` for a request."""

import json
import os
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cub.agents import codex_home
from cub.agents.base import MAX_DETAIL, HaltError, Reply, Request, Role, Schema
from cub.agents.codex_output import CodexOutput, tally
from cub.agents.instructions import instructions
from cub.base import process
from cub.base.paths import codex_folder
from cub.base.render import render_text
from cub.base.text import one_line
from cub.catalog.frontmatter import read_document
from cub.sandbox.box import is_switched_off

__all__ = ["call", "find", "require", "tally"]

OLDEST = (0, 177)  # an older one may neither confine its commands nor record its tokens
CHECK_SECONDS = 60
LOGIN_VARIABLES = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
LOG_IN = "Run `codex login`, and have it keep the login in a file."
# Only cub caps its spending, so it must end with cub, whose death closes the pipe in $0.
WHILE_CUB_LIVES = 'exec 3<"$0"; (cat <&3; kill 0) & exec "$@" 3<&-'
# A project's settings may name these for a job that one run gives to Codex.
_CLAUDES_MODEL = re.compile(r"claude|haiku|sonnet|opus")


def find() -> str | None:
    return process.which("codex")


def require(folder: Path, settings: Mapping[str, Any], is_sandboxed: bool) -> None:
    if not (codex := find()):
        raise HaltError("This needs Codex, and `codex` is not on PATH. Install it first.")
    provider, reach = codex_home.users_provider(), codex_home.Reach(folder, folder, is_sandboxed)
    if (key := provider.get("env_key")) and not os.environ.get(str(key)):
        raise HaltError(f"Codex has no login: its provider needs the variable {key}.")
    codex_home.forget_old_sessions()
    with codex_home.made(codex, "trial", reach, settings) as home:
        said = _try(home, [codex, "--version"], "Codex cannot start", "Install it again.")
        if tuple(map(int, re.findall(r"\d+", said))) < OLDEST:
            raise HaltError(f"This needs Codex {OLDEST[0]}.{OLDEST[1]} or later, not {said}.")
        if provider["requires_openai_auth"] and not (key or any(map(os.getenv, LOGIN_VARIABLES))):
            _try(home, [codex, "login", "status"], "Codex has no login", LOG_IN)
        # Codex would go on without a shell, and spend for nothing.
        _try(home, home.trial, "Codex cannot run commands", "docs/codex.md says what it needs.")


def _try(home: codex_home.CodexHome, argv: list[str], fault: str, advice: str) -> str:
    done = process.run(argv, cwd=home.folder, timeout=CHECK_SECONDS, env=home.env)
    if done.code != 0:
        lines = [line for line in done.err.splitlines() if not line.startswith("WARNING")]
        raise HaltError(f"{fault} ({one_line(' '.join(lines), MAX_DETAIL)}). {advice}")
    return done.out.strip()


def call(request: Request, settings: Mapping[str, Any]) -> Reply:
    if not (codex := find()):
        return Reply("no_claude", "it is not on PATH", cost_usd=0.0)
    role, session = request.role, request.session or str(uuid.uuid4())
    assert isinstance(role, Role), "routing stays with Claude Code"
    reach, output = _reach(role, request, settings), CodexOutput(session, request, settings)
    with codex_home.made(codex, session, reach, settings, _brief(role, reach)) as home:
        argv = [codex, "exec", "--json", "--skip-git-repo-check", "--cd", str(request.folder)]
        if request.model and not _CLAUDES_MODEL.match(request.model):
            argv.append(f"--model={request.model}")
        if request.schema:
            (file := home.folder / "schema.json").write_text(json.dumps(_strict(request.schema)))
            argv += ["--output-schema", str(file)]
        if begun := codex_home.session_file(session):
            argv += ["resume", begun.stem[-36:]]  # its name ends with the thread's id
        os.mkfifo(lifeline := home.folder / "lifeline")
        with lifeline.open("r+b", buffering=0):
            done = process.run(
                ["/bin/sh", "-c", WHILE_CUB_LIVES, str(lifeline), *argv, "-"],
                cwd=home.folder,
                timeout=request.timeout,
                stdin=request.prompt,
                env={**request.env, **home.env},
                on_line=output.read,
                silence=output.patience,
            )
    return output.reply(done)


def _reach(role: Role, request: Request, settings: Mapping[str, Any]) -> codex_home.Reach:
    """Codex reads through its shell, so an agent without Bash has one that cannot write."""
    is_sandboxed = bool(request.sandbox) if role.checkout else not is_switched_off()
    wrapper = request.sandbox if role.may_edit or "Bash" in role.tools else None
    checkout = role.checkout or request.folder
    return codex_home.Reach(request.folder, checkout, is_sandboxed, role.may_edit, wrapper)


def _brief(role: Role, reach: codex_home.Reach) -> str:
    """AGENTS.md comes from the user's checkout, so that no worker instructs its reviewer."""
    body = read_document(Path(role.agent.path)).body
    own = [body, render_text("prompts/codex.md", reach=reach)]
    users = [codex_folder() / "AGENTS.md"]
    return "\n\n".join([*own, *instructions(reach.checkout, users, ("AGENTS.md",))])


def _strict(schema: Schema) -> Schema:
    """The API wants every key required and typed, so null stands for one that is left out."""
    # Bounds on a text are left to cub's own check.
    strict = {key: value for key, value in schema.items() if key not in ("pattern", "maxLength")}
    if "properties" in schema:
        parts = {name: _strict(part) for name, part in schema["properties"].items()}
        for name in parts.keys() - set(schema.get("required", ())):
            parts[name] = {"anyOf": [parts[name], {"type": "null"}]}
        strict |= {"properties": parts, "required": list(parts)}
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    return {"type": "string", **strict}
