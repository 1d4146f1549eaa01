import os
import pty
from contextlib import suppress

import pytest


@pytest.fixture
def terminal():
    """Start cub on a terminal with a `spawn` function, type one line, and return the screen."""

    def run(spawn, *args, typed=""):
        ours, theirs = pty.openpty()
        process = spawn(*args, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        os.write(ours, f"{typed}\n".encode())
        shown = b""
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        assert process.wait() == 0, shown
        return shown.decode()

    return run
