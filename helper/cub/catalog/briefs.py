"""Finding briefs and workflows: cub's own, the user's and the project's. The nearest wins."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cub.base.errors import CubError, warn
from cub.base.paths import TEMPLATES, claude_home
from cub.catalog.frontmatter import Document, markdown_files, read_document
from cub.match.matcher import Candidate

SKILLS = Path(".claude", "skills")
DEFAULT_WORKFLOW = "implementation"
# A workflow's agents up to the first of these only read and plan.
BUILDERS = ("issue-creator", "coder", "verifier")

_BRIEF_NAME = re.compile(r"\w[\w.-]{0,80}-brief")
_EXAMPLE_SECTION = re.compile(
    r"^#+ *(?:example|when to use|trigger).*\n((?:(?!#).*\n?)*)", re.I | re.M
)
_BULLET = re.compile(r"^\s*(?:[-*+]|\d+[.)]) +(.+)", re.MULTILINE)
# No agent's name holds a space, so arrows and a list's numbers only stand between names.
_AGENT_NAME = re.compile(r"(?!\d+[.)])\b\w(?:[\w:.-]*\w)?")


class Brief(NamedTuple):
    name: str
    description: str
    keywords: list[str]
    examples: list[str]
    workflow: str  # the one that it names, or nothing
    body: str
    path: Path

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.name, self.description, self.keywords, self.examples)


class Workflow(NamedTuple):
    name: str
    purpose: str
    keywords: list[str]
    agents: list[str]  # in order; cub's own are named without `cub:`

    @property
    def entry_agent(self) -> str:
        return self.agents[0]

    @property
    def planners(self) -> list[str]:
        """The agents that run before the work becomes tasks."""
        ends = [at for at, agent in enumerate(self.agents) if agent in BUILDERS]
        return self.agents[: min(ends, default=len(self.agents))]

    @property
    def candidate(self) -> Candidate:
        return Candidate(self.name, self.purpose, self.keywords)


def find_briefs(root: Path, builtin: bool = True) -> dict[str, Brief]:
    home = Path(os.path.expanduser("~"))
    folders = [root / ".cub/briefs", root / SKILLS, home / ".cub/briefs", claude_home() / "skills"]
    files = markdown_files([*folders, *([TEMPLATES / "briefs"] if builtin else [])])
    briefs: dict[str, Brief] = {}
    for path, document in _read(p for p in files if _file_name(p).lower().endswith("-brief")):
        name = document.text("name").lower()  # as the name of its skill has to be
        if not _BRIEF_NAME.fullmatch(name):
            name = re.sub(r"[^\w.]+", "-", _file_name(path).lower())
        if not document.description:
            warn(f"{path} is skipped: it has no description and no text.")
            continue
        listed = _BULLET.findall("".join(_EXAMPLE_SECTION.findall(document.body)))
        brief = Brief(
            name=name,
            description=document.description,
            keywords=[*document.items("keywords"), *document.items("tags")],
            examples=[*document.items("examples"), *listed],
            workflow=document.text("workflow").lower(),
            body=document.body.strip(),
            path=path,
        )
        briefs.setdefault(name, brief)
    return dict(sorted(briefs.items()))


def find_workflows(root: Path) -> dict[str, Workflow]:
    home = Path(os.path.expanduser("~"))
    folders = [root / ".cub/workflows", home / ".cub/workflows", TEMPLATES / "workflows"]
    workflows: dict[str, Workflow] = {}
    for path, document in _read(p for p in markdown_files(folders) if p.stem.lower() != "readme"):
        name = (document.text("name") or path.stem).lower()
        purpose = document.text("purpose") or document.description
        named = _AGENT_NAME.findall(" ".join(document.items("agents")))
        if agents := [agent.removeprefix("cub:") for agent in named]:
            workflows.setdefault(name, Workflow(name, purpose, document.items("keywords"), agents))
        else:
            warn(f"{path} is skipped: a workflow needs a line such as `agents: coder, verifier`.")
    return dict(sorted(workflows.items()))


def _file_name(path: Path) -> str:
    return path.parent.name if path.name.lower() == "skill.md" else path.stem


def _read(paths: Iterable[Path]) -> Iterator[tuple[Path, Document]]:
    for path in paths:
        try:
            yield path, read_document(path)
        except CubError as error:
            warn(f"{error} It is skipped.")
