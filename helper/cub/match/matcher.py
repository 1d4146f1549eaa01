"""The one matcher: a text and some candidates in, a ranking with its evidence out.

A candidate earns points in two ways. Its name, description and keywords are compared with the
text's topic. A few examples widen that topic, and many teach how requests for it are phrased.
All weights come from those words when the index is built, and it is cached under their hash.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from cub.base.files import read_cache, write_cache
from cub.base.paths import TEMPLATES, user_cache
from cub.match.candidate import MANY_EXAMPLES, Candidate
from cub.match.features import Features, Vocabulary
from cub.match.weights import Points, Table, pack, phrasing_weights, shares, topic_weights
from cub.match.words import SHORTEST_TYPO, STOP_WORDS, is_typo, stem, words

RELATED_WORDS = TEMPLATES / "routing" / "related-words.txt"
MAX_TEXT_LENGTH = 2000  # a long paste says what it is about at its start
TOPIC_POINTS = 10.0  # for a text that says just what a candidate's description says
TOPIC_BESIDE_EXAMPLES = 0.2  # many examples say more than a description does
SPELLING_USES = 6  # only words that the examples use this often are worth guessing at
EVIDENCE_WORDS = 4
LEAST_EVIDENCE = 0.1


class Match(NamedTuple):
    name: str
    confidence: float  # 0 to 1: the chance that this is the one. All add up to 1.
    points: float  # the evidence for this one alone


class Matcher:
    def __init__(self, index: Mapping[str, Any], trust: float = 1.0) -> None:
        self.names: list[str] = index["names"]
        self.meaning: Callable[[str], Sequence[float]] | None = None  # points from embeddings
        self._vocabulary = Vocabulary(index["groups"])
        self._topic = Table(index["topic"], TOPIC_POINTS)
        self._phrasing = Table(index["phrasing"], trust)
        self._certainty = trust if self._phrasing.texts else 1.0
        self._spellings: dict[str, list[str]] = index["spellings"]

    def rank(self, text: str, bonus: Mapping[str, float] = {}) -> list[Match]:
        """Every candidate, best first. `bonus` holds points given on other grounds."""
        points = [bonus.get(name, 0.0) for name in self.names]
        for number, value in enumerate(
            self.meaning(text[:MAX_TEXT_LENGTH]) if self.meaning else ()
        ):
            points[number] += value
        for _, value, row in self._look_up(self._words(text)):
            for number, weight in row:
                points[number] += value * weight
        chances = shares([self._certainty * value for value in points])
        return sorted(map(Match, self.names, chances, points), key=lambda match: -match.points)

    def evidence(self, text: str, name: str) -> list[str]:
        """The words of the text that speak most for a candidate, strongest first."""
        wanted, said = self.names.index(name), self._words(text)
        by_feature: Features = defaultdict(float)
        for feature, value, row in self._look_up(said):
            by_feature[feature.removeprefix("^")] += value * dict(row).get(wanted, 0)
        by_word = {
            word: sum(by_feature[f] for f in self._vocabulary.of_word(word)) for word in said
        }
        telling = [word for word in by_word if by_word[word] >= LEAST_EVIDENCE]
        telling.sort(key=lambda word: (word in STOP_WORDS, -by_word[word]))
        return telling[:EVIDENCE_WORDS]

    def _look_up(self, said: list[str]) -> list[tuple[str, float, Points]]:
        found = self._topic.look_up(self._vocabulary.topic(said))
        if self._phrasing.texts:
            found += self._phrasing.look_up(self._vocabulary.phrasing(said))
        return found

    def _words(self, text: str) -> list[str]:
        return [self._respelt(word) for word in words(text[:MAX_TEXT_LENGTH])]

    def _respelt(self, word: str) -> str:
        tables = self._vocabulary.groups, self._topic, self._phrasing
        nothing_to_mend = len(word) < SHORTEST_TYPO or not self._spellings
        if nothing_to_mend or any(stem(word) in table for table in tables):
            return word
        return next((w for w in self._spellings.get(word[0], []) if is_typo(word, w)), word)


def load_matcher(
    candidates: Sequence[Candidate], embeddings: bool | str = False, trust: float = 1.0
) -> Matcher:
    """The matcher for these candidates, whose names must differ. `embeddings` is that setting.

    `trust` scales what examples teach, and then how much confidence a lead gives. Lower it where
    real requests are less clear than the examples.
    """
    folder = Path(__file__).parent
    sources = [folder / f"{name}.py" for name in ("matcher", "features", "weights", "words")]
    made_from = json.dumps(candidates).encode(), *map(Path.read_bytes, [RELATED_WORDS, *sources])
    key = sha256(b"".join(made_from)).hexdigest()
    # A reworded catalogue replaces its old index. A project with examples of its own keeps one
    # beside the others', since each takes a second or two to build.
    names = json.dumps([(candidate.name, len(candidate.examples)) for candidate in candidates])
    path = user_cache() / "matchers" / sha256(names.encode()).hexdigest()[:16]
    index = read_cache(path, key)
    if index is None:
        index = build_index(candidates)
        write_cache(path, key, index)
    matcher = Matcher(index, trust)
    if embeddings:
        from cub.match.embeddings import load_meaning

        matcher.meaning = load_meaning(embeddings, candidates, path.with_suffix(".vectors"))
    return matcher


def build_index(candidates: Sequence[Candidate]) -> dict[str, Any]:
    vocabulary = Vocabulary.parse(RELATED_WORDS.read_text(encoding="utf-8"))
    topics, scales, labels = [], [], []
    said: list[list[str]] = []
    for number, (name, description, keywords, examples) in enumerate(candidates):
        many = len(examples) >= MANY_EXAMPLES
        about = " ".join([name, description, *keywords, *([] if many else examples)])
        topics.append(vocabulary.topic(words(about)))
        scales.append(TOPIC_BESIDE_EXAMPLES if many else 1.0)
        if many:
            labels += [number] * len(examples)
            said += map(words, examples)
    phrasings = list(map(vocabulary.phrasing, said))
    spellings = defaultdict(list)
    for word, uses in Counter(word for example in said for word in example).most_common():
        if uses >= SPELLING_USES:
            spellings[word[0]].append(word)
    learned = phrasing_weights(phrasings, labels, len(candidates))
    return {
        "names": [candidate.name for candidate in candidates],
        "groups": vocabulary.groups,
        "topic": pack(topic_weights(topics, scales), topics),
        "phrasing": pack(learned, phrasings),
        "spellings": spellings,
    }
