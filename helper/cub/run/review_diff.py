"""A change as its verifier sees it: all of the code, and lock files and data in a line each."""

import re
from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from cub.repo.lists import NOTES
from cub.repo.repository import PLAIN_DIFF, Repository, literal
from cub.research.kinds import is_code, is_lock_file

MAX_DIFF = 300_000  # characters, about a third of what a model can hold
MAX_DATA = 20_000
MAX_DATA_LINES = 200
CONTEXT = "-U8"  # enough that most changes can be judged without reading their files
_DATA = re.compile(
    r"\.(json[l5]?|[ct]sv|svg|snap|golden|log|map|pot?|dat|ipynb|har|min\.(js|css))$"
)


class ShownDiff(NamedTuple):
    text: str
    summarised: list[str]  # a line for each file that `text` lacks
    unread: list[str]  # those of them that are no lock files


def for_verifier(repo: Repository, base: str, change: str) -> ShownDiff:
    listing = ("diff-tree", "-r", "--numstat", "-M", base, change, *repo.code)
    rows = iter(repo.listed(*listing))
    files = []
    for added, removed, path in (row.split("\t", 2) for row in rows):
        files.append(([path] if path else [next(rows), next(rows)], added, removed))
    parts, summarised, unread, room = [], [], [], MAX_DIFF
    for paths, added, removed in sorted(files, key=lambda file: not is_code(file[0][-1])):
        path, is_binary = paths[-1], added == "-"
        is_data = is_lock_file(path) or _DATA.search(path)
        most, lines = (MAX_DATA, MAX_DATA_LINES) if is_data else (room, room)
        patch = ""
        if not is_binary and int(added) + int(removed) <= lines:
            patch = repo.git("diff", *PLAIN_DIFF, "-M", CONTEXT, base, change, *literal(paths))
        if patch and len(patch) <= min(most, room):
            parts.append(patch)
            room -= len(patch)
        else:
            summarised.append(
                f"{path}: " + ("binary" if is_binary else f"+{added} -{removed} lines")
            )
            unread += [] if is_lock_file(path) else [path]
    return ShownDiff("".join(parts), summarised, unread)


def is_the_same(repo: Repository, before: list[str], now: list[str]) -> bool:
    """Whether two changes, each a base and a commit, put the same lines in the same places."""
    # A changelog's heading or placeholder needs changing once, and another task may have done it.
    notes = [path for path in repo.changed(*now) if NOTES.fullmatch(PurePosixPath(path).name)]
    for only in (literal([path]) for path in notes):
        if not set(_edits(repo, *now, *only)) <= set(_edits(repo, *before, *only)):
            return False
    rest = (*repo.code, *(f":(exclude,literal){path}" for path in notes))
    if _edits(repo, *before, *rest) != _edits(repo, *now, *rest):
        return False
    for path in set(repo.changed(*now)) & set(repo.changed(before[1], now[1])) - set(notes):
        old_base, old, new_base, new = (
            repo.ask("show", f"{commit}:{path}").splitlines() for commit in (*before, *now)
        )
        earlier, later = Counter(old_base), Counter(new_base)
        landed = (earlier - later) + (later - earlier)
        if [x for x in old if x not in landed] != [x for x in new if x not in landed]:
            return False
    return True


def _edits(repo: Repository, base: str, change: str, *paths: str) -> list[str]:
    words = ("diff", *PLAIN_DIFF, "--no-renames", "--binary", "-U0", base, change, *paths)
    text = repo.git(*words, errors="backslashreplace")
    return re.sub(r"(?m)^(@@|index) .*\n", "", text).split("\n")
