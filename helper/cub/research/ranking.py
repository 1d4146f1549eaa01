"""Scoring files against a query: BM25 on the content, plus the path and what a file defines."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from cub.research.corpus import Corpus
from cub.research.index import CodeIndex, Holders
from cub.research.query import Term, query_names, query_terms

SATURATION = 1.6  # BM25's k1
LENGTH_DISCOUNT = 0.4  # BM25's b
# Beside a mention in the content, which is worth 1, and up to 2.6 when it is repeated.
FIELD_WEIGHTS = {"name": 1.0, "extension": 1.0, "folders": 0.7, "definitions": 0.6}
WHOLE_NAME_WEIGHT = 1.0  # added in full when the query has every word of the name
PROSE_WEIGHT = 0.7  # scales a word that is in no path and no definition
MIN_ABBREVIATION = 3
PARTNER_SHARE = 0.3
PARTNERS = {"source": "test", "test": "source"}
SIZE_EXPONENT = 0.05  # a larger file holds more of the behaviour, so it is more often the one
KIND_WEIGHTS = {"source": 1.0, "test": 1.0, "other": 0.6, "docs": 0.5, "aside": 0.5}


def rank(index: CodeIndex, text: str) -> tuple[list[str], dict[str, float], list[str]]:
    """Each file that matches at all, best first; each term's worth; and what was searched for."""
    terms = query_terms(text)
    tally = _Tally(index, terms)
    worths = {key: tally.add_term(key, term) for key, term in terms.items()}
    tally.add_whole_names(terms)
    tally.add_spellings(query_names(text))
    tally.share_with_partners()
    scores = {path: score * tally.prior(path) for path, score in tally.scores.items()}
    best = sorted(scores, key=lambda path: (-scores[path], path))
    searches = [term.shown for key, term in terms.items() if term.is_word or worths[key]]
    return best, worths, searches


class _Tally:
    """The scores of one search, added up signal by signal."""

    def __init__(self, index: CodeIndex, terms: dict[str, Term]) -> None:
        self.files = files = index.files
        self.mean_length = sum(file.length for file in files.values()) / (len(files) or 1)
        self.counts, definers = index.mentions(terms)
        self.fields = {key: _holders(files, key, terms) for key in ("name", "extension", "folders")}
        self.fields["definitions"] = definers
        self.subjects = _holders(files, "subject")
        self.scores: dict[str, float] = defaultdict(float)
        self.best_in_name: dict[str, float] = defaultdict(float)

    def add_term(self, key: str, term: Term) -> float:
        """Add one term's part, and return its weight times its rarity, or 0 if no file holds it."""
        counts, named = self.counts[key], self.fields["name"][key]
        in_prose = term.is_word and not any(holders[key] for holders in self.fields.values())
        weight = term.weight * (PROSE_WEIGHT if in_prose else 1)
        worth = weight * self._rarity(counts)

        for path, count in counts.items():
            relative_length = self.files[path].length / self.mean_length
            damping = SATURATION * (1 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * relative_length)
            self.scores[path] += worth * count * (SATURATION + 1) / (count + damping)
        for path in self._named_alike(key).difference(named) if term.is_word else ():
            self.scores[path] += FIELD_WEIGHTS["name"] * worth
        for field, holders in self.fields.items():
            # A word that every file uses may still be the name of only one.
            gain = FIELD_WEIGHTS[field] * (worth + weight * self._rarity(holders[key])) / 2
            for path in holders[key]:
                self.scores[path] += gain
                if field == "name":
                    self.best_in_name[path] = max(self.best_in_name[path], gain)
        return worth if counts or named else 0

    def add_whole_names(self, terms: Collection[str]) -> None:
        for path, gain in self.best_in_name.items():
            subject = self.files[path].subject.split() or [""]
            share = sum(word in terms for word in subject) / len(subject)
            self.scores[path] += WHOLE_NAME_WEIGHT * gain * share**2

    def add_spellings(self, names: dict[str, float]) -> None:
        owners = _holders(self.files, "spellings", names)
        for name, weight in names.items():
            for path in owners[name]:
                self.scores[path] += weight * self._rarity(owners[name])

    def share_with_partners(self) -> None:
        """Lift a file towards its test's score, and a test towards its file's.

        A test often has the user's words for what the code calls something else.
        """
        best: dict[tuple[str, str], float] = defaultdict(float)
        for path, score in self.scores.items():
            key = self.files[path].kind, self.files[path].subject
            best[key] = max(best[key], score)
        for path, file in self.files.items():
            if theirs := best.get((PARTNERS.get(file.kind, ""), file.subject)):
                self.scores[path] += PARTNER_SHARE * max(0, theirs - self.scores[path])

    def prior(self, path: str) -> float:
        """A style sheet or a config is as likely as code, once a name and an extension are said."""
        file = self.files[path]
        said = path in self.best_in_name and path in self.fields["extension"][file.extension]
        kind = "source" if said and file.kind == "other" else file.kind
        return KIND_WEIGHTS[kind] * math.pow(file.length + 1, SIZE_EXPONENT)

    def _named_alike(self, word: str) -> set[str]:
        """The files named by a shorter or longer form of the word, as `env` or `parser` may be."""
        related = [s for s in self.subjects if s.startswith(word) or word.startswith(s)]
        long_enough = [other for other in related if min(len(word), len(other)) >= MIN_ABBREVIATION]
        return {path for other in long_enough for path in self.subjects[other]}

    def _rarity(self, holders: Collection[str]) -> float:
        return math.log(1 + (len(self.files) - len(holders) + 0.5) / (len(holders) + 0.5))


def _holders(files: Corpus, field: str, only: Mapping[str, object] | None = None) -> Holders:
    """The files that have each word in this field, found in one pass."""
    holders: Holders = defaultdict(set)
    for path, file in files.items():
        present = getattr(file, field).split()
        for word in present if only is None else only.keys() & present:
            holders[word].add(path)
    return holders
