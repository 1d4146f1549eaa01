"""The home folder that Codex gets for one call, which confines it.

It has the user's login and choice of model, and nothing else of theirs or of the project's: no
MCP server, hook, rule or skill. Codex itself stays outside cub's sandbox with that login, and has
its `exec-server` inside run every command and touch every file.
"""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from cub.agents.base import HaltError
from cub.base.configs import section_of
from cub.base.git import try_git
from cub.base.paths import codex_folder, user_cache
from cub.sandbox.box import Sandbox, Wrapper

KEPT_SECONDS = 30 * 86400
MOST_HIDDEN = 1000  # each is a mount
KEPT = (
    *("model", "model_provider", "model_providers", "model_reasoning_effort", "service_tier"),
    *("model_context_window", "openai_base_url", "chatgpt_base_url", "analytics", "feedback"),
    *("forced_login_method", "forced_chatgpt_workspace_id"),
)
# These act outside the sandbox, or keep a call alive without end.
FEATURES_OFF = (
    *("apps", "plugins", "hooks", "browser_use", "computer_use", "image_generation", "goals"),
    *("shell_snapshot", "unbounded_connection_retries"),
)
FIXED = {
    "approval_policy": "never",
    "web_search": "disabled",
    "allow_login_shell": False,  # which would replace PATH
    "include_permissions_instructions": False,  # it knows nothing of cub's sandbox
    "agents": {"enabled": False},  # their tokens would be in other files
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "features": dict.fromkeys(FEATURES_OFF, False),
}


class Reach(NamedTuple):
    folder: Path
    checkout: Path
    is_sandboxed: bool
    may_edit: bool = False
    wrapper: Wrapper | None = None  # the tree's own. Without it, the sandbox only shows the folder.


class CodexHome(NamedTuple):
    folder: Path
    trial: list[str]  # succeeds if commands can be run
    env: dict[str, str | None]


def _folder_of(session: str) -> Path:
    """Codex chooses a thread's id itself, so each of cub's has a folder of its own."""
    return user_cache().resolve() / "codex" / f"session-{Path(session).name}"


def session_file(session: str | None) -> Path | None:
    return next(_folder_of(session).glob("*/*/*/rollout-*.jsonl"), None) if session else None


def forget_old_sessions() -> None:
    for folder in (user_cache() / "codex").glob("*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder)


def _users_config(*keys: str) -> dict[str, Any]:
    if (file := codex_folder() / "config.toml").exists() and section_of(file) is None:
        raise HaltError(f"{file} cannot be read, and may name another provider. Mend it first.")
    return section_of(file, *keys) or {}


def users_provider() -> dict[str, Any]:
    name = str(_users_config().get("model_provider", "openai"))
    return {"requires_openai_auth": name == "openai"} | _users_config("model_providers", name)


@contextmanager
def made(
    codex: str, session: str, reach: Reach, settings: Mapping[str, Any], brief: str = ""
) -> Iterator[CodexHome]:
    config = {key: value for key, value in _users_config().items() if key in KEPT} | FIXED
    distrusted = (reach.folder, *reach.folder.parents)
    config["projects"] = {str(each): {"trust_level": "untrusted"} for each in distrusted}
    config |= {"developer_instructions": brief}
    (sessions := _folder_of(session)).mkdir(0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=sessions.parent)))
        (home / "sessions").symlink_to(sessions)
        (home / "auth.json").symlink_to(codex_folder() / "auth.json")  # a copy could not be renewed
        if reach.is_sandboxed:
            wrapper = reach.wrapper or stack.enter_context(_read_only(home, reach, settings))
            trial = [*wrapper.argv, codex, "exec-server", "--listen", "stdio"]
            server = {"id": "cub", "program": trial[0], "args": trial[1:]}
            server["cwd"] = str(reach.folder)
            only = {"default": "cub", "include_local": False, "environments": [server]}
            _write(home / "environments.toml", only)
            config["sandbox_mode"] = "danger-full-access"
        elif settings["permission_mode"] == "bypassPermissions":
            config["sandbox_mode"], trial = "danger-full-access", [codex, "--version"]
            config["shell_environment_policy"] = {"exclude": ["GIT_DIR", "CODEX_HOME"]}
        else:
            config |= _own_sandbox(home, reach)
            trial = [codex, "sandbox", "--permission-profile", "cub", "--cd", "/", "true"]
        _write(home / "config.toml", config)
        # Codex looks at git by itself, outside the sandbox, and a tree's settings are a worker's.
        env: dict[str, str | None] = {"CODEX_HOME": str(home), "GIT_DIR": os.devnull}
        # One that no longer read environments.toml would have no shell, and not a free one.
        env["CODEX_EXEC_SERVER_URL"] = "none" if reach.is_sandboxed else None
        yield CodexHome(home, trial, env)


@contextmanager
def _read_only(home: Path, reach: Reach, settings: Mapping[str, Any]) -> Iterator[Wrapper]:
    narrowed = {**settings["sandbox"], "write": [], "variables": [], "share_network": False}
    (empty := home / "sandbox" / "empty").mkdir(parents=True)
    sandbox = Sandbox(reach.checkout, [reach.folder], narrowed, _ignored(reach))
    with sandbox.around(empty) as wrapper:
        yield wrapper


def _ignored(reach: Reach) -> list[Path]:
    """Claude Code's deny rules do not bind Codex, and what they guard is mostly kept out of git."""
    if reach.folder != reach.checkout:  # a fresh copy has none of the user's
        return []
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    names = filter(None, (try_git(reach.folder, *listing) or "").split("\0"))
    paths = [path for name in names if not (path := reach.folder / name).is_symlink()]
    if len(paths) > MOST_HIDDEN:
        raise HaltError(
            f"Git ignores {len(paths)} places in this checkout, and cub can hide only "
            f"{MOST_HIDDEN} from Codex. Delete the build's files, or use Claude Code for this."
        )
    return paths


def _own_sandbox(home: Path, reach: Reach) -> dict[str, Any]:
    """In place of Claude Code's allow rules, for a run that does without cub's sandbox."""
    logins = [codex_folder() / "auth.json", codex_folder() / "config.toml", home / "config.toml"]
    files = {":root": "read", ":tmpdir": "write"} | dict.fromkeys(map(str, logins), "deny")
    files[str(reach.folder)] = "write" if reach.may_edit else "read"
    withheld = ["GIT_DIR", "CODEX_HOME", users_provider().get("env_key", "OPENAI_API_KEY")]
    return {
        "default_permissions": "cub",
        "permissions": {"cub": {"filesystem": files, "network": {"enabled": reach.may_edit}}},
        "shell_environment_policy": {"ignore_default_excludes": False, "exclude": withheld},
    }


def _write(file: Path, table: Mapping[str, object]) -> None:
    lines = (f"{key} = {_toml(value)}\n" for key, value in table.items())
    file.write_text("".join(lines), "utf-8", "replace")


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", r"\u007f")
