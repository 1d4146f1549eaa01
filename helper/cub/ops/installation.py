"""For `doctor`: whether cub is whole, and how it stands with the terminal and Claude Code."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from cub import __version__
from cub.base import host_sandbox, process
from cub.base.configs import section_of
from cub.base.files import read_log
from cub.base.git import try_git
from cub.base.paths import PACKAGE, PLUGIN_ROOT, claude_home, user_cache
from cub.match.words import stem
from cub.ops.check import Check
from cub.route.learned import usage
from cub.store.project import Project

# Those that are loaded only where they are used, so that nothing else would show their absence.
PACKAGES = ("jinja2", "jsonschema", "yaml", "dateutil", "pathspec", "wcwidth", "markdown_it")
FOLLOWER_MARK = b"\n# Runs the installed version of the cub plugin.\n"  # see follow-plugin.sh
HOOK = PLUGIN_ROOT / "scripts" / "cub-hook.sh"
PROBE_TIMEOUT_SECONDS = 20


def checks(project: Project) -> Iterator[Check]:
    yield _python()
    yield _git(project.root)
    yield _terminal()
    if host_sandbox.is_active() or _is_sandbox_set(project.root):
        detail = "Claude Code's sandbox keeps cub from installing, planning and running."
        yield Check("sandbox", "warning", detail, host_sandbox.WAY_OUT)


def _python() -> Check:
    try:
        for package in PACKAGES:
            import_module(package)
        stem("proving")  # its package differs from one Python to another
    except ImportError as error:
        fix = f"Delete {user_cache()} and run cub again, or reinstall cub."
        return Check("python", "error", str(error), fix)
    return Check("python", "ok", f"cub {__version__} on Python {sys.version.split()[0]}")


def _git(root: Path) -> Check:
    if try_git(root, "rev-parse", "--git-dir") is None:
        return Check("git", "info", "no repository, so no history and no `cub run`", "git init")
    if try_git(root, "check-ignore", ".cub/changes/any.jsonl"):
        fix = "Take .cub out of .gitignore, unless that is what you want."
        return Check("git", "warning", "git ignores .cub, so tasks are not shared", fix)
    return Check("git", "ok", "tasks are shared through git")


def _terminal() -> Check:
    """Whether the terminal has this cub, and else the line that gives it one."""
    if PLUGIN_ROOT.is_relative_to(PACKAGE):
        return Check("terminal", "ok", f"installed as {sys.argv[0]}")
    launcher, found = PLUGIN_ROOT / "scripts" / "cub", shutil.which("cub")
    if PLUGIN_ROOT.match("cache/*/cub/*"):  # Claude Code's copy, which an update leaves behind
        is_ours = found and FOLLOWER_MARK in Path(found).read_bytes()
        fix = shlex.join(["bash", str(launcher.with_name("follow-plugin.sh"))])
    else:
        # Claude Code's own PATH has the launcher, which says nothing of the user's terminal.
        is_ours = found and Path(found).resolve() == launcher and "CLAUDECODE" not in os.environ
        fix = f"mkdir -p ~/.local/bin && ln -s {shlex.quote(str(launcher))} ~/.local/bin/cub"
    if is_ours:
        return Check("terminal", "ok", f"`cub` is {found}")
    return Check("terminal", "info", "to use this cub in your own terminal", fix)


def _is_sandbox_set(root: Path) -> bool:
    """A hook is never in the sandbox, so there the settings have to tell."""
    own = [root / ".claude" / name for name in ("settings.json", "settings.local.json")]
    parts = [section_of(file, "sandbox") or {} for file in (claude_home() / "settings.json", *own)]
    enabled = [part["enabled"] for part in parts if "enabled" in part]
    excluded = str([part.get("excludedCommands") for part in parts])
    return any(enabled[-1:]) and not re.search(r"'cub[ :]?\*'", excluded)


def hook(_: Project) -> Iterator[Check]:
    with TemporaryDirectory() as folder:
        fault = _hook_fault(Project(Path(folder)))
    if fault:
        yield Check(
            "hook", "error", f"The hook does not work: {fault}", "Install the plugin again."
        )
    else:
        yield Check("hook", "ok", "It logs commands and reaches the helper.")


def _hook_fault(scratch: Project) -> str:
    """Run the real script on two events, and say what went wrong."""
    scratch.create({})
    _send(scratch, "PostToolUse", tool_name="Bash", tool_input={"command": "cd . && cub status"})
    if [entry.get("cmd") for entry in read_log(scratch.folder / usage.LOG)] != ["cub status"]:
        return "it did not log a cub command"
    answer = _send(scratch, "UserPromptExpansion", command_name="cub:status", command_args="")
    return "" if answer.startswith("# cub status") else "it did not reach the helper"


def _send(scratch: Project, event: str, **fields: object) -> str:
    env = {"CUB_PYTHON": sys.executable, "CUB_RUN_ACTIVE": "", "CLAUDE_ENV_FILE": ""}
    payload = json.dumps({"cwd": str(scratch.root), "hook_event_name": event, **fields})
    argv = ["/bin/bash", str(HOOK)]
    return process.run(
        argv, cwd=scratch.root, timeout=PROBE_TIMEOUT_SECONDS, env=env, stdin=payload
    ).out
