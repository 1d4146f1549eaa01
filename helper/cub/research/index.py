"""The index on disk, which the worktrees of a clone share.

A file is stored under a digest of its path and text, so an entry is never out of date, whoever
wrote it. A search puts the files that no segment has into a new one, and none is ever changed.
Each worktree keeps its own files' stamps, to know their digests without reading them.
"""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from cub import __version__
from cub.base.errors import notify
from cub.base.files import read_cache, read_cache_bytes, write_cache, write_cache_bytes
from cub.base.git import locate
from cub.research.corpus import Corpus
from cub.research.segment import FileText, Segment, pack
from cub.research.sources import read_source, searchable
from cub.store.project import Place, Project

FORMAT = 5  # raise it when a segment is made differently
MAX_SEGMENTS = 16
SETTLING_SECONDS = 2  # a file's times can be this coarse, and then hide a second change
SLOW_FILE_COUNT = 2000

Counts = dict[str, dict[str, int]]  # by term, and then by path
Holders = dict[str, set[str]]  # the paths that have each term

_loading = threading.Lock()  # a run's slots start together, and each would parse every file


class CodeIndex:
    """Every searchable file as it is now, by its path from the root."""

    def __init__(self, segments: Collection[Segment], paths: dict[str, str]) -> None:
        """`paths` has each file's path under its digest."""
        self.files: Corpus = {}
        self._parts: list[tuple[Segment, dict[str, str]]] = []
        for segment in segments:
            own = {}  # two processes may have indexed the same file, which must count once
            for digest, file in segment.files.items():
                if file and digest in paths and (path := paths[digest]) not in self.files:
                    self.files[path], own[digest] = file, path
            if own:
                self._parts.append((segment, own))

    def mentions(self, terms: Collection[str]) -> tuple[Counts, Holders]:
        """How often each file holds each term, and the files that define a name with it."""
        counts: Counts = {term: defaultdict(int) for term in terms}
        definers: Holders = defaultdict(set)
        for segment, paths in self._parts:
            for term, identifier, digest, count in segment.mentions(terms):
                if path := paths.get(digest):
                    counts[term][path] += count
                    if f" {identifier} " in self.files[path].definitions:
                        definers[term].add(path)
        return counts, definers


def load_index(place: Place) -> CodeIndex:
    settled = time.time() - SETTLING_SECONDS
    stamps = {
        # The change time also moves when a tool puts the old modification time back.
        path: f"{s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" if s.st_ctime < settled else ""
        for path, s in searchable(place.root.resolve(), place.settings).items()
    }
    with _loading:
        return _Cache(place).refreshed(stamps)


class _Cache:
    def __init__(self, place: Place) -> None:
        self.root, folder = place.root.resolve(), place.cache / "research"
        origin = (place.copy_of or place.root).resolve()
        top, git_folder = locate(origin) or (origin, None)
        inside = origin.relative_to(top)  # one repository can hold several projects
        clone = _digest(git_folder or top, inside)
        self.key = [FORMAT, __version__, clone]
        own = folder if isinstance(place, Project) else folder / _digest(self.root)
        self.stamps_file = own / "stamps"
        self.stores = [folder / clone]  # all are read, and the first is written
        if git_folder and isinstance(place, Project):
            is_open = os.access(git_folder, os.W_OK)  # Claude Code's sandbox may close it
            self.stores.insert(0 if is_open else 1, git_folder / "cub/research" / _digest(inside))

    def refreshed(self, stamps: dict[str, str]) -> CodeIndex:
        """A file is read if its stamp is new, and parsed if its text is."""
        # A name that starts with a dot is that of a segment which is still being written.
        stored = [file for store in self.stores for file in sorted(store.glob("[!.]*"))]
        segments = {f: Segment(data) for f in stored if (data := read_cache_bytes(f, self.key))}
        if len(stamps) > SLOW_FILE_COUNT and not segments:
            notify(f"indexing {len(stamps)} files. Later searches are fast.")
        indexed = {digest for segment in segments.values() for digest in segment.files}
        before, now = read_cache(self.stamps_file, self.key) or {}, {}

        def new_sources() -> Iterator[FileText]:
            """It fills `now` on the way, so that no text is read twice or held for long."""
            for path, stamp in stamps.items():
                old_stamp, digest = before.get(path, ("", ""))
                if not (stamp and stamp == old_stamp and digest in indexed):
                    text = read_source(self.root, path)
                    digest = _digest(path, text is None, text)
                    if digest not in indexed:
                        yield digest, path, text
                now[path] = [stamp, digest]

        packed = pack(new_sources())
        if now != before:
            write_cache(self.stamps_file, self.key, now)
        paths = {digest: path for path, (_, digest) in now.items()}
        if (new := Segment(packed)).files:
            _make_room(stored, segments, paths)
            file = self.stores[0] / _digest(*new.files)
            write_cache_bytes(file, self.key, packed)
            segments[file] = new
        return CodeIndex(segments.values(), paths)


def _make_room(stored: list[Path], segments: dict[Path, Segment], in_use: Collection[str]) -> None:
    """Drop what is damaged or another version's, and the less useful half of too many.

    The next search parses what it then misses, which also joins many small segments into one.
    """

    def worth(file: Path) -> int:
        return sum(1 if digest in in_use else -1 for digest in segments[file].files)

    kept = list(segments)
    if len(kept) >= MAX_SEGMENTS:
        kept = sorted(kept, key=worth, reverse=True)[: MAX_SEGMENTS // 2]
    for file in set(stored).difference(kept):
        with suppress(OSError):
            file.unlink()


def _digest(*parts: object) -> str:
    return sha256("\0".join(map(str, parts)).encode(errors="surrogatepass")).hexdigest()[:16]
