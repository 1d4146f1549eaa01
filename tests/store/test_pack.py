"""Few files: one for each commit, and `cub pack`. Neither may change what the store says."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from cub.store import index, pack
from cub.store.project import Project
from cub.store.store import Store
from generated import as_lines
from support import ROOT, Cub, commit, git

RELEASED = "6249845"
SEEDS = int(os.environ.get("CUB_TEST_SEEDS", "3"))


def files(cub):
    return sorted(cub.root.glob(".cub/changes/**/*.jsonl"))


def lines(cub):
    return {line for path in files(cub) for line in path.read_bytes().splitlines(keepends=True)}


def work(cub, commits):
    """Some history, a file to each commit."""
    for number in range(commits):
        task = cub.create(f"Task {number}")
        cub.ok("task", "update", task, "-s", "in_progress", "--notes", "once")
        cub.ok("task", "close" if number % 2 else "release", task)
        commit(cub.root)


def write_lines(cub, name, *changes):
    head = {"v": 1, "kind": "task", "id": "t-1", "op": "update"}
    (cub.root / ".cub/changes").mkdir(exist_ok=True)
    (cub.root / ".cub/changes" / name).write_text(as_lines(head | change for change in changes))


def test_edits_add_one_file_for_each_commit_and_alter_none(cub):
    work(cub, 3)
    assert len(files(cub)) == 3
    assert git(cub.root, "log", "--diff-filter=MDR", "--oneline") == ""


def test_a_staged_file_is_left_as_it_is(cub):
    task = cub.create("One")
    git(cub.root, "add", "-A")
    cub.ok("task", "close", task)
    assert git(cub.root, "diff") == "" and len(files(cub)) == 2


def test_a_write_costs_the_next_read_only_its_own_lines(cub, monkeypatch):
    cub.ok("import", "-", stdin=as_lines({"id": f"t-{n}", "title": "t"} for n in range(60)))
    cub.ok("task", "list")
    cub.ok("task", "close", "t-1")
    cub.ok("task", "close", "t-2")
    monkeypatch.delattr(index.Index, "_forget")
    assert len(files(cub)) == 1 and cub.ids("list", "-s", "closed") == ["t-1", "t-2"]


def test_a_pack_keeps_everything_and_a_commit_of_tracked_files_takes_it(cub, tmp_path):
    work(cub, 6)
    before = cub.ok("export")
    assert cub.json("pack", "--dry-run")["files_after"] == 1 and len(files(cub)) == 6
    assert "Joined 6 of 6 change files" in cub.ok("pack")
    git(cub.root, "commit", "-qam", "pack")
    git(tmp_path, "clone", "-q", cub.root, "other")
    assert (
        len(files(cub)) == 1 and cub.ok("export") == Cub(tmp_path / "other").ok("export") == before
    )
    assert "Nothing to join" in cub.ok("pack")


def test_a_hard_reset_after_a_pack_loses_no_uncommitted_edit(cub):
    work(cub, 4)
    for number in (1, 2):
        write_lines(cub, f"{number}.jsonl", {"clock": number, "set": {"title": f"T{number}"}})
    before = cub.ok("export")
    assert cub.json("pack")["files_after"] == 2
    git(cub.root, "reset", "--hard")
    assert cub.ok("export") == before


def test_a_pack_that_git_cannot_stage_changes_nothing(cub):
    work(cub, 4)
    before = files(cub)
    (cub.root / ".git/index.lock").touch()
    assert "index.lock" in cub("pack").err and files(cub) == before


def test_a_pack_leaves_damaged_files_and_those_whose_names_break_a_tie(folder):
    cub = Cub(folder)
    cub.ok("init")
    assert "Nothing to join" in cub.ok("pack")
    for name, clock in (("a", 1), ("b", 2), ("c", 3), ("d", 3)):
        write_lines(cub, f"{name}.jsonl", {"clock": clock, "set": {"title": name}})
    (cub.root / ".cub/changes/e.jsonl").write_text("torn")
    assert cub.json("pack")["joined"] == 2 and cub.json("task", "show", "t-1")["title"] == "d"


def test_doctor_says_when_a_pack_is_worth_it(cub):
    for number in range(pack.WORTH_PACKING):
        write_lines(cub, f"{number}.jsonl", {"clock": number, "set": {"title": "t"}})
    assert "cub pack" in cub.ok("doctor")
    cub.ok("pack")
    assert "cub pack" not in cub.ok("doctor")


def test_a_reader_keeps_its_moment_while_files_are_joined(cub):
    work(cub, 4)
    task = cub.create("Open", "-d", "before")
    store = Store(Project(cub.root))
    cub.ok("task", "update", task, "-d", "after")
    cub.ok("pack")
    assert store.tasks[task].fields["description"] == "before"
    assert [each.fields["notes"] for each in store.tasks.values()] == [["once"]] * 4 + [[]]


def test_a_listing_that_misses_both_a_file_and_its_successor_starts_again(cub, monkeypatch):
    task = cub.create("One")
    signatures = index._signatures

    def interrupted(folder):
        monkeypatch.setattr(index, "_signatures", signatures)
        cub.ok("task", "close", task)
        return {}

    monkeypatch.setattr(index, "_signatures", interrupted)
    assert Store(Project(cub.root)).tasks[task].status == "closed"


def test_readers_writers_and_packs_at_once(cub):
    work(cub, 8)
    others = [cub.spawn("task", "create", f"New {n}") for n in range(8)]
    others.insert(4, cub.spawn("pack"))
    counts = []
    while any(process.poll() is None for process in others):
        counts.append(len(cub.ok("export").splitlines()))
    assert {(process.communicate()[1], process.returncode) for process in others} == {("", 0)}
    assert counts == sorted(counts) and counts[0] >= 8 and len(cub.ids("list")) == 16


def test_two_branches_pack_beside_one_large_file_and_merge(cub):
    cub.create("Large", "-d", " ".join(map(str, range(5000))))
    commit(cub.root)
    work(cub, 4)
    git(cub.root, "branch", "side")
    for branch in ("side", "main"):
        git(cub.root, "switch", "-q", branch)
        work(cub, 1)
        assert cub.json("pack")["files_after"] == 2
        commit(cub.root)
    git(cub.root, "merge", "--no-edit", "side")
    assert [task["notes"] for task in cub.json("task", "list")].count("once") == 6


@pytest.mark.parametrize(
    "text", [" ".join(map(str, range(300))), "x" * 1000, "語" * 9000, ""], ids=len
)
def test_two_branches_pack_and_then_repeat_a_packed_text_and_merge(cub, text):
    for _ in range(4):
        cub.create("Same", "-d", text)
        commit(cub.root)
    git(cub.root, "branch", "side")
    for branch in ("side", "main"):
        git(cub.root, "switch", "-q", branch)
        assert cub.json("pack")["files_after"] == 1
        for _ in range(4):
            cub.create("Same", "-d", text)
            commit(cub.root)
    git(cub.root, "merge", "--no-edit", "side")
    assert len(cub.ids("list")) == 12


def edit_at_random(cub, chance):
    ids = cub.ids("list")
    one, word = chance.choice(ids or ["none"]), f"w{chance.randrange(3)}"
    actions = [
        ("create", word),
        ("update", one, "-p", chance.randrange(2)),
        ("update", one, "--add-label", word, "--notes", word),
        ("update", one, "--remove-label", word),
        *((verb, one) for verb in ("claim", "release", "close", "reopen")),
    ]
    assert cub("task", *chance.choice(actions)).code in (0, 1)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_order_of_edits_packs_branches_and_merges_folds_as_without_packing(
    cub, tmp_path, monkeypatch, seed
):
    """The model keeps, for each branch, one file for each command that it has seen."""
    chance = random.Random(seed)
    monkeypatch.setattr(os, "urandom", random.Random(seed).randbytes)
    work(cub, 4)
    plain = Project(tmp_path / "plain")
    plain.create({})
    here, model = "main", {"main": {b"".join(sorted(lines(cub)))}}
    for step in range(60):
        action = chance.choices(["edit", "pack", "branch", "switch", "join"], [8, 3, 1, 3, 3])[0]
        other = chance.choice(sorted(model))
        if action == "edit":
            before = lines(cub)
            edit_at_random(cub, chance)
            model[here].add(b"".join(sorted(lines(cub) - before)))
        if action == "pack":
            cub.ok("pack")
        if action not in ("edit", "pack") or chance.random() < 0.6:
            commit(cub.root)
        if action == "branch":
            model[f"b{step}"] = set(model[here])
            git(cub.root, "branch", f"b{step}")
        if action == "switch":
            git(cub.root, "switch", "-q", here := other)
        if action == "join":
            ways = [("merge", "--no-edit"), ("merge", "--squash"), ("rebase",)]
            git(cub.root, *chance.choice(ways), other)
            commit(cub.root)
            model[here] |= model[other]
        shutil.rmtree(plain.changes, ignore_errors=True)
        plain.changes.mkdir()
        for number, content in enumerate(model[here]):
            (plain.changes / f"{number}.jsonl").write_bytes(content)
        assert stored(Project(cub.root)) == stored(plain), (step, action)


def stored(project):
    store = Store(project)
    tasks = [(task.id, task.title, task.labels, task.fields) for task in store.tasks.values()]
    return tasks, [entry.as_json() for entry in store.entries]


def test_the_released_version_reads_and_writes_a_packed_store(cub, tmp_path):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the released commit")
    subprocess.run(["tar", "-xf", "-"], input=archive.stdout, cwd=tmp_path, check=True)

    def released(*args):
        env = {**os.environ, "PYTHONPATH": str(tmp_path / "helper")}
        command = [sys.executable, "-m", "cub", *args]
        done = subprocess.run(command, cwd=cub.root, env=env, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    assert " pack " not in released("--help")
    work(cub, 6)
    before = released("export")
    assert cub.json("pack")["files_after"] == 1
    assert released("export") == before
    git(cub.root, "restore", ".")  # every line twice, as after a kill
    assert released("export") == before
    theirs = [json.loads(line) for line in before.splitlines()]
    ours = [json.loads(line) for line in cub.ok("export").splitlines()]
    assert [{key: a[key] for key in b} for a, b in zip(ours, theirs, strict=True)] == theirs
    released("task", "close", theirs[0]["id"])
    assert cub.json("task", "show", theirs[0]["id"])["status"] == "closed"
