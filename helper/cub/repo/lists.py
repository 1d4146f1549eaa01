"""Joining the entries that two changes add at one place in a changelog or a like list."""

import os
import re
import tempfile
from itertools import takewhile
from pathlib import Path, PurePosixPath

from cub.base import process
from cub.repo.repository import Repository

MERGE_SECONDS = 60
MARK = 47  # characters in a marker, so that no heading's underline passes for one
# Any line of these stands for itself. Elsewhere in prose, only a list's items do.
NOTES = re.compile(
    r"(?i)(change(log|s)|news|history|release[-_]?notes|authors|contributors)(\.(md|rst|txt|adoc))?"
)
_LIST_FILE = re.compile(rf"{NOTES.pattern}|\.(git|docker|prettier)ignore|requirements[\w-]*\.txt")
_PROSE = (".md", ".mdx", ".rst", ".adoc")
_ITEM = re.compile(r"\s*[-*+|] |\s+\S|\s*$")
_ITEMS = re.compile(r"\s*[-*+|] .*\n(?:[-*+|] .*\n|[ \t\r].*\n|\n)*")
_HUNK = re.compile(
    rf"^<{{{MARK}}}[^\n]*\n(.*?)^\|{{{MARK}}}[^\n]*\n(.*?)^={{{MARK}}}\r?\n(.*?)^>{{{MARK}}}[^\n]*\n",
    re.DOTALL | re.MULTILINE,
)


def joined(repo: Repository, path: str, old: str, landed: str, ours: str) -> str | None:
    """The blob with both sides' entries, the landed ones first. None if that takes judgement."""
    name = PurePosixPath(path)
    is_list = bool(_LIST_FILE.fullmatch(name.name))
    if not (is_list or name.suffix in _PROSE):
        return None
    text = _with_markers(repo, landed, old, ours)
    hunks = _HUNK.findall(text)
    sides = [side for theirs, _, mine in hunks for side in (theirs, mine)]
    if not hunks or not all(_only_adds(*hunk) for hunk in hunks):
        return None
    if not (is_list or all(map(_ITEMS.fullmatch, sides))):
        return None
    joins = [_both(theirs, mine) for theirs, _, mine in hunks]
    if None in joins:
        return None
    text = _HUNK.sub(lambda _: joins.pop(0) or "", text)
    return repo.git("hash-object", "-w", "--stdin", stdin=os.fsencode(text)).strip()


def _only_adds(landed: str, before: str, ours: str) -> bool:
    """The first entries of a list may take the place of a line such as "No changes yet"."""

    def prose(text: str) -> list[str]:
        return [line for line in text.splitlines() if not _ITEM.match(line)]

    have_entries = all(re.search(r"(?m)^[-*+] ", side) for side in (landed, ours))
    is_one_line = before.splitlines() == prose(before)[:1]
    return not before or (is_one_line and have_entries and prose(landed) == prose(ours))


def _with_markers(repo: Repository, *blobs: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(number)) for number in range(len(blobs))]
        for file, blob in zip(files, blobs, strict=True):
            text = repo.git("cat-file", "blob", blob, errors="surrogateescape")
            file.write_bytes(os.fsencode(text))
        merge = ["git", "merge-file", "--diff3", f"--marker-size={MARK}", *map(str, files)]
        process.run(merge, cwd=Path(folder), timeout=MERGE_SECONDS)
        return os.fsdecode(files[0].read_bytes())


def _both(landed: str, ours: str) -> str | None:
    """A heading that both have added stands once, and so does the gap after them."""
    first, second = landed.splitlines(True), ours.splitlines(True)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))
    if first[shared:] and second[shared:] and _ITEM.match(second[shared]):
        if not all(map(_ITEM.match, first[shared:])):
            return None  # our entry would come under a heading of theirs
        while first[shared:] and not first[-1].strip() and not second[-1].strip():
            first.pop()
    return "".join(first + second[shared:])
