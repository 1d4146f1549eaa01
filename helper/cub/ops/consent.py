"""What a project's own files would run or allow once agents start, and the user's yes to it.

`claude -p` never asks whether to trust a folder, and nothing tells a file that came in an archive
from one that the user wrote. So each such thing is shown once, and again when it changes.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cub.base import sandbox
from cub.base.errors import notify, warn
from cub.base.files import decode
from cub.base.git import locate, own_config, try_git
from cub.base.redact import redact
from cub.base.schema import load_schema
from cub.catalog.frontmatter import markdown_files
from cub.ops import allow
from cub.ops.context import Call, Context
from cub.store.project import Project, is_trusted, trust

HOST_FILES = (".claude/settings.json", allow.FILE, ".mcp.json")
_HARMLESS = ("$schema", "permissions.deny", "permissions.ask")
_ENVIRONMENT = re.compile(r'\S+: "env": ')
_FRONT_MATTER = re.compile(r"---.*?\n---", re.DOTALL)
_POWERFUL_AGENT = re.compile(r"""(hooks|mcpServers|permissionMode)["']?\s*:|\\[xuU]\w+["']\s*:""")
_GIT_PROGRAM = re.compile(r"filter\.|gpg\.|.*\.(hookspath|driver|textconv|external|command)$")


def before_run(cx: Context, call: Call) -> None:
    """A run starts with all of it or not at all. A dry run only shows it."""
    is_dry = call.args.get("dry_run")
    if sandbox.is_active():
        if not is_dry:
            raise sandbox.refusal("A run")
        warn(f"no run can start in Claude Code's sandbox. {sandbox.WAY_OUT}")
    if not (new := _unseen(cx.project, commits=True)):
        return
    if is_dry:
        notify(f"show this before asking, since a yes to the run covers it. {_listing(new)}")
        return
    if call.args.get("yes"):
        notify(_listing(new))
    else:
        cx.confirm(f"{_listing(new)}\nAllow that?")
    for line in new:
        trust(cx.project, line)


def before_reading(cx: Context, yes: bool = False, asks: bool = True) -> bool:
    """Whether agents that only read may have all of it. If not, the settings are narrowed."""
    project = cx.project
    if asks and sandbox.is_active():
        raise sandbox.refusal("Planning with a model")
    if not (new := _unseen(project, commits=False)):
        return True
    if yes:
        notify(_listing(new))
    if yes or (asks and cx.user.can_answer and cx.user.agrees(f"{_listing(new)}\nAllow that?")):
        for line in new:
            trust(project, line)
        return True
    if asks and not cx.user.can_answer:
        warn(f"going on without the project's settings, for want of a yes. {_listing(new)}")
    for line, section, key, default in _widenings(project.settings, load_schema("settings")):
        if line in new:
            section[key] = default
            if not asks:
                warn(f"ignored until `cub run` or `cub plan` has a yes to it: {line}")
    return False


def _listing(lines: list[str]) -> str:
    shown = (redact(line, "config") if _ENVIRONMENT.match(line) else line for line in lines)
    return "\n  ".join(["This project's files run commands or widen what agents may do:", *shown])


def _unseen(project: Project, commits: bool) -> list[str]:
    root = project.root
    lines = [line for line, *_ in _widenings(project.settings, load_schema("settings"))]
    # Claude Code also looks above a project, as far as the top of the repository.
    top = (locate(root) or [root])[0]
    folders = [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]
    for path in (folder / name for folder in folders for name in HOST_FILES):
        name = os.path.relpath(path, root)
        if not Path(os.path.realpath(path)).is_relative_to(top):
            lines.append(f"{name}: whatever {json.dumps(os.path.realpath(path))} holds")
            continue
        lines += _host_settings(name, _text(path))
        if commits:  # a worktree of a run has the committed file
            lines += _host_settings(name, try_git(root, "cat-file", "blob", f"HEAD:./{name}") or "")
    for path in markdown_files([folder / ".claude" / "agents" for folder in folders]):
        if (head := _FRONT_MATTER.search(_text(path))) and _POWERFUL_AGENT.search(head[0]):
            lines.append(f"{os.path.relpath(path, root)}: {json.dumps(head[0])}")
    lines += _git_programs(root) if commits else ()
    return [line for line in dict.fromkeys(lines) if not is_trusted(project, line)]


def _text(path: Path) -> str:
    return decode(path.read_bytes(), "replace") if path.is_file() else ""


def _widenings(
    section: dict[str, Any], schema: dict[str, Any], above: str = ""
) -> Iterator[tuple[str, dict[str, Any], str, Any]]:
    """Each setting that only the local file can have given: its line, its place and its default."""
    for key, part in schema["properties"].items():
        value, default, rule = section[key], part.get("default"), part.get("x-local")
        if rule and value != default and (rule == "only" or default is None or value > default):
            line = f".cub/settings.local.json: {above}{key} = {json.dumps(value)}"
            yield line, section, key, default
        elif "properties" in part and "default" not in part:
            yield from _widenings(value, part, f"{above}{key}.")


def _host_settings(name: str, text: str) -> list[str]:
    """All but what is known to be harmless: Claude Code gains new settings that name commands."""
    try:
        settings = dict(json.loads(text.strip() or "{}"))
        for group in ("permissions", "hooks"):
            settings |= {f"{group}.{k}": v for k, v in settings.pop(group, {}).items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return [f"{name}: {json.dumps(text)}"]
    if isinstance(rules := settings.get("permissions.allow"), list):
        ours = allow.rules()
        settings["permissions.allow"] = [rule for rule in rules if rule not in ours]
    shown = {key: value for key, value in settings.items() if key not in _HARMLESS}
    return [f"{name}: {json.dumps({k: v})[1:-1]}" for k, v in shown.items() if v not in ([], {})]


def _git_programs(root: Path) -> list[str]:
    """What a commit starts. No clone has these, but an archive may."""
    located = locate(root)
    hooks = sorted((located[1] / "hooks").glob("*")) if located else []
    live = [hook.name for hook in hooks if hook.suffix != ".sample" and os.access(hook, os.X_OK)]
    named = [pair for pair in own_config(root) if _GIT_PROGRAM.match(pair[0])]
    return [f".git/hooks/{name}" for name in live] + [
        f".git/config: {key} = {json.dumps(value)}" for key, value in named
    ]
