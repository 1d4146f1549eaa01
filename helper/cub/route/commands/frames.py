"""The frames of `templates/routing/frames.txt`, and the search for the one that fits best.

Any token may be passed over. A fit gains the weight of each token that it uses, so the best one
is that which leaves least unexplained.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from cub.base.files import read_cache, write_cache
from cub.base.paths import TEMPLATES, user_cache
from cub.route.commands.tokens import Token
from cub.store.records import Task

FRAMES = TEMPLATES / "routing" / "frames.txt"
TYPO_COST = 0.15
PREFERENCE = 0.35
_PIECE = r"<[\w-]+>|\{[^}]*\}|[()\[\]|]|(?<=[)\]])\+|[^\s()\[\]|]+"

# A node is a list that starts with its kind, so that it can be cached as JSON:
# words, rule, slot, emit, all, any, or many. Rules are under "<name>", frames under a command.
Node = list[Any]


class Mention(NamedTuple):
    """What a run of tokens means, or with no tokens an argument that a frame gives."""

    value: str
    start: int = 0
    end: int = 0
    cost: float = 0.0
    doubt: str = ""
    tasks: Sequence[Task] = ()  # all that it may name
    is_weak: bool = False  # one word, which may be in a title by chance
    refers_to: range = range(0)  # the tokens that an `it` stands for
    key: str = ""  # the flag that it is the value of, or another name


class Fit(NamedTuple):
    gain: float = 0.0
    used: int = 0  # a bit for each token
    found: tuple[Mention, ...] = ()


class Frames(NamedTuple):
    rules: dict[str, Node]
    words: frozenset[str]

    def class_of(self, rule: str) -> list[str]:
        """The words of a rule that is only a list of words."""
        words: list[str] = self.rules[rule][1]
        return words


@cache
def frames() -> Frames:
    text = FRAMES.read_text("utf-8")
    key = crc32(text.encode() + Path(__file__).read_bytes())
    path = user_cache() / "matchers" / f"frames-{key:x}"
    if not (saved := read_cache(path, key)):
        saved = _compiled(text)
        write_cache(path, key, saved)
    return Frames(saved[0], frozenset(saved[1]))


def _compiled(text: str) -> tuple[dict[str, Node], list[str]]:
    rules, words = {}, set[str]()
    for entry in re.split(r"\n(?=\S)", re.sub(r"(?m)^#.*", "", text).strip()):
        name, body = re.split(r"(?<=>) = |: ", entry, maxsplit=1)
        body = body if name.startswith("<") else f"<opening> ({body}) <ending>"
        pieces = re.findall(_PIECE, body)
        words.update(filter(str.isalnum, pieces))
        rules[name] = _choices(pieces[::-1])
    return rules, sorted(words)


def _choices(pieces: list[str]) -> Node:
    """Read up to a closing bracket. `pieces` is reversed, and is used up."""
    options: list[list[Node]] = [[]]
    while pieces and (piece := pieces.pop()) not in ")]":
        if piece == "|":
            options.append([])
        else:
            options[-1].append(_part(piece, pieces))
    nodes = [parts[0] if len(parts) == 1 else ["all", *parts] for parts in options]
    words = [word for node in nodes if node[0] == "words" for word in node[1]]
    nodes = [node for node in nodes if node[0] != "words"] + [["words", words]] * bool(words)
    return nodes[0] if len(nodes) == 1 else ["any", *nodes]


def _part(piece: str, pieces: list[str]) -> Node:
    if piece in "([":
        node = _choices(pieces)
        if pieces[-1:] == ["+"]:
            pieces.pop()
            node = ["many", node]
        return ["any", node, ["all"]] if piece == "[" else node
    if piece[0] == "{":
        kind, _, key = piece[1:-1].partition(" ")
        return ["slot", kind, key or kind]
    if piece[0] == "@":
        return ["emit", *piece[1:].partition("=")[::2]]
    return ["rule", piece] if piece[0] == "<" else ["words", [piece]]


Fits = dict[int, Fit]  # the best one that ends before each token
Slots = Callable[[str, int], Iterable[Mention]]  # a kind's mentions from this token on


class Chart:
    def __init__(self, tokens: Sequence[Token], weights: Sequence[float], slots: Slots) -> None:
        self.tokens, self.weights, self.slots = tokens, weights, cache(slots)
        self.rules = frames().rules
        self.said = {token.word for token in tokens}
        self._fits: dict[tuple[int, int], Fits] = {}
        self._possible: dict[int, bool] = {}

    def best(self, name: str) -> Fit:
        return max(self.fits(self.rules[name], 0).values(), key=lambda f: f.gain, default=Fit())

    def fits(self, node: Node, at: int) -> Fits:
        key = id(node), at
        if key not in self._fits:
            self._fits[key] = _best_by_end(self._each(node, at)) if self._is_possible(node) else {}
        return self._fits[key]

    def _is_possible(self, node: Node) -> bool:
        """Whether the request has the words for it. Most frames are ruled out here, at once."""
        kind = node[0]
        if kind == "words":
            return not self.said.isdisjoint(node[1])
        if kind in ("slot", "emit"):
            return True
        if id(node) not in self._possible:
            parts = [self.rules[node[1]]] if kind == "rule" else node[1:]
            test = all if kind == "all" else any
            self._possible[id(node)] = test(map(self._is_possible, parts))
        return self._possible[id(node)]

    def _each(self, node: Node, at: int) -> Iterator[tuple[int, Fit]]:
        match node:
            case ["words", words]:
                yield from self._word(words, at)
            case ["slot", kind, key]:
                yield from (self._filled(each, key) for each in self.slots(kind, at))
            case ["emit", key, value]:
                given = Fit(found=(Mention(value, at, at, key=key),))
                yield at, Fit(PREFERENCE) if key == "+" else given
            case ["rule", name]:
                yield from self.fits(self.rules[name], at).items()
            case ["any", *options]:
                for option in options:
                    yield from self.fits(option, at).items()
            case ["all", *parts]:
                yield from self._in_turn(parts, at).items()
            case ["many", part]:
                for end, fit in self.fits(part, at).items():
                    yield end, fit
                    yield from _then(fit, self.fits(node, end)) if end > at else ()

    def _word(self, words: list[str], at: int) -> Iterator[tuple[int, Fit]]:
        for n, token in enumerate(self.tokens[at:], at):
            if token.word in words:
                yield n + 1, Fit(self.weights[n] - TYPO_COST * token.is_respelt, 1 << n)

    def _filled(self, mention: Mention, key: str) -> tuple[int, Fit]:
        used = [*range(mention.start, mention.end), *mention.refers_to]
        gain = sum(self.weights[n] for n in used) - mention.cost
        return mention.end, Fit(gain, sum(1 << n for n in used), (mention._replace(key=key),))

    def _in_turn(self, parts: list[Node], at: int) -> Fits:
        so_far = {at: Fit()}
        for part in parts:
            longer = (_then(fit, self.fits(part, end)) for end, fit in so_far.items())
            so_far = _best_by_end(chain.from_iterable(longer))
        return so_far


def _best_by_end(fits: Iterable[tuple[int, Fit]]) -> Fits:
    best: Fits = {}
    for end, fit in fits:
        if end not in best or fit.gain > best[end].gain:
            best[end] = fit
    return best


def _then(first: Fit, fits: Fits) -> Iterator[tuple[int, Fit]]:
    for end, fit in fits.items():
        yield end, Fit(first.gain + fit.gain, first.used | fit.used, first.found + fit.found)
