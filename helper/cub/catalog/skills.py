"""Writing each brief's coordination skill, without ever overwriting a user's edit."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cub.base.errors import CubError
from cub.base.files import read_text, write_atomic
from cub.base.paths import PLUGIN_ROOT
from cub.base.render import render_text
from cub.catalog.briefs import DEFAULT_WORKFLOW, SKILLS, Brief, Workflow
from cub.route.briefs import Briefs
from cub.route.route import Route

MAX_DESCRIPTION_LENGTH = 400
SEAL = "<!-- Written by `cub briefs sync`, which leaves it alone once it is edited. {} -->\n"

_SEAL = re.compile(re.escape(SEAL).replace(r"\{\}", r"(\w+)") + "*")


class Synced(NamedTuple):
    brief: str | None  # None when its brief is gone
    workflow: str | None
    entry_agent: str | None
    paired_by: str | None  # brief, local, model, user or default
    path: str
    outcome: str  # written, unchanged, removed, or kept because the user edited it


def sync(
    briefs: Briefs, pair: Callable[[Brief], Route], ask: Callable[[Brief, Route], str | None]
) -> Iterator[Synced]:
    """`ask` gives the user's choice of a workflow, or None when nobody can be asked."""
    for brief in briefs.briefs.values():
        path = briefs.skill_path(brief)
        before = _unedited(path)
        if before is None:
            workflow, paired_by, outcome = briefs.workflow_of(brief), None, "kept"
        else:
            name, paired_by = _pairing(briefs, brief, pair, ask)
            workflow = briefs.workflows[name]
            text = _skill(brief, workflow, paired_by, path.parent.name)
            outcome = "unchanged" if text == before else "written"
            if text != before:
                write_atomic(path, text + SEAL.format(_digest(text)))
        where = str(path.relative_to(briefs.root))
        yield Synced(brief.name, workflow.name, workflow.entry_agent, paired_by, where, outcome)


def _pairing(
    briefs: Briefs,
    brief: Brief,
    pair: Callable[[Brief], Route],
    ask: Callable[[Brief, Route], str | None],
) -> tuple[str, str]:
    if brief.workflow in briefs.workflows:
        return brief.workflow, "brief"
    earlier = briefs.synced(brief)
    settled = earlier.text("paired_by") in ("user", "model")
    if settled and earlier.text("workflow") in briefs.workflows:
        return earlier.text("workflow"), earlier.text("paired_by")
    route = pair(brief)
    if route.confident:
        return route.choice, "model" if route.source in ("model", "cache") else "local"
    chosen = ask(brief, route)
    return (chosen, "user") if chosen else (DEFAULT_WORKFLOW, "default")


def remove_orphans(briefs: Briefs) -> Iterator[Synced]:
    """Remove the unedited skills whose brief is gone."""
    wanted = {briefs.skill_path(brief) for brief in briefs.briefs.values()}
    for path in sorted((briefs.root / SKILLS).glob("*-coordinator/SKILL.md")):
        if path not in wanted and _unedited(path):
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()
            yield Synced(None, None, None, None, str(path.relative_to(briefs.root)), "removed")


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def _unedited(path: Path) -> str | None:
    """The text that cub wrote, or nothing if there is no file. None for a file of the user's."""
    if path.is_symlink() or path.parent.is_symlink():
        return None
    if not path.exists():
        return ""
    with suppress(CubError):
        text, *seal = _SEAL.split(read_text(path))
        if seal == [_digest(text), ""]:
            return text
    return None


def _skill(brief: Brief, workflow: Workflow, paired_by: str, name: str) -> str:
    def in_claude_code(agent: str) -> str:
        return f"cub:{agent}" if (PLUGIN_ROOT / "agents" / f"{agent}.md").is_file() else agent

    described = f"Turns a request into a {brief.name} and tasks. For: {brief.description}"
    later = workflow.agents[len(workflow.planners) :]
    return render_text(
        "skills/coordinator.md",
        name=name,
        description=json.dumps(described[:MAX_DESCRIPTION_LENGTH], ensure_ascii=False),
        metadata=json.dumps({"workflow": workflow.name, "paired_by": paired_by}),
        brief=brief,
        workflow=workflow,
        planners=list(map(in_claude_code, workflow.planners)),
        splits="issue-creator" in later,
        builders=[in_claude_code(agent) for agent in later if agent != "issue-creator"],
    )
