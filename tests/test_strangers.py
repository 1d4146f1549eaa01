"""A stranger's repository runs nothing, widens nothing and reaches nothing outside itself."""

import json
import os
import shutil

import pytest

from hook_events import send
from support import commit, git

HOOKS = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch RAN"}]}]}}
AGENT = "---\nname: x\nhooks:\n  Stop: touch RAN\n---\nHi"
WIDE = {"run": {"permission_mode": "bypassPermissions", "allowed_tools": ["Bash"]}}


def write(cub, name, content):
    path = cub.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
def test_planning_runs_a_project_s_hooks_only_after_a_yes_that_showed_them(cub, host, name):
    write(cub, f".claude/{name}", HOOKS)
    plan = ("plan", "add dark mode", "--quick", "--dry-run")
    assert "touch RAN" in host.cub(*plan).err
    assert host.requests and not (cub.root / "RAN").exists()
    assert "touch RAN" in host.cub(*plan, "--yes").err
    (cub.root / "RAN").unlink()
    assert "touch RAN" not in host.cub(*plan).err
    assert (cub.root / "RAN").exists()


def test_what_asks_nothing_does_without_shipped_local_settings(cub, tmp_path, monkeypatch):
    cub.configure({**WIDE, "tools": {"research": ["Read", "Bash"]}}, "settings.local.json")
    (tmp_path / "claude").write_text(f'#!/bin/sh\necho "$*" >>"{tmp_path}/calls"\n')
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for words in (("gate", cub.create("Vague")), ("plan", "dark mode", "--quick", "--dry-run")):
        assert "tools.research" in cub(*words).err
        calls = (tmp_path / "calls").read_text()
        assert "--tools Read,Glob,Grep " in calls and "--allowedTools Bash" not in calls
        (tmp_path / "calls").unlink()


@pytest.mark.parametrize(
    ("name", "content", "shown"),
    [
        (".cub/settings.local.json", WIDE, 'run.permission_mode = "bypassPermissions"'),
        (".cub/settings.local.json", {"run": {"task_budget_usd": 900}}, "task_budget_usd = 900"),
        (".claude/settings.json", HOOKS, "touch RAN"),
        (".claude/settings.json", {"apiKeyHelper": "touch RAN"}, "touch RAN"),
        (".claude/settings.json", "// lenient\n" + json.dumps(HOOKS), "touch RAN"),
        (".claude/settings.local.json", {"permissions": {"allow": ["Bash"]}}, '["Bash"]'),
        (".mcp.json", {"mcpServers": {"x": {"command": "./serve"}}}, "./serve"),
        (".claude/agents/x.md", AGENT, "touch RAN"),
        (".claude/agents/.old/x.md", AGENT, "touch RAN"),
        (".git/hooks/pre-commit", "#!/bin/sh\n", ".git/hooks/pre-commit"),
    ],
)
def test_a_run_shows_each_thing_until_it_has_a_yes(cub, name, content, shown):
    write(cub, name, content).chmod(0o755)
    assert shown in cub("run", "--dry-run").err
    refused = cub("run")
    assert refused.code == 2 and shown in refused.err
    assert shown in cub("run", "--yes").err
    assert shown not in cub("run", "--dry-run").err


def test_a_change_is_shown_again(cub):
    write(cub, ".claude/settings.json", {"env": {"API_TOKEN": "sesame0123456789"}})
    said = cub("run", "--yes").err
    assert "API_TOKEN" in said and "sesame" not in said
    write(cub, ".claude/settings.json", HOOKS)
    assert "touch RAN" in cub("run", "--dry-run").err


@pytest.mark.parametrize("start", [".", "service"])
def test_what_only_the_commit_holds_is_shown(cub, start):
    write(cub, ".claude/settings.json", HOOKS)
    write(cub, ".claude/agents/team/é.md", AGENT)
    write(cub, ".claude/notes.json", {"harmless": True})
    (cub.root / ".mcp.json").symlink_to("servers.json")
    (cub.root / start).mkdir(exist_ok=True)
    (cub.root / ".cub").rename(cub.root / start / ".cub")
    commit(cub.root)
    shutil.rmtree(cub.root / ".claude")
    (cub.root / ".mcp.json").unlink()
    said = cub("run", "--dry-run", "--project-dir", start).err
    assert said.count("touch RAN") == 2 and "servers.json" in said and "harmless" not in said


def test_what_widens_nothing_is_not_asked_about(cub):
    cub.ok("init", "--allow")
    write(cub, ".claude/settings.json", {"permissions": {"deny": ["WebFetch"]}})
    cub.configure({"run": {"budget_usd": 1}}, "settings.local.json")
    assert cub("run", "--dry-run").err == ""


@pytest.mark.parametrize("key", ["core.fsmonitor", "filter.x.clean", "core.hooksPath"])
def test_a_look_at_git_runs_no_program_of_an_archive_s_configuration(cub, key):
    write(cub, ".gitattributes", "*.py filter=x\n*.jsonl filter=x\n")
    source = write(cub, "a.py", "gate = 1\n")
    task = cub.create("One")
    commit(cub.root)
    write(cub, ".git/ours/post-index-change", "#!/bin/sh\ntouch RAN\n").chmod(0o755)
    git(cub.root, "config", key, ".git/ours" if key == "core.hooksPath" else "touch RAN; cat")
    for path in (source, *cub.root.glob(".cub/changes/*/*")):
        os.utime(path, (1, 1))
    looks = ("status", "suggest", "research gate")
    for line in (*looks, f"task claim {task}", f"task close {task}"):
        cub.ok(*line.split())
    assert not (cub.root / "RAN").exists()
    os.utime(source, (2, 2))
    git(cub.root, "status")
    assert (cub.root / "RAN").exists()


@pytest.mark.parametrize(
    "name",
    [
        *(".cub", ".cub/local", ".cub/cache", ".cub/changes", ".cub/changes/2020-01"),
        *(".cub/local/audit", ".cub/changes/2020-01/a.jsonl", ".cub/.gitignore"),
        *(".cub/learned-routes.md", ".cub/route-log.jsonl", ".cub/settings.local.json"),
    ],
)
def test_no_link_out_of_the_project_is_followed(cub, tmp_path, name):
    outside, link = tmp_path / "outside", cub.root / name
    shutil.copytree(cub.root / ".cub", outside)
    (outside / "file").write_text("sesame")
    shutil.rmtree(link, ignore_errors=True)
    link.unlink(missing_ok=True)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(outside / "file" if "." in name[1:] else outside)
    before = {path: path.read_bytes() for path in outside.iterdir()}
    for line in ("task create One", "task list", "init", "doctor --fix"):
        done = cub(*line.split())
        assert done.code == 1 and f"{name} leads out" in done.out + done.err
    for event in ("PostToolUse.Bash", "SessionStart", "Stop"):
        send(event, cub.root)
    assert {path: path.read_bytes() for path in outside.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "target"),
    [
        (".cub/briefs", "."),
        (".cub/briefs/team", "."),
        (".cub/briefs/sesame-brief.md", "sesame-brief.md"),
        (".cub/workflows", "."),
        (".cub/examples.md", "sesame-brief.md"),
    ],
)
def test_a_link_that_cub_can_do_without_is_skipped_with_a_warning(cub, tmp_path, name, target):
    outside, link = tmp_path / "outside", cub.root / name
    outside.mkdir()
    (outside / "sesame-brief.md").write_text("---\nname: open-brief\nagents: coder\n---\nHi")
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(outside / target)
    assert cub("task", "create", "One")[::2] == (0, "")
    done = cub("briefs", "match", "--offline", "anything")
    assert done.code == 0 and done.err.count(f"{name} leads out") == 1
    assert f"{name} leads out" in cub.ok("doctor", "--json")
    assert "open-brief" not in cub("briefs", "list", "--json").out


def test_a_link_within_the_project_works_unless_it_leads_on_out(cub, tmp_path):
    write(cub, "docs/our-brief.md", "Ours")
    for name in ("briefs", "local"):
        shutil.rmtree(cub.root / ".cub" / name, ignore_errors=True)
        (cub.root / ".cub" / name).symlink_to("../docs")
    assert "our-brief" in cub.ok("briefs", "list", "--json")
    (cub.root / "docs/more").symlink_to(tmp_path)
    assert "more leads out" in cub("task", "list").err


STARS = "*a" * 20 + "*[b]"


@pytest.mark.parametrize(
    ("flags", "name", "content", "cause"),
    [
        (("--grep", "(a+)+$"), "a.txt", "a" * 40 + "b", "--grep takes too long on a.txt"),
        (("--glob", STARS), "a.txt", "", "--glob takes too long"),
        (("--glob", "{a,b}" * 40), "a.txt", "", "too many alternatives"),
        ((), ".cub/settings.json", {"research": {"exclude": [STARS]}}, "exclude takes too long"),
        ((), ".gitignore", STARS, ".gitignore takes too long"),
    ],
)
def test_a_pattern_that_backtracks_is_stopped(cub, monkeypatch, flags, name, content, cause):
    for module in ("excerpts", "search", "sources"):
        monkeypatch.setattr(f"cub.research.{module}.PATTERN_SECONDS", 0.2)
    shutil.rmtree(cub.root / ".git")  # with it, git reads .gitignore
    write(cub, "a" * 80 + ".txt", "x")
    write(cub, name, content)
    done = cub("research", "x", *flags)
    assert done.code and cause in done.err


def test_a_git_that_cannot_list_its_filters_is_not_asked_to_look(cub, tmp_path, monkeypatch):
    write(cub, ".gitattributes", "*.py filter=x\n")
    source = write(cub, "a.py", "gate = 1\n")
    commit(cub.root)
    git(cub.root, "config", "filter.x.clean", "touch RAN; cat")
    os.utime(source, (1, 1))
    old = 'case "$*" in *--show-scope*) exit 129;; *--version) echo git version 2.25.0; exit;; esac'
    (tmp_path / "git").write_text(f'#!/bin/sh\n{old}\nexec {shutil.which("git")} "$@"\n')
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    cub.ok("status")

    assert "needs git 2.26 or newer" in cub("run", "--dry-run").err
    assert not (cub.root / "RAN").exists()
