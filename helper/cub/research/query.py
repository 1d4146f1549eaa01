"""The searches that a text asks for."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from cub.match.words import STOP_WORDS, stem, words
from cub.research.corpus import IDENTIFIER, MAX_IDENTIFIER_LENGTH, joined, spelling

MAX_TERMS = 40
MAX_TEXT_LENGTH = 20_000
MAX_NAMESAKES = 3
CODE_WEIGHT = 1.5  # of a word in backticks, where a plain word has 1
PAIR_WEIGHT = 0.6
MAYBE_NAME_WEIGHT = 0.3  # of a plain word, taken as the name of something
FILLER_WEIGHT = 0.3
BODY_WEIGHT = 0.7  # of what follows the first line

# The stems of words that say what to do to the code, and little about where.
_FILLER = re.compile(
    r"add|ad|allow|avoid|better|bug|chang|chore|correct|ensur|feat|fix|handl|implement|improv"
    r"|issu|make|new|prevent|proper|refactor|remov|support|updat|use|work"
)
_CODE = re.compile(r"`([^`]+)`")
_LOOKS_LIKE_CODE = re.compile(r"`[^`]+`|\b\w+(?:\(|(?:\.\w+)+)|\b\w*(?:_|[a-z][A-Z])\w*")
_PATH = re.compile(r"[\w./@-]+")


class Term(NamedTuple):
    shown: str
    weight: float
    is_word: bool  # as opposed to several words run together


def query_terms(text: str) -> dict[str, Term]:
    """The weightiest of the text's words, pairs of neighbours and whole identifiers."""
    title, _, body = text.strip()[:MAX_TEXT_LENGTH].partition("\n")
    terms = _terms(title, 1.0)
    for key, term in _terms(body, BODY_WEIGHT).items():
        terms.setdefault(key, term)
    kept = sorted(terms, key=lambda key: -terms[key].weight)[:MAX_TERMS]
    return {key: term for key, term in terms.items() if key in kept}


def _terms(text: str, scale: float) -> dict[str, Term]:
    terms = {}
    every = [word for word in words(text) if len(word) <= MAX_IDENTIFIER_LENGTH]
    for first, word in pairwise(["", *every]):
        if word not in STOP_WORDS:
            weight = FILLER_WEIGHT if _FILLER.fullmatch(stem(word)) else 1
            terms[stem(word)] = Term(word, weight * scale, True)
        if first and not STOP_WORDS.issuperset((first, word)):
            pair = Term(f"{first} {word}", PAIR_WEIGHT * scale, False)
            terms.setdefault(joined(first, word), pair)
    for word in sorted(set(every).intersection(words(" ".join(_CODE.findall(text))))):
        terms[stem(word)] = Term(word, CODE_WEIGHT * scale, True)
    for identifier in IDENTIFIER.findall(text):
        if len(parts := words(identifier)) > 2:
            terms["".join(parts)] = Term(identifier, CODE_WEIGHT * scale, False)
    return terms


def query_names(text: str) -> dict[str, float]:
    """The spellings that may be the very name of a file or a definition, with their weights."""
    text = text[:MAX_TEXT_LENGTH]
    code = IDENTIFIER.findall(" ".join(_LOOKS_LIKE_CODE.findall(text)))
    names = dict.fromkeys(map(spelling, code), 1.0)
    for word in map(spelling, IDENTIFIER.findall(text)):
        if word not in STOP_WORDS and not _FILLER.fullmatch(stem(word)):
            names.setdefault(word, MAYBE_NAME_WEIGHT)
    return dict(list(names.items())[:MAX_TERMS])


def named_paths(text: str, paths: Collection[str]) -> list[str]:
    """The files that the text names: by a path's end, as a stack trace does, or as `Cargo toml`."""
    parts = [part.rstrip(".") for part in _PATH.findall(text[:MAX_TEXT_LENGTH])]
    mentions = {"/" + part for part in parts if "." in part or "/" in part}
    last_names = {mention.rpartition("/")[2] for mention in mentions}
    prose = " ".join(words(" ".join(part for part in parts if "/" + part not in mentions)))
    said = set(prose.split())
    meant: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        name = path.rpartition("/")[2]
        for mention in mentions if name in last_names else ():
            if mention.endswith("/" + path) or ("/" + path).endswith(mention):
                meant[mention].append(path)
        # Splitting every name is slow, and few have an extension that the text says.
        is_near = "." in name[1:] and _words_of(name.rpartition(".")[2]) <= said
        if is_near and f" {' '.join(words(name))} " in f" {prose} ":
            meant[name].append(path)
    return [path for group in meant.values() if len(group) <= MAX_NAMESAKES for path in group]


@cache
def _words_of(extension: str) -> frozenset[str]:
    return frozenset(words(extension))
