"""Writing each brief's coordination skill, without ever overwriting a user's edit."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from cub.base.errors import CubError
from cub.base.files import read_text, write_atomic
from cub.base.paths import PLUGIN_ROOT
from cub.catalog.briefs import SKILLS, Brief, Workflow
from cub.catalog.frontmatter import Document, read_document

MAX_DESCRIPTION_LENGTH = 400
SEAL = "<!-- Written by `cub briefs sync`, which leaves it alone once it is edited. {} -->\n"

_SEAL = re.compile(re.escape(SEAL).replace(r"\{\}", r"(\w+)") + "*")


def skill_path(root: Path, brief: Brief) -> Path:
    return root / SKILLS / f"{brief.name.removesuffix('-brief')}-coordinator" / "SKILL.md"


def recorded_pairing(root: Path, brief: Brief) -> Document:
    """What the brief's generated skill records about its workflow. Nothing before a sync."""
    with suppress(CubError):
        if isinstance(kept := read_document(skill_path(root, brief)).fields.get("metadata"), dict):
            return Document(kept, "")
    return Document({}, "")


def is_edited(path: Path) -> bool:
    return _unedited(path) is None


def write_skill(path: Path, brief: Brief, workflow: Workflow, paired_by: str) -> bool:
    """Write a skill that nobody has edited. False when it was up to date."""
    text = _skill(brief, workflow, paired_by, path.parent.name)
    if is_new := text != _unedited(path):
        write_atomic(path, text + SEAL.format(_digest(text)))
    return is_new


def remove_orphans(root: Path, briefs: Iterable[Brief]) -> Iterator[Path]:
    """Remove the unedited skills whose brief is gone."""
    wanted = {skill_path(root, brief) for brief in briefs}
    for path in sorted((root / SKILLS).glob("*-coordinator/SKILL.md")):
        if path not in wanted and _unedited(path):
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()
            yield path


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
    from cub.base.render import render_text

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
