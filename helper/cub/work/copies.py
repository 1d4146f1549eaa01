"""Copies of a project's own files: for a run's worktrees, and as spares against a clean-up."""

import os
from contextlib import suppress
from pathlib import Path

from cub.base.errors import warn
from cub.base.files import locked, write_atomic
from cub.store.claims import LiveClaims
from cub.store.project import Project

LOCAL_FILES = (
    *(f".cub/{name}" for name in ("settings.json", "settings.local.json", ".gitignore")),
    ".claude/settings.local.json",
)


def files_in(folder: Path) -> set[str]:
    return {
        os.path.relpath(os.path.join(parent, name), folder)
        for parent, _, names in os.walk(folder)
        for name in names
        if not name.endswith(".tmp")
    }


def copy_file(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        write_atomic(target, source.read_bytes(), durable=False)


def copy_missing(source: Path, target: Path) -> int:
    missing = files_in(source) - files_in(target)
    for name in missing:
        copy_file(source / name, target / name)
    return len(missing)


def _drop_taken_over(spares: Path, folder: Path) -> None:
    """An edit moves the last uncommitted file's lines to the start of a new one: no loss."""
    present, spared = files_in(folder), files_in(spares)
    for name in spared - present:
        content = (spares / name).read_bytes()
        if any((folder / new).read_bytes().startswith(content) for new in present - spared):
            (spares / name).unlink()


def keep_spares(ours: Project, spare: Project) -> None:
    """Copy what is new, and put back what has been deleted."""
    with locked(LiveClaims(ours).lock):
        _drop_taken_over(spare.changes, ours.changes)
        for source, target in ((ours, spare), (spare, ours)):
            restored = copy_missing(source.changes, target.changes)
            for name in (*LOCAL_FILES, ".cub/.gitattributes"):
                if not (target.root / name).exists():
                    copy_file(source.root / name, target.root / name)
    if restored:
        warn(f"Files of .cub/changes were deleted during the run, and are back ({restored}).")
