"""Claiming, so that one wins among all clones. This alone waits for the remote."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from cub.base import times
from cub.base.errors import CubError, warn
from cub.base.files import LockBusyError
from cub.sharing import leases
from cub.sharing.exchange import Refusals, exchange, patiently, receive, turn
from cub.sharing.remote import Fetched, RemoteError
from cub.store.edit import Edit, editing
from cub.store.project import Project
from cub.store.records import Task
from cub.store.shared import Lease, Shared
from cub.store.store import load

Taken = TypeVar("Taken")
Ordering = Callable[[list[Task]], list[Task]]

RACE_SECONDS, RACERS = 20, 3  # that many claims, so lately, mean that others are choosing now
SPREAD = 48


def take(project: Project, stage: Callable[[Edit, Ordering], Taken], surely: bool = False) -> Taken:
    """Make an edit that claims tasks. After a lost race, `stage` is called again.

    It puts its candidates through the order that it is given. Unless `surely`, a remote that
    cannot be reached leaves the claim unconfirmed.
    """
    is_on = Shared(project).is_on
    if is_on and surely:
        try:
            return patiently(project, partial(_through_the_remote, project, stage))
        except RemoteError as error:
            raise RemoteError(f"No task can be claimed. {error}") from error
    with suppress(RemoteError, LockBusyError):  # the notice after the command has the cause
        if is_on:
            return _through_the_remote(project, stage)
    with editing(project) as edit:
        taken = stage(edit, list)
    if is_on:
        warn("this claim is unconfirmed, so someone else may have the task.")
    return taken


def _through_the_remote(project: Project, stage: Callable[[Edit, Ordering], Taken]) -> Taken:
    refusals, has_lost = Refusals(), False
    with turn(project, project.settings["sync"]["wait_seconds"]) as remote:
        while True:
            began, seen = time.time(), receive(remote)
            draft = Edit(load(project))
            is_race = has_lost or _racers(seen, remote.shared.standing.mine) >= RACERS
            taken = stage(draft, _spread if is_race else list)
            if wanted := list(map(partial(leases.lease_for, project), draft.claims())):
                try:
                    leases.move(remote, seen, wanted)
                except RemoteError:
                    if refusals.are_a_fault(seen):
                        raise
                    has_lost = True
                    continue
            if time.time() - began < leases.LINGER_SECONDS / 2:  # or this machine has slept
                with editing(project) as edit:
                    edit.confirm(draft)
                return taken


def _racers(seen: Fetched, mine: Sequence[int]) -> int:
    ages = (times.seconds_since(each.at) for each in seen.leases.values() if each.clock not in mine)
    return sum(age is not None and age < RACE_SECONDS for age in ages)


def _spread(ready: list[Task]) -> list[Task]:
    """If all went for the first task, all but one would lose each time. Priority still counts."""
    alike = [task for task in ready[:SPREAD] if task.priority == ready[0].priority]
    return random.sample(alike, len(alike)) + [task for task in ready if task not in alike]


def require_remote(project: Project) -> None:
    """Before a run: it must start from what the team knows, and be able to claim."""
    if Shared(project).is_on:
        try:
            exchange(project)
        except RemoteError as error:
            raise RemoteError(f"A run takes no task without the shared backlog. {error}") from error


def require_lease(project: Project, holder: str, task_id: str) -> None:
    """Before a run lands a task. If the claim was lost, it is no longer among the live ones."""
    shared, fault = Shared(project), ""
    if not shared.is_on:
        return
    try:
        patiently(project, partial(exchange, project, holder))
    except CubError as error:
        fault = str(error)
    ours = [each for each in map(Lease._make, shared.standing.leases) if each.task == task_id]
    if fault and not (ours and ours[0].until > time.time()):
        raise RemoteError(f"The claim on {task_id} has run out, and cannot be renewed. {fault}")


def try_exchange(project: Project) -> None:
    """For when there may be no later one: a machine can be switched off as its run ends."""
    if Shared(project).is_on:
        with suppress(CubError):
            exchange(project, timeout=project.settings["sync"]["wait_seconds"])
