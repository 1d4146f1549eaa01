"""Branches and clones, with real git and no set-up."""

import random
import shutil
import time

import pytest

from generated import as_lines
from support import Cub, commit, git


@pytest.fixture
def clones(cub, tmp_path):
    ids = [cub.create(f"Task {n}") for n in range(3)]
    commit(cub.root)
    git(tmp_path, "clone", "-q", cub.root, "other")
    return cub, Cub(tmp_path / "other"), ids


def exchange(one, other):
    """Each merges the other's work, in its own order. Both must end the same."""
    for cub in (one, other):
        commit(cub.root)
        git(cub.root, "branch", "-f", "offered")
    for cub, source in ((one, other), (other, one)):
        git(cub.root, "pull", "-q", "--no-rebase", "--no-edit", source.root, "offered")
    assert one.ok("export") == other.ok("export")
    assert one.json("task", "list") == other.json("task", "list")


def act_at_random(cub, chance, steps):
    for _ in range(steps):
        ids = cub.ids("list") or [cub.create("Again")]
        one, other, word = chance.choice(ids), chance.choice(ids), f"w{chance.randrange(5)}"
        actions = [
            ("create", word),
            ("create", word, "--parent", one),
            ("update", one, "--title", word),
            ("update", one, "--add-label", word, "--notes", word),
            ("update", one, "--status", "deferred"),
            ("dep", "add", one, other),
            ("dep", "remove", one, other),
            ("delete", one, "--force"),
            *((verb, one) for verb in ("claim", "release", "close", "reopen")),
        ]
        assert cub("task", *chance.choice(actions)).code in (0, 1)


@pytest.mark.parametrize("seed", range(4))
def test_any_two_histories_merge_to_one_state(clones, seed):
    chance = random.Random(seed)
    for _ in range(2):
        for cub in clones[:2]:
            act_at_random(cub, chance, 8)
        exchange(*clones[:2])


@pytest.mark.parametrize("seed", range(4))
def test_files_fold_alike_in_any_order_of_arrival(clones, tmp_path, seed, monkeypatch):
    monkeypatch.setattr("cub.store.index.SAVE_AFTER", 1)
    chance = random.Random(seed)
    for cub in clones[:2]:
        act_at_random(cub, chance, 12)
    exchange(*clones[:2])
    (tmp_path / "third").mkdir()
    third = Cub(tmp_path / "third")
    third.ok("init")
    files = list(clones[0].root.glob(".cub/changes/*/*"))
    for path in chance.sample(files, len(files)):
        target = third.root / path.relative_to(clones[0].root)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)
        third.ok("export")
    assert third.ok("export") == clones[0].ok("export")


def test_edits_to_different_fields_and_list_items_all_survive(clones):
    one, other, ids = clones
    one.ok("task", "update", ids[0], "--title", "New", "-l", "a", "--notes", "first")
    other.ok("task", "update", ids[0], "-p", "0", "-l", "b", "--notes", "second")
    one.ok("task", "delete", ids[1], "--force")
    other.ok("task", "update", ids[1], "--title", "Too late")
    exchange(one, other)
    task = one.json("task", "show", ids[0])
    assert (task["title"], task["priority"], task["labels"]) == ("New", 0, ["a", "b"])
    assert task["notes"] == "first\n\nsecond" and ids[1] not in one.ids("list")


def test_a_later_edit_wins_with_a_slow_clock(clones, monkeypatch):
    one, other, ids = clones
    one.ok("task", "update", ids[0], "--title", "Earlier")
    exchange(one, other)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: 10**9)
        patch.setattr("cub.base.times.now", lambda: "1970-01-01T00:00:01Z")
        other.ok("task", "update", ids[0], "--title", "Later")
    exchange(one, other)
    assert one.json("task", "show", ids[0])["title"] == "Later"


def test_importing_one_file_on_two_branches_undoes_no_edit(clones):
    one, other, _ = clones
    backlog = as_lines([{"id": "old-1", "title": "Old", "status": "open", "priority": 3}])
    one.ok("import", "-", stdin=backlog)
    one.ok("task", "update", "old-1", "-p", "0")
    other.ok("import", "-", stdin=backlog)
    exchange(one, other)
    assert one.json("task", "show", "old-1")["priority"] == 0


def test_importing_one_update_on_two_branches_undoes_no_edit(clones):
    one, other, _ = clones
    record = {"id": "old-1", "title": "Old"}
    one.ok("import", "-", stdin=as_lines([record]))
    exchange(one, other)
    update = as_lines([record | {"status": "in_progress"}])
    one.ok("import", "-", stdin=update)
    one.ok("task", "close", "old-1")
    other.ok("import", "-", stdin=update)
    exchange(one, other)
    assert one.json("task", "show", "old-1")["status"] == "closed"


def test_one_more_import_settles_two_different_updates(clones):
    one, other, _ = clones
    record = {"id": "old-1", "title": "Old"}
    one.ok("import", "-", stdin=as_lines([record]))
    exchange(one, other)
    one.ok("import", "-", stdin=as_lines([record | {"title": "For a while"}]))
    latest = as_lines([record | {"priority": 0}])
    other.ok("import", "-", stdin=latest)
    exchange(one, other)
    assert [one.json("import", "-", stdin=latest)["imports"][0]["updated"] for _ in "12"] == [1, 0]
    assert one.json("task", "show", "old-1")["title"] == "Old"


def test_of_two_copies_imported_on_two_branches_the_newer_counts(clones):
    one, other, _ = clones
    filler = {"id": "old-0", "title": "Moves the next one down the file"}
    older = {"id": "old-1", "title": "Old", "status": "closed", "updated_at": "2026-01-01"}
    newer = {"id": "old-1", "title": "Reopened", "updated_at": "2026-02-01"}
    one.ok("import", "-", stdin=as_lines([newer]))
    other.ok("import", "-", stdin=as_lines([filler, older]))
    exchange(one, other)
    task = one.json("task", "show", "old-1")
    assert (task["title"], task["status"]) == ("Reopened", "open")


def test_doctor_reports_what_a_merge_creates(clones):
    one, other, ids = clones
    for cub, name, edge in ((one, "left", ids[:2]), (other, "right", ids[1::-1])):
        cub.ok("task", "dep", "add", *edge)
        cub.ok("task", "claim", ids[2], "-a", name)
    exchange(one, other)
    result = one("doctor")
    assert result.code == 1 and "by left and right" in result.out and "cycle" in result.out
    one.ok("task", "release", ids[2])
    one.ok("task", "dep", "remove", *ids[:2])
    one.ok("doctor")


def test_doctor_reports_a_claim_that_overrides_finished_work(clones):
    one, other, ids = clones
    one.ok("task", "claim", ids[0], "-a", "left")
    one.ok("task", "close", ids[0])
    other.ok("task", "claim", ids[0], "-a", "right")
    exchange(one, other)
    assert "by left and right" in one("doctor").out
    one.ok("task", "close", ids[0])
    one.ok("doctor")


@pytest.mark.parametrize("way", [("merge", "--no-edit"), ("rebase",), ("cherry-pick",)])
def test_branches_join_and_a_switch_shows_no_stale_state(cub, way):
    cub.ok("import", "-", stdin=as_lines({"id": f"t-{n}", "title": "t"} for n in range(100)))
    commit(cub.root)
    git(cub.root, "switch", "-qc", "side")
    cub.ok("task", "close", *(f"t-{n}" for n in range(90)))
    assert len(cub.ids("ready")) == 10
    commit(cub.root)
    cub.ok("task", "update", "t-99", "--title", "Uncommitted")
    git(cub.root, "switch", "-q", "main")
    assert cub.ids("list", "-s", "closed") == [] and len(cub.ids("ready")) == 10
    commit(cub.root)
    git(cub.root, *way, "side")
    assert len(cub.ids("list", "-s", "closed")) == 90
    assert cub.json("task", "show", "t-99")["title"] == "Uncommitted"
    assert git(cub.root, "status", "--porcelain") == ""


def test_an_edit_picked_without_its_task_waits_for_it(cub):
    commit(cub.root)
    git(cub.root, "switch", "-qc", "side")
    task_id = cub.create("One")
    commit(cub.root)
    cub.ok("task", "update", task_id, "-p", "0")
    commit(cub.root)
    git(cub.root, "switch", "-q", "main")
    git(cub.root, "cherry-pick", "side")
    assert cub.ids("list") == [] and task_id in cub.ok("doctor")
    git(cub.root, "merge", "--no-edit", "side")
    assert cub.json("task", "show", task_id)["priority"] == 0


def test_an_edit_from_a_git_hook_leaves_committed_files_alone(cub, tmp_path, monkeypatch):
    task = cub.create("One")
    commit(cub.root)
    git(cub.root, "worktree", "add", "-q", tmp_path / "linked")
    linked = Cub(tmp_path / "linked")
    with monkeypatch.context() as hook:  # what git exports to the hooks of a linked worktree
        hook.setenv("GIT_DIR", str(cub.root / ".git/worktrees/linked"))
        hook.setenv("GIT_INDEX_FILE", str(cub.root / ".git/worktrees/linked/index"))
        linked.ok("task", "close", task)

    assert git(linked.root, "diff", "--name-status") == ""
    assert linked.json("task", "show", task)["status"] == "closed"
