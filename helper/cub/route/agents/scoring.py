"""Scoring skills against a problem: text match, context and confidence."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cub.catalog.agents import Agent, Skill, SkillKey
from cub.research.kinds import purpose_of
from cub.route.agents import rules
from cub.route.agents.evidence import SkillMatcher
from cub.route.agents.outcomes import Standing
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
    causes: list[str]  # of the context
    rule: str | None  # the declaration that covers the problem's code


class Scorer:
    def __init__(
        self, agents: Sequence[Agent], records: Mapping[SkillKey, Standing], settings: Settings
    ) -> None:
        self._settings, self._records = settings["specialists"], records
        self._rules = rules.RuleBook(agents)
        self._matcher = SkillMatcher([skill for each in agents for skill in each.skills], settings)

    def rank(self, problem: Problem) -> list[Score]:
        """Each agent's best skill, best first. Those without evidence follow, nearest first."""
        settings, purpose = self._settings, purpose_of(problem.file)
        covering = self._rules.covering(problem.code or rules.code_in(problem.text), problem.tool)
        damping = settings["other_rule_factor"] if covering else 1
        best: dict[str, Score] = {}
        for skill, match in self._matcher.weigh(problem.words):
            rule = covering.get(skill.key)
            if not (rule or match) and skill.agent in best:
                continue
            text = 1.0 if rule else damping * match
            factors = self._context(skill.category, purpose, problem.critical)
            context = math.prod(factors.values())
            value = text and (
                settings["text_weight"] * text
                + settings["context_weight"] * context
                + settings["confidence_weight"] * self._records[skill.key].confidence
            )
            if skill.agent not in best or value > best[skill.agent].value:
                best[skill.agent] = Score(value, skill, text, context, list(factors), rule)
        return sorted(best.values(), key=lambda score: -score.value)

    def _context(self, category: str, purpose: str | None, is_critical: bool) -> dict[str, float]:
        """The factors that make up a skill's context, each under its cause."""
        settings, factors = self._settings, {}
        if purpose == "test":
            factors["test file"] = 1.0 if category == "testing" else settings["test_file_factor"]
        if purpose == "docs" and category == "documentation":
            factors["documentation file"] = settings["documentation_file_factor"]
        if is_critical and category == "security":
            factors["critical"] = settings["critical_factor"]
        return factors

    def explain(self, problem: Problem, score: Score) -> str:
        """A score as its sum, with the reason for each term."""
        skill, record = score.skill, self._records[score.skill.key]
        rule = [f"rule {score.rule}"] if score.rule else []
        evidence = rule or self._matcher.telling_words(problem.words, skill) or ["related words"]
        learned = [f"{record.adjustment:+.2f} learned"] if record.adjustment else []
        terms = (
            ("text", score.text, evidence),
            ("context", score.context, score.causes),
            ("confidence", record.confidence, learned),
        )
        added = " + ".join(
            f"{self._settings[f'{term}_weight']:g} x {term} {value:.2f}"
            + (f" [{', '.join(reasons)}]" if reasons else "")
            for term, value, reasons in terms
        )
        return f"{skill.agent} ({skill.id}) {score.value:.2f} = {added}."
