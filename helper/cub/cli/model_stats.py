"""`cub routes stats`."""

import click

from cub.cli.call import Call, reports
from cub.route.stats import report


@click.command()
@reports
def stats(call: Call) -> None:
    """Show by day how routes were decided, and the time and cost of model calls.

    \b
    cub routes stats
    """
    call.show("routes_stats", report(call.project_if_any))
