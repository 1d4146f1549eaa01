"""Finding a project, and the places inside its `.cub/` folder."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from cub.base.errors import CubError
from cub.base.files import read_text, write_atomic
from cub.store.settings import Settings, load_settings

HOUSEKEEPING = {
    ".gitignore": ["/cache/", "/local/", "/route-log*", "/settings.local.json", "*.tmp"],
    ".gitattributes": ["/changes/** -text linguist-generated", "/learned-routes.md merge=union"],
}


class NoProjectError(CubError):
    """The folder is not inside a cub project."""


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / ".cub"
        self.settings_file = self.folder / "settings.json"
        self.changes = self.folder / "changes"
        # Both stay out of git. The cache can be rebuilt; local/ holds logs and phrases.
        self.cache = self.folder / "cache"
        self.local = self.folder / "local"

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.folder)

    def create(self, settings: dict[str, Any]) -> None:
        """Make this a cub project. The settings file marks one, so it comes last."""
        self.keep_house()
        write_atomic(self.settings_file, json.dumps(settings, indent=2) + "\n")

    def missing_housekeeping(self) -> dict[Path, str]:
        """Each git housekeeping file that lacks a line of ours, with the text that it needs."""
        needed = {}
        for name, lines in HOUSEKEEPING.items():
            path = self.folder / name
            present = read_text(path).splitlines() if path.exists() else []
            if absent := [line for line in lines if line not in present]:
                needed[path] = "\n".join(present + absent) + "\n"
        return needed

    def keep_house(self) -> None:
        for path, text in self.missing_housekeeping().items():
            write_atomic(path, text)


def start_folder(given: Path | None) -> Path:
    if given and not given.is_dir():
        raise CubError(f"{given} is not a folder. Check --project-dir.")
    return (given or Path.cwd()).resolve()


def find_project(given: Path | None = None) -> Project | None:
    """The project at or above the given folder, which is the current one by default."""
    start = start_folder(given)
    for folder in (start, *start.parents):
        if (folder / ".cub" / "settings.json").exists():
            return Project(folder)
    return None


def require_project(given: Path | None = None) -> Project:
    if project := find_project(given):
        return project
    raise NoProjectError(
        f"No cub project at or above {start_folder(given)}. "
        "Start one with `cub init` (/cub:init in Claude Code)."
    )
