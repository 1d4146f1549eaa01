"""Ordinary sessions of the real Claude Code: permissions, compaction and the Bash sandbox."""

import json
import shutil
import subprocess

import pytest

from mock_api import Reply, tool
from support import ROOT, commit, git

SETTING = '"excludedCommands": ["cub *"]'


def bash(host, *commands, flags=("--allowedTools", "Bash"), prompt="go", **options):
    host.serve([*(Reply(tool("Bash", command=command)) for command in commands), "done"])
    host.prompt(prompt, *flags, **options)
    return [result["content"] for result in host.requests[-1].tool_results]


def test_init_writes_allow_rules_only_on_a_yes_and_keeps_the_rest(cub, terminal):
    file = cub.root / ".claude/settings.local.json"
    assert "cub init --allow" in cub.ok("init", "--agent")
    assert "without asking" in terminal(cub.spawn, "init", typed="")
    assert not file.parent.exists()
    file.parent.mkdir()
    file.write_text("{broken")
    assert cub("init", "--allow").code == 1 and file.read_text() == "{broken"
    file.write_text('{"model": "opus", "permissions": {"allow": ["Bash(make *)"]}}')
    file.chmod(0o600)
    terminal(cub.spawn, "init", typed="y")
    assert file.stat().st_mode & 0o777 == 0o600
    written = json.loads(file.read_text())
    assert (written["model"], written["permissions"]["allow"][0]) == ("opus", "Bash(make *)")
    assert cub.json("init", "--allow")["allow_rules"] == "present"
    assert json.loads(file.read_text()) == written
    assert ".claude" not in git(cub.root, "status", "--porcelain")


def test_the_rules_admit_reads_and_everyday_edits_and_nothing_else(cub, host):
    task = cub.create("One")
    cub.ok("init", "--allow")
    allowed = ["status", "doctor", f"task show {task}", f"task note {task} x", f"task close {task}"]
    denied = ["doctor --fix", f"task delete {task} -f", "run -y", "audit -y", "init --allow"]
    host.serve([*(Reply(tool("Bash", command=f"cub {line}")) for line in allowed + denied), "ok"])
    denials = json.loads(host.prompt("go").out)["permission_denials"]
    assert [each["tool_input"]["command"][4:] for each in denials] == denied
    assert cub.json("task", "show", task)["status"] == "closed"


def test_my_task_comes_back_after_a_compaction(cub, host):
    task = cub.create("One", "--acceptance", "It rounds up")
    session = json.loads(host.prompt("hello").out)["session_id"]
    cub.ok("task", "claim", task)
    cub.ok("task", "note", task, "Half done")
    host.prompt("/compact", "--resume", session)
    [transcript] = host.home.glob(f".claude/projects/*/{session}.jsonl")
    lines = [line for line in transcript.read_text().splitlines() if "SessionStart:compact" in line]
    assert any("It rounds up" in line and "Half done" in line for line in lines)


@pytest.fixture
def sandboxed(host):
    """Turn the sandbox on. The function that it gives adds to its settings."""
    programs = {name: shutil.which(name) for name in ("bwrap", "socat")}
    trial = ["bwrap", "--ro-bind", "/", "/", "--unshare-all", "--proc", "/proc", "true"]
    if not all(programs.values()) or subprocess.run(trial).returncode:
        pytest.skip("bubblewrap or socat is missing, or cannot start here")
    for name, path in programs.items():
        (host.bin / name).symlink_to(path)
    (host.home / ".claude").mkdir()

    def configure(**more):
        settings = {"sandbox": {"enabled": True, **more}}
        (host.home / ".claude/settings.json").write_text(json.dumps(settings))

    configure()
    return configure


def test_in_the_sandbox_tasks_work_and_the_rest_names_the_setting(cub, host, sandboxed):
    task = cub.create("One")
    commit(cub.root)
    cannot = ["run --yes --background", "run --dry-run", "plan -y x", "doctor", "init --allow"]
    cannot += ["briefs sync", f"gate {task}"]
    lines = ["status --json", *cannot, f"task claim {task}", f"task close {task}"]
    status, *said = bash(host, *(f"cub {line}" for line in lines), prompt="/cub:doctor")
    assert json.loads(status)["git"]["uncommitted_paths"] == 0
    assert all(SETTING in text and "started" not in text for text in said[: len(cannot)]), said
    assert "Dry run" in said[1] and "uncommitted" not in said[1]
    assert SETTING in host.requests[0].text
    assert [entry["files"] for entry in cub.json("ledger", "show")] == [[]]

    sandboxed(excludedCommands=["cub *"])
    said = bash(host, "cub doctor", "cub run --dry-run", prompt="/cub:doctor")
    assert SETTING not in host.requests[-1].text and "0 warnings" in said[0]


def test_task_edits_work_where_the_sandbox_closes_git_s_folder(cub, host, sandboxed, tmp_path):
    inner = cub.root / "service"
    inner.mkdir()
    listed, made = bash(host, "cub task list", "cub task create One", cwd=inner)
    assert SETTING in made and SETTING not in listed  # the project itself is out of reach
    shutil.rmtree(cub.root / ".cub")
    commit(cub.root)
    lines = ("cub init", "cub task create One", "cub task claim --next")
    assert "Claimed" in bash(host, *lines, cwd=inner)[-1]
    git(cub.root, "worktree", "add", "-q", tmp_path / "other")
    made, claimed = bash(host, "cub task create Two", lines[-1], cwd=inner)
    assert "Created" in made and SETTING in claimed  # the other worktree would not see the claim


def test_a_first_run_in_the_sandbox_names_the_setting_which_then_serves(host, sandboxed):
    options = {"flags": (), "prompt": "/cub:init", "env": {"XDG_CACHE_HOME": host.home / "empty"}}
    assert SETTING in bash(host, f'/bin/bash "{ROOT}/scripts/cub" init --agent', **options)[0]
    assert "installing Python packages" not in host.requests[0].text  # the user would see no word
    sandboxed(excludedCommands=["cub *"])
    # An environment that lacks only its stamps, so that finishing it needs no package index.
    built = max(host.cache.glob("cub/env-*"), key=lambda path: path.stat().st_mtime)
    copy = host.home / "empty/cub" / built.name
    shutil.copytree(built, copy, symlinks=True, ignore=shutil.ignore_patterns("stamp-*", "lib"))
    (copy / "lib").symlink_to(built / "lib")
    assert "Started a cub project" in bash(host, "cub init --agent", **options)[0]
