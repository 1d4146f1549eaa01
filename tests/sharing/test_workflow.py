"""`cub init --ci`: actionlint reads the workflow, and act runs it with the real Claude Code."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from cub.ops import workflow
from host import DUMMY_KEY, LAUNCHER
from mock_api import Reply, tool
from support import Cub, git
from work_support import add_task, make_project, serve

TOKEN = "ghs_a0token0for0tests"


def program(name):
    found = os.environ.get(f"CUB_TEST_{name.upper()}") or shutil.which(name)
    return found or pytest.skip(f"{name} is not installed")


def test_actionlint_passes_it_for_a_project_in_an_odd_folder(cub):
    (inner := cub.root / 'web: "app" #1').mkdir()
    assert workflow.FILE in cub.ok("init", "--ci", "--project-dir", inner)
    linted = subprocess.run([program("actionlint")], cwd=cub.root, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")
    written = yaml.safe_load((cub.root / workflow.FILE).read_text())
    assert written["defaults"]["run"]["working-directory"] == inner.name
    assert set(written[True]) == {"schedule", "workflow_dispatch"}  # YAML 1.1 reads `on` so
    work = written["jobs"]["work"]
    assert work["env"]["RUNNER_COUNT"] == len(work["strategy"]["matrix"]["runner"])


def test_a_workflow_that_is_there_stays_and_without_git_nothing_is_made(cub):
    cub.ok("init", "--ci")
    (cub.root / workflow.FILE).write_text("mine")
    assert not cub.json("init", "--ci")["workflow"]["written"]
    assert (cub.root / workflow.FILE).read_text() == "mine"
    (bare := cub.root.parent / "no git").mkdir()
    assert "needs a git repository" in Cub(bare)("init", "--ci").err and not any(bare.iterdir())


@pytest.mark.parametrize("login", ["", "ann:secret@"])
def test_cub_is_pinned_to_the_installed_commit_unless_its_address_has_a_login(
    cub, team, monkeypatch, login
):
    team.publish()
    plugin = team.clone("plugin", shares=False).root
    git(plugin, "remote", "set-url", "origin", url := f"https://{login}example.com/cub.git")
    monkeypatch.setattr(workflow, "PLUGIN_ROOT", plugin)
    cub.ok("init", "--ci")
    pinned = f"git+{url}@{git(plugin, 'rev-parse', 'HEAD')}"
    source = yaml.safe_load((cub.root / workflow.FILE).read_text())["env"]["CUB_SOURCE"]
    assert source == (workflow.VARIABLE if login else pinned)


def test_the_matrix_lands_every_task_and_no_worker_or_test_sees_a_secret(
    cub, team, host, sandboxed, tmp_path
):
    act, look = program("act"), "(env; git config -l; cat /proc/*/environ) 2>&1"
    make_project(cub, verify=f"! {look} | grep -a -e ghs_a[0] -e sk-an[t]")
    tasks = [add_task(cub, title) for title in ("One", "Two", "Three")]
    cub.ok("init", "--ci")
    team.publish()
    (host.bin / "cub").symlink_to(LAUNCHER)

    def coder(request):
        task = re.findall('<task id="(.*?)"', request.text)[0]
        return [Reply(tool("Bash", command=f"{look} | tr -d '\\0'; date > {task}.txt")), "Done."]

    serve(host, coder=coder)
    secrets = ("-s", f"GITHUB_TOKEN={TOKEN}", "-s", f"ANTHROPIC_API_KEY={DUMMY_KEY}")
    offline = ("-P", "ubuntu-24.04=-self-hosted", "--action-offline-mode", "--no-cache-server")
    offline += ("--container-daemon-socket", "-")
    quiet = {"ACT_DISABLE_VERSION_CHECK": "1"}
    ran = host.run(act, "workflow_dispatch", *offline, *secrets, env=quiet, timeout=500)

    assert ran.code == 0, ran.out + ran.err
    log = git(team.bare, "log", "--format=%B", "--branches=cub/night-*")
    assert sorted(re.findall("(?m)^Task: (.*)", log)) == sorted(tasks)
    assert set(re.findall(r" of (\$\d+)", ran.out)) == {"$10"}
    assert "[cub/publish]" in ran.out and all(
        title in ran.out.split("[cub/publish]", 1)[1] for title in tasks
    )
    told = "".join(str(request.tool_results) for request in host.requests)
    assert "PATH=" in told and TOKEN not in told and DUMMY_KEY not in told
