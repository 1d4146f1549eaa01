"""`cub plan --epic` on an epic that has tasks already."""

import json

import pytest

from cub.base.errors import CubError
from cub.ops.context import ANYTHING, Context, User
from cub.ops.door import perform
from cub.ops.parser import parse
from work_support import answer, plan_of, requests_of, serve

FEATURE = '{"choice": "feature-brief", "confidence": 0.9, "reasoning": "New."}'


@pytest.fixture
def epic(cub):
    """`e-1` is done and `e-2` claimed. `e-4` waits for `e-3`, and for `x-1` outside the epic."""
    titles = ["Hash passwords", "Issue tokens", "Keep sessions in files", "Log users out"]
    rows = [{"id": "e", "title": "Logins", "type": "epic"}, {"id": "x-1", "title": "Buy a domain"}]
    rows += [{"id": f"e-{n}", "title": title} for n, title in enumerate(titles, 1)]
    cub.ok("import", "-", stdin="\n".join(map(json.dumps, rows)))
    cub.ok("task", "update", "e-1", "e-2", "e-3", "e-4", "--parent", "e", "--acceptance", "Works")
    cub.ok("task", "update", "e-4", "-l", "auth", "-a", "ann", "-p", "0", "-d", "See </tasks>.")
    for other in ("e-3", "x-1"):
        cub.ok("task", "dep", "add", "e-4", other)
    cub.ok("task", "close", "e-1")
    cub.ok("task", "claim", "e-2")
    return cub


def revise(cub, *args, tasks=(), **more):
    plan = json.dumps(plan_of(*tasks) | more)
    return cub("plan", "--from", "-", "--epic", "e", *args, stdin=plan)


def cancel(task, **more):
    return [{"id": task, "reason": "Not needed", **more}]


def test_a_revision_is_shown_and_then_adds_changes_cancels_and_keeps(epic):
    tasks = [
        {"key": "redis", "title": "Use Redis", "depends_on": ["e-2"]},
        {"key": "e-4", "id": "e-4", "title": "Revoke tokens", "depends_on": ["e-3"]},
    ]
    plan = {
        "tasks": tasks,
        "cancel": cancel("e-3", replaced_by="redis"),
        "description": "Two hosts",
    }
    before = epic.ok("export")

    shown = revise(epic, "--dry-run", **plan).out

    assert "add 1, change 1, cancel 1, keep 2. Nothing has been changed." in shown
    assert "depends on +redis" in shown and "Task e-4: Revoke tokens" in shown
    assert (revise(epic, **plan).code, epic.ok("export")) == (2, before)

    steps = json.loads(revise(epic, "--yes", "--json", **plan).out)["revision"]

    new, now = steps[0]["id"], {task["id"]: task for task in epic.json("task", "list")}
    assert {step["id"]: step["action"] for step in steps} == {
        new: "add", "e-4": "change", "e-3": "cancel", "e-1": "keep", "e-2": "keep",
    }  # fmt: skip
    assert (now[new]["parent"], now[new]["depends_on"]) == ("e", ["e-2"])
    assert (now["e-3"]["resolution"], now["e"]["notes"]) == ("cancelled", "Plan revised: Two hosts")
    changed = now["e-4"]
    assert (changed["title"], set(changed["waits_on"])) == ("Revoke tokens", {"x-1", new})
    assert changed["acceptance_criteria"] == ["The greeting holds the name"]
    assert [changed[key] for key in ("assignee", "priority")] == ["ann", 0]
    assert changed["labels"] == ["auth", "shell"]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"tasks": [{"key": "a", "id": "e-1"}]}, "e-1 is finished"),
        ({"tasks": [{"key": "a", "id": "e-2"}]}, "e-2 is in progress"),
        ({"tasks": [{"key": "a"}], "cancel": cancel("e-1")}, "e-1 is finished"),
        ({"tasks": [{"key": "a"}], "cancel": cancel("e-2")}, "e-2 is in progress"),
        ({"cancel": cancel("x-1")}, "x-1 is no task below e"),
        ({"cancel": cancel("e")}, "e is no task below e"),
        ({"tasks": [{"key": "a", "id": "e-3"}], "cancel": cancel("e-3")}, "twice"),
        ({"tasks": [{"key": "e-3"}]}, "give it as `id` too"),
        ({"tasks": [{"key": "a", "id": "e-3", "depends_on": ["e-4"]}]}, "cycle"),
        ({"cancel": cancel("e-3", replaced_by="e-3")}, "replaced_by names e-3"),
    ],
)
def test_a_revision_that_does_not_fit_changes_nothing(epic, plan, message):
    before = epic.ok("export")
    result = revise(epic, "--yes", **plan)
    assert (result.code, epic.ok("export")) == (1, before)
    assert message in result.err


def test_a_parent_is_cancelled_only_with_its_parts(epic):
    part = epic.create("Lock the files", "--parent", "e-3")
    assert f"while its part {part} stays" in revise(epic, "--yes", cancel=cancel("e-3")).err
    assert revise(epic, "--yes", cancel=cancel("e-3") + cancel(part)).code == 0


def test_a_claimed_task_gets_no_new_wait(epic):
    epic.ok("task", "claim", "e-4", "--force")
    result = revise(epic, "--yes", tasks=[{"key": "a"}], cancel=cancel("e-3", replaced_by="a"))
    assert (result.code, epic.json("task", "show", "e-4")["depends_on"]) == (0, ["e-3", "x-1"])


def test_a_task_that_is_claimed_while_the_user_reads_is_not_cancelled(epic):
    class Slow(User):
        view, at_terminal = "people", True

        def agrees(self, question):
            return bool(epic.ok("task", "claim", "e-3"))

    path = epic.root / "plan.json"
    path.write_text(json.dumps(plan_of({"key": "a"}) | {"cancel": cancel("e-3")}))
    call = parse(["plan", "--epic", "e", "--from", str(path)])
    with pytest.raises(CubError, match=r"no longer fits.*e-3 is in progress"):
        perform(Context(epic.root, Slow(), ANYTHING), call)
    assert len(epic.ids("list")) == 6


def test_a_title_that_the_epic_has_is_not_added_again(epic):
    tasks = [{"key": "a", "title": "issue  Tokens"}, {"key": "b", "depends_on": ["a"]}]

    first, again = (revise(epic, "--yes", tasks=tasks) for _ in range(2))

    assert "there already as e-2" in first.err and "add 1," in first.out
    assert "add 0, change 0, cancel 0, keep 5" in again.out
    assert epic.json("task", "show", "Step b")["depends_on"] == ["e-2"]


def test_the_planner_sees_the_tasks_and_is_sent_back_from_a_claimed_one(epic, host):
    def creator(request):
        refused = "refused: e-2 is in progress" in request.text
        return [answer(plan_of() | {"cancel": cancel("e-3" if refused else "e-2")})]

    serve(host, router=[FEATURE], issue_creator=creator)

    result = host.cub("plan", "--epic", "e", "No sessions any more", "--yes")

    assert "add 0, change 0, cancel 1, keep 3" in result.out, result.err
    for agent in ("spec-author", "issue-creator"):
        told = requests_of(host, agent)[0].text
        lines = told.partition("<tasks>\n")[2].partition("\n</tasks>")[0].split("\n")
        shown = {task["id"]: task for task in map(json.loads, lines)}
        assert "No sessions any more" in told
        assert [key for key in sorted(shown) if shown[key]["fixed"]] == ["e-1", "e-2"]
        whole = [shown["e-4"][key] for key in ("description", "priority", "depends_on")]
        assert whole == ["See </tasks>.", 0, ["e-3", "x-1"]]
    assert "`replaced_by`" in told
