"""Runs on a team's machines, and whose tasks they take."""

import json

import pytest

from fake_agent import outcomes
from support import git
from team import eventually, shown, sync


@pytest.fixture
def ann(team, fake, monkeypatch):
    fake.start()
    clone = team.start("ann")[1]
    monkeypatch.setenv("ANN", str(clone.root))
    return clone


AS_ANN = 'as_ann() { CHECKOUT=$ANN user "$@"; }\n'


def test_a_runs_claim_holds_for_everyone_and_its_close_awaits_the_merge(cub, fake, ann):
    task = fake.task()
    fake.works(AS_ANN + 'as_ann task claim $CUB_TASK 2> "$T/said"; echo new > a.txt')
    assert outcomes(fake.run()) == ["done"]
    assert "already claimed by cub-run" in (fake.folder / "said").read_text()
    sync(ann)
    assert (shown(ann, task)["awaiting_merge"], shown(ann, task)["branch"]) == (True, fake.branch)
    cub.ok("run", "accept", "--yes")
    git(cub.root, "push", "-q")
    git(ann.root, "pull", "-q")
    assert shown(ann, task)["status"] == "closed" and len(ann.json("ledger", "show")) == 1


def test_a_rejected_task_is_free_for_everyone(cub, fake, ann):
    task = fake.task()
    fake.run()
    cub.ok("run", "reject", task, "-r", "Wrong place", "--yes")
    sync(cub, ann)
    assert ann.ids("ready") == [task] and shown(ann, task)["assignee"] is None
    assert "Wrong place" in shown(ann, task)["notes"]


def test_a_question_reaches_everyone_and_an_answer_from_any_clone_frees_the_task(cub, fake, ann):
    task = fake.task()
    fake.works("echo 'QUESTION: unset or empty?'")
    fake.run()
    sync(ann)
    assert "unset or empty?" in ann.ok("status")
    assert ann.ok("task", "note", task, "Unset").startswith("Answered")
    sync(ann)
    fake.works("echo new > a.txt")
    assert outcomes(fake.run()) == ["done"] and "Unset" in fake.prompt(task, 2)


def test_a_failed_task_is_free_for_other_machines(cub, fake, ann):
    task = fake.task()
    fake.works("true")
    fake.run(code=1)
    assert ann.json("task", "claim", "--next")["id"] == task


def test_without_the_remote_a_run_takes_no_task(cub, fake, team, ann):
    fake.task()
    with team.down():
        refused = cub("run", "--yes")
    assert refused.code == 1 and "takes no task" in refused.err and fake.calls == []


def test_a_run_that_loses_the_remote_lands_what_it_holds_and_takes_no_more(fake, team, ann):
    fake.task()
    fake.task()
    fake.works(f"mv '{team.bare}' '{team.bare}.away'; echo new > a.txt")
    summary = fake.run(code=1)
    assert outcomes(summary) == ["done"] and "No task can be claimed" in summary["stopped"]


def test_a_run_whose_claim_was_taken_over_lands_nothing(cub, fake, team, ann):
    task = fake.task()
    wipe = f"git -C '{team.bare}' for-each-ref --format='delete %(refname)' refs/cub"
    wipe += f" | git -C '{team.bare}' update-ref --stdin"
    fake.works(f"{AS_ANN}{wipe}; as_ann task claim $CUB_TASK; echo new > b.txt")
    assert outcomes(fake.run()) == ["cancelled"] and "b.txt" not in fake.files()
    assert shown(cub, task)["assignee"] == "ann"


def test_a_question_does_not_take_a_task_from_its_new_holder(cub, fake, ann):
    task = fake.task()
    takes = "; ".join(
        f"as_ann {words}" for words in ("sync", f"task release {task}", f"task claim {task}")
    )
    fake.works(f"{AS_ANN}{takes}; echo 'QUESTION: which?'")
    assert outcomes(fake.run()) == ["cancelled"]
    sync(ann)
    assert (shown(ann, task)["status"], shown(ann, task)["assignee"]) == ("in_progress", "ann")


def test_a_run_whose_claim_ran_out_offline_lands_nothing(cub, fake, team, ann):
    fake.task()
    cub.configure({"sync": {"run_claim_minutes": 0.02}}, "settings.local.json")
    fake.works(f"mv '{team.bare}' '{team.bare}.away'; sleep 2; echo new > b.txt")
    summary = fake.run(code=1)
    assert outcomes(summary) == ["paused"] and "has run out" in summary["stopped"]


def test_a_killed_runs_claim_runs_out(cub, fake, ann, later):
    task = fake.task()
    fake.works('touch "$T/began"; wait_for \'[ -e "$T/end" ]\'')
    with fake.spawn() as run:
        eventually((fake.folder / "began").exists)
        run.kill()
    (fake.folder / "end").touch()
    assert ann("task", "claim", task).code == 1
    later(0.6)
    sync(cub)
    ann.ok("task", "claim", task)


def test_a_run_leaves_peoples_tasks_unless_they_are_named(cub, fake):
    fake.start()
    hers, *free = (fake.task("T", "-a", who) for who in ("cat", "Dev", "coder", ""))
    preview = cub.json("run", "--dry-run")
    assert [row["id"] for row in preview["tasks"]] == free
    assert preview["left_to_people"] == [hers] and hers in cub.ok("run", "--dry-run")
    assert cub.json("run", "--dry-run", "-a", "cat")["ready"] == 1
    assert [row["task"] for row in fake.run()["tasks"]] == free
    assert outcomes(fake.run("--task", hers)) == ["done"]


def test_claim_next_leaves_peoples_tasks(cub):
    hers, free = cub.create("Hers", "-a", "cat", "-p", "0"), cub.create("Free")
    assert cub.json("task", "claim", "--next")["id"] == free
    assert f"such as {hers} (cat)" in cub("task", "claim", "--next").err
    assert cub.json("task", "claim", "--next", "-a", "cat")["id"] == hers


def test_a_run_takes_the_list_filters_in_the_background_too(cub, fake):
    fake.start()
    wanted = fake.task("A", "-l", "ui", "-p", "1")
    fake.task("B", "-l", "ui")
    fake.task("C", "-p", "1")
    filters = ("-l", "ui", "-p", "0-1", "--created-since", "yesterday", "--unassigned")
    cub.ok("run", *filters, "--yes", "--no-research", "--background")
    eventually(lambda: cub.json("run", "status")["state"] not in ("running", "waiting"))
    assert [row["task"] for row in cub.json("run", "status")["tasks"]] == [wanted]


def test_a_setting_reserves_runs_to_a_label(cub, fake):
    fake.start(label="agent")
    wanted, other = fake.task("A", "-l", "Agent"), fake.task("B")
    assert "want of the label agent" in cub.ok("run", "--dry-run")
    assert [row["task"] for row in fake.run()["tasks"]] == [wanted]
    assert json.loads(cub.ok("run", "--dry-run", "--json", "--task", other))["ready"] == 1
