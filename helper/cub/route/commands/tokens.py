"""A request as words, quotations and marks, each with its place in the text."""

import re
from collections.abc import Collection
from typing import NamedTuple

from cub.match.words import SHORTEST_TYPO, STOP_WORDS, is_slip, is_typo

MOST_TOKENS = 60
KEPT_AT_THE_END = 20  # where a long title's fields are
LONGEST_LOOKALIKE = 8
GAP, MORE = "…", "\n"  # the middle of a long line, and the lines after the first
_KEYS = "todo|bug|task|note|label|tag|type|priority|status|is|assignee|owner|epic"
_TOKEN = re.compile(
    r"""(?P<quote>"[^"]+"|(?<!\w)'.+?'(?!\w))"""
    # A colon joins a label such as `area:web`, but not `todo:this` or `cub-1:that`.
    rf"|(?P<word>(?i:non(?=-))|[@#$]?(?:(?!(?i:{_KEYS}):)[a-zA-Z]+:(?=\w))?"
    r"\w+(?:(?!-(?:tagged|labell?ed|related)\b)[-./'@]\w+)*(?:(?<=\d)\+)?)|[-=]>|>=|\S"
)
_STRAIGHT = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_UNWRITTEN = str.maketrans("", "", "'-")
_MARKS = {
    "=>": "->",
    "\u2192": "->",
    "\u2013": "-",
    "\u2014": "-",
    "+": "plus",
    "(": ",",
    "colon": ":",
}


class Token(NamedTuple):
    raw: str  # as typed, without the marks of a quotation
    word: str  # as frames spell it; nothing for a quotation
    start: int
    end: int
    typed: str = ""  # the word, before a typo was mended

    @property
    def is_respelt(self) -> bool:
        return self.word != self.typed

    @property
    def is_mark(self) -> bool:
        return bool(self.word) and not self.word[-1].isalnum() and self.word not in (GAP, MORE)


def tokens_of(text: str, known: Collection[str]) -> list[Token]:
    """`known` are the words of the frames, which a typo is read as."""
    line = text.partition("\n")[0]
    found: list[Token] = []
    for each in _TOKEN.finditer(line.translate(_STRAIGHT)):
        raw = line[each.start() : each.end()]
        if each["quote"]:
            found.append(Token(raw[1:-1], "", *each.span()))
        else:
            word = _MARKS.get(each[0]) or each[0].casefold()
            word = word.translate(_UNWRITTEN) if each["word"] else word
            found.append(Token(raw, word, *each.span(), word))
    if len(found) > MOST_TOKENS:
        first, last = found[MOST_TOKENS - KEPT_AT_THE_END], found[-KEPT_AT_THE_END - 1]
        found[MOST_TOKENS - KEPT_AT_THE_END : -KEPT_AT_THE_END] = [
            Token(line[first.start : last.end], GAP, first.start, last.end, GAP)
        ]
    if more := text[len(line) :].strip():
        found.append(Token(more, MORE, len(line), len(text), MORE))
    before = ["", *(token.word for token in found)]
    return [_respelt(token, word, known) for token, word in zip(found, before, strict=False)]


def _respelt(token: Token, before: str, known: Collection[str]) -> Token:
    word = token.word
    if before == "mind" and word.endswith("ing"):  # `would you mind closing it`
        verbs = (verb for verb in (word[:-3], word[:-3] + "e", word[:-4]) if verb in known)
        return token._replace(word=(verb := next(verbs, word)), typed=verb)
    if word in known or word in STOP_WORDS or len(word) < SHORTEST_TYPO or not word.isalpha():
        return token
    near = [each for each in known if each[0] == word[0] and is_slip(word, each)]
    near = [each for each in near if not _is_another_word(word, each)]
    near.sort(key=lambda each: (sorted(each) != sorted(word), not is_typo(word, each), each))
    return token._replace(word=next(iter(near), word))


def _is_another_word(typed: str, word: str) -> bool:
    """`merge` is no typo for `merged`, nor `detect` for `defect`."""
    is_substituted = len(typed) == len(word) < LONGEST_LOOKALIKE and sorted(typed) != sorted(word)
    return is_substituted or word in (f"{typed}d", f"{typed.rstrip('s')}s")
