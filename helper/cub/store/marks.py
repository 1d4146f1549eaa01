"""The file in a checkout that says that its backlog is shared, and as which folder's.

It tells a clone that has not fetched the backlog's branch, and it moves with the project. Each has
a name of its own, so that two clones which make one before either commits never collide.
"""

import json
from pathlib import Path

from cub.base.files import read_log, write_atomic

CHANGES = ".cub/changes"
ABOUT = "This backlog is shared, and `cub sync` joins it. Keep this file in git."


def shared_as(top: Path, root: Path) -> Path | None:
    """Where in the repository the project was when it was first shared."""
    for mark in sorted((root / CHANGES).glob("shared-*.json")):
        for folder in (Path(str(each.get("folder"))) for each in read_log(mark)):
            is_copy = top / folder != root and (top / folder / CHANGES / mark.name).exists()
            if not is_copy:
                return folder
    return None


def write(top: Path, root: Path, token: str) -> Path:
    mark = root / CHANGES / f"shared-{token}.json"
    write_atomic(mark, json.dumps({"about": ABOUT, "folder": str(root.relative_to(top))}) + "\n")
    return mark
