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

from cub.base import host_sandbox
from cub.base.errors import CubError, notify, warn
from cub.base.files import decode
from cub.base.git import config_of, locate, top_of, try_git
from cub.base.redact import redact
from cub.base.schema import load_schema
from cub.catalog.frontmatter import markdown_files
from cub.ops import allow
from cub.ops.context import Call, Context
from cub.repo.repository import hosts_of
from cub.sandbox import hosts
from cub.store.project import Project, is_trusted, trust

HOST_FILES = (".claude/settings.json", allow.FILE, ".mcp.json")
AGENTS = ".claude/agents"
_LINK_MODE = "120000"
_LOADED = re.compile(
    r"(\.\./)*(\.mcp\.json|\.claude(/settings(\.local)?\.json|/agents(/.*)?)?)", re.S
)
_HARMLESS = ("$schema", "permissions.deny", "permissions.ask")
_ENVIRONMENT = re.compile(r'\S+: "env": ')
_FRONT_MATTER = re.compile(r"---.*?\n---", re.DOTALL)
_POWERFUL_AGENT = re.compile(r"""(hooks|mcpServers|permissionMode)["']?\s*:|\\[xuU]\w+["']\s*:""")
_GIT_PROGRAM = re.compile(r"filter\.|gpg\.|.*\.(hookspath|driver|textconv|external|command)$")


def before_run(cx: Context, call: Call) -> None:
    """A run starts with all of it or not at all. A dry run only shows it."""
    is_dry = call.args.get("dry_run")
    if host_sandbox.is_active():
        if not is_dry:
            raise host_sandbox.refusal("A run")
        warn(f"no run can start in Claude Code's sandbox. {host_sandbox.WAY_OUT}")
    new = _unseen(cx.project, commits=True, no_sandbox=bool(call.args.get("no_sandbox")))
    if not is_dry:
        _agree(cx, new, bool(call.args.get("yes")))
    elif new:
        notify(f"{_listing(new)}\nA yes to the run covers that, so whoever gives it must see it.")


def before_checks(cx: Context, call: Call) -> None:
    """A decision on a run starts no agent, but tests the workers' code in the sandbox."""
    lines = _passed_in(cx.project, bool(call.args.get("no_sandbox")))
    lines += [line for line, *_ in _widenings(cx.project.settings) if ": run.sandbox." in line]
    _agree(cx, _without_yes(cx.project, lines), bool(call.args.get("yes")))


def before_plan(cx: Context, yes: bool) -> bool:
    """Whether the planners may have all of it. If not, the settings are narrowed."""
    if host_sandbox.is_active():
        raise host_sandbox.refusal("Planning with a model")
    new = _unseen(cx.project, commits=False)
    try:
        _agree(cx, new, yes)
    except CubError:
        shown = "" if cx.user.can_answer else _listing(new)
        warn(f"going on without the project's settings, for want of a yes. {shown}".strip())
        _narrow(cx.project)
        return False
    return True


def _agree(cx: Context, new: list[str], yes: bool) -> None:
    if new and yes:
        notify(_listing(new))
    elif new:
        cx.confirm(f"{_listing(new)}\nAllow that?")
    for line in new:
        trust(cx.project, line)


def before_gate(project: Project) -> None:
    """The gate asks nothing, and never loads the project's `.claude`."""
    if host_sandbox.is_active():
        warn(f"Claude Code's sandbox may keep cub from the model. {host_sandbox.WAY_OUT}")
    for line in _narrow(project):
        warn(f"ignored until `cub run` or `cub plan` has a yes to it: {line}")


def _narrow(project: Project) -> list[str]:
    """Put back the default of each widened setting that has no yes, and name those."""
    lines = []
    for line, section, key, default in _widenings(project.settings):
        if not is_trusted(project, line):
            section[key] = default
            lines.append(line)
    return lines


def _listing(lines: list[str]) -> str:
    shown = (redact(line, "config") if _ENVIRONMENT.match(line) else line for line in lines)
    return "\n  ".join(["This project's files run commands or widen what agents may do:", *shown])


def _unseen(project: Project, commits: bool, no_sandbox: bool = False) -> list[str]:
    root = project.root
    lines = [line for line, *_ in _widenings(project.settings)]
    # Claude Code also looks above a project, as far as the top of the repository.
    top = top_of(root)
    folders = [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]
    for path in (folder / name for folder in folders for name in HOST_FILES):
        if (real := Path(os.path.realpath(path))).is_relative_to(top):
            lines += _host_settings(os.path.relpath(path, root), _text(path))
        else:
            lines.append(_link(os.path.relpath(path, root), str(real)))
    for agents in (folder / AGENTS for folder in folders):
        # The first follows links, and the second has the hidden files that cub passes over.
        for path in [*markdown_files([agents]), *sorted(agents.rglob("*.md"))]:
            lines += _agent(os.path.relpath(path, root), _text(path))
    # A planner's copy is made with git's filters, but nothing is committed there.
    lines += [line for line in _git_programs(root) if commits or ": filter." in line]
    lines += _committed(root, folders) if commits else ()
    return _without_yes(project, lines + _passed_in(project, no_sandbox))


def _without_yes(project: Project, lines: list[str]) -> list[str]:
    return [line for line in dict.fromkeys(lines) if not is_trusted(project, line)]


def _passed_in(project: Project, no_sandbox: bool) -> list[str]:
    """The hosts and the private files that tracked files open to a worker's code."""
    lines: list[str] = []
    if reachable := hosts_of(project, no_sandbox):
        lines += map(hosts.widening, sorted(reachable.without_yes()))
    patterns = _text(top_of(project.root) / ".worktreeinclude").splitlines()
    if wanted := [line for line in patterns if line.strip() and not line.startswith("#")]:
        lines.append(f".worktreeinclude: agents get your untracked {json.dumps(wanted)}")
    return lines


def _committed(root: Path, folders: list[Path]) -> Iterator[str]:
    """The worktrees of a run have these files as the last commit has them."""
    places = [str(folder / name) for folder in folders for name in (".claude", ".mcp.json")]
    for entry in (try_git(root, "ls-tree", "-rz", "HEAD", "--", *places) or "").split("\0"):
        about, _, name = entry.partition("\t")
        if _LOADED.fullmatch(name):
            mode, _, blob = about.split()
            text = try_git(root, "cat-file", "blob", blob) or ""
            if mode == _LINK_MODE:
                yield _link(name, text)
            else:
                yield from (_agent if AGENTS in name else _host_settings)(name, text)


def _text(path: Path) -> str:
    return decode(path.read_bytes(), "replace") if path.is_file() else ""


def _link(name: str, target: str) -> str:
    return f"{name}: whatever {json.dumps(target)} holds"


def _agent(name: str, text: str) -> list[str]:
    head = _FRONT_MATTER.search(text)
    return [f"{name}: {json.dumps(head[0])}"] if head and _POWERFUL_AGENT.search(head[0]) else []


def _widenings(
    section: dict[str, Any], schema: dict[str, Any] | None = None, above: str = ""
) -> Iterator[tuple[str, dict[str, Any], str, Any]]:
    """Each setting that only the local file can have given: its line, its place and its default."""
    for key, part in (schema or load_schema("settings"))["properties"].items():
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
    settings = config_of(root) if located else []
    named = [(key, value) for key, value, is_own in settings if is_own and _GIT_PROGRAM.match(key)]
    return [f".git/hooks/{name}" for name in live] + [
        f".git/config: {key} = {json.dumps(value)}" for key, value in named
    ]
