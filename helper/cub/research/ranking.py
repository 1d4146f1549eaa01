"""Scoring files against a query: BM25 on the content, plus the path and what a file defines."""

import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from cub.research.corpus import Corpus, Holders, IndexedFile, Vocabulary, mentions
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
PARTNERS = {"source": "test", "test": "source"}
SIZE_EXPONENT = 0.05  # a larger file holds more of the behaviour, so it is more often the one
KIND_WEIGHTS = {"source": 1.0, "test": 1.0, "other": 0.6, "docs": 0.5, "aside": 0.5}


class Ranking(NamedTuple):
    best: list[str]  # each file that matches at all, best first
    worths: dict[str, float]  # of each term: its weight times its rarity
    searches: list[str]


def rank(index: Corpus, vocabulary: Vocabulary, text: str) -> Ranking:
    terms = query_terms(text)
    tally = _Tally(index, vocabulary, terms)
    worths = {key: tally.add_term(key, term) for key, term in terms.items()}
    tally.add_whole_names(terms)
    tally.add_spellings(query_names(text))
    tally.share_with_partners()
    best = sorted(tally.scores, key=lambda path: (-tally.scores[path] * _prior(index[path]), path))
    searches = [term.shown for key, term in terms.items() if term.is_word or worths[key]]
    return Ranking(best, worths, searches)


class _Tally:
    """The scores of one search, added up signal by signal."""

    def __init__(self, index: Corpus, vocabulary: Vocabulary, terms: Collection[str]) -> None:
        self.index = index
        self.counts, self.defining = mentions(index, vocabulary.holding(terms))
        self.mean_length = sum(document.length for document in index.values()) / (len(index) or 1)
        self.named = _holders(index, "name", terms)
        self.filed = _holders(index, "folders", terms)
        self.subjects = _holders(index, "subject")
        self.scores: dict[str, float] = defaultdict(float)
        self.best_in_name: dict[str, float] = defaultdict(float)

    def add_term(self, key: str, term: Term) -> float:
        """Add one term's part, and return its worth, or 0 if no file holds it."""
        index, counts = self.index, self.counts[key]
        named, filed, defining = self.named[key], self.filed[key], self.defining[key]
        in_prose = term.is_word and not (named or filed or defining)
        weight = term.weight * (PROSE_WEIGHT if in_prose else 1)
        worth = weight * self._rarity(counts)

        for path, count in counts.items():
            self.scores[path] += worth * _saturated(count, index[path].length / self.mean_length)
        for path in self._named_alike(key) - named if term.is_word else ():
            self.scores[path] += NAME_WEIGHT * worth
        fields = (NAME_WEIGHT, named), (FOLDER_WEIGHT, filed), (DEFINITION_WEIGHT, defining)
        for field_weight, paths in fields:
            # A word that every file uses may still be the name of only one.
            gain = field_weight * (worth + weight * self._rarity(paths)) / 2
            for path in paths:
                self.scores[path] += gain
                if paths is named:
                    self.best_in_name[path] = max(self.best_in_name[path], gain)
        return worth if counts or named else 0

    def add_whole_names(self, terms: Collection[str]) -> None:
        for path, gain in self.best_in_name.items():
            subject = self.index[path].subject.split() or [""]
            share = sum(word in terms for word in subject) / len(subject)
            self.scores[path] += WHOLE_NAME_WEIGHT * gain * share**2

    def add_spellings(self, names: dict[str, float]) -> None:
        owners = _holders(self.index, "spellings", names)
        for name, weight in names.items():
            for path in owners[name]:
                self.scores[path] += weight * self._rarity(owners[name])

    def share_with_partners(self) -> None:
        """Lift a file towards its test's score, and a test towards its file's.

        A test often has the user's words for what the code calls something else.
        """
        best: dict[tuple[str, str], float] = defaultdict(float)
        for path, score in self.scores.items():
            key = self.index[path].kind, self.index[path].subject
            best[key] = max(best[key], score)
        for path, document in self.index.items():
            if theirs := best.get((PARTNERS.get(document.kind, ""), document.subject)):
                self.scores[path] += PARTNER_SHARE * max(0, theirs - self.scores[path])

    def _named_alike(self, word: str) -> set[str]:
        """The files named by a shorter or longer form of the word, as `env` or `parser` may be."""
        return {
            path
            for other, paths in self.subjects.items()
            if other.startswith(word) or word.startswith(other)
            if min(len(word), len(other)) >= MIN_ABBREVIATION
            for path in paths
        }

    def _rarity(self, holders: Collection[str]) -> float:
        return math.log(1 + (len(self.index) - len(holders) + 0.5) / (len(holders) + 0.5))


def _holders(index: Corpus, field: str, only: Collection[str] | None = None) -> Holders:
    """The files that have each word in this field, found in one pass."""
    holders: Holders = defaultdict(set)
    wanted = set(only or ())
    for path, document in index.items():
        present = getattr(document, field).split()
        for word in present if only is None else wanted.intersection(present):
            holders[word].add(path)
    return holders


def _saturated(count: int, relative_length: float) -> float:
    damping = SATURATION * (1 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * relative_length)
    return count * (SATURATION + 1) / (count + damping)


def _prior(document: IndexedFile) -> float:
    return KIND_WEIGHTS[document.kind] * math.pow(document.length + 1, SIZE_EXPONENT)
