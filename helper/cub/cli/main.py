"""A command line in, one printed result and an exit code out."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from cub.base.commands import split_command
from cub.base.errors import CubError, StoppedError, notices_to
from cub.base.text import printable
from cub.cli.terminal import Terminal
from cub.ops.context import ANYTHING, Context
from cub.ops.door import perform
from cub.ops.parser import parse

# The other front ends are started through this one: the word, and the module with its `main`.
FRONT_ENDS = {"hook": "cub.hooks.events", "mcp": "cub.mcp.server", "board": "cub.board.main"}


def run(argv: Sequence[str]) -> int:
    try:
        with notices_to(_say):
            _run(list(argv))
    except CubError as error:
        return _fail(str(error), error.exit_code)
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except (KeyboardInterrupt, click.Abort) as error:  # Click aborts at the end of input too
        is_eof = isinstance(error.__context__, EOFError)
        print(file=sys.stderr, end="\n" if sys.stderr.isatty() else "")  # leave the ^C behind
        return _fail("Stopped.", 1 if is_eof else StoppedError.exit_code)
    except BrokenPipeError:  # the reader left, as `| head` does
        return 1
    except Exception as error:
        if os.environ.get("CUB_DEBUG"):
            raise
        if isinstance(error, OSError):
            return _fail(f"{error.filename or 'System error'}: {error.strerror}.", 1)
        return _fail(f"Unexpected {error!r}. This is a bug; CUB_DEBUG=1 shows where.", 1)
    return 0


def _run(argv: list[str]) -> None:
    command, words = split_command(argv)
    if not command and words and words[0] in FRONT_ENDS:
        del argv[-len(words)]
        import_module(FRONT_ENDS[words[0]]).main(argv, f"cub {words[0]}", standalone_mode=False)
        return
    call = parse(argv)
    terminal = Terminal(call.view)
    result = perform(Context(None, terminal, ANYTHING), call)
    terminal.print(result)
    if result.failure:
        raise result.failure


def _say(message: str) -> None:
    print(f"cub: {printable(message)}", file=sys.stderr)


def _fail(message: str, code: int) -> int:
    if message:
        _say(message)
    return code
