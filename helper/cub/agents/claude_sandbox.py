"""Keeping Claude Code to its tree, with all that it runs in the sandbox.

`--restricted` confines its file tools and ignores every settings file, so that none can take a
command out. It drops the login's settings and CLAUDE.md too, which are therefore handed over here,
from the user's own files and never from the tree's.
"""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cub.agents.base import Role
from cub.agents.instructions import instructions
from cub.base.configs import section_of
from cub.base.paths import PLUGIN_ROOT, claude_home

if TYPE_CHECKING:
    from cub.sandbox.box import Wrapper

# The host calls this as the prefix of its commands and hooks. It is the host's shell too, which
# would otherwise read the user's profile in the tree, and so gets lines that start with itself.
# The host ends a command by noting the folder in a file of its own, which is out of reach.
SHELL = """#!/bin/sh
for line; do :; done
case $1:$line in "-c:{script} "* | "-c:'{script}' "*) eval "set -- $line" && line=$2 ;; esac
case $line in *"pwd -P >| "*) line="${{line%"pwd -P >| "*}}: ${{line##*"pwd -P >| "}}" ;; esac
exec {wrapper} CLAUDE_PLUGIN_ROOT={plugin} /bin/bash --norc -c "$line"
"""
# The host wants a person's yes to touch a file such as .npmrc, whatever the rules allow.
ANSWERS = {
    "Bash": {"behavior": "allow"},
    "Edit|Write": {
        "behavior": "deny",
        "message": "If it is in the project, use Bash for this file.",
    },
}
# The host looks at git by itself, outside the sandbox, and the tree's settings are the worker's.
ENV = {"GIT_DIR": os.devnull, "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
KEPT = ("model", "modelOverrides", "effortLevel", "alwaysThinkingEnabled", "forceLoginMethod")
LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_KEPT_VARIABLE = re.compile(
    r"(ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUD_ML|VERTEX|OTEL|DISABLE|MAX|API|BASH_[A-Z]+_TIMEOUT)_\w+"
    r"|CLAUDE_CODE_(USE|SKIP|CLIENT|OAUTH|DISABLE|MAX|API_KEY|EFFORT|ENABLE_TELEMETRY)\w*"
    r"|(?i:(https?|no)_proxy)|NODE_EXTRA_CA_CERTS"
)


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
    hooks = {"PermissionRequest": [_answering(*each) for each in ANSWERS.items()]}
    kept |= {"env": ours | ENV, "sandbox": {"enabled": False}, "hooks": hooks}
    given.write_text(json.dumps(kept))
    users = [claude_home() / "CLAUDE.md", *sorted(claude_home().glob("rules/**/*.md"))]
    notes.write_text("\n\n".join(instructions(role.checkout, users)), "utf-8", "replace")
    allowed = ["Bash"] * ("Bash" in role.tools) + settings["allowed_tools"]
    flags = [
        *("--restricted", "--strict-mcp-config", "--disable-slash-commands"),
        *("--settings", str(given), "--append-system-prompt-file", str(notes)),
        *("--permission-mode", "acceptEdits"),  # an agent that may not edit has no tool for it
        *("--disallowedTools", "Edit(./.cub/**)"),
        *(["--allowedTools", *allowed] if allowed else []),
    ]
    return flags, variables | ours | ENV


def _answering(tools: str, decision: dict[str, str]) -> dict[str, Any]:
    answer = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
    command = f"cat >/dev/null; echo {shlex.quote(json.dumps(answer))}"
    return {"matcher": tools, "hooks": [{"type": "command", "command": command}]}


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
        rules = map(str, (section_of(file, "permissions") or {}).get("deny") or [])
        # A path with one slash starts where its settings file is.
        denied += (re.sub(r"^(Read|Edit|Write)\(/(?!/)", r"\1(./", rule) for rule in rules)
    return kept | {"permissions": {"deny": denied}}, variables
