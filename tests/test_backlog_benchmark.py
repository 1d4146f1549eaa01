"""The backlog benchmark's copies, judge and table, on a toy project."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

import pytest

from support import ROOT

FOLDER = ROOT / "benchmarks" / "backlog"


@pytest.fixture
def harness(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    names = ("copies", "judging", "relay", "soundness", "task_set")
    return SimpleNamespace(**{name: import_module(name) for name in names})


def commit(harness, folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return harness.copies.commit_all(folder, "Change")


@pytest.fixture
def toy(harness, tmp_path):
    """Each commit adds a file, and a line that tests for it. No task asks for `between`."""
    clone, checks, commits = tmp_path / "clone", "set -e\n", {}
    clone.mkdir()
    harness.copies.git(clone, "init", "-q")
    harness.copies.git(clone, "config", "user.name", "dev")
    harness.copies.git(clone, "config", "user.email", "dev@example.com")
    for name in ("base", "one", "between", "two"):
        checks += f"grep -qx good {name}\n"
        commits[name] = commit(harness, clone, {name: "good\n", "test.sh": checks})
    tasks = [harness.task_set.Task(key, "bug", commits[key], key, key) for key in ("one", "two")]
    return harness.task_set.Project(
        "toy", clone, "", "sh", commits["base"], "", "sh test.sh", ["test*"], tasks
    )


def wrong_ones(harness, toy, folder, **edits):
    """Land each task's files on one branch, and judge them."""
    start, changes = harness.copies.new_copy(toy, folder), {}
    for key, files in edits.items():
        changes[key] = harness.judging.Change(folder, start, commit(harness, folder, files))
        start = changes[key].commit
    with harness.judging.bench_for(toy) as bench:
        return [task.key for task in toy.tasks if harness.judging.fault_in(bench, task, changes)]


def test_a_copy_holds_nothing_later(harness, toy, tmp_path):
    harness.copies.new_copy(toy, tmp_path / "copy")
    objects = harness.copies.git(tmp_path / "copy", "cat-file", "--batch-all-objects", "--batch")
    assert "good base" in objects
    assert "good one" not in objects


def test_tests_of_commits_in_between_do_not_count(harness, toy):
    assert harness.soundness.is_sound(toy)


def test_a_task_that_is_already_done_is_unsound(harness, toy):
    toy.tasks.append(
        harness.task_set.Task("idle", "chore", toy.tasks[0].commit, "", "", only=["one"])
    )
    assert not harness.soundness.is_sound(toy)


def test_the_tests_of_a_follow_up_judge_too(harness, toy, tmp_path):
    one, two = toy.tasks
    toy.tasks[:] = [replace(one, follow_ups=[two.commit])]
    assert harness.soundness.is_sound(toy)
    assert wrong_ones(harness, toy, tmp_path / "half", one={"one": "good\n"}) == ["one"]
    assert not wrong_ones(harness, toy, tmp_path / "all", one={"one": "good\n", "two": "good\n"})


def test_a_follow_up_that_tests_nothing_new_is_unsound(harness, toy):
    idle = commit(harness, toy.clone, {"notes": "More.\n"})
    toy.tasks[0].follow_ups.append(idle)
    assert not harness.soundness.is_sound(toy)


@pytest.mark.parametrize(
    ("one", "two", "wrong"),
    [
        ({"one": "good\n"}, {"two": "good\n"}, []),
        ({"one": "bad\n"}, {"two": "good\n"}, ["one"]),
        ({"one": "good\n"}, {"two": "good\n", "test.sh": "false\n"}, ["two"]),
        ({"one": "good\n", "base": "bad\n", "test.sh": ""}, {"two": "good\n"}, ["one"]),
        ({"one": "good\n", "base": "bad\n", "test.sh": ""}, {"two": "bad\n"}, ["one", "two"]),
    ],
)
def test_each_task_on_a_branch_is_judged_on_its_own(harness, toy, tmp_path, one, two, wrong):
    assert wrong_ones(harness, toy, tmp_path / "copy", one=one, two=two) == wrong


def test_each_task_comes_after_the_one_that_it_builds_on(harness, tmp_path):
    for name in harness.task_set.names():
        seen = [None]
        for task in harness.task_set.load(name, tmp_path).tasks:
            assert task.after in seen
            assert task.key not in seen
            assert bool(task.probe) == (task.type == "chore")
            seen.append(task.key)


def test_the_report_sums_files(tmp_path):
    row = {"arm": "plain", "version": "", "relayed": False, "project": "toy", "task": "one"}
    row |= {"hard": False, "outcome": "done", "said": "", "conversations": 1, "requests": 3}
    files = [tmp_path / "right.json", tmp_path / "wrong.json"]
    for path, fault in zip(files, (None, "The judge failed"), strict=True):
        path.write_text(json.dumps([row | {"fault": fault, "cost_usd": 0.25}]))
    command = [sys.executable, FOLDER / "compare.py", "report", *files]
    table = subprocess.check_output(command, text=True)
    assert "| Finished | 2 |\n| Right | 1 |" in table
    assert "| Wrong, but called done | 1 |" in table
    assert "| For each right task | $0.500 |" in table


def played(*words, reply=""):
    command = [sys.executable, FOLDER / "player.py", *words]
    return subprocess.run(command, input=reply, text=True, capture_output=True, check=False)


def asked(harness, folder, tools, messages):
    """Put one request to a relay. Its answer is there already, and is taken away afterwards."""
    folder.mkdir()
    (folder / "1.reply").write_text('["Done."]')
    body = {"model": "toy", "messages": messages, "tools": [{"name": name} for name in tools]}
    request = SimpleNamespace(body=body, tools=tools, system="", turn=0, size=1)
    harness.relay.Relay(folder)(request)
    (folder / "1.reply").unlink()
    return folder


def test_reviews_of_several_folders_go_to_a_player_of_their_own(harness, tmp_path):
    work, first, second = (
        asked(harness, tmp_path / name, tools, [{"role": "user", "content": f"Task {name}"}])
        for name, tools in {"a": ["Bash", "Edit"], "b": ["Bash"], "c": []}.items()
    )
    assert "Task a" in played("next", first, work, "--work").stdout
    assert "Task b" in played("next", work, first, "--reviews").stdout
    assert "not waiting" in played("reply", first, "1", "--work", reply='["Good."]').stderr
    following = played("reply", first, "1", work, second, "--reviews", reply='["Good."]').stdout
    assert following.startswith(f"FOLDER {second}\n")
    assert (first / "1.reply").read_text() == '["Good."]'
    (first / "done").touch()
    assert "Task c" in played("next", first, second).stdout
    (second / "done").touch()
    assert played("next", first, second).stdout.startswith("DONE")


def test_results_are_labelled_in_the_order_of_their_calls(harness, tmp_path):
    calls = [{"type": "tool_use", "id": n, "name": "Read", "input": {"path": n}} for n in "ab"]
    results = [{"type": "tool_result", "tool_use_id": n, "content": f"in {n}"} for n in "ba"]
    turns = [("user", "Look."), ("assistant", calls), ("user", results)]
    messages = [{"role": role, "content": content} for role, content in turns]
    assert played("next", asked(harness, tmp_path / "relay", ["Read"], messages)).stdout.endswith(
        'Call 1: Read {"path": "a"}\n<tool_result>\nin a\n</tool_result>\n'
        'Call 2: Read {"path": "b"}\n<tool_result>\nin b\n</tool_result>\n\n'
    )
