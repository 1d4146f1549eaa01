"""Tasks that a run has set aside for a person, and what their workers have asked."""

from cub.store.branches import BY_A_RUN
from cub.store.records import Fields, Task
from cub.store.store import Store, with_status

ASKS = "Its worker asks: "


def on_branch(task: Task) -> Fields | None:
    """The `branch` and the `note` of the run that set it aside, until that is merged here."""
    return task.elsewhere if task.elsewhere and task.elsewhere["state"] == "deferred" else None


def question_of(task: Task) -> str | None:
    """What its worker has asked, if nobody has answered yet."""
    if task.status != "deferred" or task.defer_until:
        return None
    note: str = found["note"] if (found := on_branch(task)) else "".join(task.fields["notes"][-1:])
    return note.removeprefix(BY_A_RUN + ASKS) if note.startswith(BY_A_RUN + ASKS) else None


def questions(store: Store) -> list[Fields]:
    return [
        {"id": task.id, "title": task.title, "question": question}
        for task in with_status(store.tasks, "deferred")
        if (question := question_of(task))
    ]
