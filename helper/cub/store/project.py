"""Finding a project, the places inside its `.cub/` folder, and what its user has agreed to run."""

import json
import shlex
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from cub.base.errors import CubError
from cub.base.files import Log, append_line, read_text, write_atomic
from cub.base.git import locate, top_of, try_git
from cub.base.links import refuse_links_out
from cub.base.paths import user_cache
from cub.store import marks
from cub.store.settings import Settings, load_settings

PRIVATE = ("/cache/", "/local/", "/route-log*", "/settings.local.json")
HOUSEKEEPING = {
    ".gitignore": [*PRIVATE, "*.tmp"],
    ".gitattributes": ["/changes/** -text linguist-generated", "/learned-routes.md merge=union"],
}


class Place:
    """A folder to work in. Outside a project it has the default settings and the user's cache."""

    copy_of: Path | None = None  # for a run's slot: the same folder in the user's checkout

    def __init__(self, root: Path) -> None:
        self.root = root
        self.cache = self.local = user_cache()

    @cached_property
    def settings(self) -> Settings:
        return load_settings(None)


class Project(Place):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / ".cub"
        self.settings_file = self.folder / "settings.json"
        self.changes = self.folder / "changes"
        refuse_links_out(self.folder, but_below=self.changes)
        # Both stay out of git. The cache can be rebuilt; local/ holds logs and phrases.
        self.cache = self.folder / "cache"
        self.local = self.folder / "local"
        # Nobody sees what a hook prints, so doctor reports these. cub-hook.sh appends too.
        self.hook_failures = Log(self.local / "hook-errors.log", self.local / "hook-errors.old.log")

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.folder)

    @cached_property
    def shared_as(self) -> Path | None:
        return marks.shared_as(top_of(self.root), self.root)

    @property
    def known_as(self) -> Path:
        """Its folder in the repository. A shared project keeps this name when it is moved."""
        return self.shared_as or self.root.relative_to(top_of(self.root))

    @cached_property
    def common(self) -> Path:
        """The folder that all worktrees share. One repository can hold several projects."""
        if not (located := locate(self.root)):
            return self.local
        inside = str(self.known_as).encode(errors="replace")
        return located[1] / "cub" / sha256(inside).hexdigest()[:12]

    def create(self, settings: dict[str, Any]) -> None:
        """Make this a cub project. The settings file marks one, so it comes last."""
        refuse_if_left_out(self.root)
        self.keep_house()
        self.hide_local_files()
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

    def hide_local_files(self) -> None:
        """A branch from before `cub init` has no `.cub/.gitignore`, but these files stay behind."""
        if located := locate(self.root):
            path = located[1] / "info" / "exclude"
            lines = "".join(f"\n**/.cub{pattern}" for pattern in PRIVATE)
            with suppress(CubError, OSError):
                if not path.exists() or lines.encode() not in path.read_bytes():
                    append_line(path, f"\n# cub's private files{lines}")


def start_folder(given: Path | None) -> Path:
    if given and not given.is_dir():
        raise CubError(f"{given} is not a folder. Check --project-dir.")
    return (given or Path.cwd()).resolve()


def find_place(given: Path | None) -> Place:
    """The project at or above the given folder or the current one, or else that folder."""
    start = start_folder(given)
    for folder in (start, *start.parents):
        if (folder / ".cub" / "settings.json").exists():
            return Project(folder)
    return Place(start)


def _settings_above(folder: Path) -> list[str]:
    """Where a project at or above this folder would have its settings, as paths for git."""
    located = locate(folder)
    depth = len(folder.relative_to(located[0]).parts) + 1 if located else 0
    return ["../" * up + ".cub/settings.json" for up in range(depth)]


def refuse_if_left_out(folder: Path) -> None:
    paths = _settings_above(folder)
    listed = paths and try_git(folder, "ls-files", "-t", "--full-name", "--", *paths)
    for line in (listed or "").splitlines():
        if line.startswith("S "):
            wanted = shlex.quote(line[2:].removesuffix("/settings.json"))
            raise CubError(
                "This sparse checkout leaves out the cub project. "
                f"Run `git sparse-checkout add {wanted}` at the top of the repository."
            )


def require_project(place: Place) -> Project:
    if isinstance(place, Project):
        return place
    refuse_if_left_out(place.root)
    advice = "Start one with `cub init` (/cub:init in Claude Code)."
    search = ("log", "-1", "--format=%S", "--source", "--branches", "--remotes", "--not", "HEAD")
    if (paths := _settings_above(place.root)) and (
        branch := try_git(place.root, *search, "--", *paths)
    ):
        advice = f"The branch {branch.strip()} has one: switch to it, or merge it."
    raise CubError(f"No cub project at or above {place.root}. {advice}")


def _mark(place: Place, command: str) -> Path:
    """It lies with the user and not in the project, where a clone could bring its own."""
    pair = f"{place.root}\0{command}".encode(errors="replace")
    return user_cache() / "trusted" / sha256(pair).hexdigest()


def is_trusted(place: Place, command: str) -> bool:
    return _mark(place, command).exists()


def trust(place: Place, command: str) -> None:
    write_atomic(_mark(place, command), "")
