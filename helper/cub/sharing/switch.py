"""Turning sharing on and off. Each copies the lines that the other place lacks."""

import json
import os
from collections.abc import Iterable

from cub.base import times
from cub.base.errors import CubError, notify, warn
from cub.base.files import locked, write_atomic
from cub.base.git import locate, try_git
from cub.sharing.claiming import try_exchange
from cub.sharing.exchange import TIMEOUT_SECONDS, Traffic, receive
from cub.sharing.remote import Remote, address_of
from cub.store import changes, marks, travel
from cub.store.changes import Change
from cub.store.claims import LiveClaims
from cub.store.index import Index
from cub.store.project import Project
from cub.store.shared import PLACES, Agreement, Shared, append, read_batches


def proposal(project: Project) -> Agreement:
    if not (located := locate(project.root)):
        raise CubError("Sharing needs a git repository with a remote, and this is none.")
    if try_git(project.root, "check-ignore", "--no-index", ".cub/changes/any.jsonl"):
        raise CubError("git ignores .cub/changes, so a close could never travel with its code.")
    places = {key: project.settings["sync"][key] for key in PLACES}
    token = Shared(project).agreement.token or os.urandom(6).hex()
    address = address_of(located[0], places["remote"])
    return Agreement(**places, address=address, token=token, is_on=True)


def turn_on(project: Project, agreement: Agreement, traffic: Traffic) -> None:
    """Only now is the checkout published. Later it may be at a stranger's pull request."""
    shared = Shared(project)
    with locked(shared.lock):
        shared.agreement = agreement
        tip = receive(remote := Remote(shared, TIMEOUT_SECONDS), traffic).tip
        with locked((live := LiveClaims(project)).lock):
            lines = travel.part(_checkouts_lines(project), live.branch).travelling
            append(shared.own, changes.encode(_lacking(lines, _shared_lines(shared))))
            shared.agree(agreement)
    if not project.shared_as:
        _leave_mark(remote, tip)


def _leave_mark(remote: Remote, tip: str) -> None:
    root = remote.project.root
    mark = marks.write(remote.top, root, remote.shared.agreement.token).relative_to(root)
    notify(f"Commit {mark} when you can, so that every clone knows of the sharing.")
    for folder in remote.other_projects(tip) if tip else ():
        if not (remote.top / folder / ".cub/settings.json").exists():
            warn(
                f"the branch also has tasks of a project in {folder}/. If that is this one, "
                f'set "folder" to "{folder}" in that file, and run `cub sync` again.'
            )


def turn_off(project: Project) -> int:
    """Returns the number of lines that the checkout has gained."""
    try_exchange(project)  # what cannot go out is kept like the rest
    shared = Shared(project)
    with locked(shared.lock), locked(LiveClaims(project).lock):
        lines = _lacking(_shared_lines(shared), _checkouts_lines(project)) if shared.is_on else []
        if lines:
            write_atomic(
                project.changes / changes.new_file_name(times.now()), changes.encode(lines)
            )
        # Starting afresh is the way out when the remote refuses a line for what it says.
        left = [shared.own, shared.received]
        if shared.is_on:
            Remote(shared, 0).forget()
        shared.agree(Agreement(token=os.urandom(6).hex()))
        for journal in left:
            journal.unlink(missing_ok=True)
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
