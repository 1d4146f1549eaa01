"""The index on disk, which the worktrees of a clone share.

A file is stored under a digest of its path and text, so an entry is never out of date, whoever
wrote it. Each worktree keeps its own files' stamps, to know their digests without reading them.
"""

import os
import threading
import time
from hashlib import sha256
from typing import Any
from zlib import crc32

from cub import __version__
from cub.base.errors import notify
from cub.base.files import read_cache, write_cache
from cub.base.git import locate
from cub.research.corpus import Corpus, IndexedFile, parse
from cub.research.sources import read_source, searchable
from cub.store.project import Place, Project

FORMAT = 4  # raise it when an IndexedFile is made differently
SHARDS = 32  # cache files, so that a change rewrites only a small one
SPARE_VERSIONS = 16  # in a shard, for other worktrees and branches
SETTLING_SECONDS = 2  # a file's times can be this coarse, and then hide a second change
SLOW_FILE_COUNT = 2000

_loading = threading.Lock()  # a run's slots start together, and each would parse every file


def load_index(place: Place) -> Corpus:
    """Every searchable file as it is now, by its path from the root."""
    cache, settled = _Cache(place), time.time() - SETTLING_SECONDS
    files = searchable(cache.root, place.settings)
    shards: list[dict[str, str]] = [{} for _ in range(SHARDS)]
    for path, status in files.items():
        # The change time also moves when a tool puts the old modification time back.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        shards[crc32(os.fsencode(path)) % SHARDS][path] = stamp if status.st_ctime < settled else ""
    with _loading:
        if len(files) > SLOW_FILE_COUNT and not any(map(os.path.exists, cache.stores)):
            notify(f"indexing {len(files)} files. Later searches are fast.")
        parts = [cache.refreshed(str(number), stamps) for number, stamps in enumerate(shards)]
    return {path: IndexedFile(*fields) for part in parts for path, fields in part.items() if fields}


class _Cache:
    def __init__(self, place: Place) -> None:
        self.root, folder = place.root.resolve(), place.cache / "research"
        origin = (place.copy_of or place.root).resolve()
        top, git_folder = locate(origin) or (origin, None)
        inside = origin.relative_to(top)  # one repository can hold several projects
        clone = _digest(git_folder or top, inside)
        self.key = [FORMAT, __version__, clone]
        self.stamps = folder if isinstance(place, Project) else folder / _digest(self.root)
        self.stores = [folder / clone]  # all are read, and the first is written
        if git_folder and isinstance(place, Project):
            is_open = os.access(git_folder, os.W_OK)  # Claude Code's sandbox may close it
            self.stores.insert(0 if is_open else 1, git_folder / "cub/research" / _digest(inside))

    def refreshed(self, shard: str, stamps: dict[str, str]) -> dict[str, Any]:
        """The fields of each file. It is read if its stamp is new, and parsed if its text is."""
        before = read_cache(self.stamps / shard, self.key) or {}
        parsed: dict[str, Any] = {}
        for store in self.stores:
            parsed |= read_cache(store / shard, self.key) or {}
        now, stored = {}, len(parsed)
        for path, stamp in stamps.items():
            old_stamp, digest = before.get(path, ("", ""))
            if not (stamp and stamp == old_stamp and digest in parsed):
                text = read_source(self.root, path)
                digest = _digest(path, text is None, text)
                if digest not in parsed:
                    parsed[digest] = None if text is None else parse(path, text)
            now[path] = [stamp, digest]
        if now != before:
            write_cache(self.stamps / shard, self.key, now)
        if len(parsed) > stored:
            used = {digest: parsed[digest] for _, digest in now.values()}
            spare = [entry for entry in parsed.items() if entry[0] not in used][-SPARE_VERSIONS:]
            write_cache(self.stores[0] / shard, self.key, dict(spare) | used)
        return {path: parsed[digest] for path, (_, digest) in now.items()}


def _digest(*parts: object) -> str:
    return sha256("\0".join(map(str, parts)).encode(errors="surrogatepass")).hexdigest()[:16]
