"""Scoring skills against a problem: text match, context and confidence."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cub.routing.matcher import MAX_TEXT_LENGTH, Candidate, load_matcher
from cub.routing.words import stem, words
from cub.specialists import rules
from cub.specialists.catalogue import Agent, Skill
from cub.storage.settings import Settings

# Chance overlaps, such as a few shared letters, earn fewer of the matcher's points than this.
LEAST_POINTS = 0.8
HALF_POINTS = 1.5
# The matcher spreads a skill's weight over all its words, so one with many keywords would earn
# little for any of them. A declared keyword that stands whole in the text earns these on top.
WORD_POINTS = 0.8
PHRASE_POINTS = 1.5
LONGEST_PHRASE = 6
ARTICLES = frozenset(("a", "an", "the"))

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
        self.phrases: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for key, skill in self.skills.items():
            for keyword in skill.keywords:
                self.phrases[_stems(keyword)][key] = keyword
        self.first_words = {phrase[0] for phrase in self.phrases if phrase}

    def phrases_in(self, text: str) -> dict[str, list[str]]:
        """Each skill's keywords that stand in the text, but for those inside a longer one."""
        said, reached = _stems(text[:MAX_TEXT_LENGTH]), 0
        found = defaultdict(list)
        for start in (at for at, word in enumerate(said) if word in self.first_words):
            for end in range(min(len(said), start + LONGEST_PHRASE), max(start, reached), -1):
                if holders := self.phrases.get(said[start:end]):
                    for key, keyword in holders.items():
                        found[key] += [keyword] * (keyword not in found[key])
                    reached = end
                    break
        return found

    def rank(self, problem: Problem) -> list[Score]:
        """Each agent's best skill, best first."""
        settings, factors = self.settings, self.context_factors(problem)
        covering = self.rules.covering(problem.code or rules.code_in(problem.text), problem.tool)
        damping = settings["other_rule_factor"] if covering else 1
        best: dict[str, Score] = {}
        bonus = {key: _phrase_points(said) for key, said in self.phrases_in(problem.words).items()}
        for match in self.matcher.rank(problem.words, bonus):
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
        key = _key(score.skill)
        return self.phrases_in(problem.words).get(key) or self.matcher.evidence(problem.words, key)


def _stems(text: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in words(text) if word not in ARTICLES)


def _phrase_points(keywords: list[str]) -> float:
    return sum(PHRASE_POINTS if len(_stems(keyword)) > 1 else WORD_POINTS for keyword in keywords)


def _keywords(skill: Skill) -> list[str]:
    named = [] if skill.name == skill.id else [skill.name]
    return [*named, *skill.tags, *skill.keywords]


def _text_match(points: float) -> float:
    return 0.0 if points < LEAST_POINTS else points**2 / (points**2 + HALF_POINTS**2)
