"""A run's event file. Each step is written before it is taken, and all else is read from it.

An event's fields are laid over those of its call, or else its task, or else the run.
docs/run.md lists the events. They lie in git's own folder, where no clean-up reaches.
"""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from zlib import crc32

from cub.base.errors import CubError
from cub.base.files import LockBusyError, append_json, locked, read_log
from cub.base.git import locate
from cub.store.project import Project
from cub.store.records import Fields

CLAIMANT = "cub-run"
EVENTS = "events.jsonl"
LOCK_WAIT_SECONDS = 0.5  # `is_at_work` takes the lock for an instant


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.name
        self.stop_file = folder / "stop"
        self.run: Fields = {}
        self.tasks: dict[str, Fields] = {}
        self.calls: dict[str, Fields] = {}
        self._lock = threading.Lock()
        for event in read_log(folder / EVENTS):
            self._fold(event)

    def write(self, event: str, **fields: Any) -> None:
        record = {"event": event, "at": round(time.time(), 3), **fields}
        with self._lock:
            append_json(self.folder / EVENTS, record)
            self._fold(record)

    def _fold(self, event: Fields) -> None:
        # New tables, so that another thread can go on reading the old ones.
        if "call" in event:
            self.calls = self.calls | {event["call"]: self.calls.get(event["call"], {}) | event}
        elif "task" in event:
            self.tasks = self.tasks | {event["task"]: self.tasks.get(event["task"], {}) | event}
        else:
            self.run = self.run | event

    def calls_of(self, task_id: str) -> list[Fields]:
        return [call for call in self.calls.values() if call["task"] == task_id]

    def with_outcome(self, outcome: str | None) -> list[Fields]:
        """None gives the tasks that are in a slot."""
        return [task for task in self.tasks.values() if task["outcome"] == outcome]


def checkout_key(project: Project) -> str:
    return f"{crc32(os.fsencode(project.root)):08x}"


def runs_folder(project: Project) -> Path:
    """Each working tree has runs of its own."""
    found = locate(project.root)
    return (found[1] / "cub" if found else project.local) / "runs" / checkout_key(project)


def names(project: Project) -> list[str]:
    """The runs, by when they last wrote, the latest first."""
    files = [path for path in runs_folder(project).glob(f"*/{EVENTS}") if path.stat().st_size]
    return [path.parent.name for path in sorted(files, key=lambda path: -path.stat().st_mtime_ns)]


def newest_first(project: Project) -> Iterator[Journal]:
    return (Journal(runs_folder(project) / name) for name in names(project))


def latest(project: Project) -> Journal | None:
    return next(newest_first(project), None)


def came_to_nothing(journal: Journal) -> bool:
    return bool(journal.run["ended"]) and not journal.tasks


def latest_real(project: Project) -> Journal | None:
    """A run that stopped at its first checks must not hide the work of the one before."""
    return next((each for each in newest_first(project) if not came_to_nothing(each)), None)


def to_resume(project: Project) -> Journal | None:
    """The run that `cub run resume` means without a name."""
    real = latest_real(project)
    return real if real and (real.run["stopped"] or not real.run["ended"]) else latest(project)


def unfinished(project: Project) -> Journal | None:
    """The run that is at work or was killed. Only the latest can be either."""
    journal = latest(project)
    return journal if journal and not journal.run.get("ended") else None


def refuse_if_in_checkout(project: Project) -> None:
    """Until such a run ends, its change files lie uncommitted among the user's."""
    if (journal := unfinished(project)) and not journal.run["options"]["jobs"]:
        raise CubError(
            "A run is using this checkout's change files. Wait for it, or use `cub run stop`."
        )


def roster(project: Project) -> Path:
    return project.local / "workers"


@contextmanager
def exclusive(project: Project) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(runs_folder(project) / "lock", LOCK_WAIT_SECONDS))
        except LockBusyError as error:
            raise LockBusyError(
                "Another `cub run` is at work in this working tree. "
                "`cub run status` shows it, and `cub run stop` stops it."
            ) from error
        yield


def is_at_work(project: Project) -> bool:
    """This writes nothing, so it works in a sandbox too."""
    try:
        with open(runs_folder(project) / "lock", "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
