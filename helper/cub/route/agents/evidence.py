"""The text match: the shared matcher's points for each skill, turned into a number from 0 to 1."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from cub.catalog.agents import Skill
from cub.match.candidate import Candidate
from cub.match.matcher import MAX_TEXT_LENGTH, load_matcher
from cub.match.words import stem, words
from cub.store.settings import Settings

LEAST_POINTS = 0.8  # chance overlaps, such as a few shared letters, earn less
HALF_POINTS = 1.8  # these give a text match of 0.5, and so a score of about 0.72
STEEPNESS = 1.25
LEAD_PENALTY = 0.1
# The matcher spreads a skill's weight over all its words, so one with many keywords earns little
# for any of them. A declared keyword that stands whole in the text earns these on top.
WORD_POINTS = 0.8
PHRASE_POINTS = 1.5
LONGEST_PHRASE = 6
SHORT_TEXT = 15  # words; a longer text mentions things in passing, so each counts for less
# The other way round, a long list of keywords overlaps with any text by chance.
MANY_KEYWORDS = 5
NO_KEYWORD_FACTOR = 0.75
# A skill with only a description can never earn those points, and would lose to any stray keyword.
DESCRIPTION_FACTOR = 1.2
MEANING_SCALE = 0.5  # embeddings add about as many points as the words earn
ARTICLES = frozenset(("a", "an", "the"))


class SkillMatcher:
    def __init__(self, skills: Sequence[Skill], settings: Settings) -> None:
        self._skills = {_key(skill): skill for skill in skills}
        self._phrases: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        candidates = []
        for key, skill in self._skills.items():
            named = [] if skill.name == skill.id else [skill.name]
            keywords = [*named, *skill.tags, *skill.keywords]
            candidates.append(Candidate(key, skill.description, keywords, skill.examples))
            for keyword in skill.keywords:
                self._phrases[_stems(keyword)][key] = keyword
        self._matcher = load_matcher(candidates, settings["routing"]["embeddings"])
        self.weigh = cache(self._weigh)  # a linter says the same thing many times

    def _weigh(self, text: str) -> list[tuple[Skill, float]]:
        """Every skill with its text match, strongest first."""
        said = _stems(text[:MAX_TEXT_LENGTH])
        found, weight = self._keywords_in(said), math.sqrt(SHORT_TEXT / max(SHORT_TEXT, len(said)))
        bonus = {key: weight * sum(keywords.values()) for key, keywords in found.items()}
        scale = MEANING_SCALE if self._matcher.meaning else 1
        points = {
            key: earned * scale * _factor(self._skills[key], key in found)
            for key, _, earned in self._matcher.rank(text, bonus)
        }
        best = max(points.values(), default=0)
        ranked = sorted(points, key=points.__getitem__, reverse=True)
        return [(self._skills[key], _calibrated(points[key], best)) for key in ranked]

    def _keywords_in(self, said: tuple[str, ...]) -> dict[str, dict[str, float]]:
        """Each skill's keywords in the text and their points, but for those inside a longer one."""
        found: dict[str, dict[str, float]] = defaultdict(dict)
        reached = 0
        for start in range(len(said)):
            for end in range(min(len(said), start + LONGEST_PHRASE), max(start, reached), -1):
                if holders := self._phrases.get(said[start:end]):
                    for key, keyword in holders.items():
                        found[key][keyword] = PHRASE_POINTS if end > start + 1 else WORD_POINTS
                    reached = end
                    break
        return found

    def telling_words(self, text: str, skill: Skill) -> Sequence[str]:
        keywords = self._keywords_in(_stems(text[:MAX_TEXT_LENGTH]))[_key(skill)]
        return list(keywords) or self._matcher.evidence(text, _key(skill))


def _factor(skill: Skill, has_a_keyword: bool) -> float:
    if not skill.keywords:
        return DESCRIPTION_FACTOR
    return NO_KEYWORD_FACTOR if len(skill.keywords) >= MANY_KEYWORDS and not has_a_keyword else 1


def _key(skill: Skill) -> str:
    # The matcher reads a name as words. A skill that stands for a whole agent has them once.
    return skill.id if skill.id == skill.agent else f"{skill.agent}/{skill.id}"


def _stems(text: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in words(text) if word not in ARTICLES)


def _calibrated(points: float, best: float) -> float:
    """The curve never levels off, so more evidence always ranks higher.

    A stray word counts for less in a text that is plainly about something else.
    """
    points -= LEAD_PENALTY * (best - points)
    return 0.0 if points < LEAST_POINTS else 1 / (1 + math.pow(HALF_POINTS / points, STEEPNESS))
