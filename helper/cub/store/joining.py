"""One change file for each commit. Lines move to a file of a new name, and are never altered."""

import os
import re
from contextlib import suppress

from cub.base.files import sync
from cub.base.git import try_git
from cub.store import changes
from cub.store.index import Index, announce_removal
from cub.store.project import Project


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


def remove(project: Project, name: str, successor: str) -> None:
    """Delete a file whose lines the successor has. A line that is there twice counts once."""
    folder = os.open((project.changes / successor).parent, os.O_RDONLY)
    try:
        sync(folder)  # a power cut must not keep the deletion and lose the new name
    finally:
        os.close(folder)
    announce_removal(project)
    (project.changes / name).unlink(missing_ok=True)
