"""`--all-branches`, for the commands that list or show tasks."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from cub.base.errors import notify
from cub.base.result import Result
from cub.ops.context import Context


def across_branches(command: Callable[..., Result]) -> Callable[..., Result]:
    """Add the flag. Without it, an empty list says what it would have added."""

    @click.option(
        "--all-branches", is_flag=True, help="Also the tasks that only other branches have."
    )
    @wraps(command)
    def with_flag(cx: Context, all_branches: bool, **given: Any) -> Result:
        notice = cx.store.lacking_notice()
        if all_branches:
            cx.store.add_other_branches()
        result = command(cx, **given)
        if notice and all_branches:
            notice += " They count here, but need a merge before any change."
        elif notice and not result.data:
            notice += " Add --all-branches to see them."
            if cx.user.view == "json":
                notify(notice)
        else:
            notice = ""
        return result._replace(values={**result.values, "lacking": notice})

    return with_flag
