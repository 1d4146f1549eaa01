"""Removing and restoring folders in which a worker's code may have left anything."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cub.base.files import read_cache, write_cache


def remove(path: Path, but: Sequence[Path] = ()) -> None:
    """Read-only folders too, such as Go makes."""
    if path in but:
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(stat.S_IRWXU)
    if any(kept.is_relative_to(path) for kept in but):
        for child in path.iterdir():
            remove(child, but)
        return
    shutil.rmtree(path, ignore_errors=True)
    for child in path.iterdir() if path.exists() else ():
        remove(child)
    with suppress(FileNotFoundError):
        path.rmdir()


def mirror(source: Path, copy: Path, notes: Path) -> None:
    """Make a folder like another again, copying only the files that have changed in either.

    `notes` is for this function, and must be out of the reach of whatever writes the copy.
    """
    known = read_cache(notes, str(source)) or {}
    write_cache(notes, str(source), dict(_mirror(str(source), str(copy), known)))


def _mirror(source: str, copy: str, known: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields each file of the copy with its stamp. Paths are strings, as there are so many."""
    mode = os.lstat(source).st_mode
    if stat.S_ISDIR(mode):
        if os.path.islink(copy) or not os.path.isdir(copy):
            remove(Path(copy))
            os.makedirs(copy)
        os.chmod(copy, stat.S_IRWXU)
        names = set(os.listdir(source))
        for name in set(os.listdir(copy)) - names:
            remove(Path(copy, name))
        for name in names:
            try:
                yield from _mirror(f"{source}/{name}", f"{copy}/{name}", known)
            except FileNotFoundError:  # another command of cub's is renewing the source
                remove(Path(copy, name))
    elif known.get(copy) == (stamp := _stamp(source, copy)):
        yield copy, stamp
    else:
        remove(Path(copy))
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):  # and not a daemon's socket
            shutil.copy2(source, copy, follow_symlinks=False)
            yield copy, _stamp(source, copy)


def _stamp(*files: str) -> str:
    """A program can set a file's other times, but not that of its last change."""
    with suppress(FileNotFoundError):
        return " ".join(f"{each.st_ino}:{each.st_ctime_ns}" for each in map(os.lstat, files))
    return ""
