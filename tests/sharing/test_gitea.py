"""Sharing through a real forge, whose main branch takes only pull requests."""

import pytest

from fake_agent import put
from gitea import LOGIN
from support import commit, git
from team import Team, eventually, shown, sync


def test_a_team_plans_claims_and_merges_with_a_protected_main(cub, forge, tmp_path):
    cub.configure({"sync": {"wait_seconds": 60}})
    team = Team(cub, tmp_path, f"http://{LOGIN}@{forge.host}/dev/shop.git")
    team.publish()
    assert forge.ask("repos/dev/shop/branch_protections", {"rule_name": "main"})
    assert "only-for-tests" not in cub("sync").err
    cub.ok("sync", "--yes")
    ann = team.clone("ann")
    first = cub.create("First")
    second = cub.create("Second", "--depends-on", first)
    sync(cub)

    git(ann.root, "switch", "-qc", "topic")
    assert ann.json("task", "claim", "--next")["id"] == first
    assert "already claimed by ann" in cub("task", "claim", first).err
    put(ann.root, {"a.txt": "new"})
    ann.ok("task", "close", first)
    commit(ann.root)
    with pytest.raises(AssertionError, match="protected branch"):
        git(ann.root, "push", "origin", "topic:main")
    git(ann.root, "push", "-q", "origin", "topic")
    sync(ann, cub)
    assert shown(cub, first)["awaiting_merge"] and cub.ids("ready") == []

    request = {"head": "topic", "base": "main", "title": "First"}
    eventually(lambda: forge.ask("repos/dev/shop/pulls", request))
    eventually(lambda: forge.ask("repos/dev/shop/pulls/1/merge", {"Do": "squash"}))
    git(cub.root, "pull", "-q")
    assert shown(cub, first)["status"] == "closed" and cub.ids("ready") == [second]

    git(ann.root, "remote", "set-url", "origin", f"http://{forge.host}/dev/shop.git")
    third = cub.create("Third")
    ann.create("Without a login")
    sync(cub)
    assert "terminal prompts disabled" in ann("sync").err and third in ann.ids("list")
