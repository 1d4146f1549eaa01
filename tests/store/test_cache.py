"""What `.cub/cache` keeps is never wrong: a store without it gives the same answers."""

import json
import os
import random
import shutil

import pytest

from cub.base import times
from cub.store import index
from cub.store.edit import editing
from cub.store.project import Project
from cub.store.records import STATUSES, TASK_SUMMARY, Task
from cub.store.store import Store, in_progress
from cub.tasks import lifecycle
from cub.tasks.graph import Graph
from generated import as_lines
from support import commit, git

SEEDS = int(os.environ.get("CUB_TEST_SEEDS", "3"))
TASKS = 40
STEPS = 60
DERIVED = (
    "children", "dependants", "unfinished", "state", "counts", "frees", "impact",
    "cycles", "ready", "root_blockers", "open_epics",
)  # fmt: skip


def answers(cub):
    store = Store(Project(cub.root))
    graph = Graph(store.tasks)
    found = {name: getattr(graph, name) for name in DERIVED}
    found["reasons"] = [(graph.why_not_ready(key), graph.obstacles(key)) for key in store.tasks]
    found["tasks"] = [[getattr(t, key) for key in TASK_SUMMARY] for t in store.tasks.values()]
    found["claimed"] = [task.id for task in in_progress(store.tasks)]
    found["ledger"] = cub.json("status")["ledger"], cub.json("suggest", "--all", "-c", "ledger")
    return json.dumps([len(store.tasks), found], indent=1)  # as text, since the order counts


def answers_without_cache(cub, monkeypatch):
    cache, aside = cub.root / ".cub/cache", cub.root / ".git/cache-aside"
    cache.rename(aside)
    with monkeypatch.context() as patch:
        patch.setattr(index, "SAVE_AFTER", 10**9)
        found = answers(cub)
    shutil.rmtree(cache)
    aside.rename(cache)
    return found


def random_fields(chance, ids):
    return {
        "status": chance.choice(["open", "open", *STATUSES]),
        "priority": chance.randrange(5),
        "type": chance.choice(["task", "task", "epic"]),
        "mark": chance.choice([None] * 6 + ["pinned", "template"]),
        "parents": chance.sample(ids, chance.choice([0, 0, 1])),
        "depends_on": chance.sample(ids, chance.choice([0, 0, 1, 2])),
    }


def fill(cub, chance):
    ids = [f"t-{number}" for number in range(TASKS)]
    records = [
        {"id": key, "title": key, "cub_export": 1} | random_fields(chance, ids) for key in ids
    ]
    cub.ok("import", "-", stdin=as_lines(records))
    commit(cub.root)


def edit_at_random(cub, chance, step):
    with editing(Project(cub.root)) as edit:
        ids = list(edit.store.tasks)
        key, fields = chance.choice(ids), random_fields(chance, ids)
        kind = chance.choice(["field"] * 5 + ["create", "delete", "defer", "attempt"])
        if kind == "field":
            edit.stage("task", key, "update", set=dict([chance.choice(list(fields.items()))]))
        elif kind == "create":
            edit.stage("task", f"new-{step}", "create", set={"title": "new", **fields})
        elif kind == "delete":
            edit.stage("task", key, "delete", set={"deleted": True})
        elif kind == "defer":
            until = f"{2100 + step + chance.randrange(1, 6)}-01-01T00:00:00Z"
            edit.stage("task", key, "move", set={"status": "deferred", "defer_until": until})
        else:
            edit.record(task=key, outcome=chance.choice(["failed", "done"]), cost_usd=0.5)
        assert Graph(edit.store.tasks).ready == Graph(dict(edit.store.tasks)).ready


def use_git_at_random(cub, chance):
    commit(cub.root)
    other = "side" if git(cub.root, "branch", "--show-current") == "main" else "main"
    git(cub.root, chance.choice(["switch", "switch", "merge"]), "-q", other)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_edits_checkouts_merges_and_waits_leave_the_cache_right(cub, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(index, "SAVE_AFTER", 12)
    fill(cub, chance)
    git(cub.root, "branch", "side")
    for step in range(STEPS):
        monkeypatch.setattr(times, "now", lambda year=2100 + step: f"{year}-06-01T00:00:00Z")
        if chance.random() < 0.2:
            use_git_at_random(cub, chance)
        else:
            edit_at_random(cub, chance, step)
        assert answers(cub) == answers_without_cache(cub, monkeypatch), step
    assert (cub.root / ".cub/cache/task/status.json").exists()


@pytest.fixture
def large(cub):
    records = ({"id": f"t-{n}", "title": "t", "cub_export": 1} for n in range(500))
    cub.ok("import", "-", stdin=as_lines(records))
    return cub


@pytest.mark.parametrize(
    "command", ["task ready", "task list", "task show t-7", "status", "suggest"]
)
def test_a_question_reads_only_the_tasks_that_it_shows(large, monkeypatch, command):
    first = large.ok(*command.split(), "--agent")
    made, make = [], Task.__init__
    monkeypatch.setattr(Task, "__init__", lambda *a, **k: made.append(make(*a, **k)))
    assert large.ok(*command.split(), "--agent") == first
    assert 0 < len(made) < 20


@pytest.mark.parametrize(
    "harm", [lambda text: text[:-9], lambda text: text[:-9] + b"1" + text[-8:]]
)
def test_a_damaged_cache_file_is_made_again(large, harm):
    before = answers(large)
    for path in (large.root / ".cub/cache").rglob("*.json"):
        path.write_bytes(harm(path.read_bytes()))
        assert answers(large) == before, path


def test_a_graph_stays_as_it_was_made_while_edits_follow(large):
    with editing(Project(large.root)) as edit:
        before = Graph(edit.store.tasks)
        lifecycle.close(edit, [edit.store.tasks["t-0"]])
        assert (before.ready[0], Graph(edit.store.tasks).ready[0]) == ("t-0", "t-1")


def test_an_older_task_that_a_pull_brings_takes_its_place_in_the_order(large):
    large.ok("status")
    change = {"v": 1, "kind": "task", "id": "a-1", "op": "create", "clock": 1}
    pulled = large.root / ".cub/changes/pulled.jsonl"
    pulled.write_text(as_lines([change | {"set": {"title": "The oldest"}}]))
    assert large.ids("ready")[:2] == ["a-1", "t-0"]


def test_an_edit_that_keeps_a_file_s_length_is_seen(cub, monkeypatch):
    monkeypatch.setattr(index, "SAVE_AFTER", 0)
    task = cub.create("Paint it red")
    assert cub.json("task", "list")[0]["title"] == "Paint it red"
    [file] = cub.root.glob(".cub/changes/*/*")

    file.write_bytes(file.read_bytes().replace(b"it red", b"it tan"))

    assert [(t["id"], t["title"]) for t in cub.json("task", "list")] == [(task, "Paint it tan")]
