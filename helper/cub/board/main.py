"""`cub board`. Textual is an extra, so it is imported only once it is known to be there."""

import sys
from pathlib import Path

from cub.base.errors import CubError, MisuseError
from cub.ops.context import Call, Context
from cub.ops.door import perform
from cub.ops.lasting import lasting


@lasting("board", "textual")
def main(folder: Path | None) -> None:
    """Show the backlog and a run, live. Keys find, create, assign, claim and close tasks."""
    perform(Context(folder), Call("pulse"))  # outside a project, this says how to start one
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise MisuseError("The board needs a terminal. `cub status` prints an overview.")
    from cub.board.app import Board

    board = Board(folder)
    board.run(mouse=False)  # the terminal keeps it, for copying an id
    if board.return_code:
        raise CubError("The board failed. This is a bug.")
