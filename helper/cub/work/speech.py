"""What a worker says besides its change: tasks that it proposes, and a question for a person.

Both are marked lines of its last reply, so they cost no call of their own.
"""

import re
from datetime import datetime, timezone

from cub.base.redact import redact
from cub.base.text import one_line
from cub.base.times import stamp
from cub.store.project import Project
from cub.store.records import Fields, Task
from cub.store.store import Edit
from cub.tasks import edits, lifecycle
from cub.work import account, journal
from cub.work.worktree import Worktree, failed_ref

ASKS = "Its worker asks: "
WAY_BACK = "A note on the task answers it."
_NOTE = f"cub run: {ASKS}"
MAX_TITLE = 200
MAX_TEXT = 2000
RUNS_SEARCHED = 10
_MARK = re.compile(r"^[ \t>#*`\d.-]*((?i:FOLLOW-UP)|QUESTION)[*`]*:\**", re.MULTILINE)
_NOTHING = re.compile(r"\W*(none|nothing|n/a|no)?\W*", re.IGNORECASE)


def _marked(text: str, mark: str) -> list[str]:
    parts = _MARK.split(redact(text))
    said = (
        body for kind, body in zip(parts[1::2], parts[2::2], strict=True) if kind.upper() == mark
    )
    bodies = (body.strip().removesuffix("```") for body in said)
    return [body for body in bodies if not _NOTHING.fullmatch(body.strip().partition("\n")[0])]


def follow_ups(text: str, earlier: list[Fields]) -> list[Fields]:
    """With those of earlier attempts, each title once."""
    found = {item["title"].casefold(): item for item in earlier}
    for body in _marked(text, "FOLLOW-UP"):
        title, *rest = re.split(r" \| |\n", body.partition("\n\n")[0], maxsplit=1)
        title = one_line(title, MAX_TEXT)
        whole = [title] * (len(title) > MAX_TITLE)
        item = {
            "title": one_line(title, MAX_TITLE),
            "description": one_line(" ".join(whole + rest), MAX_TEXT),
        }
        found[item["title"].casefold()] = item
    return list(found.values())


def question(text: str) -> str | None:
    return one_line(" ".join(_marked(text, "QUESTION")), MAX_TEXT) or None


def take_as_answer(edit: Edit, task: Task) -> bool:
    """Call this before adding a note. If the task waits for an answer, it is open again."""
    if task.status == "open" and (asked := unanswered(edit.store.project, task)):
        # These changes are later than the run's, so at the merge they replace its status and note.
        theirs = [
            account.parting_note(ASKS + asked, WAY_BACK, ref) for ref in (None, failed_ref(task.id))
        ]
        edits.update(edit, task, remove={"notes": theirs})
        has_changes = Worktree(edit.store.project).commit_at(failed_ref(task.id))
        lifecycle.set_status(edit, task, "open", theirs[bool(has_changes)])
        return True
    if is_parked := _is_parked(task):
        lifecycle.set_status(edit, task, "open")
    return is_parked


def _is_parked(task: Task) -> bool:
    last = "".join(task.fields["notes"][-1:])
    return task.status == "deferred" and not task.defer_until and last.startswith(_NOTE)


def awaits_answer(project: Project, task: Task) -> bool:
    return _is_parked(task) or (task.status == "open" and bool(unanswered(project, task)))


def unanswered(project: Project, task: Task, but_run: str = "") -> str | None:
    """A question that the task's notes lack, since the run that parked it is not merged."""
    for name in journal.names(project)[::-1][:RUNS_SEARCHED]:
        folder = journal.runs_folder(project) / name
        # Searching the bytes is far quicker than parsing them.
        if name == but_run or task.id.encode() not in (folder / journal.EVENTS).read_bytes():
            continue
        if held := journal.Journal(folder).tasks.get(task.id):
            asked: str | None = held.get("question")
            is_known = any(note.startswith(f"{_NOTE}{asked}") for note in task.fields["notes"])
            # Notes from before that run hold an earlier question in the same words.
            taken = stamp(datetime.fromtimestamp(held["taken_at"], timezone.utc))
            return None if is_known and (task.fields["updated_at"] or "") >= taken else asked
    return None
