"""Scoring skills against a problem: text match, context and confidence."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cub.routing.matcher import Candidate, load_matcher
from cub.specialists import rules
from cub.specialists.catalogue import Agent, Skill
from cub.storage.settings import Settings

# Chance overlaps, such as a few shared letters, earn fewer of the matcher's points than this.
LEAST_POINTS = 0.8
HALF_POINTS = 1.5

_TEST_FILE = re.compile(
    r"(?i:(^|/)(tests?|specs?|__tests__|__mocks__|testdata|e2e|[^/]+[._-]tests?)/"
    r"|(^|/)(tests?([._-][^/]*)?|conftest\.py)$|[._-](tests?|spec|cy|unittest)\.\w+$|\.(bats|t)$)"
    r"|[a-z\d](Tests?|TestCase|Spec|IT)\.\w+$|(^|/)Test[A-Z][^/]*$"
)
_DOCUMENTATION_FILE = re.compile(
    r"(^|/)(docs?|documentation)/|\.(mdx?|markdown|rst|adoc)$"
    r"|(^|/)(readme|changelog|changes|contributing)(\.txt)?$",
    re.IGNORECASE,
)


class Problem(NamedTuple):
    text: str
    file: str | None = None
    line: int | None = None
    severity: str | None = None
    type: str | None = None
    code: str | None = None
    tool: str | None = None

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
    points: float
    skill: Skill
    text: float
    context: float
    confidence: float
    rule: str | None  # the declaration that covers the problem's code


def file_kind(file: str | None) -> str:
    path = (file or "").replace("\\", "/")
    if _DOCUMENTATION_FILE.search(path) and not path.endswith(".py"):
        return "documentation"
    return "test" if _TEST_FILE.search(path) else "source"


def _key(skill: Skill) -> str:
    # The matcher reads a name as words. A skill that stands for a whole agent has them once.
    return skill.id if skill.id == skill.agent else f"{skill.agent}/{skill.id}"


class Scorer:
    def __init__(
        self, agents: Sequence[Agent], confidences: Mapping[tuple[str, str], float], all_: Settings
    ) -> None:
        self.settings, self.confidences = all_["specialists"], confidences
        self.skills = {_key(skill): skill for agent in agents for skill in agent.skills}
        self.rules = rules.RuleBook(agents)
        candidates = [
            Candidate(key, skill.description, _keywords(skill), skill.examples)
            for key, skill in self.skills.items()
        ]
        self.matcher = load_matcher(candidates, all_)

    def rank(self, problem: Problem) -> list[Score]:
        """Each agent's best skill, best first."""
        settings, factors = self.settings, self.context_factors(problem)
        covering = self.rules.covering(problem.code or rules.code_in(problem.text), problem.tool)
        damping = settings["other_rule_factor"] if covering else 1
        best: dict[str, Score] = {}
        for match in self.matcher.rank(problem.words):
            skill = self.skills[match.name]
            pair = skill.agent, skill.id
            rule = covering.get(pair)
            text = 1.0 if rule else damping * _text_match(match.points)
            if not text and skill.agent in best:
                continue
            context, confidence = factors.get(skill.category, factors[""]), self.confidences[pair]
            value = text and (
                settings["text_weight"] * text
                + settings["context_weight"] * context
                + settings["confidence_weight"] * confidence
            )
            if skill.agent not in best or value > best[skill.agent].value:
                best[skill.agent] = Score(
                    value, match.points, skill, text, context, confidence, rule
                )
        return sorted(best.values(), key=lambda score: -score.value)

    def context_factors(self, problem: Problem) -> dict[str, float]:
        """The context by category, with that of all other categories under ""."""
        kind = file_kind(problem.file)
        usual = self.settings["test_file_factor"] if kind == "test" else 1.0
        factors = {"": usual, "testing": 1.0}
        if kind == "documentation":
            factors["documentation"] = self.settings["documentation_file_factor"]
        if problem.critical:
            factors["security"] = usual * self.settings["critical_factor"]
        return factors

    def evidence(self, problem: Problem, score: Score) -> list[str]:
        if score.rule:
            return [f"rule {score.rule}"]
        return self.matcher.evidence(problem.words, _key(score.skill))


def _keywords(skill: Skill) -> list[str]:
    named = [] if skill.name == skill.id else [skill.name]
    return [*named, *skill.tags, *skill.keywords]


def _text_match(points: float) -> float:
    return 0.0 if points < LEAST_POINTS else points**2 / (points**2 + HALF_POINTS**2)
