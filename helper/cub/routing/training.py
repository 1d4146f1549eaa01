"""Turning candidates' words into weights: feature -> candidate's number -> weight."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from zlib import crc32

from cub.routing.features import Features

Weights = dict[str, dict[int, float]]

ROUNDS = 4
LEARNING_RATE = 1.5
SMALLEST_ERROR = 0.03  # skipping smaller corrections keeps the weights few and training quick
FEWEST_CANDIDATES = 30  # a word is not common just because a tiny catalogue has it twice


def shares(points: Sequence[float]) -> list[float]:
    """Points as parts of a whole (the softmax)."""
    top = max(points, default=0.0)
    raised = [math.exp(value - top) for value in points]
    total = sum(raised)
    return [value / total for value in raised]


def rarity(holders: int, candidates: int) -> float:
    return math.log(1 + max(candidates, FEWEST_CANDIDATES) / holders)


def topic_weights(topics: Sequence[Features]) -> Weights:
    """TF-IDF, with each candidate's vector made one long."""
    holders = Counter(feature for topic in topics for feature in topic)
    weights: Weights = defaultdict(dict)
    for number, topic in enumerate(topics):
        vector = {key: count * rarity(holders[key], len(topics)) for key, count in topic.items()}
        length = math.hypot(*vector.values())
        for feature, weight in vector.items():
            weights[feature][number] = weight / length
    return weights


def phrasing_weights(examples: Sequence[tuple[int, Features]], candidates: int) -> Weights:
    """Logistic regression by gradient descent, in an order that is mixed but always the same.

    One more class stands for `none of these`, so that the examples of a lone candidate count.
    """
    weights: Weights = defaultdict(dict)
    taught = [*sorted({number for number, _ in examples}), candidates]
    for lap in range(ROUNDS):
        rate = LEARNING_RATE / (1 + lap / 2)
        for at in sorted(range(len(examples)), key=lambda at: crc32(b"%d %d" % (at, lap))):
            label, features = examples[at]
            rows = [(weights[feature], value) for feature, value in features.items()]
            points = [0.0] * (candidates + 1)
            for row, value in rows:
                for number, weight in row.items():
                    points[number] += weight * value
            for number, share in zip(taught, shares([points[n] for n in taught]), strict=True):
                error = (number == label) - share
                if abs(error) > SMALLEST_ERROR and number != candidates:
                    for row, value in rows:
                        row[number] = row.get(number, 0.0) + rate * error * value
    return weights
