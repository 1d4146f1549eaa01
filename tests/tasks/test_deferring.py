"""Deferring a task by hand, until a time."""

import json

import pytest


def test_a_deferred_task_comes_back_by_itself(cub, monkeypatch):
    task = cub.create("Renew the licence")
    cub.ok("task", "claim", task)
    assert "until 2999-01-05 00:00" in cub.ok("task", "update", task, "--defer", "2999-01-05")
    shown = cub.json("task", "show", task)
    assert (shown["status"], shown["assignee"], cub.ids("ready")) == ("deferred", None, [])
    monkeypatch.setattr("cub.base.times.now", lambda: shown["defer_until"])
    assert cub.ids("ready") == [task] and cub.ids("list", "--status", "deferred") == []
    cub.ok("task", "claim", task)


def test_a_status_from_a_release_without_deferral_times_drops_the_time(cub, monkeypatch):
    task = cub.create("Renew the licence")
    cub.ok("task", "update", task, "--defer", "tomorrow")
    head = {"v": 1, "kind": "task", "id": task, "op": "update", "clock": 2**62}
    (cub.root / ".cub/changes/old.jsonl").write_text(
        json.dumps(head | {"set": {"status": "deferred"}})
    )
    monkeypatch.setattr("cub.base.times.now", lambda: "2999-01-01T00:00:00Z")
    assert cub.json("task", "show", task)["status"] == "deferred"


@pytest.mark.parametrize("words", [["yesterday"], ["soon"], [""], ["tomorrow", "-s", "open"]])
def test_a_time_that_cannot_be_meant_is_refused(cub, words):
    task = cub.create("Renew the licence")
    assert cub("task", "update", task, "--defer", *words).code == 2
    assert cub.ids("ready") == [task]


def test_deferring_does_not_reopen(cub):
    task = cub.create("Renew the licence")
    cub.ok("task", "close", task)
    assert "is closed" in cub("task", "update", task, "--defer", "tomorrow").err
