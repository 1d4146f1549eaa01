import json
import os

from cub.store.project import Project
from cub.store.store import load
from support import commit, git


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
