"""The process that `Shared.nudge` starts. It exchanges for as long as that is wanted."""

import sys
import time
from contextlib import suppress
from pathlib import Path

from cub.base.errors import CubError
from cub.base.files import locked
from cub.sharing.exchange import exchange
from cub.store.project import Project
from cub.store.shared import Shared

MOST_REST_SECONDS = 8


def main(root: str) -> None:
    shared, rest = Shared(Project(Path(root))), 1.0
    while shared.wanted.exists():
        with locked(shared.background_lock, wait=0):
            shared.wanted.unlink(missing_ok=True)
            lost = 0
            with suppress(CubError):  # reads tell of it
                lost = exchange(shared.project)
            time.sleep(rest + min(lost, 3) * MOST_REST_SECONDS)  # others are busy too
        # Edits that keep coming go out in fewer, larger pushes, as hosts limit those.
        rest = min(2 * rest, MOST_REST_SECONDS)


if __name__ == "__main__":
    with suppress(CubError):  # another one has taken over
        main(sys.argv[1])
