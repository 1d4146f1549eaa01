"""`cub agents`: list the specialists, route a problem to them, and see how they do."""

from collections.abc import Sequence
from typing import Any

import click

from cub.audit.findings import LEVELS, project_path
from cub.base.errors import CubError, MisuseError
from cub.base.result import Result
from cub.base.text import did_you_mean
from cub.catalog.agents import Agent, Skill
from cub.match.words import words
from cub.ops.context import Context
from cub.ops.route_options import BatchLine, Routing, routed, routing_options
from cub.ops.task_options import named
from cub.route.agents.outcomes import ever_matched
from cub.route.agents.router import AgentRouter, problem_of
from cub.route.agents.scoring import Problem
from cub.route.stats import log_decision
from cub.store.records import Fields


@click.argument("agent_name", metavar="[NAME]", required=False)
@click.option("--name", metavar="NAME", help="Only this agent. The same as giving NAME.")
@click.option("--category", help="Only skills in this category.")
@click.option("--tag", help="Only skills with this tag.")
@click.option("--skill", help="Only skills whose id or name holds these words.")
def list_(cx: Context, agent_name: str | None, name: str | None, **filters: str | None) -> Result:
    """List the agents that can be routed to, and their skills.

    \b
    cub agents list security
    cub agents list --category optimization
    """
    router = AgentRouter(cx.place)
    known = [agent for agent in router.agents.values() if agent.skills]
    if name := name or agent_name:
        asked = router.find(name)
        if asked not in known:
            advice = did_you_mean(name, [agent.name for agent in known])
            raise CubError(f"No specialist is named {name}.{advice or ' See `cub agents list`.'}")
        known = [asked]
    filtered = bool(name) or any(filters.values())
    return Result("agents_list", _listing(router, known, filters), {"filtered": filtered})


@click.argument("text", nargs=-1)
@click.option("--task", "task_id", metavar="ID", help="Route this task in place of a text.")
@click.option("--file", help="The file that the problem is in.")
@click.option("--line", type=click.IntRange(0), help="Its line, which is repeated in the result.")
@click.option(
    "--severity",
    type=click.Choice(list(LEVELS), case_sensitive=False),
    metavar="LEVEL",
    help="critical, high, medium, low, info, or a tool's level.",
)
@click.option("--type", help="The kind of problem, such as security. It counts as words.")
@click.option("--code", help="The rule's code, such as S602.")
@click.option("--tool", help="The checker that reported it.")
@click.option("--consensus", is_flag=True, help="Ask for several agents that must agree.")
@click.option("--failed", is_flag=True, help="The specialists have failed: give the generalists.")
@routing_options
def match(
    cx: Context, text: tuple[str, ...], task_id: str | None, how: Routing, **options: Any
) -> Result:
    """Choose the agents for a problem, and say why.

    The scoring is offline. With --online, a model is asked when no agent matches.

    \b
    cub agents match "shell=True allows injection" --severity critical
    cub agents match "Line too long" --code E501 --file src/app.py
    cub agents match --task cub-7k2m9x
    """
    router = AgentRouter(cx.place)
    use_model = how.may_call_model(cx) and how.online
    given = {key: options[key] for key in Problem._fields if options.get(key) is not None}
    problem = Problem(" ".join(text))
    if task_id is not None:
        if text or how.batch:
            raise MisuseError("Give one of a text, --task ID and --batch FILE.")
        problem = problem_of(named(cx.store, task_id))

    def decide(request: BatchLine) -> dict[str, Any]:
        asked = problem._replace(**{**given, **request})
        asked = asked._replace(file=asked.file and project_path(asked.file, router.root))
        selection = router.route(asked, options["failed"], options["consensus"])
        if use_model and not (selection.matched or options["failed"]):
            selection = router.ask_model(asked, selection, how.timeout)
        if how.batch is None:
            router.note([selection])
            log_decision(cx.place, selection.route)
        return {**selection.as_json(), "file": asked.file, "line": asked.line}

    return routed(decide, {"text": problem.text}, how.batch, "agents_match")


def stats(cx: Context) -> Result:
    """Show each skill's verified success rate, its adjustment, and the skills that never match.

    \b
    cub agents stats
    """
    router, matched, skills = AgentRouter(cx.place), ever_matched(cx.project), []
    for skill in (skill for agent in router.agents.values() for skill in agent.skills):
        record = router.records[skill.key]
        skills.append(
            {
                "agent": skill.agent,
                "skill": skill.id,
                "matched": bool(record.uses) or skill.key in matched,
                **_rate(record.successes, record.samples),
                **_confidences(router, skill),
                "adjustment": round(record.adjustment, 3),
            }
        )
    verdicts: dict[str, list[bool]] = {}
    for entry in cx.store.entries if router.tracked else ():
        if entry.agent and entry.verified is not None:
            verdicts.setdefault(entry.agent, []).append(entry.verified)
    agents = [{"agent": name, **_rate(sum(each), len(each))} for name, each in verdicts.items()]
    result = {
        "tracking": router.settings["track_outcomes"],
        "adjusting": router.settings["track_outcomes"] and router.settings["adjust_confidence"],
        "min_samples": router.settings["min_samples"],
        "agents": sorted(agents, key=lambda row: -row["samples"]),
        "skills": sorted(skills, key=lambda row: -row["samples"]),
        "never_matched": [row["skill"] for row in skills if not row["matched"]],
    }
    return Result("agents_stats", result)


def _listing(router: AgentRouter, agents: Sequence[Agent], only: Fields) -> list[Fields]:
    """The agents that have a skill which passes every filter, each with just those skills."""
    category, tag, skill = only["category"], only["tag"], only["skill"]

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


def _confidences(router: AgentRouter, skill: Skill) -> Fields:
    record = router.records[skill.key]
    return {"base_confidence": record.base, "confidence": round(record.confidence, 3)}


def _rate(successes: int, samples: int) -> Fields:
    rate = round(successes / samples, 3) if samples else None
    return {"samples": samples, "successes": successes, "success_rate": rate}
