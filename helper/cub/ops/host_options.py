"""The flags that choose which program an agent runs in."""

import click

from cub.agents.call import HOSTS

worker_option = click.option(
    "--worker", type=click.Choice(HOSTS), help="Who does the work. It is run.worker by default."
)
reviewer_option = click.option(
    "--reviewer", type=click.Choice(HOSTS), help="Who reviews it. It is run.reviewer by default."
)
