"""A clone or an archive can bring links that lead anywhere. cub follows none out of a project."""

import os
from contextlib import suppress
from pathlib import Path

from cub.base.errors import CubError


def inside(path: Path, root: Path) -> Path:
    """Where a path really is. Git's own folder counts as outside, since it names programs."""
    real, top = Path(os.path.realpath(path)), os.path.realpath(root)
    if not real.is_relative_to(top) or ".git" in real.relative_to(top).parts:
        raise CubError(
            f"{path} leads out of the project's files, to {real}, and cub follows no such link. "
            "Delete the link, or put a copy in its place."
        )
    return real


def refuse_links_out(folder: Path, but_below: Path) -> None:
    """Check a folder at a project's root once, so that no reader or writer of it need to.

    The folders in `but_below` hold thousands of files, and their own reader checks those.
    """
    root, seen = folder.parent, set()
    waiting = [str(inside(folder, root) if folder.is_symlink() else folder)]
    while waiting:
        seen.add(current := waiting.pop())
        with suppress(OSError), os.scandir(current) as entries:
            for entry in entries:
                if entry.is_symlink():
                    if (real := str(inside(Path(entry.path), root))) not in seen:
                        waiting.append(real)
                elif entry.is_dir() and current != str(but_below):
                    waiting.append(entry.path)
