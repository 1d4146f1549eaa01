"""Real processes at once, in one working tree and in several."""

import json

import pytest

from support import Cub, commit, git


def finish(processes):
    return [(*process.communicate(), process.returncode) for process in processes]


def test_64_writers_lose_nothing(cub):
    shared = cub.create("Shared")
    writers = [cub.spawn("task", "create", f"Task {n}") for n in range(32)]
    writers += [cub.spawn("task", "update", shared, "--add-label", f"l{n}") for n in range(32)]
    assert {(err, code) for _, err, code in finish(writers)} == {("", 0)}
    assert len(cub.ids("list")) == 33
    assert len(cub.json("task", "show", shared)["labels"]) == 32


def test_a_reader_never_sees_half_a_change(cub):
    ids = [cub.create(f"Task {n}") for n in range(40)]
    writer = cub.spawn("task", "close", *ids)
    seen = set()
    while writer.poll() is None:
        status = cub.json("status")
        seen.add((status["states"]["closed"], status["ledger"]["entries"]))
    assert seen <= {(0, 0), (40, 40)} and len(cub.ids("list", "-s", "closed")) == 40


@pytest.fixture
def worktrees(cub, tmp_path):
    """Three working trees of one clone, and the ids of the tasks that they all have."""
    ids = [cub.create(f"Task {n}") for n in range(4)]
    commit(cub.root)
    for name in "ab":
        git(cub.root, "worktree", "add", "-q", tmp_path / name)
    return [cub, Cub(tmp_path / "a"), Cub(tmp_path / "b")], ids


def test_exactly_one_claim_wins_and_the_losers_learn_who(worktrees):
    trees, ids = worktrees
    claims = [
        trees[n % 3].spawn("task", "claim", ids[0], "-a", f"w{n}", "--json") for n in range(9)
    ]
    results = finish(claims)
    assert sorted(code for *_, code in results) == [0] + [1] * 8
    winner = next(json.loads(out)["assignee"] for out, _, code in results if code == 0)
    assert all(f"claimed by {winner}" in err for _, err, code in results if code)
    assert all(ids[0] not in tree.ids("ready") for tree in trees)


def test_claim_next_hands_each_task_out_once(worktrees):
    trees, ids = worktrees
    results = finish([trees[n % 3].spawn("task", "claim", "--next", "--json") for n in range(6)])
    assert sorted(json.loads(out)["id"] for out, _, code in results if not code) == sorted(ids)


def test_a_task_closed_in_one_worktree_is_not_claimed_in_another(worktrees):
    (main, side, _), ids = worktrees
    waiting = main.create("Needs the code", "--depends-on", ids[0])
    side.ok("task", "close", ids[0])
    assert "not merged here yet" in main("task", "claim", ids[0], "--force").err
    assert waiting not in main.ids("ready")
    commit(side.root)
    git(main.root, "merge", "-q", "a")
    assert waiting in main.ids("ready")
    main.ok("task", "reopen", ids[0])
    main.ok("task", "claim", ids[0])


@pytest.mark.parametrize("ending", [("close",), ("delete", "--force")])
def test_only_reopen_undoes_what_another_worktree_has_finished(worktrees, ending):
    (main, side, _), ids = worktrees
    side.ok("task", *ending, ids[0])
    for verb in ("claim", "release", "close"):
        result = main("task", verb, ids[0])
        assert result.code == 1 and "Merge that work" in result.err
    main.ok("task", "reopen", ids[0])
    main.ok("task", "claim", ids[0])


@pytest.mark.parametrize("status", ["open", "deferred", "blocked"])
def test_a_change_of_status_does_not_undo_another_worktree_s_close(worktrees, status):
    (main, side, _), ids = worktrees
    side.ok("task", "close", ids[0])
    assert "not merged here yet" in main("task", "update", ids[0], "--status", status).err
    commit(side.root)
    git(main.root, "merge", "-q", "a")
    assert main.ids("list", "--status", "closed") == [ids[0]]


def test_a_claim_can_be_released_from_any_worktree(worktrees):
    (main, side, third), ids = worktrees
    side.ok("task", "claim", ids[0])
    main.ok("task", "update", ids[0], "-p", "1")
    assert third("task", "claim", ids[0]).code == 1
    main.ok("task", "release", ids[0])
    third.ok("task", "claim", ids[0])


def test_claims_are_exclusive_without_git(folder):
    cub = Cub(folder)
    cub.ok("init")
    task_id = cub.create("One")
    results = finish([cub.spawn("task", "claim", task_id) for _ in range(4)])
    assert sorted(code for *_, code in results) == [0, 1, 1, 1]
