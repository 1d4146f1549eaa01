"""What the matcher sees in a text: its topic, and its phrasing."""

import math
from collections import defaultdict
from functools import cache
from itertools import pairwise

from cub.match.words import STOP_WORDS, stem, words

Features = dict[str, float]

# What a feature counts for, beside a stem's 1.
COMMON_WORD = 0.5
RELATED_WORD = 0.9
WORD_PARTS = 1.2
WORD_PAIR = 0.6
PART_LENGTH = 4
COMMON_GROUP = "common"
FORM_GROUPS = "form-"
# The same for phrasing.
WORD_FORM = 0.4
GROUP = 0.8
STEM_PAIR = 0.7
GROUP_PAIR = 0.5


class Vocabulary:
    """From `related-words.txt`: the groups that each stem is in, joined by spaces."""

    def __init__(self, groups: dict[str, str]) -> None:
        self.groups = groups
        self.of_word = cache(self._of_word)

    @classmethod
    def parse(cls, text: str) -> "Vocabulary":
        groups: dict[str, dict[str, None]] = defaultdict(dict)
        for line in text.splitlines():
            name, _, members = line.partition("#")[0].partition(":")
            for word in words(members):
                groups[stem(word)][name] = None
        return cls({root: " ".join(names) for root, names in groups.items()})

    def _of_word(self, word: str) -> Features:
        """A word's stem, the groups of related words that it is in, and its runs of letters."""
        root = stem(word)
        groups = self.groups.get(root, "").split()
        weight = COMMON_WORD if COMMON_GROUP in groups else 1.0
        related = [g for g in groups if g != COMMON_GROUP and not g.startswith(FORM_GROUPS)]
        padded = f"<{root}>"
        parts = [padded[at : at + PART_LENGTH] for at in range(len(padded) - PART_LENGTH + 1)]
        return {
            root: weight,
            **{f"={group}": weight * RELATED_WORD / math.sqrt(len(related)) for group in related},
            **{f"~{part}": weight * WORD_PARTS / math.sqrt(len(parts)) for part in parts},
        }

    def topic(self, said: list[str]) -> Features:
        """What words are about. Small words are left out, and a repeat counts for less."""
        telling = [word for word in said if word not in STOP_WORDS]
        found: Features = defaultdict(float)
        for word in telling:
            for feature, weight in self.of_word(word).items():
                found[feature] += weight
        for pair in pairwise(map(stem, telling)):
            found[" ".join(pair)] = WORD_PAIR
        return {key: count if count < 1 else 1 + math.log(count) for key, count in found.items()}

    def phrasing(self, said: list[str]) -> Features:
        """How words put it. Small words, order and endings count: `why was` is not `how do I`."""
        stems = [stem(word) for word in said]
        groups = [
            [f"={group}" for group in self.groups.get(root, "").split() if group != COMMON_GROUP]
            for root in stems
        ]
        kinds = [own[0] if own else root for root, own in zip(stems, groups, strict=True)]
        opening = [*stems[:1], *groups[0]] if said else []
        return {
            **{f"'{word}": WORD_FORM for word in said if word != stem(word)},
            **{group: GROUP for own in groups for group in own},
            **{" ".join(pair): GROUP_PAIR for pair in pairwise(kinds)},
            **{" ".join(pair): STEM_PAIR for pair in pairwise([*stems, "$"])},
            **dict.fromkeys([*stems, *(f"^{feature}" for feature in opening)], 1.0),
        }
