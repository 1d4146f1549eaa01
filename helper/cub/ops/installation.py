"""For `doctor`: how cub stands with the user's terminal and with Claude Code."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Literal

from cub.base import host_sandbox
from cub.base.configs import section_of
from cub.base.paths import PACKAGE, PLUGIN_ROOT, claude_home

FOLLOWER_MARK = b"\n# Runs the installed version of the cub plugin.\n"  # see follow-plugin.sh


def terminal() -> tuple[Literal["ok", "info"], str, str]:
    """Whether the terminal has this cub, and else the line that gives it one."""
    if PLUGIN_ROOT.is_relative_to(PACKAGE):
        return "ok", f"installed as {sys.argv[0]}", ""
    launcher, found = PLUGIN_ROOT / "scripts" / "cub", shutil.which("cub")
    if PLUGIN_ROOT.match("cache/*/cub/*"):  # Claude Code's copy, which an update leaves behind
        is_ours = found and FOLLOWER_MARK in Path(found).read_bytes()
        fix = shlex.join(["bash", str(launcher.with_name("follow-plugin.sh"))])
    else:
        # Claude Code's own PATH has the launcher, which says nothing of the user's terminal.
        is_ours = found and Path(found).resolve() == launcher and "CLAUDECODE" not in os.environ
        fix = f"mkdir -p ~/.local/bin && ln -s {shlex.quote(str(launcher))} ~/.local/bin/cub"
    if is_ours:
        return "ok", f"`cub` is {found}", ""
    return "info", "to use this cub in your own terminal", fix


def sandbox_fault(root: Path) -> tuple[str, str] | None:
    """A hook is never in the sandbox, so there the settings have to tell."""
    own = [root / ".claude" / name for name in ("settings.json", "settings.local.json")]
    parts = [section_of(file, "sandbox") or {} for file in (claude_home() / "settings.json", *own)]
    enabled = [part["enabled"] for part in parts if "enabled" in part]
    excluded = str([part.get("excludedCommands") for part in parts])
    is_ahead = any(enabled[-1:]) and not re.search(r"'cub[ :]?\*'", excluded)
    if host_sandbox.is_active() or is_ahead:
        detail = "Claude Code's sandbox keeps cub from installing, planning and running."
        return detail, host_sandbox.WAY_OUT
    return None
