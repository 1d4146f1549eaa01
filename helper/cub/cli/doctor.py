"""`cub doctor`."""

import click

from cub.cli.call import Call, reports
from cub.doctor import diagnose


@click.command()
@click.option("--fix", is_flag=True, help="Repair what can be repaired, and say what was done.")
@reports
def doctor(call: Call, fix: bool) -> None:
    """Check the installation, the hook, the settings and the store. An error gives exit 1.

    Example: cub doctor --fix
    """
    result = diagnose(call.project, fix)
    call.show("doctor", result)
    call.context.exit(0 if result["ok"] else 1)
