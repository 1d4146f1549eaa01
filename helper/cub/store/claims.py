"""Live claims: what the other worktrees of this clone have claimed or closed, before any merge.

They are kept in git's common folder, beside the lock that every writer takes. A note there counts
only until this worktree has that change of status, or a later one; from then on the store knows.
"""

import json

from cub.base import git, host_sandbox
from cub.base.errors import CubError
from cub.base.files import locked, read_log, write_atomic
from cub.store.branches import current_branch
from cub.store.changes import event_of
from cub.store.project import Project
from cub.store.records import Fields

# Every command reads the notes, so old closes make way. Claims are never dropped.
MAX_CLOSES = 1000


class LiveClaims:
    def __init__(self, project: Project) -> None:
        located = git.locate(project.root)
        self.folder, self.path = project.common, str(project.root)
        self._top = top = located[0] if located else None
        self.worktree = str(top) if top and not (top / ".git").is_dir() else "main"
        self.lock = self.folder / "lock"
        self.file = self.folder / "claims.jsonl"

    @property
    def branch(self) -> str | None:
        return current_branch(self._top) if self._top else None

    def read(self) -> dict[str, Fields]:
        texts = ("task", "state", "worktree", "path", "at")
        return {
            note["task"]: note
            for note in read_log(self.file)
            if all(isinstance(note.get(key), str) for key in texts)
            and isinstance(note.get("clock"), int)
        }

    def write(self, notes: dict[str, Fields]) -> None:
        closes = [task_id for task_id, note in notes.items() if note["state"] != "claimed"]
        dropped = set(closes[:-MAX_CLOSES])
        kept = (json.dumps(note) + "\n" for key, note in notes.items() if key not in dropped)
        try:
            write_atomic(self.file, "".join(kept))
        except CubError as error:
            # The sandbox may close git's folder. With no other worktree, nobody needs the notes.
            others = any(self.folder.parents[1].glob("worktrees/*/gitdir"))
            if others or not host_sandbox.denied(error.__cause__):
                raise

    def release(self, holder: str, task_id: str | None = None) -> None:
        """End what `Edit.hold` began: for one task, or for all."""
        with locked(self.lock):
            notes = self.read()
            held = [k for k, n in notes.items() if n["worktree"] == holder and task_id in (None, k)]
            if held:
                self.write({key: note for key, note in notes.items() if key not in held})

    def noted(
        self, notes: dict[str, Fields], changes: list[Fields], file: str, replaced: str
    ) -> dict[str, Fields]:
        """The notes, after this worktree's changes, whose file may replace an earlier one."""
        notes = {
            key: note | {"file": file} if note.get("file") == replaced else note
            for key, note in notes.items()
        }
        place = {"worktree": self.worktree, "path": self.path, "branch": self.branch}
        for change in changes:
            if event := event_of(change):
                notes.pop(change["id"], None)  # the newest come last
                notes[change["id"]] = {"task": change["id"], **event, **place, "file": file}
        return notes
