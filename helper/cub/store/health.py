"""Doctor's checks of the files under `.cub/`, and their repairs."""

from collections.abc import Iterator
from functools import partial

from cub.base.files import TEMP_SUFFIX, locked, write_atomic
from cub.checks import Check
from cub.store.changes import FORMAT
from cub.store.index import UNCREATED, Index
from cub.store.project import Project
from cub.store.records import TASK
from cub.store.store import Store

FIX = "cub doctor --fix"


def checks(project: Project) -> Iterator[Check]:
    project.settings  # noqa: B018 - a fault in them is raised, and doctor reports it
    yield Check("settings", "ok", "valid")
    if missing := project.missing_housekeeping():
        names = " and ".join(f".cub/{path.name}" for path in missing)
        repair = partial(_keep_house, project, names)
        yield Check("housekeeping", "warning", f"lines are missing from {names}", FIX, repair)
    store = Store(project)
    damage = store.index.damage
    for name in dict.fromkeys(item.name for item in damage):
        first, *others = [item for item in damage if item.name == name]
        detail = f"{first}" + (f", and {len(others)} more lines" if others else "")
        yield Check("store", "error", detail, FIX, partial(_set_aside, store, name))
    if not damage:
        files = len(store.index.files)
        yield Check("store", "ok", f"format {FORMAT}; tasks: {len(store.tasks)}, files: {files}")
    if orphans := [key for key, row in store.index.rows[TASK].items() if UNCREATED in row]:
        detail = f"edits to {len(orphans)} tasks that this branch lacks, such as {orphans[0]}"
        yield Check("store", "warning", detail, "Merge or restore the commit that creates them.")
    if any(project.changes.rglob(f".*{TEMP_SUFFIX}")):
        detail = "an interrupted write left a temporary file"
        yield Check("store", "info", detail, FIX, partial(_remove_leftovers, store))


def _keep_house(project: Project, names: str) -> str:
    project.keep_house()
    return f"Added cub's lines to {names}."


def _set_aside(store: Store, name: str) -> str:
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


def _remove_leftovers(store: Store) -> str:
    with locked(store.live.lock):  # so that no writer is still at work on one
        leftovers = list(store.project.changes.rglob(f".*{TEMP_SUFFIX}"))
        for path in leftovers:
            path.unlink()
    return f"Removed {len(leftovers)} temporary files of writes that never finished."
