"""What the ledger says about each skill, and how that moves its confidence."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.base.errors import CubError
from cub.base.files import append_json, read_log
from cub.catalog.agents import Skill, SkillKey
from cub.store.project import Project
from cub.store.records import Entry
from cub.store.settings import Settings


class Standing(NamedTuple):
    base: float
    uses: int
    samples: int  # the uses that ended in a verdict
    successes: int
    adjustment: float

    @property
    def confidence(self) -> float:
        return self.base + self.adjustment


def records(
    skills: Sequence[Skill], entries: Iterable[Entry], settings: Settings
) -> dict[SkillKey, Standing]:
    owners, verdicts = defaultdict(list), defaultdict(list)
    for skill in skills:
        owners[skill.id].append(skill.agent)
    for entry in entries:
        for skill_id in entry.skills:
            # An adviser's skill is recorded under the agent that did the editing.
            owner = owners[skill_id][0] if len(owners[skill_id]) == 1 else entry.agent
            verdicts[owner, skill_id].append(entry.verified)
    return {skill.key: _record(skill, verdicts[skill.key], settings) for skill in skills}


def _record(skill: Skill, verdicts: list[bool | None], settings: Settings) -> Standing:
    base = settings["default_confidence"] if skill.confidence is None else skill.confidence
    samples = [verdict for verdict in verdicts if verdict is not None]
    adjustment = 0.0
    if settings["adjust_confidence"] and len(samples) >= settings["min_samples"]:
        recent, worth = samples[-settings["recent_samples"] :], settings["base_samples"]
        average = (sum(recent) + worth * base) / (len(recent) + worth)
        bound = settings["max_adjustment"]
        adjustment = max(-bound, min(bound, average - base))
    return Standing(base, len(verdicts), len(samples), sum(samples), adjustment)


def _match_log(project: Project) -> Path:
    return project.local / "matched-skills.jsonl"


def ever_matched(project: Project) -> set[SkillKey]:
    return {(str(row.get("agent")), str(row.get("skill"))) for row in read_log(_match_log(project))}


def note_matches(project: Project, skills: Iterable[Skill]) -> None:
    """Each skill is logged once, so the log stays small. A read-only project still routes."""
    with suppress(CubError):
        for agent, skill_id in {skill.key for skill in skills} - ever_matched(project):
            append_json(_match_log(project), {"agent": agent, "skill": skill_id})
