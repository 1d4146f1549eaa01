"""Whether cub has placed all of a request. It is sure only of what it has read whole."""

from collections.abc import Sequence

from cub.match.words import STOP_WORDS
from cub.route.commands import guard
from cub.route.commands.frames import frames
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading
from cub.route.commands.tokens import GAP, MORE, Token

LONGEST_PLAIN = 12  # words, without fillers
_STOPS = (",", ".", ";", "!", "?", "-", GAP, MORE)
_JOINTS = ("and", "then", "also", "plus", "so", "but", "because")
_FREE_TEXTS = ("title", "note", "-r", "--notes", "--title", "--description", "--matching")


def doubt(reader: RequestReader, reading: Reading) -> str:
    """Why some part of the request may be unplaced. Empty when none is."""
    if not reading.is_whole:
        # The matcher sees a bag of words, and so cannot tell what a second clause is for.
        if _clauses(reader, reader.tokens)[1:]:
            return "it has more than one clause"
        is_long = sum(map(reader.is_telling, reader.tokens)) > LONGEST_PLAIN
        return "it is too long to read for certain" if is_long else ""
    texts = [reader.tokens[m.start : m.end] for m in reading.found if m.key in _FREE_TEXTS]
    if any(_goes_on(reader, each) for text in texts for each in _clauses(reader, text)[1:]):
        return "its text may run into another request"
    # A read's frame takes its words in any order, so `that's done, what's ready?` fits one.
    later = [] if texts else _clauses(reader, reader.tokens)[1:]
    return "it has more than one clause" if any(map(_asks_anew, later)) else ""


def _clauses(reader: RequestReader, tokens: Sequence[Token]) -> list[list[Token]]:
    """Each starts with the stop or joint before it. One of mere courtesy is left out."""
    found: list[list[Token]] = [[]]
    for token in tokens:
        is_a_flag = token.word == "-" and reader.text[token.end :][:1].strip()  # as in `--force`
        if token.typed in (*_STOPS, *_JOINTS) and not (is_a_flag or token.raw == "("):
            found.append([])
        found[-1].append(token)
    return [each for each in found if any(map(reader.is_telling, _own(each)))]


def _own(clause: list[Token]) -> list[Token]:
    return [token for token in clause if token.typed not in _JOINTS]


def _goes_on(reader: RequestReader, clause: list[Token]) -> bool:
    """`… and signup` is more of a title, where `… and claim it` is not."""
    word = clause[1].word if clause[0].typed in _JOINTS else None
    is_first = word is None or word in frames().words or word in STOP_WORDS
    return is_first or reader.tokens.index(clause[1]) in reader.ids


def _asks_anew(clause: list[Token]) -> bool:
    said = " ".join(token.word for token in _own(clause) if not token.is_mark)
    return guard.opens_a_question(said) or said.startswith(("show ", "list "))
