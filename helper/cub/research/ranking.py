"""Scoring files against a query: BM25 on the content, plus the path and what a file defines."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from cub.research.index import Document, Index, term_counts
from cub.research.query import Term, query_names, query_terms

SATURATION = 1.6  # BM25's k1
LENGTH_DISCOUNT = 0.4  # BM25's b
# Beside a mention in the content, which is worth 1, and up to 2.6 when it is repeated.
NAME_WEIGHT = 1.0
WHOLE_NAME_WEIGHT = 1.0  # added in full when the query has every word of the name
FOLDER_WEIGHT = 0.7
DEFINITION_WEIGHT = 0.6
PROSE_WEIGHT = 0.7  # scales a word that is in no path and no definition
MIN_ABBREVIATION = 3
PARTNER_SHARE = 0.3
SIZE_EXPONENT = 0.05  # a larger file holds more of the behaviour, so it is more often the one
KIND_WEIGHTS = {"source": 1.0, "test": 1.0, "other": 0.6, "docs": 0.5, "aside": 0.5}

Scores = defaultdict[str, float]


class Ranking(NamedTuple):
    best: list[str]  # each file that matches at all, best first
    worths: dict[str, float]  # of each term: its weight times its rarity
    searches: list[str]


def rank(index: Index, text: str) -> Ranking:
    terms = query_terms(text)
    scores: Scores = defaultdict(float)
    name_gains: Scores = defaultdict(float)
    worths = {key: _score_term(index, key, terms[key], scores, name_gains) for key in terms}
    for path, gain in name_gains.items():
        subject = index[path].subject.split() or [""]
        share = sum(word in terms for word in subject) / len(subject)
        scores[path] += WHOLE_NAME_WEIGHT * gain * share**2
    for name, weight in query_names(text).items():
        needle = f" {name} "
        owners = [path for path, d in index.items() if needle in d.spellings]
        for path in owners:
            scores[path] += weight * _rarity(len(owners), index)
    _share_with_partners(index, scores)
    best = sorted(scores, key=lambda path: (-scores[path] * _prior(index[path]), path))
    searches = [term.shown for key, term in terms.items() if term.is_word or worths[key]]
    return Ranking(best, worths, searches)


def _score_term(index: Index, key: str, term: Term, scores: Scores, name_gains: Scores) -> float:
    """Add one term's part to the scores, and return its worth, or 0 if no file holds it."""
    needle = f" {key}:"
    counts = term_counts(index, key)
    named = [path for path, d in index.items() if needle in d.name]
    filed = [path for path, d in index.items() if needle in d.folders]
    defining = [path for path in counts if needle in index[path].definitions]
    in_prose = term.is_word and not (named or filed or defining)
    weight = term.weight * (PROSE_WEIGHT if in_prose else 1)
    worth = weight * _rarity(len(counts), index)

    mean_length = sum(document.length for document in index.values()) / (len(index) or 1)
    for path, count in counts.items():
        scores[path] += worth * _saturated(count, index[path].length / mean_length)
    for path in _named_alike(index, key) if term.is_word else ():
        scores[path] += NAME_WEIGHT * worth
    fields = (NAME_WEIGHT, named), (FOLDER_WEIGHT, filed), (DEFINITION_WEIGHT, defining)
    for field_weight, paths in fields:
        # A word that every file uses may still be the name of only one.
        gain = field_weight * (worth + weight * _rarity(len(paths), index)) / 2
        for path in paths:
            scores[path] += gain
            if paths is named:
                name_gains[path] = max(name_gains[path], gain)
    return worth if counts or named else 0


def _rarity(holders: int, index: Index) -> float:
    return math.log(1 + (len(index) - holders + 0.5) / (holders + 0.5))


def _saturated(count: int, relative_length: float) -> float:
    damping = SATURATION * (1 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * relative_length)
    return count * (SATURATION + 1) / (count + damping)


def _prior(document: Document) -> float:
    return KIND_WEIGHTS[document.kind] * math.pow(document.length + 1, SIZE_EXPONENT)


def _named_alike(index: Index, word: str) -> list[str]:
    """The files named by a shorter or longer form of the word, as `env` or `parser` may be."""
    if len(word) < MIN_ABBREVIATION:
        return []
    shorter = [word[:length] for length in range(MIN_ABBREVIATION, len(word))]
    alike = re.compile(rf"\b({'|'.join([word + '[a-z]+', *shorter])})\b")
    return [p for p, d in index.items() if alike.search(d.subject) and f" {word}:" not in d.name]


def _share_with_partners(index: Index, scores: Scores) -> None:
    """Lift a file towards its test's score, and a test towards its file's.

    A test often has the user's words for what the code calls something else.
    """
    partner = {"source": "test", "test": "source"}
    best: dict[tuple[str, str], float] = defaultdict(float)
    for path, score in scores.items():
        key = index[path].kind, index[path].subject
        best[key] = max(best[key], score)
    for path, document in index.items():
        if theirs := best.get((partner.get(document.kind, ""), document.subject)):
            scores[path] += PARTNER_SHARE * max(0, theirs - scores[path])
