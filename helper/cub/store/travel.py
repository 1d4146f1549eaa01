"""Which lines go to the shared backlog at once, and which stay with the code that they close."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from cub.store import changes
from cub.store.changes import Change
from cub.store.records import ENTRY, TASK

UNCLEAR = "unclear_commits"  # in an entry's `extra`: they may be this task's, or another's


class Parted(NamedTuple):
    staying: list[Change]
    travelling: list[Change]


def part(lines: Sequence[Change], branch: str | None) -> Parted:
    """A close that has code stays, with its ledger entry. Word of it travels in its place."""
    histories: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line["clock"]):
        histories[line["kind"], line["id"]].append(line)
    entries: dict[str, list[list[Change]]] = defaultdict(list)
    for (kind, _), history in histories.items():
        if kind == ENTRY and (entry := changes.fold(ENTRY, history))["outcome"] == "done":
            entries[entry["task"]].append(history)
    staying = []
    for (kind, key), history in histories.items():
        close = changes.standing_close(history) if kind == TASK else None
        if close and close.get("has_code", any(map(_tells_of_code, entries[key]))):
            staying += [close, *chain.from_iterable(entries[key])]
    left = {id(line) for line in staying}
    return Parted(
        [line for line in lines if id(line) in left],
        [line for line in lines if id(line) not in left]
        + [_word_of(line, branch) for line in lines if id(line) in left and line["op"] == "close"],
    )


def _tells_of_code(history: list[Change]) -> bool:
    """For a close from before the sharing, which does not say so itself."""
    entry = changes.fold(ENTRY, history)
    return any((entry["commits"], entry["files"], entry["extra"].keys() & {UNCLEAR, "run"}))


def _word_of(close: Change, branch: str | None) -> Change:
    """Just before the close, which so ends it wherever it arrives."""
    head = {key: close[key] for key in ("v", "kind", "id", "at", "by", "born") if key in close}
    said = {"op": changes.DONE, "clock": close["clock"] - 1, "branch": branch or "HEAD"}
    return head | said | {"set": {"status": "in_progress"}}
