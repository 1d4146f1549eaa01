"""An end to work whose length a user's pattern decides."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATTERN_SECONDS = 2  # for one file


@contextmanager
def cpu_limit(seconds: float, error: Exception) -> Iterator[None]:
    """Only a signal can stop a regular expression, and only the main thread gets one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(*_: object) -> None:
        raise error

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
