"""What `gh issue list --json` prints. It holds only the fields that were asked for."""

import re

from cub.backlogs import backlog as take
from cub.backlogs.backlog import Backlog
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
    for place, issue in backlog.objects(source.records):
        with backlog.reading(place):
            task_id = take.identifier(f"gh-{take.identifier(issue.pop('number', None))}")
            backlog.home = _repository(issue)
            backlog.add(task_id, _fields(backlog, task_id, take.renamed(issue, **_NAMES)), True)
    for task_id, fields in backlog.tasks.items():
        for link, (_, reverse) in _LINKS.items():
            for other in filter(None, map(backlog.tasks.get, _linked(fields["extra"], reverse))):
                other[link] = list(dict.fromkeys([*other[link], task_id]))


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
    links = {link: backlog.links(task_id, _linked(record, _LINKS[link][0])) for link in _LINKS}
    return take.common_fields(backlog, task_id, record) | links


def _repository(issue: Fields) -> str:
    return str(issue.get("url") or "").rpartition("/")[0]


def _linked(record: Fields, key: str) -> list[str]:
    """One issue, a list, or a page of `nodes`. One of another repository goes by its URL."""
    value = record.get(key)
    found = take.as_list(value.get("nodes", value) if isinstance(value, dict) else value)
    issues = [issue if isinstance(issue, dict) else {"number": issue} for issue in found]
    return [
        f"gh-{issue.get('number')}"
        if _repository(issue) in ("", _repository(record)) or not _repository(record)
        else str(issue["url"])
        for issue in issues
    ]
