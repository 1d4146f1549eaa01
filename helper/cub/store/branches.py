"""What the clone's other branches, local or fetched, have committed and this one has not merged."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from cub.base.errors import CubError
from cub.base.files import read_cache, write_cache
from cub.base.git import git, locate, own_folder
from cub.store import changes
from cub.store.changes import Change, DamagedLineError
from cub.store.project import Project
from cub.store.records import TASK, Fields

# Each option overrides a setting that would alter the output. No protocol is allowed, since a
# partial clone would otherwise download files in the middle of a read.
LOG = (
    "-c protocol.allow=never log --format=%x00%S --source --full-history --root --cc --unified=0 "
    "--text --no-renames --no-color --no-ext-diff --no-textconv --no-show-signature --no-follow "
    "--ignore-missing"
)
TRUNKS = ("main", "master", "develop")
BY_A_RUN = "cub run: "  # how each of a run's notes starts
REVISIONS = "cub-revise-"  # such a branch goes to its run's, and nobody merges it


class Branches:
    """A summary of the unmerged changes. git is asked again only when a ref has moved."""

    def __init__(self, project: Project) -> None:
        self.events: dict[str, Fields] = {}  # each task's latest change of status
        self.closes: dict[str, Fields] = {}  # and its close, which a later claim may not have seen
        self.created: dict[str, str] = {}  # the branch that has each new task
        self.set_aside: dict[str, Fields] = {}  # where the latest is a run's deferral
        self.claims: dict[str, list[Change]] = {}  # those since its last other status
        self.fault = ""
        if not (located := locate(project.root)):
            return
        state = _state_of_refs(*located, but=f"/{project.settings['sync']['branch']}")
        cache, key = project.cache / "branches.json", ["branches", 5, state]
        if saved := read_cache(cache, key):
            self.events, self.closes, self.created, self.set_aside, self.claims = saved
            return
        project.hide_local_files()  # a clone has had no `init`
        try:
            self._summarise(unmerged(project))
        except CubError as error:
            self.fault = str(error)
        else:
            summary = [self.events, self.closes, self.created, self.set_aside, self.claims]
            write_cache(cache, key, summary)

    def _summarise(self, found: list[tuple[str, Change]]) -> None:
        histories: dict[str, list[Change]] = defaultdict(list)
        for branch, change in found:
            histories[change["id"]].append(change | {"branch": branch})
            if change["op"] == "claim":
                self.claims.setdefault(change["id"], []).append(change)
            elif changes.event_of(change):
                self.claims.pop(change["id"], None)
        for task_id, history in histories.items():
            deleted = any(change.get("set", {}).get("deleted") for change in history)
            if history[0]["op"] in ("create", "import") and not deleted:
                self.created[task_id] = history[0]["branch"]
            close, assignee = changes.standing_close(history), None
            for change in history:
                assignee = change.get("set", {}).get("assignee", assignee)
                if event := changes.event_of(change):
                    event |= {"assignee": assignee, "branch": change["branch"], "committed": True}
                    self.events[task_id] = event
                    self.set_aside.pop(task_id, None)
                    note = "".join(change.get("add", {}).get("notes", ()))
                    if change["set"].get("status") == "deferred" and note.startswith(BY_A_RUN):
                        self.set_aside[task_id] = event | {"state": "deferred", "note": note}
                    if change is close:
                        self.closes[task_id] = event


def unmerged(project: Project) -> list[tuple[str, Change]]:
    """The changes to tasks in commits that HEAD lacks, oldest first, each with its branch."""
    try:
        fetched = [f"origin/{name}" for name in TRUNKS]
        skipped = [f"--exclude=*/{name}" for name in ("HEAD", project.settings["sync"]["branch"])]
        patch = _patch(project, [*skipped, "--remotes"], [*TRUNKS, *fetched])
    except CubError:  # a partial clone lacks the files of branches that it never checked out
        patch = _patch(project, [], [*TRUNKS])
    # A revert takes a line away again, and a join only moves it.
    copies: Counter[str] = Counter()
    branch_of = {}
    for commit in f"\n{patch}".split("\n\0")[1:]:
        branch, *rows = commit.split("\n")
        added, removed = ({row.lstrip(s) for row in rows if row.startswith(s)} for s in "+-")
        copies.update(added)
        copies.subtract(removed)
        branch_of.update(dict.fromkeys(added, branch))
    found = []
    for line in +copies:
        with suppress(DamagedLineError, CubError):  # that branch reports its own damage
            found.append((branch_of[line], changes.parse(line.encode(), "")))
    return sorted((f for f in found if f[1]["kind"] == TASK), key=lambda f: (f[1]["clock"], f[0]))


def _patch(project: Project, remotes: list[str], trunks: list[str]) -> str:
    """What a trunk has goes by its name, and not by that of a branch which grew from it."""
    own = [f"--exclude={REVISIONS}*", "--branches"]
    ranges = ([*own, *remotes, "--not", *trunks], [*trunks, "--not"])
    return "".join(
        git(project.root, *LOG.split(), *each, "HEAD", "--", ".cub/changes") for each in ranges
    )


def current_branch(top: Path) -> str | None:
    head = _head(own_folder(top))
    name = head.removeprefix("ref: refs/heads/")
    return None if name in (head, ".invalid") else name  # detached, or kept in a reftable


def _head(folder: Path) -> str:
    return (folder / "HEAD").read_text("utf-8", "replace").strip()


def _state_of_refs(top: Path, common: Path, but: str) -> list[object]:
    """The shared backlog's branch moves with every edit, and holds nothing of the code's."""
    own = own_folder(top)
    places = [common / name for name in ("refs/heads", "refs/remotes", "packed-refs", "reftable")]
    marks = sorted(mark for place in (*places, own / "reftable") for mark in _marks(str(place)))
    return [
        _head(own),
        crc32(ascii([mark for mark in marks if not mark[0].endswith(but)]).encode()),
    ]


def _marks(path: str) -> Iterator[tuple[str, int, int]]:
    """git moves a ref by renaming a new file over it."""
    with suppress(OSError):
        if os.path.isdir(path):
            for name in os.listdir(path):
                yield from _marks(f"{path}/{name}")
        else:
            stat = os.stat(path)
            yield path, stat.st_ino, stat.st_mtime_ns
