"""`cub run --branch`: many machines, one queue."""

import json
import re

import pytest

from fake_agent import outcomes, put
from support import commit, git
from team import eventually, shown, sync

NIGHT = ("--branch", "team/night")


@pytest.fixture
def ann(team, fake):
    fake.start(verify="! ls *.x *.y")
    return team.start("ann")[1]


def started(clone, *more):
    return clone.spawn("run", "--yes", "--json", "--no-research", *NIGHT, *more)


def ended(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out)


def landed(team):
    return re.findall(
        "(?m)^Task: (.*)", git(team.bare, "log", "--format=%B", "--reverse", "team/night")
    )


def test_two_machines_land_each_task_once_and_any_clone_reviews_it_all(cub, fake, team, ann):
    pair = [fake.task(), fake.task()]
    last = fake.task("Last", "--depends-on", ",".join(pair))
    sync(cub)
    both = " && ".join(f"[ -e {key}.txt ]" for key in pair)
    fake.works(
        f"meet 2; if [ $CUB_TASK != {last} ] || {{ {both}; }}; then date > $CUB_TASK.txt; fi"
    )
    ours, theirs = map(ended, [started(cub), started(ann)])

    assert sorted(outcomes(ours) + outcomes(theirs)) == ["done"] * 3
    assert ours["tasks"] and theirs["tasks"] and fake.calls.count("coder") == 3
    assert sorted(landed(team)[:2]) == sorted(pair) and landed(team)[2:] == [last]
    assert git(cub.root, "branch", "--format=%(refname:short)") == "main"
    bob = team.clone("bob")
    review = bob.json("run", "review")
    assert (review["run"], outcomes(review)) == ("team/night", ["done"] * 3)
    assert review["cost_usd"] == pytest.approx(ours["cost_usd"] + theirs["cost_usd"])
    bob.ok("run", "accept", "team/night", "--yes")
    assert len(bob.ids("list", "-s", "closed")) == 3


def rival_commit(ann, files):
    """A shell line that lands another machine's commit."""
    put(ann.root, files)
    commit(ann.root, "Theirs\n\nCub-Branch: team/night")
    return f"git -C '{ann.root}' push -q origin HEAD:refs/heads/team/night"


def test_a_loser_replays_and_verifies_again(cub, fake, team, ann):
    fake.task()
    push = rival_commit(ann, {"theirs.txt": "new"})
    is_final = "git log -1 --format=%B | grep -q ^Task:"
    verify = f'if {is_final}; then ls > "$T/verified"; {push} || true; fi'
    assert outcomes(fake.run(*NIGHT, "--verify", verify)) == ["done"]
    assert "theirs.txt" in (fake.folder / "verified").read_text()
    assert git(team.bare, "rev-parse", "team/night^") == git(ann.root, "rev-parse", "HEAD")
    assert fake.calls == ["coder", "verifier"]


def test_work_that_is_red_with_another_machines_goes_back_to_its_worker(cub, fake, team, ann):
    fake.task()
    push = rival_commit(ann, {"a.x": "new"})
    fake.works(f"if [ $TRY = 1 ]; then {push}; date > b.y; else rm b.y; date > b.z; fi")
    assert outcomes(fake.run(*NIGHT)) == ["done"]
    assert fake.files("origin/team/night") == {"a.txt", "a.x", "b.z"}


def test_a_machine_that_comes_back_late_lands_nothing_twice(cub, fake, team, ann, monkeypatch):
    task = fake.task()
    sync(cub)
    fake.works("""[ $TRY = 2 ] || { touch "$T/began"; wait_for '[ -e "$T/end" ]'; }; date > $TRY""")
    late = started(cub)
    eventually((fake.folder / "began").exists)
    sync(ann)
    [slot] = ann.json("run", "status")["elsewhere"]
    assert (slot["task"], slot["branch"]) == (task, "team/night") and slot["machine"]
    assert slot["machine"] in ann.ok("run", "status")
    ann.ok("task", "release", task)
    ended(started(ann))
    (fake.folder / "end").touch()
    assert outcomes(ended(late)) == ["cancelled"] and landed(team) == [task]
    assert outcomes(cub.json("run", "review")) == ["done"]


def test_a_push_whose_answer_is_lost_counts_once(cub, fake, team, ann):
    task = fake.task()
    team.hook(
        'while read old new ref; do [ "$ref" != refs/heads/team/night ] || kill -9 $PPID; done',
        "post-receive",
    )
    assert outcomes(fake.run(*NIGHT)) == ["done"] and landed(team) == [task]


def test_a_run_outlasts_a_connection_that_fails_now_and_then(cub, fake, team, ann):
    tasks = [fake.task(), fake.task()]
    blip = 'if [ -e "$T/blip" ]; then rm "$T/blip"; exit 1; fi; git-upload-pack'
    git(cub.root, "config", "remote.origin.uploadpack", blip)
    fake.works('touch "$T/blip"; date > $CUB_TASK.txt')
    assert outcomes(fake.run(*NIGHT)) == ["done", "done"] and landed(team) == tasks


def test_a_cut_connection_keeps_the_work_for_a_resume(cub, fake, team, ann):
    task = fake.task()
    fake.works(f"mv '{team.bare}' '{team.bare}.away'; echo new > a.txt")
    assert outcomes(fake.run(*NIGHT, code=1)) == ["paused"]
    team.bare.with_suffix(".git.away").rename(team.bare)
    assert outcomes(fake.run("resume")) == ["done"]
    assert landed(team) == [task] and fake.calls.count("coder") == 1


def test_a_failure_is_paid_for_once_and_is_in_everyones_review(cub, fake, team, ann):
    bad, good = fake.task(), fake.task()
    sync(cub)
    waits = """meet 2; wait_for '[ -e "$T/end" ]'; date > good.txt"""
    fake.works(f"if [ $CUB_TASK = {good} ]; then {waits}; else meet 2; fi")
    runs = [started(cub), started(ann)]
    eventually(lambda: any(run.poll() is not None for run in runs))
    (fake.folder / "end").touch()
    summaries = [json.loads(run.communicate()[0]) for run in runs]
    assert sorted(outcomes(each) for each in summaries) == [["done"], ["failed"]]
    assert {
        row["id"]: row["outcome"] for row in team.clone("bob").json("run", "review")["tasks"]
    } == {
        bad: "failed",
        good: "done",
    }


def test_a_task_does_not_start_on_a_branch_that_lacks_what_it_waits_for(cub, fake, team, ann):
    first = fake.task("First", "-a", "ann")
    second = fake.task("Second", "--depends-on", first)
    fake.task("Other")
    fake.run(*NIGHT)
    put(cub.root, {"first.txt": "new"})
    commit(cub.root)
    cub.ok("task", "close", first)
    commit(cub.root)
    assert fake.run(*NIGHT)["tasks"] == [] and shown(cub, second)["state"] == "ready"


def test_a_discarded_branch_leaves_the_remote_and_frees_its_tasks_everywhere(cub, fake, team, ann):
    task = fake.task()
    fake.run(*NIGHT)
    assert "delete it from origin?" in cub("run", "discard").err
    saved = cub.json("run", "discard", "--yes")["saved_ref"]
    sync(cub, ann)
    assert ann.ids("ready") == [task] and f"{task}.txt" in fake.files(saved)
    assert "refs/heads/team/night" not in team.refs() and "accept" not in cub.ok("run", "status")
    assert outcomes(fake.run(*NIGHT)) == ["done"] and landed(team) == [task]


def test_a_branch_that_was_squashed_in_is_not_continued(cub, fake, team, ann):
    fake.task()
    fake.run(*NIGHT)
    git(cub.root, "merge", "--squash", "origin/team/night")
    commit(cub.root)
    fake.task()
    assert "has been merged" in cub("run", *NIGHT, "--yes").err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["main"], "reviewed before"),
        (["develop"], "reviewed before"),
        (["anns"], "somebody's branch"),
        (["cub/backlog"], "cannot be the name"),
        (["a b"], "cannot be the name"),
        ([""], "cannot be the name"),
        (["night", "--accept"], "not both"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_spent(cub, fake, ann, words, cause):
    fake.task()
    commit(ann.root)
    git(ann.root, "push", "-q", "origin", "HEAD:anns")
    assert cause in cub("run", "--yes", "--branch", *words).err and fake.calls == []


def test_it_needs_sharing_and_a_yes_to_the_push(cub, fake, team):
    fake.start()
    fake.task()
    assert "Run `cub sync` first" in cub("run", *NIGHT, "--yes").err
    team.start()
    assert "push your last commit and the work to team/night?" in cub("run", *NIGHT).err
