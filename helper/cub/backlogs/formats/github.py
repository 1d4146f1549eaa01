"""What `gh issue list --json` prints. It holds only the fields that were asked for."""

import re
from functools import partial

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
from cub.backlogs.links import NOT_KEPT, take_links
from cub.backlogs.source import BacklogFile
from cub.store.records import Fields
from cub.tasks import values

DEFAULT_LIMIT = 30
_NAMES = {
    "title": "title", "description": "body", "status": "state", "labels": "labels",
    "assignee": "assignees", "type": "issueType", "created_at": "createdAt",
    "updated_at": "updatedAt", "closed_at": "closedAt",
}  # fmt: skip
_LINKS = {"depends_on": ("blockedBy", "blocking"), "parents": ("parent", "subIssues")}
_DERIVED = {"priority": ("labels",), **dict.fromkeys(("status", "resolution"), ("state", "closed"))}
_KEYS = {
    *_NAMES.values(), *(key for pair in _LINKS.values() for key in pair), "number", "id", "url",
    "author", "closed", "comments", "milestone", "stateReason", "repository", "isPinned",
}  # fmt: skip
_PRIORITY_LABEL = re.compile(
    r"(?:prio(?:rity)?\W+|(?=p\d$))(p?[0-4]|critical|high|medium|low)", re.I
)
_TYPE_LABEL = re.compile(
    r"(?i)\W*(?:(?:type|kind|t|c)\W+)?(?:(?P<epic>epic)|(?P<bug>bug|defect|regression)"
    r"|(?P<feature>feat|feature(?:\Wrequest)?|enhancement)|(?P<chore>chore))\W*"
)


def recognises(source: BacklogFile) -> bool:
    """A pull request has a number and a title too, and so has an issue of GitHub's REST API."""
    keys, foreign = source.keys, source.keys - _KEYS
    if foreign & {"headRefName", "isDraft", "mergedAt"} or any("_" in key for key in foreign):
        return False
    if source.objects and all(map(_is_pull_request, source.objects)):
        return False
    return "number" in keys and bool(keys & {"title", "body"}) and 3 * len(foreign) < len(keys)


def _is_pull_request(record: Fields) -> bool:
    return bool(re.search(r"/pull/\d+$", str(record.get("url"))))


def read(source: BacklogFile, backlog: Backlog) -> None:
    backlog.unsaid = _unsaid(source.keys)
    if "status" in backlog.unsaid:
        backlog.remark("Every new issue", "is taken as open, since the list has no `state`.")
    if len(source.records) == DEFAULT_LIMIT:
        backlog.remark(
            "The list", f"may be cut short: gh stops at {DEFAULT_LIMIT} without --limit."
        )
    ids: dict[tuple[str, str], str] = {}  # a search can list several repositories' issues
    for place, issue in backlog.objects(source.records):
        with backlog.reading(place):
            name = take.identifier(f"gh-{take.identifier(issue.pop('number', None))}")
            backlog.home = _repository(issue)
            fields = _fields(backlog, name, take.renamed(issue, **_NAMES))
            ids[backlog.home, name] = backlog.add(name, fields, True)
    take_links(backlog, partial(_target, backlog, ids), but=("subIssuesSummary",))


def _unsaid(keys: set[str]) -> set[str]:
    """Our fields that none of these keys gives."""
    given_by = {ours: (theirs,) for ours, theirs in _NAMES.items()} | _LINKS | _DERIVED
    return {ours for ours, theirs in given_by.items() if keys.isdisjoint(theirs)}


def _fields(backlog: Backlog, task_id: str, record: Fields) -> Fields:
    if record.pop("closed", False) or values.word(record.get("status")) == "closed":
        reason = values.word(record.get("stateReason"))
        record["status"] = reason if reason in ("not_planned", "duplicate") else "closed"
    labels = take.texts(dict(record), "labels")
    record["priority"] = next((m[1] for m in map(_PRIORITY_LABEL.fullmatch, labels) if m), None)
    kinds = {m.lastgroup for m in map(_TYPE_LABEL.fullmatch, labels) if m}
    record["type"] = record.get("type") or [k for k in _TYPE_LABEL.groupindex if k in kinds][:1]
    record["title"] = record.get("title") or f"Issue {task_id}"
    if isinstance(record.get("comments"), list):
        record["comments"] = [
            {
                "author": take.text(c, "author"),
                "created_at": c.get("createdAt"),
                "text": c.get("body"),
            }
            for _, c in backlog.objects((f"a comment on {task_id}", c) for c in record["comments"])
        ]
    fields = take.common_fields(backlog, task_id, record)
    for label in labels if fields["status"] == "open" else ():
        if values.status(re.sub(r"(?i)^stat\w+\W+", "", label)) not in (None, "open"):
            backlog.remark(f"The label {label[:40]!r} of {task_id}", NOT_KEPT)
    return fields


def _repository(issue: Fields) -> str:
    return str(issue.get("url") or "").rpartition("/")[0]


def _target(backlog: Backlog, ids: dict[tuple[str, str], str], task_id: str, given: object) -> str:
    """An issue of another repository that is not in the list goes by its URL."""
    issue = given if isinstance(given, dict) else {"number": given}
    name, home = f"gh-{issue.get('number')}", _repository(backlog.tasks[task_id]["extra"])
    there = (home and _repository(issue)) or home
    is_here = there == home and name not in backlog.tasks
    return ids.get((there, name)) or (name if is_here else f"{there}/{issue.get('number')}")
