"""`cub routes`: what cub has learned from use."""

from contextlib import suppress

import click

from cub.base.errors import CubError, notify
from cub.base.result import Result
from cub.ops.context import Context
from cub.route.learned import phrases, usage
from cub.route.learned.table import read_table, table_file
from cub.route.stats import report
from cub.store.project import Project

WATCH_SECONDS = 1.0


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
@click.option("--watch", is_flag=True, help="Compile again whenever the log grows, until Ctrl-C.")
def compile_(cx: Context, min_count: int | None, max_entries: int | None, watch: bool) -> Result:
    """Merge the log of commands into .cub/learned-routes.md, and refresh its counts.

    \b
    cub routes compile --min-count 2
    """
    result = _compiled(cx, min_count, max_entries)
    if not watch:
        return result
    from cub.base import process

    seen = 0
    with suppress(KeyboardInterrupt), process.interruptible():
        notify(f"watching .cub/{usage.LOG}. Ctrl-C stops.")
        while True:
            process.pause(WATCH_SECONDS)
            if (size := usage.log_size(cx.project)) != seen:
                seen, before, result = size, result, _compiled(cx, min_count, max_entries)
                if len(result.data["routes"]) != len(before.data["routes"]):
                    cx.user.show(result)
    return _compiled(cx, min_count, max_entries)


def _compiled(cx: Context, min_count: int | None, max_entries: int | None) -> Result:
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
    phrases.remove_old_questions()
    if phrase is None:
        usage.clear(cx.project)
        phrases.settle(cx.project, keep=lambda _: False)
    elif not phrases.forget(cx.project, phrase):
        raise CubError("cub has not learned that phrase. `cub routes show` lists them.")
    cleared = "all" if phrase is None else "phrase"
    return Result("routes_clear", {"cleared": cleared, "phrase": phrase})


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


def observe(cx: Context, argv: list[str]) -> Result:
    """Log a command that succeeded where no hook sees it."""
    if isinstance(cx.place, Project):
        usage.record(cx.place, argv)
    return Result("", None)
