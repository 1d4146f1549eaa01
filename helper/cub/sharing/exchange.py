"""An exchange with the remote: take in what is new, send what it lacks, and see to the claims."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeVar

from cub.base import process
from cub.base.errors import CubError
from cub.base.files import LockBusyError, locked
from cub.sharing import leases
from cub.sharing.remote import Fetched, Remote, RemoteError
from cub.store import changes
from cub.store.changes import Change
from cub.store.project import Project
from cub.store.shared import FETCH_AFTER_SECONDS, Shared, append, read_batches, whole_size

TIMEOUT_SECONDS = 120
MAX_ATTEMPTS = 12
MAX_BACK_OFF = 64  # times as long as an attempt took
RETRY_PAUSES = (0.1, 0.4, 1.5, 4)  # in units of sync.wait_seconds
SLOW = "The remote is slow to answer."

Outcome = TypeVar("Outcome")


class Traffic(NamedTuple):
    came: list[Change]
    went: list[Change]
    put_back: list[int]  # at each attempt, how many files the remote had lost


class Refusals:
    """Tells a lost race from a fault: after a race, something has moved on the remote."""

    def __init__(self) -> None:
        self._seen: list[object] = []

    def are_a_fault(self, seen: Fetched) -> bool:
        """Only after three, since a rival's push can lock a ref a moment before it moves it."""
        self._seen.append((seen.tip, seen.commits))
        return self._seen[-3:] == self._seen[-1:] * 3


def receive(remote: Remote, traffic: Traffic | None = None) -> Fetched:
    """The caller holds the exchanges' lock. A kill can only repeat lines, which count once."""
    shared, traffic = remote.shared, traffic or Traffic([], [], [])
    seen = remote.fetch()
    if seen.known != seen.tip:
        new, lost = remote.difference(seen)
        came = changes.intact(remote.read(new).split(b"\n"), "The shared backlog")
        append(shared.received, changes.encode(came))
        seen = seen._replace(known=remote.remember(seen.tip, lost))
        traffic.came.extend(came)
        traffic.put_back.append(len(lost) - shared.standing.unpushed)
    shared.note(fetched=time.time(), tried=time.time(), leases=list(seen.leases.values()))
    leases.end_expired(remote, seen)
    return seen


def _send(remote: Remote, seen: Fetched, traffic: Traffic) -> Fetched:
    shared, known = remote.shared, seen.known
    standing, end = shared.standing, whole_size(shared.own)
    if lines := read_batches(shared.own, standing.committed, end):
        known = remote.remember(known, lines=lines)
        shared.note(committed=end, unpushed=standing.unpushed + 1)
    if (known := known or remote.remember("")) != seen.tip:
        remote.push_branch(known, shared.agreement.branch)
    went = read_batches(shared.own, standing.sent, end)
    traffic.went.extend(changes.intact(went.split(b"\n"), str(shared.own)))
    shared.note(sent=end, unpushed=0)
    return seen._replace(tip=known, known=known)


def exchange(
    project: Project,
    holder: str = "",
    timeout: float = TIMEOUT_SECONDS,
    traffic: Traffic | None = None,
) -> int:
    """Returns the number of races that it lost. `holder` is a live run, whose claims it renews."""
    traffic, refusals, attempts = traffic or Traffic([], [], []), Refusals(), 0
    while True:
        with turn(project, timeout) as remote:
            if not remote.shared.is_on:
                return attempts
            began, seen = time.monotonic(), receive(remote, traffic)
            try:
                seen = _send(remote, seen, traffic)
                if leases.settle(remote, seen, holder):
                    _send(remote, seen, traffic)
                remote.shared.note(fault="")
                return attempts
            except RemoteError:
                if (attempts := attempts + 1) == MAX_ATTEMPTS or refusals.are_a_fault(seen):
                    if remote.shared.has_unsent:  # a refused edit must not cost the claims too
                        leases.settle(remote, seen, holder)
                    raise
        took = min(time.monotonic() - began, 1)
        process.pause(random.uniform(0, took * min(4**attempts, MAX_BACK_OFF)))


@contextmanager
def turn(project: Project, timeout: float) -> Iterator[Remote]:
    """One process of a clone speaks to the remote at a time. A fault is kept for reads to tell."""
    with locked(Shared(project).lock, wait=2 * timeout):  # another's fetch and push
        shared = Shared(project)
        try:
            yield Remote(shared, timeout)
        except (RemoteError, changes.NewerFormatError) as error:
            shared.note(fault=str(error), tried=time.time())
            raise


def take_losses(project: Project) -> list[str]:
    """The claims that this clone has lost. Other commands go on saying so until this is asked."""
    with locked((shared := Shared(project)).lock):
        losses = shared.standing.losses
        shared.note(losses=[])
    return [words for _, words in losses]


def patiently(project: Project, step: Callable[[], Outcome]) -> Outcome:
    """For a run, which nobody is there to start again after a short outage."""
    wait = project.settings["sync"]["wait_seconds"]
    for share in RETRY_PAUSES:
        with suppress(RemoteError, LockBusyError):
            return step()
        process.pause(share * wait)
    try:
        return step()
    except LockBusyError as error:
        raise RemoteError(SLOW) from error


@contextmanager
def keeping_up(project: Project, holder: str) -> Iterator[None]:
    """For a run: go on exchanging, so that its claims do not run out."""
    minutes, over = project.settings["sync"]["run_claim_minutes"], threading.Event()

    def beat() -> None:
        while not over.wait(min(FETCH_AFTER_SECONDS, minutes * 60 / 4)):
            with suppress(CubError, KeyboardInterrupt):
                exchange(project, holder)

    if Shared(project).is_on:
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()
