"""The root command, and the one place that turns errors into messages and exit codes."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

import click

from cub import __version__
from cub.base.errors import CubError, MisuseError, did_you_mean, printable
from cub.cli.call import project_dir_option

INTERRUPTED = 130

# Each command is imported only when it is called: name -> module:attribute under cub.cli.
COMMANDS = {
    "init": "transfer:init",
    "import": "transfer:import_",
    "export": "transfer:export",
    "doctor": "doctor:doctor",
    "task": "task:task",
    "status": "overview:status",
    "suggest": "overview:suggest",
    "graph": "overview:graph",
    "ledger": "ledger:ledger",
    "ask": "ask:ask",
    "routes": "routes:routes",
    "briefs": "briefs:briefs",
    "agents": "agents:agents",
    "audit": "audit:audit",
    "research": "research:research",
    "gate": "gate:gate",
    "plan": "plan:plan",
    "run": "run:run",
    "hook": "hook:hook",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            advice = did_you_mean(cmd_name, list(COMMANDS))
            ctx.fail(f"No such command {cmd_name!r}.{advice or ' For plain words, use `cub ask`.'}")
        module, _, attribute = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"cub.cli.{module}"), attribute)
        return command


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="cub %(version)s")
@project_dir_option
def cub() -> None:
    """Route plain words to a task graph, briefs and specialist agents.

    \b
    cub init                        start here; it imports a backlog that it finds
    cub ask "what's blocked?"       what /cub does in Claude Code
    cub task ready                  the work that can start now
    """


def _invoke(argv: Sequence[str], reserve: int = 0) -> int:
    code = cub.main(list(argv), prog_name="cub", standalone_mode=False, obj=reserve)
    return code if isinstance(code, int) else 0


def capture(argv: Sequence[str], reserve: int = 0) -> str:
    """Run another cub command in this process and return what it prints. Errors are raised.

    `reserve` takes that many characters off the budget of its `--agent` view.
    """
    with redirect_stdout(io.StringIO()) as output:
        try:
            _invoke(argv, reserve)
        except click.ClickException as error:
            raise MisuseError(error.format_message()) from error
    return output.getvalue()


def run(argv: Sequence[str]) -> int:
    try:
        return _invoke(argv)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "cub"
        return _fail(f"{error.format_message()}\nSee `{path} --help`.", error.exit_code)
    except CubError as error:
        return _fail(str(error), error.exit_code)
    except click.Abort as error:
        return _fail("Stopped.", INTERRUPTED if error.__cause__ else 1)
    except Exception as error:
        if os.environ.get("CUB_DEBUG"):
            raise
        if isinstance(error, OSError):
            return _fail(f"{error.filename or 'System error'}: {error.strerror}.", 1)
        return _fail(f"Unexpected {error!r}. This is a bug; CUB_DEBUG=1 shows where.", 1)


def _fail(message: str, code: int) -> int:
    print(f"cub: {printable(message)}", file=sys.stderr)
    return code
