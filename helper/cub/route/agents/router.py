"""From a problem to the agents that take it, the way that they work, and the reasons."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from cub.base.errors import CubError
from cub.base.text import did_you_mean
from cub.catalog.agents import Agent, Skill, SkillKey, read_agents
from cub.catalog.frontmatter import warned
from cub.match.candidate import Candidate
from cub.route.agents import outcomes
from cub.route.agents.scoring import Problem, Score, Scorer
from cub.route.route import MAX_ALTERNATIVES, Bar, Route
from cub.store.project import Place, Project
from cub.store.records import Task
from cub.store.settings import Settings
from cub.store.store import Store, load

FINDING = "finding"  # the key in a task's `extra`
CODER = "coder"
DIGITS = 3  # scores are compared as they are shown


class Selection(NamedTuple):
    strategy: str
    agents: list[Agent]  # best first, which is also the order of a sequence
    confidences: list[float]
    chosen_skills: list[Skill]  # none for the generalists
    route: Route
    editor: Agent  # the first that edits, and the one whose record the outcome goes on
    credited: list[str]  # the ids of the skills for the ledger
    advisers: list[Agent]  # these read, before any edit
    builders: list[Agent]  # these follow, each in turn; the last can edit

    @property
    def matched(self) -> bool:
        return bool(self.chosen_skills)

    def as_json(self) -> dict[str, Any]:
        names = [agent.name for agent in self.agents]
        return {
            **self.route.as_json(),
            "selected_agents": names,
            "selected_skills": [skill.id for skill in self.chosen_skills],
            "confidence_scores": dict(zip(names, self.confidences, strict=True)),
            "routing_strategy": self.strategy,
            "editor": self.editor.name,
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


class AgentRouter:
    """Reads the agents and the ledger once, so make a new one to see newer outcomes."""

    def __init__(self, place: Place, store: Store | None = None) -> None:
        """A run gives a `store` with its own ledger, which the checkout does not have yet."""
        self.place, self.root, self._store = place, place.root, store
        self.settings: Settings = place.settings["specialists"]
        # The project whose outcomes count, if any do.
        is_tracking = self.settings["track_outcomes"]
        self.tracked = place if is_tracking and isinstance(place, Project) else None

    @cached_property
    def agents(self) -> dict[str, Agent]:
        return warned(read_agents(self.root))

    @cached_property
    def records(self) -> dict[SkillKey, outcomes.Standing]:
        skills = [skill for agent in self.agents.values() for skill in agent.skills]
        entries = (self._store or load(self.tracked)).entries if self.tracked else []
        return outcomes.records(skills, entries, self.settings)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(list(self.agents.values()), self.records, self.place.settings)

    def find(self, name: str) -> Agent | None:
        """A specialist, a workflow role or a user's agent, with or without `cub:`."""
        return self.agents.get(name) or self.agents.get(name.removeprefix("cub:"))

    def named(self, name: str) -> Agent:
        if agent := self.find(name):
            return agent
        raise CubError(f"There is no agent named {name}. `cub agents list` shows them.")

    def route(self, problem: Problem, failed: bool = False, consensus: bool = False) -> Selection:
        """`failed` says that the specialists have had their turn."""
        ranked = self.scorer.rank(problem)
        matches = [] if failed else self._reaching(ranked, "match_threshold")
        if matches:
            strategy, chosen, why = self._strategy(matches, problem, consensus)
            agents = [self.agents[score.skill.agent] for score in chosen]
            confidences = list(map(_shown, chosen))
        else:
            chosen, agents = [], self._generalists()
            confidences = [self.settings["generalist_confidence"]] * len(agents)
            strategy = "single" if len(agents) == 1 else "sequential"
            least = self.settings["match_threshold"]
            cause = "The specialists failed" if failed else f"No agent reaches {least:g}"
            why = f"{cause}, so the generalists take it: {', '.join(a.name for a in agents)}."
        explained = [self.scorer.explain(problem, s) for s in chosen or ranked[:1] if s.value]
        route = self._route(ranked, bool(matches), " ".join([why, *explained]))
        return self._select(strategy, agents, confidences, [s.skill for s in chosen], route)

    def alone(self, agent: Agent) -> Selection:
        """An agent that was not chosen by its score."""
        route = Route(agent.name, 1.0, True, "default", "It was given the task.")
        return self._select("single", [agent], [1.0], [], route)

    def advised(self, selection: Selection, builders: list[Agent]) -> Selection:
        """The specialists that matched only advise, and the work is these agents'."""
        advisers = [each for each in selection.agents if selection.matched and each not in builders]
        builders = builders if builders[-1].can_edit else [*builders, self.coder]
        together = "consensus" if selection.strategy == "consensus" else "parallel"
        return selection._replace(
            strategy=together if advisers else "sequential" if builders[1:] else "single",
            agents=[*advisers, *builders],
            editor=next(agent for agent in builders if agent.can_edit),
            credited=[],  # advice is not what the verdict is about
            advisers=advisers,
            builders=builders,
        )

    @cached_property
    def coder(self) -> Agent:
        """A user's agent of that name counts only if it can edit."""
        return self.agents[CODER if self.agents[CODER].can_edit else f"cub:{CODER}"]

    def _select(
        self,
        strategy: str,
        agents: list[Agent],
        confidences: list[float],
        skills: list[Skill],
        route: Route,
    ) -> Selection:
        editor = next((agent for agent in agents if agent.can_edit), self.coder)
        # If advisers shared the editor's failures, none of them could ever overtake it.
        own = [skill for skill in skills if skill.agent == editor.name] or skills
        credited = [skill.id for skill in own if self.tracked]
        if strategy in ("parallel", "consensus"):
            parts = agents, [editor]
        else:  # advice is of no use unless somebody edits after it
            parts = [], agents if agents[-1].can_edit else [*agents, editor]
        return Selection(strategy, agents, confidences, skills, route, editor, credited, *parts)

    def ask_model(self, problem: Problem, offline: Selection, timeout: float | None) -> Selection:
        """Let the routing model pick one agent for a problem that none matched."""
        from cub.route.tiers import Question, model_route

        known = [Candidate(a.name, a.description) for a in self.agents.values() if a.skills]
        question = Question("agent", known, Bar(self.settings["match_threshold"], 0))
        route = model_route(self.place, question, problem.words, offline.route, timeout)
        if route.source == "fallback" or not route.confident:
            return offline._replace(route=route._replace(confident=False))
        skill = next(s.skill for s in self.scorer.rank(problem) if s.skill.agent == route.choice)
        agents = [self.agents[route.choice]]
        return self._select("single", agents, [route.confidence], [skill], route)

    def note(self, selections: Iterable[Selection]) -> None:
        """Remember that these skills have matched, for `agents stats`."""
        if self.tracked:
            skills = (skill for each in selections for skill in each.chosen_skills)
            outcomes.note_matches(self.tracked, skills)

    def _reaching(self, scores: list[Score], threshold: str) -> list[Score]:
        least = self.settings[threshold]
        return [score for score in scores if score.value and round(score.value, DIGITS) >= least]

    def _strategy(
        self, matches: list[Score], problem: Problem, consensus: bool
    ) -> tuple[str, list[Score], str]:
        settings = self.settings
        most, strong = settings["max_parallel"], self._reaching(matches, "strong_threshold")
        if len(matches) == 1:
            return "single", matches, "Single: one agent matches."
        if consensus or problem.critical:
            why = ", as requested" if consensus else ": several agents match a critical finding"
            return "consensus", matches[:most], f"Consensus{why}."
        if len(strong) > 1:
            why = f"Parallel: {len(strong)} agents reach {settings['strong_threshold']:g}."
            return "parallel", strong[:most], why
        if self._reaching(matches, "single_threshold"):
            least = settings["single_threshold"]
            why = f"Single: one agent reaches {least:g} with no strong rival."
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


def _shown(score: Score) -> float:
    return round(min(score.value, 1.0), DIGITS)
