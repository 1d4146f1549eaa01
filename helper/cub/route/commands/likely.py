"""The tasks that an unsure request may mean, so that whoever takes it over has their ids."""

import re
from math import log

from cub.match.words import STOP_WORDS, stem
from cub.route.commands.frames import frames
from cub.route.commands.reader import RequestReader
from cub.route.commands.reading import Reading
from cub.store.records import Task
from cub.tasks.naming import KINDS, Names, title_words

MOST_TASKS, MOST_FINISHED, MOST_FOR_A_NAME = 10, 3, 3
MOST_WORDS = 40
FINISHED = 0.8  # what a finished task counts for, beside one that is not
LEAST_SHARE = 0.3  # of the best title's points
_AFTER_AN_ARTICLE = r"\bthe (?=(\w+(?: \w+)?))"
_OF_MY_OWN = frozenset(("i", "im", "ive", "my", "mine"))


def likely_tasks(reader: RequestReader, reading: Reading) -> list[Task]:
    """Those that it names come first, then those with its words, and the user's claims last."""
    known = reader.known
    found = [known.tasks[key] for key in reader.ids.values() if key in known.tasks]
    for name in reading.names:
        if reading.is_whole or not name.is_weak:
            found += name.tasks[:MOST_FOR_A_NAME]
    if reading.is_whole and found and not any(name.doubt for name in reading.names):
        return list(dict.fromkeys(found))
    # `close` or `next` alone names no task, but `the graph` may.
    pointed_at = re.findall(_AFTER_AN_ARTICLE, " ".join(reading.said))
    alike = _alike(known.names, _said(reader), frames().words - {*" ".join(pointed_at).split()})
    mine = known.claims if _OF_MY_OWN.intersection(reading.said) else []
    return list(dict.fromkeys([*[*found, *alike][:MOST_TASKS], *mine[:MOST_FOR_A_NAME]]))


def _said(reader: RequestReader) -> list[str]:
    tokens = (token for at, token in enumerate(reader.tokens) if at not in reader.ids)
    words = (word for t in tokens if reader.is_telling(t) for word in title_words(t.raw))
    telling = (w for w in words if w not in STOP_WORDS and w not in KINDS and len(w) > 1)
    return list({stem(word): word for word in telling}.values())[:MOST_WORDS]


def _alike(names: Names, said: list[str], idle: frozenset[str]) -> list[Task]:
    """A rare word counts for more. `Names.likely` reads only the start of a long request."""
    finished, worths = names.tasks.column("finished"), dict[str, dict[str, float]]()
    for word in said:
        holders = names.holders(word)
        rarity = log(1 + len(finished) / (len(holders) or 1))
        for key, gap in holders.items():
            share = (FINISHED if finished[key] else 1) / (1 + gap)
            worths.setdefault(key, {})[word] = rarity * share
    points = {
        key: sum(shared.values())
        for key, shared in worths.items()
        if len(shared) > 1 or idle.isdisjoint(shared)
    }
    least = LEAST_SHARE * max(points.values(), default=0)
    best = sorted((key for key in points if points[key] >= least), key=lambda key: -points[key])
    spare = {*[key for key in best if finished[key]][MOST_FINISHED:]}
    return [names.tasks[key] for key in [key for key in best if key not in spare][:MOST_TASKS]]
