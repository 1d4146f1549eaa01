"""What the matcher chooses among."""

from collections.abc import Sequence
from typing import NamedTuple

MANY_EXAMPLES = 25  # from here on they teach phrasing, where fewer only widen the topic


class Candidate(NamedTuple):
    name: str
    description: str
    keywords: Sequence[str] = ()
    examples: Sequence[str] = ()
