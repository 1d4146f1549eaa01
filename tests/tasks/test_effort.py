import json
import os

import pytest

from cub.store.project import Project
from cub.store.store import load
from support import Cub, commit, git


def close(cub, task):
    cub.ok("task", "close", task)
    return load(Project(cub.root)).entries[-1].fields


def claimed(cub):
    task = cub.create("Work")
    cub.ok("task", "claim", task)
    return task


def said(message_id, tokens, at="2999-01-01T00:00:00.000Z", model="opus"):
    usage = {"input_tokens": tokens, "output_tokens": 1, "cache_read_input_tokens": None}
    message = {"id": message_id, "model": model, "usage": usage}
    return json.dumps({"type": "assistant", "timestamp": at, "message": message}) + "\n"


def test_a_close_records_the_commits_and_files_since_the_claim(cub):
    (cub.root / "before.py").write_text("")
    commit(cub.root)
    (cub.root / "old scribble").write_text("")
    os.utime(cub.root / "old scribble", (0, 0))
    task = claimed(cub)
    (cub.root / "café.py").write_text("")
    git(cub.root, "add", "café.py", ".cub")
    git(cub.root, "commit", "-qm", "work")
    (cub.root / "before.py").unlink()
    entry = close(cub, task)
    assert entry["commits"] == [git(cub.root, "rev-parse", "--short", "HEAD")]
    assert entry["files"] == ["before.py", "café.py"]
    assert entry["duration_seconds"] >= 0
    assert entry["tokens"] is entry["cost_usd"] is None


def test_a_claim_before_the_first_commit(cub):
    task = claimed(cub)
    (cub.root / "a.py").write_text("")
    commit(cub.root)
    entry = close(cub, task)
    assert (len(entry["commits"]), entry["files"]) == (1, ["a.py"])


def test_tokens_count_each_message_since_the_claim_once(cub, isolated, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "s-1")
    folder = isolated / ".claude/projects/-my-project"
    (folder / "s-1/subagents").mkdir(parents=True)
    early, synthetic = (
        said("a", 5000, "2020-01-01T00:00:00.000Z"),
        said("b", 70, model="<synthetic>"),
    )
    (folder / "s-1.jsonl").write_text(early + synthetic + said("c", 100) * 3 + '{"type": "assi')
    (folder / "s-1/subagents/agent-1.jsonl").write_text(said("d", 20))
    assert close(cub, claimed(cub))["tokens"] == 101 + 21

    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "s-2")
    assert close(cub, claimed(cub))["tokens"] is None


@pytest.mark.parametrize("together", [False, True])
def test_claims_that_overlap_in_a_session_count_each_message_once(
    cub, isolated, monkeypatch, together
):
    folder = isolated / ".claude/projects/-my-project"
    folder.mkdir(parents=True)
    first, second, in_another_session = claimed(cub), claimed(cub), claimed(cub)
    (folder / "s-1.jsonl").write_text(said("a", 99))
    (folder / "s-2.jsonl").write_text(said("b", 4))
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "s-1")
    if together:
        cub.ok("task", "close", first, second)
    else:
        assert close(cub, first)["tokens"] == 100
        later = "2999-01-01T00:00:00.001Z"  # a message's next block, and the next message
        (folder / "s-1.jsonl").write_text(
            said("a", 99) + said("a", 99, later) + said("c", 9, later)
        )
        assert close(cub, second)["tokens"] == 10
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "s-2")
    assert close(cub, in_another_session)["tokens"] == 5
    total = sum(entry["tokens"] or 0 for entry in cub.json("ledger", "show"))
    assert total == (105 if together else 115)


def work(cub, name, message="work"):
    (cub.root / name).write_text(name)
    commit(cub.root, message)
    return git(cub.root, "rev-parse", "--short", "HEAD")


def entry_of(cub, task):
    return cub.json("ledger", "show", task)[0]


@pytest.mark.parametrize("how", [("-r", "Cannot reproduce"), ("--cancel",)])
def test_a_task_closed_without_work_leaves_the_commits_to_the_other(cub, how):
    fixed, dropped = claimed(cub), claimed(cub)
    made = work(cub, "a.py")
    (cub.root / "b.py").write_text("")
    assert cub("task", "close", dropped, *how).err == ""
    assert [entry_of(cub, dropped)[key] for key in ("commits", "files")] == [[], []]
    cub.ok("task", "close", fixed)
    assert [entry_of(cub, fixed)[key] for key in ("commits", "files")] == [[made], ["a.py", "b.py"]]


@pytest.mark.parametrize("together", [False, True])
def test_a_commit_goes_to_the_task_that_it_names_and_an_unclear_one_to_neither(cub, together):
    first = claimed(cub)
    alone = work(cub, "alone.py")
    second = claimed(cub)
    named, unclear = work(cub, "a.py", f"Mend it\n\nCloses {second}."), work(cub, "b.py")
    closes = [(first, second)] if together else [(first,), (second,)]
    assert all(unclear in cub("task", "close", *ids).err for ids in closes)
    for task, own, file in ((first, alone, "alone.py"), (second, named, "a.py")):
        entry = entry_of(cub, task)
        assert (entry["commits"], entry["files"]) == ([own], [file])
        assert entry["extra"] == {"unclear_commits": [unclear]}


def test_a_reason_can_name_the_commit(cub):
    first, second = claimed(cub), claimed(cub)
    made = work(cub, "a.py")
    cub.ok("task", "close", first, "-r", f"Fixed in {made}")
    later = work(cub, "b.py")
    cub.ok("task", "close", second)
    assert [entry_of(cub, task)["commits"] for task in (first, second)] == [[made], [later]]


def test_a_teammate_s_claim_is_no_rival_and_their_commit_is_not_ours(cub, tmp_path):
    imported = {"id": "old-1", "title": "Theirs", "status": "in_progress"}
    cub.ok("import", "-", stdin=json.dumps(imported))
    theirs, ours = cub.create("Theirs too"), claimed(cub)
    commit(cub.root)
    git(tmp_path, "clone", "-q", str(cub.root), "clone")
    clone = Cub(tmp_path / "clone")
    git(clone.root, "config", "user.email", "ann@example.com")
    clone.ok("task", "claim", theirs)
    work(clone, "theirs.py")
    git(cub.root, "pull", "-q", str(clone.root))
    made = work(cub, "ours.py")
    assert close(cub, ours)["commits"] == [made]
