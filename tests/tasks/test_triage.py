"""One change to several tasks, duplicates, and what a cancelled task counts for."""

import json

import pytest

from cub.base.errors import CubError
from cub.ops.context import ANYTHING, Context, User
from cub.ops.door import perform
from cub.ops.parser import parse


@pytest.fixture
def backlog(cub):
    rows = [
        {"id": "ui-1", "title": "Dark menu", "labels": ["ui"]},
        {"id": "ui-2", "title": "Dark footer", "labels": ["ui", "old"], "priority": 4},
        {"id": "ui-3", "title": "Dark logo", "labels": ["ui"], "status": "closed"},
        {"id": "db-1", "title": "Index the orders", "labels": ["big data"]},
    ]
    cub.ok("import", "-", stdin="\n".join(map(json.dumps, rows)))
    return cub


def column(cub, key):
    return {task["id"]: task[key] for task in cub.json("task", "list")}


def test_several_ids_are_updated_closed_and_reopened(backlog):
    updated = backlog.json("task", "update", "ui-1", "db-1", "ui-1", "-a", "ann")["updated"]
    assert [(task["id"], task["assignee"]) for task in updated] == [
        ("ui-1", "ann"),
        ("db-1", "ann"),
    ]

    backlog.ok("task", "close", "ui-1", "db-1")
    assert "Reopened 2 tasks" in backlog.ok("task", "reopen", "ui-1", "ui-3", "-r", "Again")
    assert sorted(backlog.ids("ready")) == ["ui-1", "ui-2", "ui-3"]
    assert backlog.json("task", "reopen", "db-1")["id"] == "db-1"


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["update", "ui-1", "ui-9", "-p", "0"], 1, "No task ui-9"),
        (["update", "ui-1", "ui-3", "--defer", "tomorrow"], 1, "ui-3 is closed"),
        (["update", "ui-1", "ui-2", "--title", "Same"], 2, "--title is for one task"),
        (["update", "ui-1", "ui-2", "--parent", "ui-2"], 1, "ui-2"),
        (["update", "ui-1", "ui-2", "--remove-label", "iu"], 1, "iu is not among the labels"),
        (["close", "ui-1", "ui-3"], 1, "ui-3 is already closed"),
        (["reopen", "ui-3", "ui-1"], 1, "ui-1 is open"),
        (["close"], 2, "Give task ids or filters"),
        (["close", "ui-1", "--where", "-l ui", "-y"], 2, "one of the two"),
        (["close", "--label", "ui"], 2, "--where '--label ...'"),
        (["close", "--where", "--lable ui", "-y"], 2, "--lable"),
        (["close", "--where", "--label 'ui", "-y"], 2, "No closing quotation"),
        (["close", "--where", "", "-y"], 2, "A filter is empty"),
        (["close", "--where", "-l ui --assignee ''", "-y"], 2, "A filter is empty"),
        (["close", "--where", "-l ui --epic=", "-y"], 2, "A filter is empty"),
        (["close", "--where", "-l none", "-y"], 1, "No task matches"),
        (["reopen", "--where", "-l old", "-y"], 1, "1 whose status rules them out"),
        (["close", "ui-1", "--duplicate-of", "ui-1"], 1, "duplicate of itself"),
        (["close", "ui-1", "--duplicate-of", "ui-9"], 1, "No task ui-9"),
    ],
)
def test_a_refusal_changes_no_task(backlog, args, code, message):
    before = backlog.ok("export")
    result = backlog("task", *args)
    assert (result.code, backlog.ok("export")) == (code, before)
    assert message in result.err


def test_filters_show_the_change_and_apply_it_only_on_a_yes(backlog):
    before, line = backlog.ok("export"), ("task", "update", "--where", "--label ui", "-p", "1")

    shown = backlog(*line)

    assert (shown.code, backlog.ok("export")) == (2, before)
    assert "match 2 tasks" in shown.err and "priority 4 → 1" in shown.err
    backlog.ok(*line, "--yes")
    assert column(backlog, "priority") == {"ui-1": 1, "ui-2": 1, "ui-3": 2, "db-1": 2}


def test_filters_reach_finished_tasks_only_by_their_status(backlog):
    backlog.ok("task", "update", "--where", "-s closed", "-a", "ann", "-y")
    backlog.ok("task", "update", "--where", "-l 'big data'", "-a", "bo", "-y")
    assert column(backlog, "assignee") == {"ui-1": None, "ui-2": None, "ui-3": "ann", "db-1": "bo"}

    closed = backlog.json("task", "close", "--where", "-l ui", "--cancel", "-y")["closed"]
    assert sorted(task["id"] for task in closed) == ["ui-1", "ui-2"]
    reopened = backlog.json("task", "reopen", "--where", "-s cancelled -p 4", "-y")["reopened"]
    assert [task["id"] for task in reopened] == ["ui-2"]


def test_a_label_is_removed_from_those_that_have_it(backlog):
    backlog.ok("task", "update", "ui-1", "ui-2", "--remove-label", "old")
    assert column(backlog, "labels")["ui-2"] == ["ui"]


def test_on_a_terminal_it_asks(backlog, terminal):
    screen = terminal(backlog.spawn, "task", "close", "--where", "-l old", typed="y")
    assert screen.index("status open → closed") < screen.index("Closed ui-2")


def test_a_yes_covers_only_the_tasks_that_were_shown(backlog):
    class Slow(User):
        view, at_terminal = "people", True

        def agrees(self, question):
            return bool(backlog.create("Light menu", "-l", "ui"))

    with pytest.raises(CubError, match="Other tasks match the filters now"):
        perform(Context(backlog.root, Slow(), ANYTHING), parse(["task", "close", "--where=-l ui"]))
    assert len(backlog.ids("ready")) == 4


def test_many_tasks_change_in_one_step_and_the_preview_stays_short(cub):
    rows = ({"id": f"t-{n}", "title": f"Job {n} " + "|" * 90} for n in range(500))
    cub.ok("import", "-", stdin="\n".join(map(json.dumps, rows)))
    line = ("task", "close", "--where", "-t task", "--agent")

    shown = cub(*line).err

    assert len(shown) < 2000 and "500 tasks: every one" in shown
    assert len(cub.ok(*line, "--yes")) < 2000
    assert cub.ids("ready") == []


def test_what_waited_for_a_duplicate_waits_for_the_original(backlog):
    backlog.ok("task", "dep", "add", "db-1", "ui-2")

    result = backlog.json("task", "close", "ui-2", "--duplicate-of", "dark menu", "-r", "Same")

    (closed,) = result["closed"]
    assert (closed["resolution"], closed["close_reason"]) == (
        "cancelled",
        "Duplicate of ui-1: Same",
    )
    assert (result["became_ready"], column(backlog, "waits_on")["db-1"]) == ([], ["ui-1"])
    assert "Duplicates: ui-2" in backlog.ok("task", "show", "ui-1")
    refused = backlog("task", "close", "ui-1", "--duplicate-of", "ui-2")
    assert "ui-2 is a duplicate of ui-1 itself" in refused.err
    backlog.ok("task", "reopen", "ui-2")
    assert "Duplicates" not in backlog.ok("task", "show", "ui-1")


def test_what_waited_for_a_duplicates_epic_waits_for_the_original(backlog):
    epic = backlog.create("Themes", "-t", "epic")
    backlog.ok("task", "update", "ui-2", "--parent", epic)
    backlog.ok("task", "dep", "add", "db-1", epic)
    backlog.ok("task", "close", "ui-2", "--duplicate-of", "ui-1")
    backlog.ok("task", "close", epic)
    assert backlog.ids("ready") == ["ui-1"]


def test_a_duplicate_that_would_make_a_cycle_stays_open(backlog):
    backlog.ok("task", "dep", "add", "db-1", "ui-2")
    backlog.ok("task", "dep", "add", "ui-1", "db-1")
    result = backlog("task", "close", "ui-2", "--duplicate-of", "ui-1")
    assert "cycle" in result.err and backlog.ids("ready") == ["ui-2"]


def test_filters_that_find_the_original_too_leave_it_open(backlog):
    backlog.ok("task", "close", "--where", "--matching dark", "--duplicate-of", "ui-1", "-y")
    assert sorted(backlog.ids("ready")) == ["db-1", "ui-1"]


def test_a_cancelled_task_is_no_progress(cub):
    epic = cub.create("Themes", "-t", "epic")
    dropped, done, left = (cub.create(title, "--parent", epic) for title in ("Old", "New", "Next"))
    cub.ok("task", "close", dropped, "--cancel")
    cub.ok("task", "close", done)

    numbers = {"closed": 1, "total": 2, "ready": 1, "blocked": 0, "cancelled": 1}
    status = cub.json("status")
    assert cub.json("task", "show", epic)["progress"] == numbers
    assert status["epics"] == [{"id": epic, "title": "Themes", **numbers}]
    assert status["task_counts"]["completion_percentage"] == 33.3
    assert "1 of 2 done, 1 ready, 0 blocked, leaving out 1 cancelled" in cub.ok(
        "task", "show", epic
    )
    assert "1 of 2 done" in cub.ok("task", "show", left)


def test_an_epic_whose_children_are_all_cancelled_can_be_closed(cub):
    epic = cub.create("Themes", "-t", "epic")
    cub.create("Announce", "--depends-on", epic)
    cub.ok("task", "close", cub.create("Old", "--parent", epic), "--cancel")
    for line in (["show", epic], ["blocked"]):
        assert f"cub task close {epic}" in cub.ok("task", *line)
