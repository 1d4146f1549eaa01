"""Keeping Claude Code to its tree, with all that it runs in the sandbox.

`--restricted` confines its file tools and ignores every settings file, so that none can take a
command out. It drops the login's settings and CLAUDE.md too, which are therefore handed over here,
from the user's own files and never from the tree's.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cub.agents.base import Role
from cub.base.configs import section_of
from cub.base.files import decode
from cub.base.git import top_of
from cub.base.paths import PLUGIN_ROOT, claude_home

if TYPE_CHECKING:
    from cub.sandbox.box import Wrapper

# The host calls this as the prefix of its commands and hooks. It is the host's shell too, which
# would otherwise read the user's profile in the tree, and so gets lines that start with itself.
# The host ends a command by noting the folder in a file of its own, which is out of reach.
SHELL = """#!/bin/sh
for line; do :; done
case $1:$line in -c:{script}" "* | -c:"'"{script}"' "*) eval "set -- $line" && line=$2 ;; esac
case $line in *"pwd -P >| "*) line="${{line%"pwd -P >| "*}}: ${{line##*"pwd -P >| "}}" ;; esac
exec {wrapper} CLAUDE_PLUGIN_ROOT={plugin} /bin/bash --norc -c "$line"
"""
# The host looks at git by itself, outside the sandbox, and the tree's settings are the worker's.
ENV = {"GIT_DIR": os.devnull, "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
KEPT = ("model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled", "forceLoginMethod")
LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_KEPT_VARIABLE = re.compile(
    r"(ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUD_ML|VERTEX|OTEL|DISABLE|MAX|API|BASH_[A-Z]+_TIMEOUT)_\w+"
    r"|CLAUDE_CODE_(USE|SKIP|CLIENT|OAUTH|DISABLE|MAX|API_KEY|EFFORT|ENABLE_TELEMETRY)\w*"
    r"|(?i:(https?|no)_proxy)|NODE_EXTRA_CA_CERTS"
)
INSTRUCTIONS = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/**/*.md")
_IMPORT = re.compile(r"(?<!\S)@([\w~./-]*\w)")
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`")
_FOR_SOME_PATHS = re.compile(r"---\s*\n(?:(?!---).*\n)*?paths:")


def confine(
    role: Role, wrapper: "Wrapper", settings: Mapping[str, Any]
) -> tuple[list[str], dict[str, str]]:
    """The flags and the variables for one call."""
    assert role.checkout
    shell = str(write_shell(wrapper))
    ours = dict.fromkeys(("CLAUDE_CODE_SHELL", "CLAUDE_CODE_SHELL_PREFIX"), shell)
    kept, variables = _users_settings(role)
    # In files, since a command line shows to every user of the machine.
    given, notes = wrapper.folder / "settings.json", wrapper.folder / "notes.md"
    given.write_text(json.dumps(kept | {"env": ours | ENV, "sandbox": {"enabled": False}}))
    notes.write_text("\n\n".join(_instructions(role.checkout)), "utf-8", "replace")
    allowed = ["Bash"] * ("Bash" in role.tools) + settings["allowed_tools"]
    flags = [
        *("--restricted", "--strict-mcp-config", "--disable-slash-commands"),
        *("--settings", str(given), "--append-system-prompt-file", str(notes)),
        *("--permission-mode", "acceptEdits" if role.may_edit else "dontAsk"),
        *("--disallowedTools", "Edit(./.cub/**)"),
        *(["--allowedTools", *allowed] if allowed else []),
    ]
    return flags, variables | ours | ENV


def write_shell(wrapper: "Wrapper") -> Path:
    script = wrapper.folder / "bash"  # the host takes no shell by another name
    words = {"script": [str(script)], "plugin": [str(PLUGIN_ROOT)], "wrapper": wrapper.argv}
    text = SHELL.format_map({key: shlex.join(each) for key, each in words.items()})
    script.write_bytes(os.fsencode(text))
    script.chmod(0o700)
    return script


def _users_settings(role: Role) -> tuple[dict[str, Any], dict[str, str]]:
    """What chooses the login and the model, and the rules that deny."""
    assert role.checkout
    names = ("settings.json", "settings.local.json") if role.project_settings else ()
    files = [claude_home() / "settings.json", *(role.checkout / ".claude" / n for n in names)]
    kept, variables, denied = dict[str, Any](), dict[str, str](), list[str]()
    start = f"cd {shlex.quote(str(role.checkout))} && unset GIT_DIR && "  # and not in the tree
    for file in files:
        found, env = section_of(file) or {}, section_of(file, "env") or {}
        kept |= {key: found[key] for key in KEPT if key in found}
        kept |= {key: f"{start}{found[key]}" for key in LOGIN_COMMANDS if found.get(key)}
        variables |= {key: str(v) for key, v in env.items() if _KEPT_VARIABLE.fullmatch(key)}
        denied += (section_of(file, "permissions") or {}).get("deny") or []
    return kept | {"permissions": {"deny": denied}}, variables


def _instructions(root: Path) -> Iterator[str]:
    top, seen = top_of(root), set[Path]()
    for file in (claude_home() / "CLAUDE.md", *sorted(claude_home().glob("rules/**/*.md"))):
        yield from _with_imports(file, Path("/"), seen)
    for folder in (f for f in (*reversed(root.parents), root) if f.is_relative_to(top)):
        for file in (file for name in INSTRUCTIONS for file in sorted(folder.glob(name))):
            yield from _with_imports(file, top, seen)


def _with_imports(file: Path, within: Path, seen: set[Path]) -> Iterator[str]:
    """A project's file cannot bring in one from outside it."""
    real, text = Path(os.path.realpath(file)), ""
    if real.is_relative_to(within) and real not in seen and os.path.isfile(real):
        seen.add(real)
        with suppress(OSError):
            text = decode(real.read_bytes(), "replace")
    name = real.relative_to(within) if text else ""
    if _FOR_SOME_PATHS.match(text):
        yield f"{name} has instructions for some paths. Read it if it may bear on yours."
    elif text:
        yield f"Instructions to follow, from {name}:\n\n{text.strip()}"
        for other in _IMPORT.findall(_CODE.sub("", text)):
            yield from _with_imports(real.parent / os.path.expanduser(other), within, seen)
