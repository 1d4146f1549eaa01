"""A slot is the tree in which a worker edits. Only a commit of its change ever leaves it."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cub.base.errors import CubError
from cub.base.files import read_text, write_atomic
from cub.base.folders import remove
from cub.repo.private_text import Giveaways, giveaways, is_private
from cub.repo.repository import nul_ended
from cub.repo.trees import Tree
from cub.store.project import Project

NEW = ("ls-files", "--others", "--exclude-standard")
EDITED = ("diff-files", "--name-only", "--ignore-submodules=all")
DELETED = ("diff-files", "--name-only", "--ignore-submodules=dirty", "--diff-filter=D")
IGNORED = ("status", "--porcelain", "--ignored=matching", "--no-renames", "--ignore-submodules")
_TOOLS_CACHE = re.compile(r"(^|/)(\.|__)[^/]+/")  # such as .mypy_cache/, which nobody misses


class Furnishings(NamedTuple):
    """What a slot held before its worker came, beside the commit. It is no part of the change."""

    never: list[str]  # files, and folders with a "/" at the end
    unless_edited: dict[str, str]  # the files that the set-up wrote, each with its digest
    private: Giveaways


class Snapshot(NamedTuple):
    commit: str
    left_out: list[str]  # what is new, and stays behind
    withheld: list[str]  # the tracked files whose edits stay behind, as they repeat a secret


def _digest(path: Path) -> str:
    with suppress(OSError):
        if path.is_symlink() or path.is_file():
            data = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
            return sha256(data).hexdigest()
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

    def note_furnishings(self, commit: str) -> None:
        """Call this after the set-up."""
        files = [*self._ignored(), *self.private]
        # A folder that was made for a copy is still the worker's to use.
        made = self.listed(*NEW, "--directory", "--no-empty-directory")
        folders = [
            p for p in made if p.endswith("/") and not any(c.startswith(p) for c in self.private)
        ]
        written = outside(self.listed(*NEW) + self.listed(*EDITED), self.private)
        digests = {path: _digest(self.top / path) for path in written}
        own = (self.top / path for path in set(files) if ".cub" not in Path(path).parts)
        given = Furnishings(files + folders, digests, giveaways(self.repo, commit, own))
        write_atomic(self.furnishings_file, json.dumps(given))

    def furnishings(self) -> Furnishings:
        never, unless_edited, private = json.loads(read_text(self.furnishings_file))
        return Furnishings(never, unless_edited, Giveaways(*private))

    def _ignored(self) -> list[str]:
        """A folder is listed only if git ignores it as a whole."""
        return [row[3:] for row in self.listed(*IGNORED, "-unormal") if row.startswith("!!")]

    def snapshot(self, base: str, by_products: Sequence[str]) -> Snapshot:
        """The files as a commit on `base`, whatever the worker has done with git."""
        given = self.furnishings()
        forced, untracked = self._tracking_changes()
        as_given = [p for p, was in given.unless_edited.items() if _digest(self.top / p) == was]
        generated = [*given.never, *(path for path in by_products if path.endswith("/"))]
        new = outside(self._new_files(given.never), as_given)
        gone = outside([*self.listed(*DELETED), *untracked], as_given)
        wanted = outside(
            [*self.listed(*EDITED), *outside(new, generated), *forced], as_given + gone
        )
        edited = [path for path in wanted if not is_private(self.top / path, given.private)]
        shutil.copy2(self.index, index := self.index.with_name(".cub-snapshot"))
        index.with_suffix(".lock").unlink(missing_ok=True)  # after a power cut
        for how, paths in (("--force-remove", gone), ("--add", edited)):
            words = ("update-index", how, "--replace", "-z", "--stdin")
            self.from_outside(*words, index=index, stdin=nul_ended(paths))
        tree = self.from_outside("write-tree", index=index).strip()
        ignored = outside(self._ignored(), [*by_products, *given.never, *forced, *gone])
        ignored = [path for path in ignored if not _TOOLS_CACHE.search(path)]
        left_out = outside([*wanted, *outside(new, self.private)], edited + gone)
        left_out = list(dict.fromkeys(left_out + ignored))
        withheld = outside(wanted, [*edited, *new, *forced])
        return Snapshot(self.repo.commit_of(tree, base), left_out, withheld)

    def _new_files(self, never: list[str]) -> list[str]:
        """git lists a repository inside as one folder, and would commit none of its files."""
        while True:
            new, known = self.listed(*NEW), self.submodules()
            nested = [p for p in outside(new, never) if p.endswith("/") and p[:-1] not in known]
            if not nested:
                return [path.removesuffix("/") for path in new]
            for path in nested:
                remove(self.top / path / ".git")

    def _tracking_changes(self) -> tuple[list[str], list[str]]:
        """The ignored files that the worker has added by force, and those that it has untracked."""
        listing = ("ls-files", "--cached", "--ignored", "--exclude-standard")
        ours = theirs = self.listed(*listing)
        index = self.top / ".git/index"
        # The index of a repository that a scaffolder has made anew says nothing of the old one.
        if index.is_file() and (self.top / ".git/objects/info/alternates").exists():
            with suppress(CubError):
                theirs = self.listed(*listing, index=index)
        forced = [path for path in outside(theirs, ours) if os.path.lexists(self.top / path)]
        return forced, outside(ours, theirs)

    def submodule_edits(self, base: str) -> dict[str, str]:
        """A patch for each that has edits or commits of its own, which nobody else could fetch."""
        patches = {}
        for path in self.submodules():
            if (self.top / path / ".git").exists():
                before = self.repo.ask("rev-parse", "--verify", f"{base}:{path}") or "HEAD"
                self.git("-C", path, "add", "--all", config=self.no_hooks)
                patches[path] = self.git("-C", path, "diff-index", "--cached", "--binary", before)
        return {path: patch for path, patch in patches.items() if patch}
