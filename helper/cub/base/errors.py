"""The errors that cub expects, and its warnings. Code raises them, and a front end shows them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

_listeners: list[Callable[[str], None]] = []


class CubError(Exception):
    """A failure. Its message gives the cause and the way out, in a line or two."""

    exit_code = 1


class MisuseError(CubError):
    """The command was called in a way that can never work."""

    exit_code = 2


class StoppedError(CubError):
    """The user interrupted the command."""

    exit_code = 130


def notify(message: str) -> None:
    """Say something beside the result, through the front end."""
    if _listeners:
        _listeners[-1](message)


def warn(message: str) -> None:
    notify(f"warning: {message}")


@contextmanager
def notices_to(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
