"""One frame's reading of a request: what it found, and which words it leaves over."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cub.route.commands.frames import Mention
from cub.route.commands.tokens import Token

WORD = 1.0  # the cost of leaving one word over
LONGEST_ECHO = 40
BREAKS = (",", ".", ";", "-", "!", "?", "so", "but")


def leaves_out(tokens: Iterable[Token]) -> str:
    return next((f"the command leaves out {each.raw[:LONGEST_ECHO]!r}" for each in tokens), "")


def first_doubt(doubts: Mapping[str, object]) -> str:
    """The first of these whose value is true, or nothing."""
    return next((doubt for doubt, holds in doubts.items() if holds), "")


class Reading(NamedTuple):
    command: str
    tokens: Sequence[Token]
    used: Sequence[int]  # the places of the tokens that the frame read
    found: Sequence[Mention]
    left: Sequence[Token]  # the others, but for fillers
    cost: float
    doubt: str = ""
    is_weak: bool = False  # work is described in such words too

    @property
    def said(self) -> list[str]:
        return [token.word for token in self.tokens]

    @property
    def is_whole(self) -> bool:
        return not self.left

    @property
    def names(self) -> list[Mention]:
        """The tasks that it names by words."""
        return [each for each in self.found if each.tasks]

    @property
    def filters(self) -> list[Mention]:
        return [each for each in self.found if each.key.startswith("--")]

    def has(self, *keys: str) -> bool:
        return any(each.key in keys for each in self.found)

    @property
    def title(self) -> Mention | None:
        return next((each for each in self.found if each.key in ("title", "quote")), None)

    @property
    def literals(self) -> list[int]:
        """The places of the frame's own words, such as its verb."""
        mentioned = {at for m in self.found for at in (*range(m.start, m.end), *m.refers_to)}
        return [at for at in self.used if at not in mentioned]
