"""Claude Code's allow rules for cub's reads and everyday task edits, which `init` offers."""

import json
from pathlib import Path
from typing import Any

import click

from cub.base import host_sandbox
from cub.base.commands import COMMANDS, command_line
from cub.base.errors import CubError, warn
from cub.base.files import append_line, parse_json, read_text, write_atomic
from cub.base.git import locate, try_git
from cub.base.links import inside
from cub.ops.context import Context

FILE = ".claude/settings.local.json"
QUESTION = (
    "Let Claude Code run cub's reads and task edits here without asking each time?\n"
    f"That leaves out delete, run, plan and audit. The rules go in {FILE}."
)
allow_option = click.option(
    "--allow", is_flag=True, help="Let Claude Code read and edit tasks here without asking."
)


def rules() -> list[str]:
    """A read that a flag would turn into more is allowed in its plain forms alone."""
    lines = []
    for name, op in COMMANDS.items():
        is_everyday = op.effect == "edits" and name.startswith("task ") and name != "task delete"
        if is_everyday or (op.effect == "reads" and not op.effect_with):
            lines.append(f"{command_line(name)} *")
        elif op.effect == "reads" and not op.takes:
            lines += [command_line(name), f"{command_line(name)} --agent"]
    return [f"Bash({line})" for line in lines]


def offer(cx: Context, root: Path, agreed: bool) -> dict[str, str]:
    """Write the rules on a yes. `allow_rules` is then written, present or absent."""
    try:
        settings = _read(root)
    except CubError as error:
        if agreed:
            raise CubError(f"The project is ready, but no rule was written. {error}") from error
        warn(str(error))
        return {"allow_rules": "absent"}
    allowed = settings["permissions"]["allow"]
    if not (missing := [rule for rule in rules() if rule not in allowed]):
        return {"allow_rules": "present"}
    if not (agreed or (cx.user.can_answer and cx.user.agrees(QUESTION))):
        return {"allow_rules": "absent"}
    if host_sandbox.is_active():
        raise host_sandbox.refusal("Changing Claude Code's permissions")
    allowed += missing
    write_atomic((root / FILE).resolve(), json.dumps(settings, indent=2, ensure_ascii=False) + "\n")
    # The file is one person's, and left untracked it would stand in the way of a run.
    if (repository := locate(root)) and try_git(root, "check-ignore", FILE) is None:
        append_line(repository[1] / "info" / "exclude", f"\n**/{FILE}")
    return {"allow_rules": "written"}


def _read(root: Path) -> Any:
    path = inside(root / FILE, root)
    settings = parse_json((path.is_file() and read_text(path).strip()) or "{}", str(path))
    permissions = isinstance(settings, dict) and settings.setdefault("permissions", {})
    if not (isinstance(permissions, dict) and type(permissions.setdefault("allow", [])) is list):
        raise CubError(f"{path}: permissions.allow is not a list. Mend it first.")
    return settings
