"""The one matcher: a text and some candidates in, a ranking with its evidence out.

A candidate earns points in two ways. Its name, description and keywords are compared with the
text's topic. A few examples widen that topic, and many teach how requests for it are phrased.
All weights come from those words when the index is built, and it is cached under their hash.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from cub.paths import TEMPLATES, user_cache
from cub.routing.features import Features, Vocabulary
from cub.routing.training import Weights, phrasing_weights, rarity, shares, topic_weights
from cub.routing.words import STOP_WORDS, is_typo, stem, words
from cub.storage.files import read_cache, write_cache
from cub.storage.settings import Settings

RELATED_WORDS = TEMPLATES / "routing" / "related-words.txt"
MAX_TEXT_LENGTH = 2000  # a long paste says what it is about at its start
TOPIC_POINTS = 10.0  # for a text that says just what a candidate's description says
SCORE_SCALE = 2.0  # this many points score 0.63, and twice as many 0.86
MANY_EXAMPLES = 25
SHORTEST_TYPO = 4
SPELLING_USES = 6  # only words that the examples use this often are worth guessing at
EVIDENCE_WORDS = 4
LEAST_EVIDENCE = 0.1


class Candidate(NamedTuple):
    name: str
    description: str
    keywords: Sequence[str] = ()
    examples: Sequence[str] = ()


class Match(NamedTuple):
    name: str
    score: float  # 0 to 1: the evidence for this one alone. Several can be high; none is 0.
    confidence: float  # 0 to 1: the chance that this is the one. All add up to 1.
    points: float  # what both come from


class Matcher:
    def __init__(self, index: Mapping[str, Any]) -> None:
        self.names: list[str] = index["names"]
        self.vocabulary = Vocabulary(index["groups"])
        self.meaning: Callable[[str], Sequence[float]] | None = None  # points from embeddings
        self._index = index
        self._rows: dict[tuple[str, str], list[tuple[int, float]]] = {}

    def rank(self, text: str, bonus: Mapping[str, float] | None = None) -> list[Match]:
        """Every candidate, best first. `bonus` holds points given on other grounds."""
        points = self._points(self._words(text))
        if self.meaning:
            meant = self.meaning(text[:MAX_TEXT_LENGTH])
            points = [a + b for a, b in zip(points, meant, strict=True)]
        if bonus:
            points = [p + bonus.get(name, 0) for name, p in zip(self.names, points, strict=True)]
        matches = [
            Match(name, 1 - math.exp(-max(value, 0) / SCORE_SCALE), share, value)
            for name, value, share in zip(self.names, points, shares(points), strict=True)
        ]
        return sorted(matches, key=lambda match: -match.points)

    def evidence(self, text: str, name: str) -> list[str]:
        """The words of the text that speak most for a candidate, strongest first."""
        number, said = self.names.index(name), self._words(text)
        topic, phrasing = self._topic(said), self.vocabulary.phrasing(said)
        earned = {}
        for word in dict.fromkeys(said):
            own = self.vocabulary.of_word(word)
            earned[word] = sum(
                features[feature] * weight
                for part, features in (("topic", topic), ("phrasing", phrasing))
                for feature in own.keys() & features.keys()
                for holder, weight in self._row(part, feature)
                if holder == number
            )
        telling = [word for word in earned if earned[word] >= LEAST_EVIDENCE]
        telling.sort(key=lambda word: (word in STOP_WORDS, -earned[word]))
        return telling[:EVIDENCE_WORDS]

    def _words(self, text: str) -> list[str]:
        return [self._respelt(word) for word in words(text[:MAX_TEXT_LENGTH])]

    def _respelt(self, word: str) -> str:
        """The examples' word for one with two letters swapped, or one letter lost or doubled."""
        root = stem(word)
        known = root in self.vocabulary.groups or root in self._index["topic"]
        spellings: dict[str, list[str]] = self._index["spellings"]
        if known or len(word) < SHORTEST_TYPO or root in self._index["phrasing"]:
            return word
        return next((right for right in spellings.get(word[0], []) if is_typo(word, right)), word)

    def _topic(self, said: list[str]) -> Features:
        """The text's TF-IDF vector, made as long as TOPIC_POINTS."""
        vector = {
            feature: count * rarity(len(self._row("topic", feature)) or 1, len(self.names))
            for feature, count in self.vocabulary.topic(said).items()
        }
        length = math.hypot(*vector.values())
        return {feature: TOPIC_POINTS * weight / length for feature, weight in vector.items()}

    def _points(self, said: list[str]) -> list[float]:
        points = [0.0] * len(self.names)
        parts = {"topic": self._topic(said), "phrasing": self.vocabulary.phrasing(said)}
        for part, features in parts.items():
            for feature, value in features.items():
                for number, weight in self._row(part, feature):
                    points[number] += value * weight
        return points

    def _row(self, part: str, feature: str) -> list[tuple[int, float]]:
        row = self._rows.get((part, feature))
        if row is None:
            cells = list(map(int, self._index[part].get(feature, "").split()))
            row = [(n, weight / 1000) for n, weight in zip(cells[::2], cells[1::2], strict=True)]
            self._rows[part, feature] = row
        return row


def load_matcher(candidates: Sequence[Candidate], settings: Settings | None = None) -> Matcher:
    """The matcher for these candidates, whose names must differ. Settings can add embeddings."""
    folder = Path(__file__).parent
    sources = [folder / f"{name}.py" for name in ("matcher", "features", "training", "words")]
    made_from = json.dumps(candidates).encode(), *map(Path.read_bytes, [RELATED_WORDS, *sources])
    key = sha256(b"".join(made_from)).hexdigest()
    # A catalogue that is edited keeps its names, and so replaces its old index.
    names = json.dumps([candidate.name for candidate in candidates])
    path = user_cache() / "matchers" / sha256(names.encode()).hexdigest()[:16]
    index = read_cache(path, key)
    if index is None:
        index = build_index(candidates)
        write_cache(path, key, index)
    return Matcher(index)


def build_index(candidates: Sequence[Candidate]) -> dict[str, Any]:
    vocabulary = Vocabulary.parse(RELATED_WORDS.read_text(encoding="utf-8"))
    topics, said = [], []
    for number, (name, description, keywords, examples) in enumerate(candidates):
        many = len(examples) >= MANY_EXAMPLES
        about = " ".join([name, description, *keywords, *([] if many else examples)])
        topics.append(vocabulary.topic(words(about)))
        said += [(number, words(example)) for example in examples if many]
    phrasings = [(number, vocabulary.phrasing(example)) for number, example in said]
    spellings = defaultdict(list)
    for word, uses in Counter(word for _, example in said for word in example).most_common():
        if uses >= SPELLING_USES:
            spellings[word[0]].append(word)
    return {
        "names": [candidate.name for candidate in candidates],
        "groups": vocabulary.groups,
        "topic": _packed(topic_weights(topics)),
        "phrasing": _packed(phrasing_weights(phrasings, len(candidates))),
        "spellings": spellings,
    }


def _packed(weights: Weights) -> dict[str, str]:
    """Rows as text, in thousandths: a request reads a few dozen, and parsing all takes long."""
    return {
        feature: " ".join(f"{number} {round(weight * 1000)}" for number, weight in row.items())
        for feature, row in weights.items()
    }
