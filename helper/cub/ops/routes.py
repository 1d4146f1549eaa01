"""`cub routes`: what cub has learned from use."""

import click

from cub.base.errors import CubError
from cub.base.result import Result
from cub.ops.context import Context
from cub.route.learned import phrases, usage
from cub.route.learned.table import read_table, table_file
from cub.route.stats import report


def show(cx: Context) -> Result:
    """List the most used commands, and the phrases that cub is learning.

    \b
    cub routes show
    """
    trusted = phrases.learned(cx.project)
    result = {
        "routes": [row._asdict() for row in read_table(table_file(cx.project))],
        "phrases": [p._asdict() | {"learned": p in trusted} for p in phrases.seen(cx.project)],
    }
    return Result("routes_show", result, {"options": cx.place.settings["learning"]})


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
def compile_(cx: Context, min_count: int | None, max_entries: int | None) -> Result:
    """Merge the log of commands into .cub/learned-routes.md, and refresh its counts.

    \b
    cub routes compile --min-count 2
    """
    project, options = cx.project, cx.place.settings["learning"]
    min_count = min_count or options["min_count"]
    max_entries = max_entries or options["max_entries"]
    rows, entries = usage.compile_routes(project, min_count, max_entries, refresh=True)
    result = {"entries": entries, "routes": [row._asdict() for row in rows]}
    return Result("routes_compile", result, {"min_count": min_count})


@click.option("--phrase", metavar="TEXT", help="Forget only this phrase.")
def clear(cx: Context, phrase: str | None) -> Result:
    """Forget the learned table, its log and all phrases, or one phrase.

    \b
    cub routes clear --phrase "what's the damage"
    """
    if phrase is None:
        usage.clear(cx.project)
        phrases.settle(cx.project, keep=lambda _: False)
    elif not phrases.forget(cx.project, phrase):
        raise CubError("cub has not learned that phrase. `cub routes show` lists them.")
    return Result(
        "routes_clear", {"cleared": "all" if phrase is None else "phrase", "phrase": phrase}
    )


def stats(cx: Context) -> Result:
    """Show by day how routes were decided, and the time and cost of model calls.

    \b
    cub routes stats
    """
    return Result("routes_stats", report(cx.place))


def learn(cx: Context) -> Result:
    """What follows a turn of Claude Code: the table changes only when a command is new to it."""
    options = cx.project.settings["learning"]
    phrases.settle(cx.project)
    usage.compile_routes(cx.project, options["min_count"], options["max_entries"], refresh=False)
    return Result("", None)
