"""The index on disk, which the worktrees of a clone share.

A file is stored under a digest of its path and text, so an entry is never out of date, whoever
wrote it. Each worktree keeps its own files' stamps, to know their digests without reading them.
"""

import os
import threading
import time
from hashlib import sha256
from pathlib import Path

from cub import __version__
from cub.base.errors import notify
from cub.base.files import read_cache, write_cache
from cub.base.git import locate
from cub.research.corpus import Corpus, IndexedFile, Vocabulary, parse
from cub.research.sources import read_source, searchable
from cub.store.project import Place, Project

FORMAT = 4  # raise it when an IndexedFile is made differently
SETTLING_SECONDS = 2  # a file's times can be this coarse, and then hide a second change
FILES_PER_PARSE = 500  # writing this many to the index takes longer than parsing one again
SPARE_VERSIONS = 500  # an index of twice the files and this many more is begun anew
SLOW_FILE_COUNT = 2000

_loading = threading.Lock()  # a run's slots start together, and each would parse every file


def load_index(place: Place) -> tuple[Corpus, Vocabulary]:
    """Every searchable file as it is now, by its path from the root."""
    root, settled = place.root.resolve(), time.time() - SETTLING_SECONDS
    # The change time also moves when a tool puts the old modification time back.
    stamps = {
        path: f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" * (stat.st_ctime < settled)
        for path, stat in searchable(root, place.settings).items()
    }
    with _loading:
        return _refreshed(place, root, stamps)


def _refreshed(place: Place, root: Path, stamps: dict[str, str]) -> tuple[Corpus, Vocabulary]:
    """A file is read if its stamp is new or missing, and parsed if its text is new."""
    clone, copies = _copies(place, root)
    key, stamp_file = [FORMAT, __version__, clone], place.cache / "research" / _digest(str(root))
    names, parsed = next(filter(None, (read_cache(copy, key) for copy in copies)), ([], {}))
    if len(parsed) > 2 * len(stamps) + SPARE_VERSIONS:
        names, parsed = [], {}
    if not parsed and len(stamps) > SLOW_FILE_COUNT:
        notify(f"indexing {len(stamps)} files. Later searches are fast.")
    vocabulary, stored = Vocabulary(names), len(parsed)
    before, seen = read_cache(stamp_file, key) or {}, {}
    for path, stamp in stamps.items():
        old_stamp, digest = before.get(path, ("", ""))
        if not (stamp and stamp == old_stamp and digest in parsed):
            text = read_source(root, path)
            digest = _digest(repr((path, text is None)) + (text or ""))
            if digest not in parsed:
                parsed[digest] = None if text is None else parse(path, text, vocabulary)
        seen[path] = [stamp, digest]
    if seen != before:
        write_cache(stamp_file, key, seen)
    if len(parsed) - stored > len(stamps) // FILES_PER_PARSE:
        write_cache(copies[0], key, [vocabulary.names, parsed])
    fields = {path: parsed[digest] for path, (_, digest) in seen.items()}
    return {path: IndexedFile(*fields[path]) for path in fields if fields[path]}, vocabulary


def _copies(place: Place, root: Path) -> tuple[str, list[Path]]:
    """What all the worktrees call this folder, and where its index may be. The first is written."""
    top, git_folder = locate(root) or (root, None)
    inside = root.relative_to(top)  # one repository can hold several projects
    clone = _digest(str((git_folder or root) / inside))
    own = place.cache / "research" / f"{clone}.index"
    if not (git_folder and isinstance(place, Project)):
        return clone, [own]
    shared = git_folder / "cub" / "research" / f"{_digest(str(inside))}.index"
    # Claude Code's sandbox may close git's folder to writing.
    return clone, [shared, own] if os.access(git_folder, os.W_OK) else [own, shared]


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
