"""`cub routes`: what cub has learned from use."""

import click

from cub.base.errors import CubError
from cub.cli.call import Call, project_dir_option, reports
from cub.cli.model_stats import stats
from cub.route.learned import phrases, usage
from cub.route.learned.table import read_table, table_file


@click.group()
@project_dir_option
def routes() -> None:
    """Show, compile or clear the commands and phrases that cub has learned."""


routes.add_command(stats, "stats")


@routes.command()
@reports
def show(call: Call) -> None:
    """List the most used commands, and the phrases that cub is learning.

    \b
    cub routes show
    """
    trusted = phrases.learned(call.project)
    result = {
        "routes": [row._asdict() for row in read_table(table_file(call.project))],
        "phrases": [p._asdict() | {"learned": p in trusted} for p in phrases.seen(call.project)],
    }
    call.show("routes_show", result, options=call.settings["learning"])


@routes.command("compile")
@click.option(
    "--min-count",
    "--min-frequency",
    type=click.IntRange(min=1),
    metavar="N",
    help="Uses that a command needs to be listed (3 by default).",
)
@click.option(
    "--max-entries",
    type=click.IntRange(min=1),
    metavar="N",
    help="Read this many of the log's newest entries (1000 by default).",
)
@reports
def compile_(call: Call, min_count: int | None, max_entries: int | None) -> None:
    """Merge the log of commands into .cub/learned-routes.md, and refresh its counts.

    \b
    cub routes compile --min-count 2
    """
    project, options = call.project, call.settings["learning"]
    min_count = min_count or options["min_count"]
    max_entries = max_entries or options["max_entries"]
    rows, entries = usage.compile_routes(project, min_count, max_entries, refresh=True)
    result = {"entries": entries, "routes": [row._asdict() for row in rows]}
    call.show("routes_compile", result, min_count=min_count)


@routes.command()
@click.option("--phrase", metavar="TEXT", help="Forget only this phrase.")
@reports
def clear(call: Call, phrase: str | None) -> None:
    """Forget the learned table, its log and all phrases, or one phrase.

    \b
    cub routes clear --phrase "what's the damage"
    """
    if phrase is None:
        usage.clear(call.project)
        phrases.settle(call.project, keep=lambda _: False)
    elif not phrases.forget(call.project, phrase):
        raise CubError("cub has not learned that phrase. `cub routes show` lists them.")
    call.show("routes_clear", {"cleared": "all" if phrase is None else "phrase", "phrase": phrase})
