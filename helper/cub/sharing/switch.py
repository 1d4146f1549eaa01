"""Turning sharing on and off. Each copies the lines that the other place lacks."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from cub.base import times
from cub.base.errors import CubError
from cub.base.files import locked, write_atomic
from cub.base.git import locate, try_git
from cub.base.redact import redact
from cub.sharing.exchange import TIMEOUT_SECONDS, Traffic, exchange, receive
from cub.sharing.remote import Remote
from cub.store import changes, travel
from cub.store.changes import Change
from cub.store.claims import LiveClaims
from cub.store.index import Index
from cub.store.project import Project
from cub.store.shared import Agreement, Shared, append, read_batches


def proposal(project: Project) -> Agreement:
    settings, token = project.settings["sync"], Shared(project).agreement.token
    places = {key: settings[key] for key in ("remote", "branch", "claims")}
    return Agreement(**places, token=token or os.urandom(6).hex(), is_on=True)


def address(project: Project, remote: str) -> str:
    if not locate(project.root):
        raise CubError("Sharing needs a git repository with a remote, and this is none.")
    if not (url := try_git(project.root, "remote", "get-url", "--push", "--", remote)):
        raise CubError(
            f"There is no remote {remote}. Add it with `git remote add {remote} URL`, "
            "or name another in the setting sync.remote."
        )
    return redact(url.strip())


def turn_on(project: Project, agreement: Agreement, traffic: Traffic) -> None:
    """Only now is the checkout published. Later it may be at a stranger's pull request."""
    shared = Shared(project)
    with locked(shared.lock):
        shared.agreement = agreement
        receive(Remote(shared, TIMEOUT_SECONDS), traffic)
        with locked((live := LiveClaims(project)).lock):
            lines = travel.part(_checkouts_lines(project), live.branch).travelling
            append(shared.own, changes.encode(_lacking(lines, _shared_lines(shared))))
            shared.agree(agreement)


def turn_off(project: Project) -> int:
    """Returns the number of lines that the checkout has gained."""
    with suppress(CubError):  # what cannot go out is kept like the rest
        exchange(project, timeout=project.settings["sync"]["wait_seconds"])
    shared = Shared(project)
    with locked(shared.lock), locked(LiveClaims(project).lock):
        lines = _lacking(_shared_lines(shared), _checkouts_lines(project)) if shared.is_on else []
        if lines:
            write_atomic(
                project.changes / changes.new_file_name(times.now()), changes.encode(lines)
            )
        shared.agree(proposal(project)._replace(is_on=False))
    return len(lines)


def _checkouts_lines(project: Project) -> list[Change]:
    names = sorted(name for name in Index(project).files if not os.path.isabs(name))
    text = b"\n".join((project.changes / name).read_bytes() for name in names)
    return changes.intact(text.split(b"\n"), ".cub/changes")


def _shared_lines(shared: Shared) -> list[Change]:
    text = read_batches(shared.own) + read_batches(shared.received)
    return changes.intact(text.split(b"\n"), "The shared backlog")


def _lacking(lines: Iterable[Change], others: Iterable[Change]) -> list[Change]:
    def key(line: Change) -> str:
        # Word of one close is the same, whichever branch it was seen on.
        return json.dumps(line | {"branch": None}, sort_keys=True)

    there = set(map(key, others))
    return [line for name, line in {key(c): c for c in lines}.items() if name not in there]
