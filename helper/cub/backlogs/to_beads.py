"""The tasks as lines that `bd import` reads."""

from collections.abc import Iterator

from cub.backlogs import backlog as take
from cub.backlogs.formats import beads
from cub.backlogs.formats.export import json_line
from cub.base import times
from cub.store.records import TASK, Fields, Task
from cub.store.store import Store
from cub.tasks.passages import comments, passages

MAX_TITLE = 500
_TYPES = ("task", "bug", "feature", "epic", "chore", "decision", "spike", "story", "milestone")
_SAME = ("description", "assignee", "labels", "created_at", "updated_at")


def lines(store: Store) -> Iterator[str]:
    for task in store.tasks.values():
        history = store.history(TASK, task.id)
        issue = _issue(task, [c.get("set", {}) for c in history if c.get("source") == beads.NAME])
        yield json_line({key: value for key, value in issue.items() if value not in (None, "", [])})


def _issue(task: Task, imported: list[Fields]) -> Fields:
    """What beads itself said of the task goes back, although cub does not model it."""
    fields = task.fields
    kept = fields["extra"] if imported else {}
    issue = {"_type": "issue", "id": task.id, "title": task.title, **kept}
    issue |= {key: fields[key] for key in _SAME}
    texts = passages(fields["extra"])
    texts.pop("comments", None)
    design = [text if name == "design" else f"{name}: {text}" for name, text in texts.items()]
    closed_at = task.closed_at or task.updated_at or times.now()
    issue |= {
        "status": "open" if task.defer_until else task.status,  # beads hides it until then
        "defer_until": task.defer_until,
        "priority": task.priority,
        "issue_type": task.type,
        "design": "\n\n".join(design),
        "acceptance_criteria": "\n".join(f"- {each}" for each in fields["acceptance_criteria"]),
        "notes": "\n\n".join(fields["notes"]),
        "close_reason": fields["close_reason"],
        "closed_at": closed_at if task.status == "closed" else None,  # beads insists on both ways
        "dependencies": _edges(task, kept),
        "parent": None,  # the edges say it, and what was kept may be out of date
        "comments": kept.get("comments") or [_comment(task, c) for c in comments(fields["extra"])],
        **({beads.FLAGS[task.mark]: True} if task.mark in beads.FLAGS else {}),
    }
    reason = fields["close_reason"] or ""
    if task.resolution == "cancelled" and not reason.startswith(beads.CANCELLED):
        issue["close_reason"] = ": ".join(filter(None, [beads.CANCELLED, reason]))
    # beads refuses a type that it has not been told of.
    if task.type not in (*_TYPES, *(said.get("type") for said in imported)):
        issue |= {"issue_type": "task", "labels": [*task.labels, f"type:{task.type}"]}
    if len(title := task.title.encode(errors="replace")) > MAX_TITLE:
        issue["title"] = title[:MAX_TITLE].decode(errors="ignore")
        issue["description"] = f"{task.title}\n\n{fields['description']}".strip()
    return issue


def _comment(task: Task, comment: Fields) -> Fields:
    at = take.Backlog(beads.NAME).moment(task.id, dict(comment), "created_at")
    known = {"author": comment.get("author") or "unknown", "text": comment.get("text") or ""}
    return {"issue_id": task.id, **known, **({"created_at": at} if at else {})}


def _edges(task: Task, kept: Fields) -> list[Fields]:
    """beads allows one edge between two issues. Those that it wrote itself go back as they were."""
    ours = dict.fromkeys(task.depends_on, "blocks") | dict.fromkeys(task.parents, "parent-child")
    found = {to: {"issue_id": task.id, "depends_on_id": to, "type": ours[to]} for to in ours}
    modelled = beads.edges(kept, *beads.LINKS["depends_on"], *beads.LINKS["parents"])
    for edge in beads.edges(kept):
        to, is_parent = take.as_words(edge.get("depends_on_id")), edge.get("type") == "parent-child"
        stands = to in ours and is_parent == (to in task.parents)
        if stands if edge in modelled else to not in ours:
            found[to] = {"type": "blocks"} | edge | {"issue_id": task.id}
    return list(found.values())
