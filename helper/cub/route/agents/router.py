"""From a problem to the agents that take it, the way that they work, and the reasons."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cub.base.errors import CubError, did_you_mean, warn
from cub.catalog.agents import Agent, Skill, read_agents
from cub.match.matcher import Candidate
from cub.route.agents import outcomes
from cub.route.agents.scoring import Problem, Score, Scorer
from cub.route.route import MAX_ALTERNATIVES, Bar, Route
from cub.store.project import Project
from cub.store.records import Task
from cub.store.settings import Settings, load_settings
from cub.store.store import load

FINDING = "finding"  # the key in a task's `extra`
CODER = "coder"
DIGITS = 3  # scores are compared as they are shown


class Selection(NamedTuple):
    strategy: str
    agents: list[Agent]  # best first, which is also the order of a sequence
    confidences: list[float]
    chosen_skills: list[Skill]  # none for the generalists
    route: Route
    tracked: bool

    @property
    def matched(self) -> bool:
        return bool(self.chosen_skills)

    @property
    def skills(self) -> list[str]:
        """The ids for the ledger: none when the settings stop tracking."""
        return [skill.id for skill in self.chosen_skills if self.tracked]

    @property
    def editor(self) -> str:
        """The best selected agent that can edit. If all can only advise, the coder edits."""
        return next((agent.name for agent in self.agents if agent.can_edit), CODER)

    def as_json(self) -> dict[str, Any]:
        names = [agent.name for agent in self.agents]
        return {
            **self.route.as_json(),
            "selected_agents": names,
            "selected_skills": [skill.id for skill in self.chosen_skills],
            "confidence_scores": dict(zip(names, self.confidences, strict=True)),
            "routing_strategy": self.strategy,
            "editor": self.editor,
        }


def is_finding(task: Task) -> bool:
    return isinstance(task.fields["extra"].get(FINDING), dict)


def problem_of(task: Task) -> Problem:
    if is_finding(task):
        kept = task.fields["extra"][FINDING]
        known = {
            key: str(kept[key]) for key in ("file", "severity", "code", "tool") if kept.get(key)
        }
        return Problem(str(kept.get("text") or task.title), line=kept.get("line"), **known)
    return Problem("\n".join([task.title, *task.labels, task.fields["description"]]))


class Router:
    """Reads the agents and the ledger once, so make a new one to see newer outcomes."""

    def __init__(self, project: Project | None, root: Path | None = None) -> None:
        """`root` is where to look for `.claude/agents` outside a cub project."""
        self.project = project
        self.root = project.root if project else root or Path.cwd()
        self.all_settings = project.settings if project else load_settings(None)
        self.settings: Settings = self.all_settings["specialists"]

    @cached_property
    def agents(self) -> dict[str, Agent]:
        agents, faults = read_agents(self.root)
        for fault in faults:
            warn(f"{fault} This agent is skipped.")
        return agents

    @cached_property
    def records(self) -> dict[tuple[str, str], outcomes.Record]:
        skills = [skill for agent in self.agents.values() for skill in agent.skills]
        tracked = self.project if self.settings["track_outcomes"] else None
        return outcomes.records(skills, load(tracked).entries if tracked else [], self.settings)

    @cached_property
    def scorer(self) -> Scorer:
        confidences = {key: record.confidence for key, record in self.records.items()}
        return Scorer(list(self.agents.values()), confidences, self.all_settings)

    def find(self, name: str) -> Agent | None:
        """A specialist, a workflow role or a user's agent, with or without `cub:`."""
        return self.agents.get(name) or self.agents.get(name.removeprefix("cub:"))

    def route(self, problem: Problem, failed: bool = False, consensus: bool = False) -> Selection:
        """`failed` says that the specialists have had their turn."""
        ranked = self.scorer.rank(problem)
        matches = [] if failed else self._reaching(ranked, "match_threshold")
        if matches:
            strategy, chosen, why = self._strategy(matches, ranked, problem, consensus)
            agents = [self.agents[score.skill.agent] for score in chosen]
            confidences = list(map(_shown, chosen))
        else:
            chosen, agents = [], self._generalists()
            confidences = [self.settings["generalist_confidence"]] * len(agents)
            strategy = "single" if len(agents) == 1 else "consensus" if consensus else "sequential"
            least = self.settings["match_threshold"]
            cause = "The specialists failed" if failed else f"No agent reaches {least:g}"
            why = f"{cause}, so the generalists take it: {', '.join(a.name for a in agents)}."
        explained = [self._explain(problem, s) for s in chosen or ranked[:1] if s.value]
        route = self._route(ranked, bool(matches), " ".join([why, *explained]))
        skills = [score.skill for score in chosen]
        tracked = self.settings["track_outcomes"]
        return Selection(strategy, agents, confidences, skills, route, tracked)

    def ask_model(self, problem: Problem, offline: Selection, timeout: float | None) -> Selection:
        """Let the routing model pick one agent for a problem that none matched."""
        from cub.route.tiers import Question, model_route

        known = [Candidate(a.name, a.description) for a in self.agents.values() if a.skills]
        question = Question("agent", known, Bar(self.settings["match_threshold"], 0))
        route = model_route(self.project, question, problem.words, offline.route, timeout)
        if route.source == "fallback" or not route.confident:
            return offline._replace(route=route._replace(confident=False))
        skill = next(s.skill for s in self.scorer.rank(problem) if s.skill.agent == route.choice)
        agents = [self.agents[route.choice]]
        return Selection("single", agents, [route.confidence], [skill], route, offline.tracked)

    def note(self, selections: Iterable[Selection]) -> None:
        """Remember that these skills have matched, for `agents stats`."""
        if self.project and self.settings["track_outcomes"]:
            outcomes.note_matches(
                self.project, (s for each in selections for s in each.chosen_skills)
            )

    def _reaching(self, scores: list[Score], threshold: str) -> list[Score]:
        least = self.settings[threshold]
        return [score for score in scores if score.value and round(score.value, DIGITS) >= least]

    def _strategy(
        self, matches: list[Score], ranked: list[Score], problem: Problem, consensus: bool
    ) -> tuple[str, list[Score], str]:
        settings = self.settings
        most, strong = settings["max_parallel"], self._reaching(matches, "strong_threshold")
        if consensus:
            # Agreement takes two, so a lone match is joined by the runner-up.
            return "consensus", ranked[: max(2, len(matches[:most]))], "Consensus, as requested."
        if len(matches) == 1:
            return "single", matches, "Single: one agent matches."
        if problem.critical:
            return (
                "consensus",
                matches[:most],
                "Consensus: several agents match a critical finding.",
            )
        if len(strong) > 1:
            why = f"Parallel: {len(strong)} agents reach {settings['strong_threshold']:g}."
            return "parallel", strong[:most], why
        if self._reaching(matches, "single_threshold"):
            why = (
                f"Single: one agent reaches {settings['single_threshold']:g} with no strong rival."
            )
            return "single", matches[:1], why
        why = "Sequential: several agents match, and none decisively."
        return "sequential", matches[: settings["max_sequential"]], why

    def _generalists(self) -> list[Agent]:
        for name in self.settings["generalists"]:
            if not self.find(name):
                advice = did_you_mean(name, list(self.agents)) or " See `cub agents list`."
                raise CubError(f"specialists.generalists names {name}, which is no agent.{advice}")
        return list(filter(None, map(self.find, self.settings["generalists"])))

    def _route(self, ranked: list[Score], matched: bool, reasoning: str) -> Route:
        """The ranking, before any threshold. With no evidence at all, the guess is a generalist."""
        pairs = [(score.skill.agent, _shown(score)) for score in ranked[: MAX_ALTERNATIVES + 1]]
        if ranked and ranked[0].value:
            return Route(*pairs[0], matched, "local", reasoning, pairs[1:])
        name, confidence = self._generalists()[0].name, self.settings["generalist_confidence"]
        others = [pair for pair in pairs if pair[0] != name]
        return Route(name, confidence, False, "default", reasoning, others)

    def _explain(self, problem: Problem, score: Score) -> str:
        learned = self.records[score.skill.agent, score.skill.id].adjustment
        return self.scorer.explain(problem, score, learned)


def _shown(score: Score) -> float:
    return round(min(score.value, 1.0), DIGITS)
