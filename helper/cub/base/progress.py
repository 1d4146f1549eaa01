"""Saying what is going on: plain lines and, on a terminal, one live line below them."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from cub.base.text import one_line, printable

TICK_SECONDS = 0.5
ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, stream: TextIO, cost: Callable[[], str] | None = None) -> None:
        self.stream, self._cost = stream, cost
        self._live = stream.isatty()
        self._steps: list[str] = []
        self._began = time.monotonic()

    def say(self, text: str) -> None:
        self._write(f"{ERASE_LINE if self._live else ''}{one_line(text)}\n")

    @contextmanager
    def step(self, subject: str, doer: str) -> Iterator[None]:
        """Show who is at work, for as long as the block lasts."""
        label, over = f"{subject}: {doer}", threading.Event()
        ticker = threading.Thread(target=self._tick, args=(over,), daemon=True)
        self._steps.append(printable(label))
        if self._live:
            ticker.start()
        else:
            self.say(f"{label} ({self._figures()})")
        try:
            yield
        finally:
            over.set()
            if self._live:
                ticker.join()
            self._steps.remove(printable(label))

    def _figures(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        return f"{minutes}:{seconds:02}" + (f", {self._cost()}" if self._cost else "")

    def _tick(self, over: threading.Event) -> None:
        while True:
            line = f"{', '.join(self._steps)} ({self._figures()})"
            self._write(ERASE_LINE + line[: shutil.get_terminal_size().columns - 1])
            if over.wait(TICK_SECONDS):
                return self._write(ERASE_LINE)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed terminal or pipe must not stop the cleaning up
            self.stream.write(text)
            self.stream.flush()
