import json
import os
import subprocess
import sys
from datetime import date, timedelta

import pytest

from cub.base.commands import COMMANDS
from cub.base.shell import simple_commands
from cub.route.learned import usage
from cub.route.learned.table import normalize
from cub.store.project import Project
from hook_events import eventually, handle, payload, send
from support import ROOT, commit, git

CLASSIC = """# Learned Routes

| Command | Frequency |
|---------|-----------|
| `cub task show <TASK_ID>` | 7 |
| `cub task show <TASK_ID> --json` | 4 |
| `TOKEN=hunter2 cub status | head` | 3 |
| `cub stage <PATH>` | 9 |
"""


def use(cub, command, times=3, day="2026-03-01"):
    with open(cub.root / ".cub/route-log.jsonl", "a") as log:
        log.write((json.dumps({"ts": f"{day}T10:00:00Z", "cmd": command}) + "\n") * times)


def table(cub):
    return cub.root / ".cub/learned-routes.md"


def rows(cub, *verb):
    return [tuple(row.values()) for row in cub.json("routes", *verb or ["show"])["routes"]]


def commands_in(line):
    found = (normalize(argv) for program, *argv in simple_commands(line) if program == "cub")
    return list(filter(None, found))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cub task show cub-r6s.1 --full", ["cub task show"]),
        ("cub run --task cub-042", ["cub run --task"]),
        ("cub run --task=cub-042 --once --json", ["cub run --once --task"]),
        ("cub task list -s open --status closed", ["cub task list --status"]),
        ("cd /x && KEY='a b' ./scripts/cub --project-dir . status > --fix", ["cub status"]),
        ("cub task create 'a | b' --hunter2 -- --label", ["cub task create"]),
        ("echo cub status; cub hunter2; cub status --help", []),
        ("cub task close 'never closed", ["cub task close"]),
    ],
)
def test_only_cubs_own_names_survive(line, expected):
    assert commands_in(line) == expected


@pytest.mark.parametrize(
    ("line", "logged"), json.loads((ROOT / "tests/shell_lines.json").read_bytes()).items()
)
def test_the_helper_reads_a_line_as_the_hook_s_shell_does(line, logged):
    assert commands_in(line) == [normalize(each.split()[1:]) for each in logged.split(";") if each]


def test_compile_counts_uses_and_skips_broken_lines(cub):
    use(cub, "cub status", 2)
    use(cub, "cub task ready", 3)
    use(cub, "cub task show a-1", 3)
    with open(cub.root / ".cub/route-log.jsonl", "ab") as log:
        log.write(b'{"ts":"2026-03-02T00:00:00Z","cmd":"cub task show "x""}\n\xff\n[]\n')
        log.write(b'{"ts": 1, "cmd": "cub status"}\n{"ts": "soon", "cmd": "cub status"}\n')
        log.write(b'{"ts":"2026-03-05T00:00:00Z","cmd":"cub task show b-2"}\n')
    cub.ok("routes", "compile")
    assert table(cub).read_text().splitlines()[2:] == [
        "| Command | Times used | Last used |",
        "| --- | --- | --- |",
        "| `cub task show` | 4 | 2026-03-05 |",
        "| `cub task ready` | 3 | 2026-03-01 |",
    ]
    assert ("cub status", 2, "2026-03-01") in rows(cub, "compile", "--min-count", 2)


def test_compile_reads_the_newest_entries_and_keeps_fifteen_rows(cub):
    use(cub, "cub status", day="2026-03-02")
    use(cub, "cub graph", day="2026-03-01")
    assert rows(cub, "compile", "--max-entries", 4) == [("cub status", 3, "2026-03-02")]
    for command in COMMANDS:
        use(cub, f"cub {command}")
    assert len(rows(cub, "compile")) == 15


def test_stop_rewrites_the_table_only_for_a_new_command(cub):
    use(cub, "cub status", 2)
    handle(cub, "Stop")
    assert not table(cub).exists()
    use(cub, "cub status", 1)
    send("Stop", cub.root, last_assistant_message="A long reply. " * 1000)
    eventually(table(cub).exists)
    use(cub, "cub status", 5)
    handle(cub, "Stop")
    assert rows(cub) == [("cub status", 3, "2026-03-01")]
    assert rows(cub, "compile") == [("cub status", 8, "2026-03-01")]


def test_two_branches_tables_merge_and_no_log_erases_a_row(cub):
    use(cub, "cub status")
    cub.ok("routes", "compile")
    commit(cub.root)
    for branch, times, day in (("a", 9, "2026-03-02"), ("b", 4, "2026-03-09")):
        git(cub.root, "checkout", "-qb", branch, "main")
        (cub.root / ".cub/route-log.jsonl").unlink()
        use(cub, "cub status", times, day)
        cub.ok("routes", "compile")
        commit(cub.root)
    git(cub.root, "merge", "-q", "a")
    assert table(cub).read_text().count("cub status") == 2
    assert rows(cub) == rows(cub, "compile") == [("cub status", 9, "2026-03-09")]


def test_rotation_keeps_every_concurrent_append(cub):
    use(cub, "cub status", 10_001)
    script = 'for _ in {1..60}; do "$0" <<<"$1"; done'
    event = payload("PostToolUse.Bash", cub.root)
    command = ["bash", "-c", script, ROOT / "scripts/cub-hook.sh", event]
    with open(cub.root / ".cub/route-log.jsonl", "a") as opened_before:
        writer = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        cub.ok("routes", "compile")
        opened_before.write('{"ts": "2999-01-01T00:00:00Z", "cmd": "cub task ready"}\n')
    writer.wait()
    assert (cub.root / ".cub/route-log.jsonl").read_text().count("\n") <= 60
    counts = {command: times for command, times, _ in rows(cub, "compile", "--max-entries", 20_000)}
    assert counts == {"cub status": 10_001, "cub task ready": 61}


def test_old_use_fades_unless_it_goes_on(cub):
    cub.configure({"learning": {"half_life_days": 100}})
    use(cub, "cub task list --status open", 8, date.today() - timedelta(200))
    cub.ok("routes", "compile")
    assert usage.weights(Project(cub.root)) == {"task list": pytest.approx(2, rel=0.02)}
    use(cub, "cub task list --status open", 1, date.today())
    handle(cub, "Stop")
    assert usage.weights(Project(cub.root)) == {"task list": pytest.approx(9, rel=0.02)}


def test_clear_forgets_the_log_too(cub):
    use(cub, "cub status")
    cub.ok("routes", "compile")
    cub.ok("routes", "clear")
    assert "once Claude Code has run it 3 times" in cub.ok("routes", "show")
    assert rows(cub, "compile") == []


def test_a_table_that_is_not_cubs_own_is_kept_out_of_git_before_it_is_rewritten(cub):
    table(cub).write_text(CLASSIC)
    cub.ok("routes", "compile")
    assert "hunter2" not in table(cub).read_text()
    assert (cub.root / ".cub/local/learned-routes.md").read_text() == CLASSIC


def findings(cub, *flags):
    checks = json.loads(cub("doctor", "--json", *flags).out)["checks"]
    return {c["name"]: c["detail"] for c in checks if c["severity"] in ("warning", "error")}


def test_doctor_runs_the_hook_and_leaves_the_session_alone(cub, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(tmp_path / "env"))
    monkeypatch.setenv("CUB_RUN_ACTIVE", "1")
    assert findings(cub) == {}
    assert not (tmp_path / "env").exists()

    idle = tmp_path / "cub-hook.sh"
    idle.write_text("#!/bin/sh\nexit 0\n")
    os.chmod(idle, 0o755)
    monkeypatch.setattr("cub.ops.installation.HOOK", idle)
    assert "did not log" in findings(cub)["hook"]


def test_doctor_goes_on_when_a_part_cannot_load_its_package(cub, monkeypatch):
    monkeypatch.setitem(sys.modules, "yaml", None)
    (cub.root / ".claude/agents").mkdir(parents=True)
    (cub.root / ".claude/agents/mine.md").write_text("---\nname: mine\ntools: [Read]\n---\n")
    assert list(findings(cub)) == ["python"]


def test_doctor_reports_a_background_failure(cub):
    use(cub, "cub status")
    table(cub).write_bytes(b"\xff\xff\xff")
    assert handle(cub, "Stop") == ""
    found = findings(cub)
    assert "learned-routes.md:1" in found["hook failures"]
    assert usage.weights(Project(cub.root)) == {}
    assert list(findings(cub, "--fix")) == ["learned routes"]
