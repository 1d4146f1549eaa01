"""Reading files as people save them, and writing files so that a crash loses nothing."""

import codecs
import fcntl
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

from cub.base.errors import CubError

MAX_INPUT_BYTES = 256 * 2**20
MAX_NESTING = 100
LOCK_WAIT_SECONDS = 120.0
LOCK_POLL_SECONDS = 0.01
TEMP_SUFFIX = ".tmp"

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path | str, limit: int = MAX_INPUT_BYTES) -> str:
    """A user's file (`-` is standard input) in UTF-8 or UTF-16, with line ends made LF."""
    try:
        if str(path) == "-":
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with open(path, "rb") as file:
                oversized = os.fstat(file.fileno()).st_size > limit
                data = b"" if oversized else file.read(limit + 1)
            if oversized:
                _too_large(path, limit)
    except OSError as error:
        raise CubError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limit:
        _too_large(path, limit)
    return decode(data, str(path))


def _too_large(path: Path | str, limit: int) -> NoReturn:
    raise CubError(f"{path} is over the limit of {limit / 2**20:g} MB. Use a smaller file.")


def decode(data: bytes, name: str) -> str:
    encoding = next((e for mark, e in _BYTE_ORDER_MARKS if data.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and data[:4].count(0) == 2:  # UTF-16 saved without its mark
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CubError(f"{name}:{line}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temp, path)
    except OSError as error:
        with suppress(OSError):
            temp.unlink()
        raise CubError(f"Cannot write {path}: {error.strerror}. It was not changed.") from error


def append_json(path: Path, record: object) -> None:
    """Add a line to a log. One write in append mode keeps parallel writers' lines whole."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab", buffering=0) as file:
            file.write(json.dumps(record).encode() + b"\n")
    except OSError as error:
        raise CubError(f"Cannot write {path}: {error.strerror}.") from error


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


def read_cache(path: Path, key: object) -> Any:
    """What `write_cache` stored under this key, or None when it is absent, stale or damaged."""
    try:
        head, _, body = path.read_bytes().partition(b"\n")
        return json.loads(body) if head == _cache_head(key, body) else None
    except (OSError, ValueError):
        return None


def write_cache(path: Path, key: object, value: object) -> None:
    """Store JSON that can be rebuilt. A read-only or full disk only costs the speed-up."""
    body = json.dumps(value, separators=(",", ":")).encode()
    with suppress(CubError):
        write_atomic(path, _cache_head(key, body) + b"\n" + body, durable=False)


def _cache_head(key: object, body: bytes) -> bytes:
    from zlib import crc32

    return json.dumps([key, crc32(body)]).encode()


@contextmanager
def locked(path: Path, wait: float = LOCK_WAIT_SECONDS) -> Iterator[None]:
    """Hold an exclusive lock. The kernel frees it when its holder dies, even by kill -9."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise CubError(f"Cannot lock {path}: {error.strerror}.") from error
    try:
        deadline = time.monotonic() + wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise LockBusyError(f"Another cub process holds {path}. Try again when it ends.")
            time.sleep(LOCK_POLL_SECONDS)
        yield
    finally:
        os.close(descriptor)


class LockBusyError(CubError):
    """The wait for a lock ran out."""


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
