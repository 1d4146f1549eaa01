"""Finding briefs and workflows: cub's own, the user's and the project's. The nearest wins."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from cub.base.errors import CubError
from cub.base.links import link_filter
from cub.base.paths import TEMPLATES, claude_home
from cub.base.text import did_you_mean
from cub.catalog.frontmatter import Document, markdown_files, read_each
from cub.match.candidate import Candidate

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
    purpose: str
    domain: str
    keywords: list[str]
    examples: list[str]
    workflow: str  # the one that it names, or nothing
    body: str
    path: Path

    @property
    def candidate(self) -> Candidate:
        stated = [text for text in (self.purpose, self.domain) if text not in self.description]
        about = " ".join([self.description, *stated])
        return Candidate(self.name, about, self.keywords, self.examples)

    def workflow_fault(self, known: Collection[str]) -> str:
        if not self.workflow or self.workflow in known:
            return ""
        advice = did_you_mean(self.workflow, list(known))
        return f"{self.path} names the workflow {self.workflow}, which is unknown.{advice}"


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


def find_briefs(root: Path, builtin: bool = True) -> tuple[dict[str, Brief], list[str]]:
    home = Path(os.path.expanduser("~"))
    folders = [root / ".cub/briefs", root / SKILLS, home / ".cub/briefs", claude_home() / "skills"]
    files, links = _files(root, [*folders, *([TEMPLATES / "briefs"] if builtin else [])])
    named = (path for path in files if _file_name(path).lower().endswith("-brief"))
    found, faults = read_each(named, _brief)
    return dict(sorted({each.name: each for each in reversed(found)}.items())), faults + links


def find_workflows(root: Path) -> tuple[dict[str, Workflow], list[str]]:
    home = Path(os.path.expanduser("~"))
    folders = [root / ".cub/workflows", home / ".cub/workflows", TEMPLATES / "workflows"]
    files, links = _files(root, folders)
    found, faults = read_each((p for p in files if p.stem.lower() != "readme"), _workflow)
    return dict(sorted({each.name: each for each in reversed(found)}.items())), faults + links


def _files(root: Path, folders: list[Path]) -> tuple[list[Path], list[str]]:
    faults: list[str] = []
    files = list(markdown_files(folders, link_filter(root, faults)))
    return files, [f"{fault} To share it, put the link in ~/.cub instead." for fault in faults]


def _brief(path: Path, document: Document) -> Brief:
    name = document.text("name").lower()  # as the name of its skill has to be
    if not _BRIEF_NAME.fullmatch(name):
        name = re.sub(r"[^\w.]+", "-", _file_name(path).lower())
    description = document.text("description") or document.text("purpose") or document.description
    if not description:
        raise CubError(f"{path}: it has no description and no text.")
    listed = _BULLET.findall("".join(_EXAMPLE_SECTION.findall(document.body)))
    return Brief(
        name=name,
        description=description,
        purpose=document.text("purpose"),
        domain=document.text("domain"),
        keywords=[*document.items("keywords"), *document.items("tags")],
        examples=[*document.items("examples"), *listed],
        workflow=document.text("workflow").lower(),
        body=document.body.strip(),
        path=path,
    )


def _workflow(path: Path, document: Document) -> Workflow:
    named = _AGENT_NAME.findall(" ".join(document.items("agents")))
    if not named:
        raise CubError(f"{path}: a workflow needs a line such as `agents: coder, verifier`.")
    return Workflow(
        name=(document.text("name") or path.stem).lower(),
        purpose=document.text("purpose") or document.description,
        keywords=document.items("keywords"),
        agents=[agent.removeprefix("cub:") for agent in named],
    )


def _file_name(path: Path) -> str:
    return path.parent.name if path.name.lower() == "skill.md" else path.stem
