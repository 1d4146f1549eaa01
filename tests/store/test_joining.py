"""One file for each commit. Joining may not change what the store says."""

import os
import random
import shutil

import pytest

from cub.store import index
from cub.store.project import Project
from cub.store.store import Store
from generated import as_lines
from support import commit, git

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


def test_an_old_pack_opens_with_its_padding_and_beside_the_files_that_it_joined(cub):
    work(cub, 3)
    before = cub.ok("export")
    padded = b"".join(line[:-2] + b" \t \t}\n" for line in sorted(lines(cub)))
    (files(cub)[0].parent / "20260301T100000Z-0123456789ab.pack.jsonl").write_bytes(padded)
    assert cub.ok("export") == before
    git(cub.root, "rm", "-rq", ".cub/changes")
    assert len(files(cub)) == 1 and cub.ok("export") == before


def test_a_reader_keeps_its_moment_while_files_are_joined(cub):
    work(cub, 4)
    task = cub.create("Open", "-d", "before")
    store = Store(Project(cub.root))
    cub.ok("task", "update", task, "-d", "after")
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


def test_readers_and_writers_at_once(cub):
    work(cub, 8)
    others = [cub.spawn("task", "create", f"New {n}") for n in range(8)]
    counts = []
    while any(process.poll() is None for process in others):
        counts.append(len(cub.ok("export").splitlines()))
    assert {(process.communicate()[1], process.returncode) for process in others} == {("", 0)}
    assert counts == sorted(counts) and counts[0] >= 8 and len(cub.ids("list")) == 16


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
def test_any_order_of_edits_branches_and_merges_folds_as_without_joining(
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
        action = chance.choices(["edit", "branch", "switch", "join"], [8, 1, 3, 3])[0]
        other = chance.choice(sorted(model))
        if action == "edit":
            before = lines(cub)
            edit_at_random(cub, chance)
            model[here].add(b"".join(sorted(lines(cub) - before)))
        if action != "edit" or chance.random() < 0.6:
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
