"""Weights in a form that loads at once: a request reads a few dozen of some twenty thousand."""

from collections import Counter
from collections.abc import Sequence
from typing import Any
from zlib import crc32

from cub.match.features import Features
from cub.match.training import Weights, unit

Points = list[tuple[int, float]]  # candidates by number, each with its points

BUCKETS = 256
PRECISION = 1000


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
