"""Tasks that a run has set aside for a person, and the note that answers a worker's question."""

from cub.store.branches import unmerged
from cub.store.edit import Edit
from cub.store.records import Fields, Task
from cub.store.store import Store
from cub.tasks import lifecycle

BY_A_RUN = "cub run: "  # how each of a run's notes starts
ASKS = "Its worker asks: "


def on_branches(store: Store) -> dict[str, Fields]:
    """Those that are still open here, since the run's branch is not merged.

    Each has its `branch` and its `note`. A later change of status takes it up again.
    """
    return {
        key: deferral
        for key, deferral in store.branches.deferrals.items()
        if deferral["note"].startswith(BY_A_RUN) and key in store.tasks
        if lifecycle.deferred_elsewhere(store, store.tasks[key])
    }


def question_of(store: Store, task: Task) -> str | None:
    """What its worker has asked, if nobody has answered yet."""
    note: str = on_branches(store).get(task.id, {}).get("note", "")
    if task.status == "deferred" and not task.defer_until:
        note = "".join(task.fields["notes"][-1:])
    return note.removeprefix(BY_A_RUN + ASKS) if note.startswith(BY_A_RUN + ASKS) else None


def questions(store: Store) -> list[Fields]:
    deferred = (key for key, status in store.tasks.column("status").items() if status == "deferred")
    tasks = (store.tasks[key] for key in (*deferred, *on_branches(store)))
    return [
        {"id": task.id, "title": task.title, "question": question}
        for task in tasks
        if (question := question_of(store, task))
    ]


def take_as_answer(edit: Edit, task: Task) -> bool:
    """Call this before adding a note. If the task waits for an answer, it is open again."""
    if not question_of(edit.store, task):
        return False
    if deferral := on_branches(edit.store).get(task.id):  # the next worker needs the question too
        lines = (change for _, change in unmerged(edit.store.project) if change["id"] == task.id)
        edit.adopt(change for change in lines if change["clock"] == deferral["clock"])
    lifecycle.set_status(edit, task, "open")
    return True
