"""The agents that cub can route to: the plugin's, the user's and the project's."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from cub import __version__
from cub.base.errors import CubError
from cub.base.files import read_cache, write_cache
from cub.base.paths import PLUGIN_ROOT, claude_home, user_cache
from cub.catalog.frontmatter import Document, markdown_files, read_each
from cub.catalog.toolsets import TOOL_SETS

PLUGIN = "plugin"
EDITING_TOOLS = frozenset(("Edit", "MultiEdit", "Write"))
# The categories that context acts on, as an agent's name gives them away.
_CATEGORY_IN_NAME = {"testing": r"tests?|tester|testing|qa", "security": "security",
                     "documentation": r"docs?|document\w*"}  # fmt: skip

SkillKey = tuple[str, str]  # agent, skill id


class Skill(NamedTuple):
    agent: str
    id: str
    name: str
    category: str
    description: str
    confidence: float | None  # None when it is not declared
    tags: list[str]
    rules: list[str]
    keywords: list[str]
    examples: list[str]

    @property
    def key(self) -> SkillKey:
        return self.agent, self.id


class Agent(NamedTuple):
    name: str
    description: str
    source: str  # "plugin", "user" or "project"
    path: str
    tools: list[str] | None  # None when it declares none
    declares_skills: bool
    skills: list[Skill]  # none for the plugin's workflow roles, which are not routed to

    @property
    def builtin(self) -> bool:
        return self.source == PLUGIN

    @property
    def cli_name(self) -> str:
        """Its name for `claude --agent` and the Agent tool."""
        return f"cub:{self.name}" if self.builtin else self.name

    @property
    def can_edit(self) -> bool:
        return not EDITING_TOOLS.isdisjoint(self.tools or ())


def read_agents(root: Path) -> tuple[dict[str, Agent], list[str]]:
    """Every agent by name, and the faults of the files left out. The nearest wins a name."""
    agents: dict[str, Agent] = {}
    read, faults = _read_cached(_agent_files(root))
    for agent in read:
        nearer = agents.setdefault(agent.name, agent)
        if agent.builtin and not (nearer.builtin or agent.skills):
            agents[agent.cli_name] = agent  # a workflow role stays within reach by its full name
        elif agent.builtin and not (nearer.builtin or nearer.declares_skills):
            # Someone who rewrites a specialist's prompt still wants its findings to arrive.
            agents[agent.name] = nearer._replace(skills=nearer.skills + agent.skills)
    return agents, faults


def _agent_files(root: Path) -> dict[str, str]:
    """Each file's path, and its source."""
    bases = {"project": root / ".claude", "user": claude_home(), PLUGIN: PLUGIN_ROOT}
    files: dict[str, str] = {}
    for source, base in bases.items():
        for path in markdown_files([base / "agents"]):
            files.setdefault(str(path), source)
    return files


def _read_cached(files: dict[str, str]) -> tuple[list[Agent], list[str]]:
    """Parsing the specialists' YAML takes many times longer than routing does."""
    key = [__version__, *map(_signature, [__file__, *files])]
    folders = os.fsencode(" ".join(sorted(set(map(os.path.dirname, files)))))
    path = user_cache() / "agents" / f"{crc32(folders):08x}"
    stored = read_cache(path, key)
    if stored is None:
        agents, faults = read_each(map(Path, files), lambda p, d: _agent(p, d, files[str(p)]))
        stored = {"agents": agents, "faults": faults}
        write_cache(path, key, stored)
    agents = [Agent._make([*row[:-1], [*map(Skill._make, row[-1])]]) for row in stored["agents"]]
    return agents, stored["faults"]


def _signature(file: str) -> str:
    try:
        status = os.stat(file)
    except OSError:
        return file
    return f"{file} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _agent(path: Path, document: Document, source: str) -> Agent | None:
    if not document.fields and path.stem.lower() in ("readme", "claude", "agents"):
        return None
    name = document.text("name") or path.stem
    skills = [_skill(name, entry, path) for entry in _declarations(document, path)]
    if len({skill.id for skill in skills}) < len(skills):
        raise CubError(f"{path}: two skills have the same id.")
    declares = bool(skills)
    if not declares and source != PLUGIN:
        if not document.description:
            raise CubError(f"{path}: there is no description to route by.")
        whole = {**document.fields, "id": name, "description": document.description}
        skills = [_skill(name, whole, path)]
    return Agent(name, document.description, source, str(path), _tools(document), declares, skills)


def _declarations(document: Document, path: Path) -> list[dict[str, Any]]:
    declared = document.fields.get("expertise")
    if not declared:
        # To Claude Code, `skills` lists names to preload. Mappings there can only be meant for us.
        hosts = document.fields.get("skills")
        return [entry for entry in hosts if isinstance(entry, dict)] if type(hosts) is list else []
    if isinstance(declared, list) and all(isinstance(entry, dict) for entry in declared):
        return declared
    if re.search(r"\b(id|name):", document.text("expertise")) or isinstance(declared, dict):
        raise CubError(f"{path}: `expertise` is not a valid YAML list of skills.")
    return []  # a plain list of topics, which some agents have for their own reasons


def _skill(agent: str, declared: dict[str, Any], path: Path) -> Skill:
    keys = {re.sub("[ -]", "_", str(key).lower()): value for key, value in declared.items()}
    entry = Document(keys, "")
    skill_id = entry.text("id") or entry.text("name")
    if not skill_id:
        raise CubError(f"{path}: a skill has no id.")
    written = entry.text("confidence") or entry.text("base_confidence")
    if written and not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", written):
        raise CubError(f"{path}: the confidence of {skill_id} must be a number from 0 to 1.")
    named = (c for c, mark in _CATEGORY_IN_NAME.items() if re.search(rf"\b({mark})\b", agent, re.I))
    return Skill(
        agent=agent,
        id=skill_id,
        name=entry.text("name") or skill_id,
        category=entry.text("category").lower() or next(named, "general"),
        description=entry.text("description"),
        confidence=float(written) if written else None,
        tags=entry.items("tags"),
        rules=entry.items("rules") or entry.items("rule_codes") or entry.items("codes"),
        keywords=entry.items("keywords"),
        examples=entry.items("examples"),
    )


def _tools(document: Document) -> list[str] | None:
    tools = document.items("tools")
    if tools == ["*"]:
        tools = list(TOOL_SETS["full"])
    denied = document.items("disallowedtools")
    return [tool for tool in tools if tool not in denied] if tools else None
