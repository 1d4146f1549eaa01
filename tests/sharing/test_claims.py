"""Of any number of claims on one task, in any clones, one wins."""

import pytest

from cub.sharing import leases
from cub.sharing.remote import Remote
from support import git
from team import shown, state, sync


@pytest.fixture
def pair(team):
    task = team.first.create("One")
    return *team.start("ann"), task


def test_a_clone_that_is_behind_is_told_whose_the_task_is(pair):
    dev, ann, task = pair
    dev.ok("task", "claim", task)
    for words in (("claim", task), ("update", task, "-s", "in_progress")):
        lost = ann("task", *words)
        assert lost.code == 1 and "already claimed by dev" in lost.err


def test_a_rival_between_the_fetch_and_the_push_wins_and_next_takes_another(pair, monkeypatch):
    dev, ann, first = pair
    second, swap = ann.create("Second"), Remote.swap

    def overtaken(*args):
        monkeypatch.setattr(Remote, "swap", swap)
        dev.ok("task", "claim", first)
        dev.ok("task", "close", first)
        sync(dev)
        swap(*args)

    monkeypatch.setattr(Remote, "swap", overtaken)
    assert ann.json("task", "claim", "--next")["id"] == second


def test_real_processes_that_claim_at_once_have_one_winner(team):
    task = team.first.create("One")
    team.first.configure({"sync": {"wait_seconds": 60}})
    racers = [clone.spawn("task", "claim", task) for clone in team.start("ann", "bob", "cat")]
    said = sorted((racer.communicate()[1], racer.returncode) for racer in racers)
    assert said[0] == ("", 0)
    assert all(code == 1 and "already claimed by" in text for text, code in said[1:])


def test_a_released_task_can_be_claimed_elsewhere(pair):
    dev, ann, task = pair
    dev.ok("task", "claim", task)
    sync(dev, ann)
    ann.ok("task", "release", task)
    ann.ok("task", "claim", task)
    sync(ann)
    assert f"{task} is no longer yours: it is already claimed by ann" in dev.ok("sync")
    assert dev("task", "list").err == "" and dev("doctor").code == 0


def test_an_unconfirmed_claim_is_confirmed_by_the_next_exchange(pair, team):
    dev, ann, task = pair
    with team.down():
        assert "unconfirmed" in dev("task", "claim", task).err
    assert dev.json("sync")["lost_claims"] == []
    assert "claimed by dev" in ann("task", "claim", task).err
    assert [row["change"] for row in ann.json("log", task)] == ["claimed", "created"]
    assert shown(ann, task)["claimants"] == ["dev"]


@pytest.mark.parametrize("is_earlier", [True, False])
def test_an_unconfirmed_claim_never_displaces_a_confirmed_one(pair, team, is_earlier):
    dev, ann, task = pair
    if not is_earlier:
        ann.ok("task", "claim", task)
    with team.down():
        dev.ok("task", "claim", task)
    if is_earlier:
        ann.ok("task", "claim", task)
    assert "claimed by ann" in dev.json("sync")["lost_claims"][0]
    sync(ann, dev)
    assert state(dev) == state(ann) and shown(dev, task)["claimants"] == ["ann"]


def test_a_dead_machines_claim_runs_out_and_it_finds_that_out(pair, team, later):
    dev, ann, task = pair
    bob = team.clone("bob")
    dev.ok("task", "claim", task)
    sync(dev)
    later(167)
    assert ann("task", "claim", task).code == 1
    later(169)
    assert bob("task", "claim", "nothing").code == 1
    ann.ok("task", "claim", "--next")
    sync(ann, bob)
    assert "claimed by ann" in dev.json("sync")["lost_claims"][0]
    assert shown(dev, task)["notes"].count("ran out") == 1 and state(dev) == state(bob)


def test_a_machine_that_is_heard_from_keeps_its_claim(pair, team, later):
    dev, ann, task = pair
    dev.ok("task", "claim", task)
    later(100)
    sync(dev)
    later(200)
    assert "claimed by dev" in ann("task", "claim", task).err


def test_a_claim_whose_ref_was_deleted_gets_it_back(pair, team):
    dev, _, task = pair
    dev.ok("task", "claim", task)
    git(team.bare, "update-ref", "-d", ref := team.refs()[0])
    sync(dev)
    assert ref in team.refs()


def test_the_refs_of_finished_tasks_linger_and_then_go(pair, team, later, monkeypatch):
    dev, _, task = pair
    monkeypatch.setattr(leases, "WORTH_A_PUSH", 1)
    dev.ok("task", "claim", task)
    dev.ok("task", "close", task)
    sync(dev)
    assert len(team.refs()) == 3
    later(1)
    sync(dev)
    assert len(team.refs()) == 2


def test_a_host_that_refuses_the_claims_refs_still_carries_the_edits(pair, team):
    dev, ann, task = pair
    team.hook("grep -q refs/cub && echo Branches only >&2 && exit 1; exit 0")
    said = dev("task", "claim", task).err
    assert "unconfirmed" in said and "Branches only" in said and "sync.claims" in said
    assert dev("sync").code == 1
    sync(ann)
    assert shown(ann, task)["assignee"] == "dev"
