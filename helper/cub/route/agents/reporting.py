"""The results of `agents list` and `agents stats`."""

from collections.abc import Sequence
from typing import Any

from cub.catalog.agents import Agent, Skill
from cub.match.words import words
from cub.route.agents.outcomes import ever_matched
from cub.route.agents.router import Router
from cub.store.project import Project
from cub.store.store import load

Row = dict[str, Any]


def listing(
    router: Router,
    agents: Sequence[Agent],
    category: str | None,
    tag: str | None,
    skill: str | None,
) -> list[Row]:
    """The agents that have a skill which passes every filter, each with just those skills."""

    def passes(each: Skill) -> bool:
        named = " ".join(words(f"{each.id} {each.name}"))
        return (
            (not category or category.lower() == each.category)
            and (not tag or tag.lower() in map(str.lower, each.tags))
            and (not skill or (" ".join(words(skill)) or skill) in named)
        )

    return [
        {
            **agent._asdict(),
            "can_edit": agent.can_edit,
            "skills": [{**each._asdict(), **_confidences(router, each)} for each in skills],
        }
        for agent in agents
        if (skills := list(filter(passes, agent.skills)))
    ]


def _confidences(router: Router, skill: Skill) -> Row:
    record = router.records[skill.agent, skill.id]
    return {"base_confidence": record.base, "confidence": round(record.confidence, 3)}


def _rate(successes: int, samples: int) -> Row:
    rate = round(successes / samples, 3) if samples else None
    return {"samples": samples, "successes": successes, "success_rate": rate}


def statistics(router: Router, project: Project) -> Row:
    matched, skills = ever_matched(project), []
    for skill in (skill for agent in router.agents.values() for skill in agent.skills):
        record = router.records[skill.agent, skill.id]
        skills.append(
            {
                "agent": skill.agent,
                "skill": skill.id,
                "matched": bool(record.uses) or (skill.agent, skill.id) in matched,
                **_rate(record.successes, record.samples),
                **_confidences(router, skill),
                "adjustment": round(record.adjustment, 3),
            }
        )
    verdicts: dict[str, list[bool]] = {}
    for entry in load(project).entries if router.settings["track_outcomes"] else ():
        if entry.agent and entry.verified is not None:
            verdicts.setdefault(entry.agent, []).append(entry.verified)
    agents = [{"agent": name, **_rate(sum(each), len(each))} for name, each in verdicts.items()]
    return {
        "tracking": router.settings["track_outcomes"],
        "adjusting": router.settings["track_outcomes"] and router.settings["adjust_confidence"],
        "min_samples": router.settings["min_samples"],
        "agents": sorted(agents, key=lambda row: -row["samples"]),
        "skills": sorted(skills, key=lambda row: -row["samples"]),
        "never_matched": [row["skill"] for row in skills if not row["matched"]],
    }
