"""Mending the files under `.cub/`, for `cub doctor --fix`. Each repair says what it did."""

from pathlib import Path

from cub.base.files import TEMP_SUFFIX, locked, write_atomic
from cub.store.index import Index
from cub.store.project import Project
from cub.store.store import Store


def set_aside(store: Store, name: str) -> str:
    """Move a file's bad lines out of it. The result is the same on any branch, so it merges."""
    project = store.project
    path = project.changes / name
    kept = project.folder / "damaged" / f"{path.stem}.txt"
    with locked(store.live.lock):
        bad = {item.line for item in Index(project).damage if item.name == name}
        parts: dict[bool, list[bytes]] = {True: [], False: []}
        with open(path, "rb") as file:
            for number, line in enumerate(file, 1):
                parts[number in bad].append(line if line.endswith(b"\n") else line + b"\n")
        # The bad lines are safe before they leave the file.
        write_atomic(kept, (kept.read_bytes() if kept.exists() else b"") + b"".join(parts[True]))
        write_atomic(path, b"".join(parts[False]))
    return f"Moved {len(bad)} damaged lines of .cub/changes/{name} to .cub/damaged/{kept.name}."


def leftovers(project: Project) -> list[Path]:
    return list(project.changes.rglob(f".*{TEMP_SUFFIX}"))


def remove_leftovers(store: Store) -> str:
    with locked(store.live.lock):  # so that no writer is still at work on one
        found = leftovers(store.project)
        for path in found:
            path.unlink()
    return f"Removed {len(found)} temporary files of writes that never finished."


def keep_house(project: Project, names: str) -> str:
    project.keep_house()
    return f"Added cub's lines to {names}."


def clear_hook_failures(project: Project) -> str:
    project.hook_failures.clear()
    return "Cleared the log of hook failures."
