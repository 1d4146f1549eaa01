"""Reading files as people save them, and writing files so that a crash loses nothing."""

import fcntl
import io
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import click

from cub.base import host_sandbox
from cub.base.errors import CubError

MAX_INPUT_BYTES = 256 * 2**20
MAX_LOG_BYTES = 2**20
MAX_NESTING = 100
LOCK_WAIT_SECONDS = 120.0
LOCK_POLL_SECONDS = 0.01
TEMP_SUFFIX = ".tmp"


def read_text(path: Path | str, limit: int = MAX_INPUT_BYTES, errors: str = "strict") -> str:
    """A user's file, where `-` is standard input."""
    try:
        with click.open_file(path, "rb") as file:
            data = file.read(limit + 1)
        if len(data) > limit:
            raise CubError(f"{path} is over the limit of {limit / 2**20:g} MB. Use a smaller file.")
        return decode(data, errors)
    except OSError as error:
        raise CubError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CubError(f"{path}:{line}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from error


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, 16 or 32, with or without a byte order mark. Line ends become LF."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """JSON from a user's file. An error names the file and the line."""
    too_deep = f"{name}:{first_line}: nested more than {MAX_NESTING} levels deep."
    try:
        value = json.loads(text, parse_constant=lambda _: None, parse_float=_finite)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise CubError(f"{name}:{line}: not valid JSON ({error.msg}).") from error
    except ValueError as error:
        raise CubError(f"{name}:{first_line}: a number is too large.") from error
    except RecursionError as error:
        raise CubError(too_deep) from error
    if text.count("{") + text.count("[") > MAX_NESTING and _nests_too_deep(value):
        raise CubError(too_deep)
    return value


def _finite(text: str) -> float:
    number = float(text)
    if abs(number) == float("inf"):  # it could not be written back as JSON
        raise ValueError(text)
    return number


def _nests_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        groups = [
            v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list)
        ]
        level = [inner for group in groups for inner in group]
    return bool(groups)


def json_lines(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """The number and value of each line that is not blank."""
    # str.splitlines would also split at U+2028, which JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip().removeprefix("\ufeff"):
            yield number, parse_json(line, name, number)


def write_atomic(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Write aside, then rename: a reader sees the old file or the new one, never a part."""
    temp = path.with_name(f".{path.name}.{os.urandom(4).hex()}{TEMP_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(temp, "xb") as file:
            with suppress(OSError):  # a private file stays private
                os.fchmod(file.fileno(), path.stat().st_mode & 0o777)
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                sync(file.fileno())
        os.replace(temp, path)
    except OSError as error:
        with suppress(OSError):
            temp.unlink()
        raise CubError(
            f"Cannot write {path}: {host_sandbox.cause(error)} It was not changed."
        ) from error


def sync(descriptor: int) -> None:
    """On macOS, `fsync` leaves the drive free to reorder writes. Not every volume can do better."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined, unused-ignore]
    except (AttributeError, OSError):
        os.fsync(descriptor)


def append_line(path: Path, line: str) -> None:
    """One write in append mode keeps parallel writers' lines whole."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW  # a clone could bring a link
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, flags, 0o666), "ab") as file:
            file.write(line.encode(errors="replace") + b"\n")
    except OSError as error:
        raise CubError(f"Cannot write {path}: {host_sandbox.cause(error)}") from error


def append_json(path: Path, record: object) -> None:
    append_line(path, json.dumps(record))


def read_log(path: Path) -> list[dict[str, Any]]:
    """The intact records of a log, oldest first. A missing log is empty."""
    try:
        lines = path.read_bytes().splitlines()
    except OSError:
        return []
    records = []
    for line in lines:
        with suppress(ValueError, RecursionError):
            records.append(json.loads(line))
    return [record for record in records if isinstance(record, dict)]


class Log(NamedTuple):
    """A log that stays small: it makes way for a new one, and one older file is kept."""

    path: Path
    older: Path

    def add(self, line: str) -> None:
        """Losing a line is no error: a read-only project still gets its answer."""
        with suppress(CubError, OSError):
            append_line(self.path, line)
            if self.path.stat().st_size > MAX_LOG_BYTES:
                self.roll_over()

    def roll_over(self) -> None:
        # A rename and never a rewrite: a hook that has the log open appends to the older file.
        os.replace(self.path, self.older)

    def records(self) -> list[dict[str, Any]]:
        return read_log(self.older) + read_log(self.path)

    def lines(self) -> list[str]:
        texts = (
            path.read_text("utf-8", "replace") for path in (self.older, self.path) if path.is_file()
        )
        return "".join(texts).strip().splitlines()

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)
        self.older.unlink(missing_ok=True)


def read_cache(path: Path, key: object) -> Any:
    """What `write_cache` stored under this key, or None when it is absent, stale or damaged."""
    body = read_cache_bytes(path, key)
    return json.loads(body) if body else None


def read_cache_bytes(path: Path, key: object) -> bytes:
    # Without a buffer, the body is not copied once more.
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        if file.read(len(head := _cache_head(key))) == head:
            checksum, body = file.read(len(_checksum(b""))), file.readall()
            return body if checksum == _checksum(body) else b""
    return b""


def write_cache(path: Path, key: object, value: object) -> None:
    """Store JSON that can be rebuilt."""
    write_cache_bytes(path, key, json.dumps(value, separators=(",", ":")).encode())


def write_cache_bytes(path: Path, key: object, body: bytes) -> None:
    """A read-only or full disk only costs the speed-up."""
    with suppress(CubError):
        write_atomic(path, b"".join([_cache_head(key), _checksum(body), body]), durable=False)


def _cache_head(key: object) -> bytes:
    return json.dumps(key).encode()


def _checksum(body: bytes) -> bytes:
    return b" %08x\n" % crc32(body)


@contextmanager
def locked(path: Path, wait: float = LOCK_WAIT_SECONDS) -> Iterator[None]:
    """Hold an exclusive lock. The kernel frees it when its holder dies, even by kill -9."""
    try:
        descriptor = _open_lock(path)
    except OSError as error:
        raise CubError(f"Cannot lock {path}: {host_sandbox.cause(error)}") from error
    try:
        deadline = time.monotonic() + wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise LockBusyError(f"Another cub process holds {path}. Try again when it ends.")
            time.sleep(LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


def _open_lock(path: Path) -> int:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except OSError as error:
        if not host_sandbox.denied(error):
            raise
    # Locking needs no right to write. Until someone outside makes the file, its folder serves.
    return os.open(next(place for place in (path, *path.parents) if place.exists()), os.O_RDONLY)


class LockBusyError(CubError):
    """The wait for a lock ran out."""


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
