"""The one way to call a command, and the one place that decides whether it may write."""

import os
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from importlib import import_module

from cub.base.commands import OPS, Effect
from cub.base.errors import CubError, notify
from cub.base.result import LINES, Result
from cub.ops.context import ANYTHING, Call, Context
from cub.store.project import Project
from cub.store.shared import Shared

STARTS_WORKERS = ("run", "run resume", "run revise")
RUNS_CHECKS = ("run accept", "run reject", "run publish")

QUIET_ON_SHARING = ("sync", "doctor", "slash", "learn")  # they tell it otherwise, or to nobody


class RefusedError(CubError):
    """The call would do more than its caller may."""


def function_of(name: str) -> Callable[..., Result]:
    module, _, attribute = OPS[name].target.partition(":")
    function: Callable[..., Result] = getattr(import_module(f"cub.ops.{module}"), attribute)
    return function


def perform(cx: Context, call: Call, within: frozenset[Effect] = ANYTHING) -> Result:
    """Call a command. `within` takes rights from this one call, as from a guess."""
    may = cx.may & within
    if call.effect not in may:
        raise RefusedError(f"This caller may only read, and {call.name} does more.")
    if call.effect == "edits" and os.environ.get("CUB_RUN_ACTIVE"):
        raise CubError(
            "A worker of `cub run` cannot change tasks. Say what is needed in the reply."
        )
    if call.help:
        return Result(LINES, [call.help])
    inner = Context(call.folder, cx.user) if call.folder else copy(cx)  # a copy shares the store
    inner.may, inner.whole = may, cx.whole or call.whole
    if call.name in STARTS_WORKERS:
        from cub.ops.consent import before_run

        before_run(inner, call)
    elif call.name in RUNS_CHECKS:
        from cub.ops.consent import before_checks

        before_checks(inner, call)
    try:
        result = function_of(call.name)(inner, **call.args)
    finally:  # that a task is unknown may only mean that this clone is behind
        if OPS[call.name].needs_project and call.name not in QUIET_ON_SHARING:
            _mind_sharing(inner, call)
    return result._replace(command=result.command or call.name, whole=result.whole or inner.whole)


def _mind_sharing(cx: Context, call: Call) -> None:
    with suppress(CubError):  # the command has named a fault in the settings
        if not isinstance(cx.place, Project):
            return
        shared = Shared(cx.place)
        shared.refresh_if_stale()
        if not cx.user.shows_sharing and (said := shared.notice(call.effect == "edits")):
            notify(said)
