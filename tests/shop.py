"""A small backlog with people, labels, times and titles that resemble each other."""

import json
from datetime import datetime, timedelta

import pytest

# id, title, and what differs from an open P2 task that was created 30 days ago
TASKS = [
    ("shop-1", "Checkout", {"issue_type": "epic"}),
    ("shop-1.1", "Payment form", {"status": "closed", "closed": 1, "assignee": "alice"}),
    ("shop-1.2", "Store card tokens", {"labels": ["backend"], "priority": 1}),
    ("shop-1.3", "Saved cards screen", {"after": ["shop-1.2"], "labels": ["frontend"]}),
    ("shop-1.5", "Launch one-click buying", {"after": ["shop-1.3", "shop-2"]}),
    ("shop-2", "Cart total is wrong with coupons", {"issue_type": "bug", "priority": 0}),
    ("shop-3", "Export orders as CSV", {"assignee": "alice", "labels": ["backend", "admin"]}),
    ("shop-4", "Export orders as PDF", {"assignee": "Bob Stone", "created": 0, "priority": 3}),
    ("shop-5", "Search is slow", {"status": "in_progress", "assignee": "dev"}),
    ("shop-6", "Cart icon flickers", {"status": "closed", "closed": 9, "issue_type": "bug"}),
    ("shop-7", "Gift wrapping", {"status": "deferred", "description": "Ribbons cost extra."}),
]


def days_ago(days):
    noon = datetime.now().replace(hour=12, minute=0, second=0, microsecond=0)
    return min(noon - timedelta(days), datetime.now()).astimezone().isoformat()


def record(task_id, title, more):
    links = [(other, "blocks") for other in more.get("after", [])]
    links += [("shop-1", "parent-child")] * task_id.startswith("shop-1.")
    return {
        "id": task_id,
        "title": title,
        "status": "open",
        "issue_type": "task",
        "priority": 2,
        "created_at": days_ago(more.get("created", 30)),
        "closed_at": days_ago(more["closed"]) if "closed" in more else None,
        "dependencies": [{"issue_id": task_id, "depends_on_id": o, "type": t} for o, t in links],
        **{key: value for key, value in more.items() if key not in ("after", "created", "closed")},
    }


@pytest.fixture
def shop(cub):
    (cub.root / "in.jsonl").write_text("".join(json.dumps(record(*row)) + "\n" for row in TASKS))
    cub.ok("import", "in.jsonl")
    return cub
