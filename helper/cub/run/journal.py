"""A run's state on disk, for recovery and the live view. A step is saved before it is taken.

Each line holds the fields that changed of a call, a task or the run. The journals lie in git's
own folder, where no clean-up reaches.
"""

import fcntl
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from cub.base.files import LockBusyError, append_line, locked, read_log, write_atomic
from cub.base.git import locate, own_folder, top_of
from cub.run.state import IN_SLOT, CallState, Options, RunState, Stage, TaskState
from cub.store.changes import Change
from cub.store.project import Project
from cub.store.records import Fields

EVENTS = "events.jsonl"
LOCK_WAIT_SECONDS = 0.5  # `is_at_work` takes the lock for an instant

State = TypeVar("State", RunState, TaskState, CallState, Options)


def _typed(kind: type[State], known: Fields, **more: Any) -> State:
    names = {each.name for each in fields(kind)}
    return kind(**{key: value for key, value in {**known, **more}.items() if key in names})


def _subject(known: Fields) -> tuple[str, str]:
    return next(((key, known[key]) for key in ("call", "task") if key in known), ("run", ""))


class Journal:
    def __init__(self, folder: Path, run: RunState | None = None) -> None:
        """Read a run, or begin one."""
        self.folder, self.name, self.stop_file = folder, folder.name, folder / "stop"
        self.written: dict[tuple[str, str], Fields] = {}
        self._lock, self._is_whole = threading.Lock(), bool(run)
        for event in read_log(folder / EVENTS):
            self.written.setdefault(_subject(event), {}).update(event)
        known = self.written.get(("run", ""), {})
        options = {key: value for key, value in known.get("options", {}).items() if value}
        self.run = run or _typed(RunState, known, options=_typed(Options, {"budget": 0} | options))
        self.tasks: dict[str, TaskState] = {}
        self.calls: dict[str, CallState] = {}
        for (kind, key), each in self.written.items():
            if kind == "call":
                self.calls[key] = _typed(CallState, {"is_open": "cost_usd" not in each} | each)
            elif kind == "task":
                stage = each["outcome"] or (
                    each["stage"] if each["stage"] in IN_SLOT else "working"
                )
                conflicts = each["conflicts"]  # the first format listed only their names
                conflicts = (
                    dict.fromkeys(conflicts, "") if isinstance(conflicts, list) else conflicts
                )
                self.tasks[key] = _typed(TaskState, each, stage=stage, conflicts=conflicts)

    def save(self, state: RunState | TaskState | CallState, event: str = "noted") -> None:
        with self._lock:
            now, at = asdict(state), time.time() if isinstance(state, CallState) else state.at
            # New tables, so that another thread can go on reading the old ones.
            if isinstance(state, CallState):
                self.calls = {**self.calls, state.call: state}
            elif isinstance(state, TaskState):
                self.tasks, now["outcome"] = {**self.tasks, state.task: state}, state.outcome
            kind, key = _subject(now)
            before = self.written.get((kind, key), {})
            new = {name: v for name, v in now.items() if name not in before or before[name] != v}
            head = {"event": event} | ({kind: key} if key else {})
            # A power cut or a full disk can leave half a line.
            start, self._is_whole = "" if self._is_whole else "\n", False
            append_line(self.folder / EVENTS, start + json.dumps({**head, **new, "at": at}))
            self.written[kind, key], self._is_whole = now, True

    def note(self, state: RunState | TaskState, event: str = "noted") -> None:
        """Save something that happens now, as opposed to a later decision about the run."""
        state.at = time.time()
        self.save(state, event)

    def move(self, task: TaskState, stage: Stage) -> None:
        task.move_to(stage)
        task.doing, task.tool = stage, None
        self.note(task, stage)

    def calls_of(self, task_id: str) -> list[CallState]:
        return [call for call in self.calls.values() if call.task == task_id]

    def with_outcome(self, outcome: Stage | None) -> list[TaskState]:
        """None gives the tasks that are in a slot."""
        return [task for task in self.tasks.values() if task.outcome == outcome]

    @property
    def held_closes(self) -> list[Change]:
        """Those that git would not take. They count as the branch's, and come with its merge."""
        return [line for task in self.tasks.values() for line in task.held_close]

    @property
    def came_to_nothing(self) -> bool:
        return bool(self.run.ended) and not self.tasks


def checksum(path: Path) -> str:
    return f"{crc32(os.fsencode(path)):08x}"


def _key_file(project: Project) -> Path:
    top = top_of(project.root)
    return own_folder(top) / "cub" / f"runs-of-{checksum(project.root.relative_to(top))}"


def runs_folder(project: Project) -> Path:
    """Each working tree has runs of its own, which it keeps when it is renamed."""
    found, key = locate(project.root), checksum(project.root)
    with suppress(OSError, ValueError):
        key = f"{int(_key_file(project).read_bytes(), 16):08x}"
    return (found[1] / "cub" if found else project.local) / "runs" / key


def mark_as_latest(project: Project, journal: Journal) -> None:
    write_atomic(_key_file(project), journal.folder.parent.name)
    write_atomic(journal.folder / "began", "")


def names(project: Project) -> list[str]:
    """The runs, by when they were last started or resumed, the latest first."""

    def began(events: Path) -> int:
        mark = events.with_name("began")
        return (mark if mark.exists() else events).stat().st_mtime_ns

    files = [path for path in runs_folder(project).glob(f"*/{EVENTS}") if _has_started(path)]
    return [path.parent.name for path in sorted(files, key=began, reverse=True)]


def _has_started(events: Path) -> bool:
    """Whether the first line is whole. A run that died before that has done nothing."""
    with open(events, "rb") as file:
        return file.readline().endswith(b"\n")


def newest_first(project: Project) -> Iterator[Journal]:
    return (Journal(runs_folder(project) / name) for name in names(project))


def latest(project: Project) -> Journal | None:
    return next(newest_first(project), None)


def latest_real(project: Project) -> Journal | None:
    """A run that stopped at its first checks must not hide the work of the one before."""
    return next((each for each in newest_first(project) if not each.came_to_nothing), None)


def to_resume(project: Project) -> Journal | None:
    """The run that `cub run resume` means without a name."""
    real = latest_real(project)
    return real if real and (real.run.stopped or not real.run.ended) else latest(project)


def unfinished(project: Project) -> Journal | None:
    """The run that is at work or was killed. Only the latest can be either."""
    journal = latest(project)
    return journal if journal and not journal.run.ended else None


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
