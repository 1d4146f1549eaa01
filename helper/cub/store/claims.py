"""Live claims: what the other worktrees of this clone have claimed or closed, before any merge.

They are kept in git's common folder, beside the lock that every writer takes. A note there counts
only until this worktree has the change file that it names; from then on the store knows.
"""

import json
from hashlib import sha256

from cub.base import git, sandbox
from cub.base.errors import CubError
from cub.base.files import read_log, write_atomic
from cub.store.project import Project
from cub.store.records import Fields

# Every command reads the notes, so old closes make way. Claims are never dropped.
MAX_CLOSES = 1000


class LiveClaims:
    def __init__(self, project: Project) -> None:
        located = git.locate(project.root)
        self.folder, self.worktree, self.path = project.local, "main", str(project.root)
        if located:
            top, common = located
            # One repository can hold several projects.
            inside = str(project.root.relative_to(top)).encode(errors="replace")
            self.folder = common / "cub" / sha256(inside).hexdigest()[:12]
            self.worktree = "main" if (top / ".git").is_dir() else str(top)
        self.lock = self.folder / "lock"
        self.file = self.folder / "claims.jsonl"

    def read(self) -> dict[str, Fields]:
        texts = ("task", "state", "worktree", "path", "file", "at")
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
            if others or not sandbox.denied(error.__cause__):
                raise

    def noted(
        self, notes: dict[str, Fields], changes: list[Fields], file: str
    ) -> dict[str, Fields]:
        """The notes, after this worktree's changes."""
        notes = dict(notes)
        states = {"claim": "claimed", "close": "closed", "delete": "deleted"}
        for change in changes:
            assigned = change.get("set", {})
            if change["op"] in states or ("status" in assigned and "source" not in change):
                notes.pop(change["id"], None)
            if change["op"] in states:
                notes[change["id"]] = {
                    "task": change["id"],
                    "state": states[change["op"]],
                    "assignee": assigned.get("assignee"),
                    "worktree": self.worktree,
                    "path": self.path,
                    "file": file,
                    "at": change["at"],
                    "clock": change["clock"],
                }
        return notes
