"""`cub pack`."""

import click

from cub.base.files import locked
from cub.base.result import Result
from cub.ops.context import Context
from cub.store import pack as packing
from cub.store.claims import LiveClaims
from cub.store.store import load


@click.option("--dry-run", is_flag=True, help="Only say how many files would be joined.")
def pack(cx: Context, dry_run: bool) -> Result:
    """Join the change files into few. Every task and its whole history stay as they are.

    Example: cub pack
    """
    project = cx.project
    with locked(LiveClaims(project).lock):
        index = load(project).index
        groups = packing.plan(project, index)
        names = [packing.write(project, group) for group in groups if not dry_run]
    joined = sum(len(group.names) for group in groups)
    report = {
        "files_before": len(index.files),
        "files_after": len(index.files) - joined + len(groups),
        "joined": joined,
        "packs": [f".cub/changes/{name}" for name in names],
        "needs_commit": not dry_run and any(group.tracked for group in groups),
        "dry_run": dry_run,
    }
    return Result("pack", report)
