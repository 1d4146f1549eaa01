"""What an agent may do in a job. Only a worker may edit, and lint."""

import re
from pathlib import Path

from cub.catalog.agents import EDITING_TOOLS, Agent
from cub.catalog.toolsets import headless_tools, tools_in
from cub.store.project import Project
from cub.store.settings import Settings

# The run owns git's state and the tasks. These hold whatever the user's own settings allow.
FORBIDDEN = (
    *(f"Bash(git {verb}:*)" for verb in ("commit", "push", "stash", "switch", "checkout", "reset")),
    "Edit(./.cub/**)",
)


def tools_for(agent: Agent, job: str, settings: Settings) -> list[str]:
    advises = job == "advise"
    tools = tools_in("research", settings) if advises else headless_tools(agent.tools, settings)
    # A user's agent may declare `Bash(git *)`, which the host reads as plain Bash.
    tools = [tool.partition("(")[0] for tool in tools]
    return [tool for tool in tools if job == "work" or tool not in EDITING_TOOLS]


def permission_flags(
    project: Project, edits: bool, shell: bool, commands: list[str], checkout: Path | None
) -> list[str]:
    """With a shell, it may run these commands. `checkout` is the user's, if it works elsewhere."""
    settings = project.settings["run"]
    allowed = [rule for command in commands if shell for rule in _rules_for(command)]
    allowed += settings["allowed_tools"] if edits or shell else []
    denied = [*FORBIDDEN, *([] if edits else ["Edit(./**)"])]
    if checkout and not project.root.is_relative_to(checkout):
        denied.append(f"Edit(/{checkout}/**)")
    return [
        *("--permission-mode", settings["permission_mode"] if edits else "dontAsk"),
        *("--disallowedTools", *denied),
        *(["--allowedTools", *allowed] if allowed else []),
    ]


def _rules_for(command: str) -> list[str]:
    """The host checks each part of a compound command. Arguments may follow: one test, say."""
    parts = [part.strip() for part in re.split(r"&&|\|\|?|;|\n", command)]
    # A rule has no way to quote these, so they would end it early or widen it.
    return [f"Bash({part}:*)" for part in parts if part and not re.search(r"[()*]", part)]
