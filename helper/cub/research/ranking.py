"""Scoring files against a text: BM25 over the content, plus the path and what a file defines."""

import math
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from cub.research.index import Document, count_in, joined
from cub.routing.words import STOP_WORDS, stem, words

MAX_TERMS = 48
SATURATION = 1.2  # BM25's k1
LENGTH_DISCOUNT = 0.5  # BM25's b
NAME_WEIGHT = 1.0
FOLDER_WEIGHT = 0.4
DEFINITION_WEIGHT = 0.5
PAIR_WEIGHT = 0.5
FILLER_WEIGHT = 0.3
KIND_WEIGHTS = {"source": 1.0, "test": 1.0, "other": 0.6, "docs": 0.5, "aside": 0.5}

# Words that say what to do to the code, and little about where.
_FILLER = re.compile(
    r"add|allow|avoid|better|bug|chang|chore|correct|ensur|feat|fix|handl|implement|improv|issu"
    r"|make|new|prevent|proper|refactor|remov|support|updat|use|work"
)


class Term(NamedTuple):
    shown: str
    weight: float


def query_terms(text: str) -> dict[str, Term]:
    """What to search for: the text's words, and each pair of neighbours as one identifier."""
    every = words(text)
    terms = {}
    for first, second in pairwise(["", *every]):
        if second not in STOP_WORDS:
            filler = _FILLER.fullmatch(stem(second))
            terms[stem(second)] = Term(second, FILLER_WEIGHT if filler else 1.0)
        if first and not STOP_WORDS.issuperset((first, second)):
            terms.setdefault(joined(first, second), Term(f"{first} {second}", PAIR_WEIGHT))
    return (
        dict(Counter(terms).items())
        if len(terms) <= MAX_TERMS
        else dict(list(terms.items())[:MAX_TERMS])
    )


def score(
    index: dict[str, Document], terms: dict[str, Term]
) -> tuple[dict[str, float], dict[str, float]]:
    """The score of each file that matches at all, and the worth of each term that was found."""
    mean_length = sum(document.length for document in index.values()) / (len(index) or 1) or 1
    scores: dict[str, float] = {}
    worths = {}
    for term, (_, weight) in terms.items():
        needle = f" {term}:"
        holders = {
            path: d
            for path, d in index.items()
            if needle in d.content or needle in d.name or needle in d.folders
        }
        if not holders:
            continue
        worths[term] = weight * math.log(
            1 + (len(index) - len(holders) + 0.5) / (len(holders) + 0.5)
        )
        for path, document in holders.items():
            count = count_in(document.content, term)
            damping = SATURATION * (
                1 - LENGTH_DISCOUNT + LENGTH_DISCOUNT * document.length / mean_length
            )
            strength = (
                count * (SATURATION + 1) / (count + damping)
                + NAME_WEIGHT * (needle in document.name)
                + FOLDER_WEIGHT * (needle in document.folders)
                + DEFINITION_WEIGHT * (needle in document.definitions)
            )
            scores[path] = (
                scores.get(path, 0) + worths[term] * strength * KIND_WEIGHTS[document.kind]
            )
    return scores, worths
