"""This clone's copy of the shared backlog. Nothing here waits for the network.

It lies beside the live claims, so that worktrees share it. Two journals hold its lines: `own` for
the edits made here and `received` for those of others. Each only grows, by batches that end in a
blank line, so that a reader goes on where it left off and never sees a part of one.
"""

import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cub.base import host_sandbox, times
from cub.base.errors import CubError
from cub.base.files import locked, read_log, sync, write_atomic
from cub.base.paths import PACKAGE
from cub.store import changes
from cub.store.branches import TRUNKS
from cub.store.changes import Change
from cub.store.project import Project
from cub.store.records import Fields

PLACES = ("remote", "branch", "claims")
END_OF_BATCH = b"\n\n"
FETCH_AFTER_SECONDS = 60
OLD_AFTER_SECONDS = 900
LOSS_TOLD_SECONDS = 86400
NOT_AS_SET = "The sync settings have changed, and `cub sync` follows them."
NOT_YET = (
    "Others share this backlog, and you see neither their edits nor their claims. "
    "`cub sync` joins them, and `cub sync --off` ends this notice."
)


class Agreement(NamedTuple):
    """What the user of this clone said yes to. A later change of the settings does not move it."""

    remote: str = ""
    branch: str = ""
    claims: str = ""
    address: str = ""  # of the remote, without a login
    token: str = ""  # names the journals and the local refs
    is_on: bool = False


class Lease(NamedTuple):
    """A claim as the remote has it. It holds until then, or until a later change of status."""

    task: str
    assignee: str
    machine: str
    branch: str
    at: str
    clock: int
    until: int


class LastExchange(NamedTuple):
    """How the last exchange left things. Only the holder of the exchanges' lock writes it."""

    tried: float = 0
    fetched: float = 0
    fault: str = ""
    committed: int = 0  # bytes of the own journal that are in a commit
    sent: int = 0  # and those that the remote has taken
    unpushed: int = 0  # files in that commit which the remote has never had
    leases: Sequence[Any] = ()
    mine: Sequence[int] = ()  # the clocks of the leases that this clone has pushed
    losses: Sequence[Any] = ()  # when a claim of this clone was lost, and the words that say so


class Shared:
    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, project.common / "shared"
        self.agreement = Agreement(**_record(self.folder / "agreement.json", Agreement._fields))
        self.lock = self.folder / "exchanging"
        self.background_lock, self.wanted = self.folder / "background", self.folder / "wanted"

    @property
    def is_on(self) -> bool:
        return self.agreement.is_on

    @property
    def own(self) -> Path:
        return self.folder / f"own-{self.agreement.token}.jsonl"

    @property
    def received(self) -> Path:
        return self.folder / f"received-{self.agreement.token}.jsonl"

    @property
    def standing(self) -> LastExchange:
        return LastExchange(**_record(self._standing_file, LastExchange._fields))

    @property
    def _standing_file(self) -> Path:
        return self.folder / f"standing-{self.agreement.token}.json"

    @property
    def has_unsent(self) -> bool:
        return whole_size(self.own) > self.standing.sent

    @property
    def trunks(self) -> list[str]:
        """The refs, where they exist, of the branches that reviewed work is merged into."""
        remote = self.agreement.remote or self.project.settings["sync"]["remote"]
        return [f"refs/remotes/{remote}/{name}" for name in ("HEAD", *TRUNKS)]

    @property
    def is_as_set(self) -> bool:
        settings = self.project.settings["sync"]
        return all(settings[key] == getattr(self.agreement, key) for key in PLACES)

    def agree(self, agreement: Agreement) -> None:
        write_atomic(self.folder / "agreement.json", json.dumps(agreement._asdict()))
        self.agreement = agreement

    def note(self, **changed: Any) -> None:
        write_atomic(self._standing_file, json.dumps(self.standing._asdict() | changed))

    def sizes(self) -> dict[str, int]:
        """The journals that count, by their whole paths."""
        journals = (self.own, self.received) if self.is_on else ()
        return {str(path): size for path in journals if (size := whole_size(path))}

    def claims_of_others(self) -> dict[str, Fields]:
        standing = self.standing if self.is_on else LastExchange()
        return {
            lease.task: {"state": "claimed", **lease._asdict()}
            for lease in map(Lease._make, standing.leases)
            if lease.clock not in standing.mine and lease.until > time.time()
        }

    def send(self, lines: Iterable[Change]) -> None:
        """The caller holds the writers' lock."""
        append(self.own, changes.encode(lines))
        self.nudge()

    def nudge(self) -> None:
        """Have an exchange made in the background. If none can start, a later one makes up."""
        if not self.is_on or os.environ.get("CUB_RUN_ACTIVE") or host_sandbox.is_active():
            return
        with suppress(CubError, OSError):
            self.wanted.touch()
            with locked(self.background_lock, wait=0):
                pass  # had it been held, its holder would look at `wanted` again
            from cub.base.process import detach

            python = [sys.executable, *["-E"] * sys.flags.ignore_environment]
            argv = [*python, "-m", "cub.sharing.background", str(self.project.root)]
            detach(argv, cwd=PACKAGE.parent, env={}, log=self.folder / "background.log")

    def refresh_if_stale(self) -> None:
        if self.is_on and abs(time.time() - self.standing.tried) > FETCH_AFTER_SECONDS:
            self.nudge()

    def notice(self, is_editing: bool = False) -> str:
        """What a command's user must know. That an edit has only just been made is no news."""
        if not self.is_on:
            is_news = not self.agreement.token and (self.project.shared_as or self._is_offered())
            return NOT_YET if is_news else ""
        standing, now = self.standing, time.time()
        said = [] if self.is_as_set else [NOT_AS_SET]
        if now - standing.fetched > (FETCH_AFTER_SECONDS if standing.fault else OLD_AFTER_SECONDS):
            age = times.duration(now - standing.fetched)
            said.append(f"The shared backlog was last fetched {age} ago.")
        if self.has_unsent and (standing.fault or not is_editing):
            said.append("Your latest edits have not gone out yet.")
        if standing.fault:
            said.append(f"{standing.fault} `cub sync` tries again.")
        said += [words for at, words in standing.losses if now - at < LOSS_TOLD_SECONDS]
        return " ".join(said)

    def _is_offered(self) -> bool:
        """Whether git has fetched the backlog's branch. Asking git would slow every command."""
        ref = "refs/remotes/{remote}/{branch}".format(**self.project.settings["sync"])
        common = self.project.common.parents[1]
        packed = common / "packed-refs"
        is_packed = packed.is_file() and f" {ref}\n".encode() in packed.read_bytes()
        return is_packed or (common / ref).is_file()


def _record(path: Path, keys: Iterable[str]) -> Fields:
    return {key: found[key] for found in read_log(path) for key in keys if key in found}


def whole_size(journal: Path) -> int:
    """Where the last whole batch ends. What follows is being written, or was cut off by a kill."""
    try:
        with open(journal, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - len(END_OF_BATCH)))
            if file.read(len(END_OF_BATCH)) == END_OF_BATCH:
                return file.tell()
            file.seek(0)
            return sum(map(len, file.read().rpartition(END_OF_BATCH)[:2]))
    except FileNotFoundError:
        return 0


def read_batches(journal: Path, start: int = 0, end: int | None = None) -> bytes:
    end = whole_size(journal) if end is None else end
    if end <= start:
        return b""
    with open(journal, "rb") as file:
        file.seek(start)
        return file.read(end - start)


def append(journal: Path, lines: bytes) -> None:
    if not lines:
        return
    try:
        with open(journal, "ab") as file:
            file.truncate(whole_size(journal))
            file.write(lines + b"\n")
            file.flush()
            sync(file.fileno())
    except OSError as error:
        raise CubError(f"Cannot write {journal}: {host_sandbox.cause(error)}") from error
