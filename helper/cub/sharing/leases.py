"""Keeping the remote's claims true: confirming, renewing, ending and losing them.

The lines say how a task stands. A lease only decides between claims that are made at once, and
shows a run's claim, which has no line.
"""

import os
import time
from collections.abc import Sequence
from datetime import datetime, timezone

from cub.base import times
from cub.base.files import locked
from cub.base.text import one_line
from cub.sharing.remote import Fetched, Remote
from cub.store.changes import UNCONFIRMED, Change
from cub.store.claims import LiveClaims
from cub.store.edit import Edit, editing
from cub.store.project import Project
from cub.store.records import TASK, Fields
from cub.store.shared import Lease
from cub.store.store import Store
from cub.tasks import holders, lifecycle

# A lease stays this long, though its task is done. A rival that had fetched before the claim must
# still find the ref there, and lose.
LINGER_SECONDS = 300
WORTH_A_PUSH = 20  # leases that are over
MAX_MOVES = 500  # in one command line
MAX_LOSSES = 5


def is_a_runs(note: Fields) -> bool:
    return not note["path"]


def lease_for(project: Project, note: Fields) -> Lease:
    settings = project.settings["sync"]
    minutes = settings["run_claim_minutes"] if is_a_runs(note) else 60 * settings["claim_hours"]
    who, where = (str(note.get(key) or "") for key in ("assignee", "branch"))
    machine = os.uname().nodename.partition(".")[0] * is_a_runs(note)
    until = round(time.time() + 60 * minutes)
    return Lease(note["task"], who, machine, where, note["at"], note["clock"], until)


def move(remote: Remote, seen: Fetched, taken: Sequence[Lease], freed: Sequence[str] = ()) -> None:
    shared = remote.shared
    mine = {*shared.standing.mine} & {lease.clock for lease in seen.leases.values()}
    shared.note(mine=[*mine, *(lease.clock for lease in taken)])  # first, in case of a kill
    remote.swap(seen, taken, freed)
    now = seen.leases | {lease.task: lease for lease in taken}
    shared.note(leases=[lease for key, lease in now.items() if key not in freed])


def end_expired(remote: Remote, seen: Fetched) -> None:
    """Every clone that notices writes the same line, just after the claim, so it undoes nothing."""
    mine = remote.shared.standing.mine
    expired = [each for each in seen.leases.values() if each.until < time.time()]
    if not (expired := [lease for lease in expired if lease.clock not in mine]):
        return
    with locked(LiveClaims(remote.project).lock):
        edit = Edit(store := Store(remote.project))
        for lease in expired:
            if lease.task in store.tasks and store.index.status_clock(lease.task) == lease.clock:
                why = f"The claim of {lease.assignee} ran out, as that machine was not heard from."
                lifecycle.set_status(edit, store.tasks[lease.task], "open", why)
                at = times.stamp(datetime.fromtimestamp(lease.until, timezone.utc))
                edit.changes[-1] |= {"clock": lease.clock + 1, "at": at, "by": "cub", "op": "move"}
                edit.changes[-1]["set"]["updated_at"] = at
        if edit.changes:
            remote.shared.send(edit.changes)


def settle(remote: Remote, seen: Fetched, holder: str) -> bool:
    """Make the leases agree with the live claims, or give those up. Says if that added lines."""
    project, mine = remote.project, remote.shared.standing.mine
    if not (seen.leases or _claimed(LiveClaims(project).read())):
        return False
    with locked(LiveClaims(project).lock):  # a claim's note is written before its line
        store = Store(project)
    lost, wanted, confirmations = [], [], []
    notes = _claimed(store.notes)
    for key, note in notes.items():
        confirmation = _confirmation(store, note)
        lease = lease_for(project, note | {"clock": (confirmation or note)["clock"]})
        there = seen.leases.get(key)
        if there and there.clock != lease.clock:
            there = None
        if _is_lost(store, note, confirmation, there):
            lost.append(note)
            continue
        confirmations += [confirmation] if confirmation else []
        is_half_over = not there or there.until - time.time() < (lease.until - time.time()) / 2
        if is_half_over and (not is_a_runs(note) or note["worktree"] == holder):
            wanted.append(lease)
    _give_up(remote, store, lost)
    held = notes.keys() - {note["task"] for note in lost}
    others = [lease for key, lease in seen.leases.items() if key not in held]
    let_go = [each.task for each in others if each.clock in mine and _is_current(store, each)]
    over = [each.task for each in others if _is_over(store, each, each.clock in mine)]
    if remote.shared.has_unsent:  # others must learn what became of a task before its lease goes
        let_go = over = []
    if wanted or let_go or len(over) >= WORTH_A_PUSH:
        move(remote, seen, wanted, [*let_go, *over][:MAX_MOVES])
    if confirmations:
        with editing(project) as edit:
            edit.adopt(confirmations)
    return bool(confirmations)


def _claimed(notes: dict[str, Fields]) -> dict[str, Fields]:
    return {key: note for key, note in notes.items() if note["state"] == "claimed"}


def _confirmation(store: Store, note: Fields) -> Change | None:
    """For a claim that was made without the remote: the line that makes it count."""
    lines = [line for line in store.history(TASK, note["task"]) if line["clock"] == note["clock"]]
    if not (lines and lines[0].get(UNCONFIRMED)):
        return None
    sure = {key: value for key, value in lines[0].items() if key != UNCONFIRMED}
    return sure | {"clock": note["clock"] + 1}


def _is_lost(store: Store, note: Fields, confirmation: Change | None, ours: Lease | None) -> bool:
    key = note["task"]
    since = store.index.status_clock(key)
    if since > (confirmation or note)["clock"]:
        return True
    if ours:
        return False
    rival = store.shared.claims_of_others().get(key)
    is_void = confirmation and store.read(TASK, key)[UNCONFIRMED] != note["clock"]
    return bool(is_void or (rival and rival["clock"] >= since))


def _is_current(store: Store, lease: Lease) -> bool:
    return lease.clock >= store.index.status_clock(lease.task)


def _is_over(store: Store, lease: Lease, is_mine: bool) -> bool:
    if is_mine:
        return not _is_current(store, lease) and time.time() - lease.clock / 1e6 > LINGER_SECONDS
    return time.time() > lease.until + LINGER_SECONDS


def _give_up(remote: Remote, store: Store, lost: list[Fields]) -> None:
    if not lost:
        return
    with locked(store.live.lock):
        store.live.write({k: note for k, note in store.live.read().items() if note not in lost})
    standing, now = remote.shared.standing, Store(remote.project)
    losses = list(standing.losses)
    for note in lost:
        task = now.tasks.get(note["task"])
        was_shared = note["clock"] in standing.mine or _confirmation(now, note)
        if task and was_shared and not is_a_runs(note):
            how = holders.holder(task) if task.status == "in_progress" else f"is {task.status}"
            losses.append([time.time(), one_line(f"{task.id} is no longer yours: it {how}.")])
    remote.shared.note(losses=losses[-MAX_LOSSES:])
