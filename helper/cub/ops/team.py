"""`cub sync` and `cub log`: one backlog for a team."""

from collections.abc import Sequence

import click

from cub.base import host_sandbox
from cub.base.errors import CubError
from cub.base.result import Result
from cub.base.times import Period
from cub.ops.context import Context
from cub.ops.task_options import WHEN, named, optional_id_argument
from cub.store.changes import Change
from cub.store.records import TASK
from cub.store.shared import Shared
from cub.tasks.log import logged


@click.option("-y", "--yes", is_flag=True, help="Turn sharing on without asking.")
@click.option("--off", is_flag=True, help="Stop sharing in this clone, and keep all that it has.")
def sync(cx: Context, yes: bool, off: bool) -> Result:
    """Share the backlog through the git remote. It asks the first time, and then exchanges now.

    Example: cub sync
    """
    from cub.sharing import exchange, switch

    project = cx.project
    if host_sandbox.is_active():
        raise host_sandbox.refusal("Sharing")
    if off:
        return Result("sync_off", {"sharing": False, "kept": switch.turn_off(project)})
    wanted, traffic, failure = switch.proposal(project), exchange.Traffic([], [], []), None
    if is_new := wanted != Shared(project).agreement:
        if not yes:
            cx.confirm(
                f"Everyone who can read {wanted.remote} ({wanted.address}) will see this backlog. "
                f"From now on, cub will push task edits to its branch {wanted.branch}, and claims "
                f"to {wanted.claims}/. Share it?"
            )
        switch.turn_on(project, wanted, traffic)
    try:
        exchange.exchange(project, traffic=traffic)
    except CubError as error:
        waiting = " Your edits are kept, and go out with a later exchange."
        failure = CubError(f"{error}{waiting * Shared(project).has_unsent}")
    came = _task_edits(traffic.came)
    data = {
        "sharing": True,
        "remote": wanted.remote,
        "branch": wanted.branch,
        "came": len(came),
        "went": len(_task_edits(traffic.went)),
        "put_back": max([0, *traffic.put_back]),
        "unsent": Shared(project).has_unsent,
        "lost_claims": exchange.take_losses(project),
    }
    history = [] if is_new else logged(cx.store, {key for key, _ in came})
    news = [each for each in history if (each.id, each.clock) in came]
    return Result("sync", data, {"is_new": is_new, "news": news}, failure=failure)


def _task_edits(lines: Sequence[Change]) -> set[tuple[str, int]]:
    return {(line["id"], line["clock"]) for line in lines if line["kind"] == TASK}


@optional_id_argument
@click.option("--since", **WHEN, help="Only changes from then on.")
@click.option("--by", metavar="NAME", default="", help="Only this person's.")
def log(cx: Context, task_id: str | None, since: Period | None, by: str) -> Result:
    """List who changed what, and when, newest first.

    Example: cub log --since yesterday
    """
    store = cx.store
    ids = list(dict.fromkeys([*store.index.rows[TASK], *store.twins]))
    if task_id is not None:
        ids = [task_id if store.is_deleted(task_id) else named(store, task_id).id]
    found = logged(store, ids, since.start if since else "", by)
    rows = [{key: v for key, v in each._asdict().items() if key != "clock"} for each in found]
    return Result("log", rows, {"since": since and since.said, "by": by})
