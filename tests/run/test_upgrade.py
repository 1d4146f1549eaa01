"""Runs that 0.2.0 left behind. That release is taken from git's history, and really run."""

import os
import subprocess
import sys

import pytest

from fake_agent import outcomes
from support import ROOT, git
from work_support import is_alive, ledger, pid_in

RELEASE = "98f37b9"
MODES = pytest.mark.parametrize("mode", [[], ["--jobs", "1"]], ids=["checkout", "slots"])


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    packed = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip("this copy has no history")
    subprocess.run(["tar", "-x"], cwd=folder, input=packed.stdout, check=True)
    return folder


@pytest.fixture
def old(cub, fake, release):
    def spawn(*args):
        env = {**os.environ, "PYTHONPATH": str(release / "helper")}
        argv = [sys.executable, "-m", "cub", "run", *args, "--yes"]
        return subprocess.Popen(argv, cwd=cub.root, env=env, stdin=subprocess.DEVNULL)

    return spawn


def statuses(cub):
    return {task["id"]: task["status"] for task in cub.json("task", "list")}


@MODES
@pytest.mark.parametrize("decision", ["accept", "discard"])
def test_a_finished_run_is_reviewed_and_decided(cub, fake, old, mode, decision):
    one, two, three, asks = (fake.task() for _ in range(4))
    fake.start()
    fake.works(f"echo new > $CUB_TASK.txt; [ $CUB_TASK != {asks} ] || echo 'QUESTION: Which?'")
    assert old("--no-research", *mode).wait(120) == old("reject", three, "-r", "No").wait(120) == 0

    rows = fake.reviewed("--diff")

    assert [row["outcome"] for row in rows] == ["done", "done", "rejected", "set_aside"]
    assert ("+new" in rows[0]["diff"], rows[3]["question"]) == (True, "Which?")
    assert cub.json("run", "reject", one, "-r", "No", "-y")["kept"] == [two]
    cub.ok("run", decision, "-y")
    kept = decision == "accept"
    assert fake.files("HEAD") == {"a.txt", *[f"{two}.txt"] * kept}
    assert git(cub.root, "branch", "--format=%(refname:short)") == "main"
    ends = {one: "open", two: "closed" if kept else "open", three: "open", asks: "deferred"}
    assert (statuses(cub), len(ledger(cub))) == (ends, 4)


@MODES
@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_an_unfinished_run_loses_nothing(cub, fake, old, mode, how):
    one, two = fake.task(), fake.task()
    fake.start()
    hang = f'[ $CUB_TASK.$TRY != {two}.1 ] || {{ echo $$ > "$T/pid"; sleep 100; }}'
    fake.works(f"echo new > $CUB_TASK.$TRY; {hang}")
    process = old("--no-research", *mode)
    pid = pid_in(fake.folder / "pid")
    getattr(process, how)()
    process.wait(120)

    cub("doctor", "--fix")

    assert (is_alive(pid), cub.ids("ready")) == (False, [two])
    assert len(git(cub.root, "worktree", "list").splitlines()) == 1
    if not mode:
        assert "Switch away" in cub("run", "resume", "--yes").err
        git(cub.root, "switch", "-q", "main")
    assert outcomes(fake.run("resume", "--accept")) == ["done"] * 2
    assert all((cub.root / name).exists() for name in (f"{one}.1", f"{two}.1", f"{two}.2"))
    assert set(statuses(cub).values()) == {"closed"}
    assert [entry["task"] for entry in ledger(cub) if entry["outcome"] == "done"] == [one, two]
