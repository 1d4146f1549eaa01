"""A slot is the tree in which a worker edits. Only a commit of its change ever leaves it."""

import json
import os
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cub.base.errors import CubError
from cub.base.files import read_text, write_atomic
from cub.repo.repository import nul_ended
from cub.repo.trees import Tree, remove
from cub.store.project import Project

NEW = ("ls-files", "--others", "--exclude-standard")
EDITED = ("diff-files", "--name-only", "--ignore-submodules=dirty")


class Furnishings(NamedTuple):
    """What a slot held before its worker came, beside the commit. It is no part of the change."""

    never: list[str]  # files, and folders with a "/" at the end
    unless_edited: dict[str, str]  # files that the set-up wrote, each with its digest
    secrets: list[str]  # the digests of the user's own files, which stay out under any name


class Snapshot(NamedTuple):
    commit: str
    left_out: list[str]  # what is new, and stays behind


def _digest(path: Path) -> str:
    with suppress(OSError):
        if path.is_symlink() or path.is_file():
            data = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
            return sha256(data).hexdigest() if data.strip() else "blank"
    return "absent"


def outside(paths: Iterable[str], places: Sequence[str]) -> list[str]:
    files, folders = set(places), tuple(place for place in places if place.endswith("/"))
    return [path for path in paths if path not in files and not path.startswith(folders)]


class Slot(Tree):
    @cached_property
    def project(self) -> Project:
        users, there = self.repo.project, Project(self.root)
        there.settings, there.local, there.copy_of = users.settings, users.local, users.root
        return there

    @property
    def furnishings_file(self) -> Path:
        """A file, since the change must be saved after a kill too."""
        return self.top.parent / ".cub-furnishings"

    def note_furnishings(self) -> None:
        """Call this after the set-up."""
        made = self.listed("ls-files", "--others", "--directory", "--no-empty-directory")
        # A folder that was made for a copy is still the worker's to use.
        made = [path for path in made if not any(copy.startswith(path) for copy in self.private)]
        loose = set(made) & set(self.listed(*NEW, "--directory"))
        files = [*(path for path in loose if not path.endswith("/")), *self.listed(*EDITED)]
        digests = {path: _digest(self.top / path) for path in files}
        secrets = {_digest(self.top / name) for name in self.private} - {"blank", "absent"}
        never = [*outside(made, files), *self.private]
        write_atomic(self.furnishings_file, json.dumps([never, digests, sorted(secrets)]))

    def snapshot(self, base: str, by_products: Sequence[str]) -> Snapshot:
        """The files as a commit on `base`, whatever the worker has done with git."""
        given = Furnishings(*json.loads(read_text(self.furnishings_file)))
        forced, untracked = self._tracking_changes()
        new = self._new_files(given.never) + outside(forced, given.never)
        wanted = outside(new, [path for path in by_products if path.endswith("/")])
        wanted = [path for path in wanted if _digest(self.top / path) not in given.secrets]
        as_given = [p for p, was in given.unless_edited.items() if _digest(self.top / p) == was]
        gone = outside([*self.listed(*EDITED, "--diff-filter=D"), *untracked], as_given)
        edited = outside([*self.listed(*EDITED), *wanted], [*as_given, *gone])
        shutil.copy2(self.index, index := self.index.with_name(".cub-snapshot"))
        index.with_suffix(".lock").unlink(missing_ok=True)  # after a power cut
        for how, paths in (("--force-remove", gone), ("--add", edited)):
            words = ("update-index", how, "--replace", "-z", "--stdin")
            self.from_outside(*words, index=index, stdin=nul_ended(paths))
        tree = self.from_outside("write-tree", index=index).strip()
        ignored = outside(
            self.listed(*NEW, "--ignored", "--directory"), [*given.never, *by_products]
        )
        left_out = [*outside(new, wanted), *outside(ignored, forced)]
        return Snapshot(self.repo.commit_of(tree, base), left_out)

    def _new_files(self, never: list[str]) -> list[str]:
        """git lists a repository inside as one folder, and would commit none of its files."""
        while True:
            new, known = outside(self.listed(*NEW), never), self.submodules()
            nested = [path for path in new if path.endswith("/") and path[:-1] not in known]
            if not nested:
                return [path.removesuffix("/") for path in new]
            for path in nested:
                remove(self.top / path / ".git")

    def _tracking_changes(self) -> tuple[list[str], list[str]]:
        """The ignored files that the worker has added by force, and those that it has untracked."""
        listing = ("ls-files", "--cached", "--ignored", "--exclude-standard")
        ours = theirs = self.listed(*listing)
        if (index := self.top / ".git/index").is_file():
            with suppress(CubError):
                theirs = self.listed(*listing, index=index)
        forced = [path for path in outside(theirs, ours) if os.path.lexists(self.top / path)]
        return forced, outside(ours, theirs)

    def submodule_edits(self) -> dict[str, str]:
        """A patch for each that has edits of its own, which no commit out here could hold."""
        patches = {}
        for path in self.submodules():
            if (self.top / path / ".git").exists():
                self.git("-C", path, "add", "--all", config=self.no_hooks)
                patches[path] = self.git("-C", path, "diff-index", "--cached", "--binary", "HEAD")
        return {path: patch for path, patch in patches.items() if patch}
