"""What a worker says besides its change: tasks that it proposes, and a question for a person.

Both are marked lines of its last reply, so they cost no call of their own.
"""

import re

from cub.base.redact import redact
from cub.base.text import one_line
from cub.store.changes import event_of
from cub.store.records import TASK, Fields, Task
from cub.store.store import Edit, Store
from cub.tasks import edits, lifecycle
from cub.work import account, journal

ASKS = "Its worker asks: "
WAY_BACK = "A note on the task answers it."
_NOTE = f"cub run: {ASKS}"
MAX_TITLE = 200
MAX_TEXT = 2000
RUNS_SEARCHED = 10
CLOCK_TICKS = 10**6  # in a second, of a change's clock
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


def set_aside(store: Store) -> dict[str, Fields]:
    """The tasks that a run has set aside and that are open here, since its branch is not merged.

    Each is as the events have it, with the `run`. A later change of status takes it up again.
    """
    found = {}
    for name in journal.names(store.project)[:RUNS_SEARCHED][::-1]:
        folder = journal.runs_folder(store.project) / name
        # Searching the bytes is far quicker than parsing them.
        if b'"set_aside"' in (folder / journal.EVENTS).read_bytes():
            for held in journal.Journal(folder).with_outcome("set_aside"):
                found[held["task"]] = held | {"run": name}
    return {key: held for key, held in found.items() if _is_untouched(store, held)}


def _is_untouched(store: Store, held: Fields) -> bool:
    task, taken = store.tasks.get(held["task"]), held["taken_at"] * CLOCK_TICKS
    since = (change for change in store.history(TASK, held["task"]) if change["clock"] > taken)
    return bool(task and task.status == "open") and not any(map(event_of, since))


def awaits_answer(store: Store, task: Task) -> bool:
    if task.status == "open":
        return bool(set_aside(store).get(task.id, {}).get("question"))
    last = "".join(task.fields["notes"][-1:])
    return task.status == "deferred" and not task.defer_until and last.startswith(_NOTE)


def take_as_answer(edit: Edit, task: Task) -> bool:
    """Call this before adding a note. If the task waits for an answer, it is open again."""
    if not awaits_answer(edit.store, task):
        return False
    note = None
    if held := set_aside(edit.store).get(task.id):
        # These changes are later than the run's, so at the merge they replace its status and note.
        note = account.parting_note(held["summary"], WAY_BACK, held["saved_ref"])
        edits.update(edit, task, remove={"notes": [note]})
    lifecycle.set_status(edit, task, "open", note)
    return True
