"""Scoring skills against a problem: text match, context and confidence."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cub.catalog.agents import Agent, Skill
from cub.research.kinds import purpose_of
from cub.route.agents import rules
from cub.route.agents.evidence import SkillMatcher
from cub.store.settings import Settings


class Problem(NamedTuple):
    text: str
    file: str | None = None
    line: int | None = None
    severity: str | None = None
    code: str | None = None
    tool: str | None = None
    type: str | None = None

    @property
    def critical(self) -> bool:
        return (self.severity or "").lower() == "critical"

    @property
    def words(self) -> str:
        """What the matcher reads. A rule's name says something; a rule's number does not."""
        name = None if re.search(r"\d", self.code or "") else self.code
        return " ".join(filter(None, (self.type, name, self.text)))


class Score(NamedTuple):
    value: float  # 0 without evidence. A lifted context can take it over 1, which still ranks.
    skill: Skill
    text: float
    context: float
    confidence: float
    rule: str | None  # the declaration that covers the problem's code


class Scorer:
    def __init__(
        self,
        agents: Sequence[Agent],
        confidences: Mapping[tuple[str, str], float],
        settings: Settings,
    ) -> None:
        self._settings, self._confidences = settings["specialists"], confidences
        self._rules = rules.RuleBook(agents)
        self._matcher = SkillMatcher(
            [skill for agent in agents for skill in agent.skills], settings
        )

    def rank(self, problem: Problem) -> list[Score]:
        """Each agent's best skill, best first. Those without evidence follow, nearest first."""
        settings, contexts = self._settings, self._contexts(problem)
        covering = self._rules.covering(problem.code or rules.code_in(problem.text), problem.tool)
        damping = settings["other_rule_factor"] if covering else 1
        best: dict[str, Score] = {}
        for skill, match, _ in self._matcher.weigh(problem.words):
            rule = covering.get(key := (skill.agent, skill.id))
            if not (rule or match) and skill.agent in best:
                continue
            text = 1.0 if rule else damping * match
            context, confidence = contexts.get(skill.category, contexts[""]), self._confidences[key]
            value = text and (
                settings["text_weight"] * text
                + settings["context_weight"] * context
                + settings["confidence_weight"] * confidence
            )
            if skill.agent not in best or value > best[skill.agent].value:
                best[skill.agent] = Score(value, skill, text, context, confidence, rule)
        return sorted(best.values(), key=lambda score: -score.value)

    def _contexts(self, problem: Problem) -> dict[str, float]:
        """The context by category, with that of all other categories under ""."""
        kind = purpose_of(problem.file)
        usual = self._settings["test_file_factor"] if kind == "test" else 1.0
        contexts = {"": usual, "testing": 1.0}
        if kind == "docs":
            contexts["documentation"] = self._settings["documentation_file_factor"]
        if problem.critical:
            contexts["security"] = usual * self._settings["critical_factor"]
        return contexts

    def explain(self, problem: Problem, score: Score, learned: float) -> str:
        """A score as its sum, with the reason for each term."""
        skill, kind = score.skill, purpose_of(problem.file)
        if not score.value:
            return f"{skill.agent} has no evidence, and gives a second opinion."
        rule = [f"rule {score.rule}"] if score.rule else []
        evidence = rule or self._matcher.telling_words(problem.words, skill) or ["related words"]
        causes = ["test file"] if kind == "test" else []
        causes += (
            ["documentation file"] if (kind, skill.category) == ("docs", "documentation") else []
        )
        causes += ["critical"] if problem.critical and skill.category == "security" else []
        terms = (
            ("text", score.text, evidence),
            ("context", score.context, causes),
            ("confidence", score.confidence, [f"{learned:+.2f} learned"] if learned else []),
        )
        added = " + ".join(
            f"{self._settings[f'{term}_weight']:g} x {term} {value:.2f}"
            + (f" [{', '.join(reasons)}]" if reasons else "")
            for term, value, reasons in terms
        )
        return f"{skill.agent} ({skill.id}) {score.value:.2f} = {added}."
