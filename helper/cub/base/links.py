"""A clone or an archive can bring links that lead anywhere. cub follows none out of a project."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cub.base.errors import CubError

# cub only reads these and can do without them, so their readers pass over a link that leads out.
OPTIONAL = ("briefs", "workflows", "examples.md")


def inside(path: Path, root: Path) -> Path:
    """Where a path really is. Git's own folder counts as outside, since it names programs."""
    real, top = Path(os.path.realpath(path)), os.path.realpath(root)
    if not real.is_relative_to(top) or ".git" in real.relative_to(top).parts:
        raise CubError(
            f"{path} leads out of the project's files, to {real}, and cub follows no such link. "
            "Delete the link, or put a copy in its place."
        )
    return real


def link_filter(root: Path, faults: list[str]) -> Callable[[Path], bool]:
    """Whether a path may be read. One that leaves the project through `.cub/` adds a fault."""

    def admits(path: Path) -> bool:
        try:
            return not path.is_relative_to(root / ".cub") or bool(inside(path, root))
        except CubError as error:
            faults.append(f"{error} It is skipped.")
            return False

    return admits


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
                if entry.name in OPTIONAL and current == str(folder):
                    continue
                if entry.is_symlink():
                    if (real := str(inside(Path(entry.path), root))) not in seen:
                        waiting.append(real)
                elif entry.is_dir() and current != str(but_below):
                    waiting.append(entry.path)
