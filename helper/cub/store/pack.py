"""Keeping the change files few. Lines move to a file of a new name, and are never altered."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cub.base import times
from cub.base.errors import CubError
from cub.base.files import sync, write_atomic
from cub.base.git import git, locate, only_looking, try_git
from cub.store import changes
from cub.store.index import Index, announce_removal
from cub.store.project import Project

# git takes a file for renamed when it is half of a new one, and two renames of it conflict.
MAX_SHARE = 0.4
WORTH_PACKING = 200  # files


class Pack(NamedTuple):
    names: list[str]
    content: bytes
    tracked: bool


def open_file(project: Project, index: Index, name: str) -> tuple[str, bytes] | None:
    """The name and content of an earlier file that git has not seen, to be part of this new one."""
    month = name.partition("/")[0]
    if index.damage or not (project.changes / month).is_dir():
        return None
    unseen = try_git(project.changes / month, "ls-files", "--others", "-z") or ""
    ours = [file for file in unseen.split("\0") if re.fullmatch(changes.WRITTEN_NAME, file)]
    if not ours or (earlier := f"{month}/{max(ours)}") not in index.files:
        return None
    with suppress(OSError), open(project.changes / earlier, "rb") as file:
        content = file.read(changes.MAX_OPEN_BYTES)
        if len(content) < changes.MAX_OPEN_BYTES and content.endswith(b"\n"):
            return earlier, content
    return None


def remove(project: Project, names: list[str], successor: str) -> None:
    """Delete files whose lines the successor has. A line that is there twice counts once."""
    folder = os.open((project.changes / successor).parent, os.O_RDONLY)
    try:
        sync(folder)  # a power cut must not keep the deletions and lose the new name
    finally:
        os.close(folder)
    announce_removal(project)
    for name in names:
        (project.changes / name).unlink(missing_ok=True)


def plan(project: Project, index: Index) -> list[Pack]:
    """What can be joined. A reset or a clean must not take tracked and untracked lines together."""
    known, altered = _known_to_git(project)
    left_out = altered | {item.name for item in index.damage}
    lines = {name: _lines(project.changes / name) for name in sorted(index.files.keys() - left_out)}
    left_out |= _tied(index)
    groups = []
    for tracked in (True, False):
        names = [name for name in lines if name not in left_out and (name in known) == tracked]
        sizes = {name: sum(map(len, lines[name])) for name in names}
        while len(names) > 1:
            content = b"".join(dict.fromkeys(line for name in names for line in lines[name]))
            small = [n for n in names if not tracked or sizes[n] <= MAX_SHARE * len(content)]
            if small == names:
                groups.append(Pack(names, content, tracked))
                break
            names = small
    return groups


def _known_to_git(project: Project) -> tuple[set[str], set[str]]:
    """The files that git tracks, and those of them that differ from the last commit."""
    if not locate(project.root) or not project.changes.is_dir():
        return set(), set()
    known = set(git(project.changes, "ls-files", "-z").split("\0"))
    if try_git(project.root, "rev-parse", "--verify", "HEAD") is None:
        return known, known
    diff = ("diff", "--name-only", "--no-renames", "--relative", "-z", "HEAD")
    altered = git(project.changes, *diff, config=only_looking(project.root))
    return known, set(altered.split("\0"))


def _lines(path: Path) -> list[bytes]:
    with open(path, "rb") as file:
        return [line.rstrip(b"\n") + b"\n" for *_, line in changes.lines_of(file)]


def _tied(index: Index) -> set[str]:
    """Files whose names decide the order of two changes, which have one record and one clock."""
    tied: set[str] = set()
    for kind, rows in index.rows.items():
        for record_id in (key for key, row in rows.items() if " " in row[1]):
            by_clock = defaultdict(list)
            for at in index.locate(kind, record_id):
                by_clock[at.clock].append((at.name, at.change))
            for group in by_clock.values():
                if any(change != group[0][1] for _, change in group):
                    tied.update(name for name, _ in group)
    return tied


def write(project: Project, group: Pack) -> str:
    """Make the pack and return its name. The caller holds the writers' lock."""
    name = changes.new_file_name(times.now(), ".pack")
    write_atomic(project.changes / name, group.content)
    if group.tracked:
        # Or `git commit -a` would commit the deletions without the file that replaces them.
        try:
            git(project.changes, "add", "--force", "--", name)
        except CubError:
            (project.changes / name).unlink()
            raise
    remove(project, group.names, name)
    return name
