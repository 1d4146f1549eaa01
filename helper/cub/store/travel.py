"""Which lines go to the shared backlog at once, and which stay with the code that they close."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cub.store import changes
from cub.store.changes import Change
from cub.store.records import ENTRY, TASK

# In an entry's `extra`: commits that may be this task's or another's, and work that is no task's.
UNCLEAR, UNMERGED = "unclear_commits", "unmerged_work"


class Parted(NamedTuple):
    staying: list[Change]
    travelling: list[Change]


def part(lines: Sequence[Change], branch: str | None) -> Parted:
    """A close that has code stays, with its ledger entry. Word of it travels in its place."""
    histories: dict[tuple[str, str], list[Change]] = defaultdict(list)
    for line in sorted(lines, key=lambda line: line["clock"]):
        histories[line["kind"], line["id"]].append(line)
    staying = []
    for (kind, _), history in histories.items():
        if kind == ENTRY and _has_code(entry := changes.fold(ENTRY, history)):
            close = changes.standing_close(histories.get((TASK, entry["task"]), ()))
            staying += [*history, close] if close else []
    left = {id(line) for line in staying}
    return Parted(
        [line for line in lines if id(line) in left],
        [line for line in lines if id(line) not in left]
        + [_word_of(line, branch) for line in lines if id(line) in left and line["op"] == "close"],
    )


def _has_code(entry: Change) -> bool:
    signs = (entry["commits"], entry["files"], entry["extra"].keys() & {UNCLEAR, UNMERGED, "run"})
    return entry["outcome"] == "done" and any(signs)


def _word_of(close: Change, branch: str | None) -> Change:
    """Just before the close, which so ends it wherever it arrives."""
    head = {key: close[key] for key in ("v", "kind", "id", "at", "by", "born") if key in close}
    said = {"op": changes.DONE, "clock": close["clock"] - 1, "branch": branch or "HEAD"}
    return head | said | {"set": {"status": "in_progress"}}
