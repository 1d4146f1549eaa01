"""The one way to run a child that may hang: in its own process group, and with a timeout."""

import math
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from cub.base.errors import CubError
from cub.base.files import MAX_INPUT_BYTES, write_atomic
from cub.base.git import environment

GRACE_SECONDS = 0.5
POLL_SECONDS = 0.01
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SHELL_CANNOT_START = (126, 127)
# In the environment of a recorded child, so that what it started can be found once it is dead.
MARK = "CUB_CHILD"

_interrupted = threading.Event()
_rosters: list[Path] = []


class Finished(NamedTuple):
    code: int | None  # None when the time ran out
    out: str
    err: str
    seconds: float


class StartError(CubError):
    """The program is missing or cannot be executed."""


class _Process(NamedTuple):
    parent: int
    group: int
    started: str  # with the pid, it tells a process from a later one that got the same number


def argv_of(command: str | Sequence[str]) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)


def which(name: str) -> str | None:
    return shutil.which(name, path=environment().get("PATH"))


def run(
    command: str | Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    stdin: str = "",
    env: Mapping[str, str | None] = {},
    on_line: Callable[[str], None] | None = None,
    silence: Callable[[], float] = lambda: math.inf,
) -> Finished:
    """Run a list of arguments, or a string through `sh`. `env` adds to cub's own environment.

    `on_line` gets the output as it comes, and `silence()` seconds without any are a timeout.
    However this ends, by a timeout or an interrupt too, the child's process group is gone.
    """
    argv, began = argv_of(command), time.monotonic()
    mark = {MARK: f"{_rosters[-1]}/{os.urandom(8).hex()}"} if _rosters else {}
    pause(0)
    # Files rather than pipes: a grandchild that keeps a pipe open would outlast the timeout.
    with (
        tempfile.TemporaryFile() as source,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        interruptible(),
    ):
        source.write(stdin.encode(errors="replace"))
        source.seek(0)
        try:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=environment({**env, **mark}, is_users_line=isinstance(command, str)),
                stdin=source,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise StartError(f"Cannot start {argv[0]}: {cause}.") from error
        code = _supervise(child, began + timeout, _Follower(out, on_line, silence))
        if mark and code is not None and code < 0:
            _end_marked(mark[MARK])
        return Finished(code, _last_part(out), _last_part(err), time.monotonic() - began)


def detach(argv: Sequence[str], *, cwd: Path, env: Mapping[str, str | None], log: Path) -> int:
    """Start a process that outlives this one and its terminal. Returns its pid."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with open(log, "ab") as output:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=environment(env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ).pid


class _Follower:
    """Reads a file's new lines while a child writes it."""

    def __init__(
        self, file: IO[bytes], on_line: Callable[[str], None] | None, silence: Callable[[], float]
    ) -> None:
        self._file, self._on_line, self._silence = file, on_line, silence
        self._offset, self._rest, self._heard = 0, b"", time.monotonic()

    def is_lively(self) -> bool:
        while self._on_line and (new := os.pread(self._file.fileno(), 2**20, self._offset)):
            self._offset, self._heard = self._offset + len(new), time.monotonic()
            *lines, self._rest = (self._rest + new).split(b"\n")
            for line in lines:
                self._on_line(line.decode(errors="replace"))
        return time.monotonic() - self._heard < self._silence()

    def finish(self) -> None:
        self.is_lively()
        if self._on_line and self._rest:
            self._on_line(self._rest.decode(errors="replace"))


def _supervise(child: subprocess.Popen[bytes], deadline: float, output: _Follower) -> int | None:
    records = [roster / str(child.pid) for roster in _rosters]
    try:
        for record in records:
            if process := _processes().get(child.pid):
                write_atomic(record, process.started, durable=False)
        while child.poll() is None and time.monotonic() < deadline and output.is_lively():
            pause(POLL_SECONDS)
        output.finish()
        return child.returncode
    finally:
        if child.poll() is None:
            _end_tree(child.pid)
        _signal_groups({child.pid}, signal.SIGKILL)
        child.wait()
        for record in records:
            record.unlink(missing_ok=True)


def _last_part(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_INPUT_BYTES))
    return file.read().decode(errors="replace")


def pause(seconds: float) -> None:
    """Sleep. An interrupt wakes every thread, though Python tells only the main one."""
    if _interrupted.wait(seconds):
        raise KeyboardInterrupt


def interrupt(*_: object) -> None:
    """Stop every thread at its next pause, and this one now."""
    if not _interrupted.is_set():
        _interrupted.set()
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C. Only the first counts, so that cleaning up finishes."""
    in_main = threading.current_thread() is threading.main_thread()
    # A signal that is ignored stays so: that is how `nohup` keeps a run alive.
    settled = (signal.SIG_IGN, interrupt)
    wanted = [number for number in STOP_SIGNALS if signal.getsignal(number) not in settled]
    before = {number: signal.signal(number, interrupt) for number in wanted if in_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if before:
            _interrupted.clear()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold an interrupt back until the block is over. Children started in it are shielded too."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def recorded_in(roster: Path) -> Iterator[None]:
    """Keep a file in this folder for each running child, for `end_recorded` after a kill -9."""
    _rosters.append(roster)
    try:
        yield
    finally:
        _rosters.remove(roster)


def end_recorded(roster: Path) -> int:
    """End the children that a dead cub left behind, and count them."""
    processes, ended = _processes(), 0
    for record in roster.glob("[0-9]*"):
        process = processes.get(int(record.name)) if record.name.isdigit() else None
        if process and process.started == record.read_text(errors="replace"):
            _end_tree(int(record.name))
            ended += 1
        record.unlink()
    return ended + _end_marked(f"{roster}/")


def _end_marked(mark: str) -> int:
    """End the orphans of a killed child, and a child too young to have a record."""
    wanted = os.fsencode(f"{MARK}={mark}")
    orphans = [pid for pid, variables in _environments() if wanted in variables]
    for pid in orphans:
        _end_tree(pid)
    return len(orphans)


def _environments() -> Iterator[tuple[int, bytes]]:
    if os.path.exists("/proc/self/stat"):
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                yield int(path.name), (path / "environ").read_bytes()
    else:  # macOS, where -E adds the environment to the command
        table = subprocess.run(["/bin/ps", "-AEww", "-opid=", "-ocommand="], capture_output=True)
        yield from (
            (int(row[1]), row[2]) for row in re.finditer(rb"(?m)^ *(\d+) (.*)", table.stdout)
        )


def _end_tree(leader: int) -> None:
    """End a group and those that its members started: Claude Code gives each shell its own."""
    processes, family = _processes(), {leader}
    while more := {p for p, it in processes.items() if family & {it.parent, it.group}} - family:
        family |= more
    groups = {leader} | {processes[pid].group for pid in family if pid in processes}
    for number in (signal.SIGTERM, signal.SIGKILL):
        _signal_groups(groups, number)
        deadline = time.monotonic() + GRACE_SECONDS
        while family & _processes().keys() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def _signal_groups(groups: set[int], number: int) -> None:
    for group in groups - {os.getpgrp()}:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def _processes() -> dict[int, _Process]:
    """Every live process. Slim Linux images have no `ps`, and macOS has no /proc."""
    return _from_proc() if os.path.exists("/proc/self/stat") else _from_ps()


def _from_proc() -> dict[int, _Process]:
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError):
            line = Path("/proc", pid, "stat").read_text(errors="replace")
            state, parent, group, *rest = line.rpartition(")")[2].split()
            if state != "Z":
                found[int(pid)] = _Process(int(parent), int(group), started=rest[16])
    return found


def _from_ps() -> dict[int, _Process]:
    columns = [f"-o{name}=" for name in ("pid", "state", "ppid", "pgid", "lstart")]
    table = subprocess.check_output(["/bin/ps", "-A", *columns], text=True, env={"TZ": "UTC"})
    return {
        int(pid): _Process(int(parent), int(group), started.strip())
        for pid, state, parent, group, started in (r.split(None, 4) for r in table.splitlines())
        if not state.startswith("Z")
    }
