"""A weight for each feature and candidate: learning them, and keeping them quick to load."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any
from zlib import crc32

from cub.match.features import Features

Weights = dict[str, dict[int, float]]
Points = list[tuple[int, float]]  # candidates by number, each with its points

BUCKETS = 256
PRECISION = 1000
ROUNDS = 3
LEARNING_RATE = 2.5
MARGIN = 2.0  # an example is practised until its candidate leads by this many points
SMALLEST_ERROR = 0.06  # skipping smaller corrections keeps the weights few and training quick
FEWEST_TEXTS = 30  # a word is not common just because a tiny catalogue has it twice


def shares(points: Sequence[float]) -> list[float]:
    """Points as parts of a whole (the softmax)."""
    top = max(points, default=0.0)
    raised = [math.exp(value - top) for value in points]
    total = sum(raised)
    return [value / total for value in raised]


def unit(features: Features, holders: Callable[[str], int], texts: int) -> Features:
    """The TF-IDF vector of a text, made one long. An unseen feature is as rare as can be."""
    texts = max(texts, FEWEST_TEXTS)
    vector = {
        feature: count * math.log(1 + texts / (holders(feature) or 1))
        for feature, count in features.items()
    }
    length = math.hypot(*vector.values())
    return {feature: weight / length for feature, weight in vector.items()}


def topic_weights(topics: Sequence[Features], scales: Sequence[float]) -> Weights:
    holders = Counter(feature for topic in topics for feature in topic)
    weights: Weights = defaultdict(dict)
    for number, topic in enumerate(topics):
        for feature, weight in unit(topic, holders.__getitem__, len(topics)).items():
            weights[feature][number] = weight * scales[number]
    return weights


def phrasing_weights(texts: Sequence[Features], labels: Sequence[int], candidates: int) -> Weights:
    """Logistic regression by gradient descent, in an order that is mixed but always the same.

    One more class stands for `none of these`, so that the examples of a lone candidate count.
    """
    weights: Weights = defaultdict(dict)
    holders = Counter(feature for text in texts for feature in text)
    examples = [
        [(weights[f], value) for f, value in unit(text, holders.__getitem__, len(texts)).items()]
        for text in texts
    ]
    taught = [*sorted(set(labels)), candidates]
    for lap in range(ROUNDS):
        rate = LEARNING_RATE / (1 + lap / 2)
        for at in sorted(range(len(examples)), key=lambda at: crc32(b"%d %d" % (at, lap))):
            label, rows = labels[at], examples[at]
            points = [0.0] * (candidates + 1)
            for row, value in rows:
                for number, weight in row.items():
                    points[number] += weight * value
            points[label] -= MARGIN
            for number, share in zip(taught, shares([points[n] for n in taught]), strict=True):
                error = (number == label) - share
                if abs(error) > SMALLEST_ERROR and number != candidates:
                    for row, value in rows:
                        row[number] = row.get(number, 0.0) + rate * error * value
    return weights


def _bucket(feature: str) -> int:
    return crc32(feature.encode()) % BUCKETS


def pack(weights: Weights, texts: Sequence[Features]) -> dict[str, Any]:
    """Buckets of text, with `|feature:texts that hold it, candidate, weight, ...` for each row."""
    buckets = [""] * BUCKETS
    for feature, holders in Counter(feature for text in texts for feature in text).items():
        row = "".join(f" {n} {round(value * PRECISION)}" for n, value in weights[feature].items())
        buckets[_bucket(feature)] += f"|{feature}:{holders}{row}"
    return {"texts": len(texts), "buckets": buckets}


class Table:
    """Packed weights. A request unpacks a few dozen rows of some twenty thousand."""

    def __init__(self, packed: dict[str, Any], points: float) -> None:
        self.texts: int = packed["texts"]
        self._buckets: list[str] = packed["buckets"]
        self._scale = points / PRECISION
        self._rows: dict[str, tuple[int, Points]] = {}

    def __contains__(self, feature: str) -> bool:
        return self._holders(feature) > 0

    def look_up(self, features: Features) -> list[tuple[str, float, Points]]:
        """Each feature of a text, with its weight in that text and its row."""
        vector = unit(features, self._holders, self.texts)
        return [(feature, value, self._rows[feature][1]) for feature, value in vector.items()]

    def _holders(self, feature: str) -> int:
        if feature not in self._rows:
            found = self._buckets[_bucket(feature)].partition(f"|{feature}:")[2]
            holders, *cells = map(int, found.partition("|")[0].split() or ["0"])
            pairs = zip(cells[::2], cells[1::2], strict=True)
            self._rows[feature] = holders, [(n, weight * self._scale) for n, weight in pairs]
        return self._rows[feature][0]
