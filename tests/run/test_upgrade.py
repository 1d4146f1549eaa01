"""What 0.1.0 and 0.2.0 left behind. Both are taken from git's history, and really run."""

import json
import os
import subprocess
import sys

import pytest

from cub.store.project import Project
from fake_agent import outcomes, put
from support import ROOT, Cub, commit, git
from work_support import PASS, SMALL, is_alive, ledger, pid_in

RELEASES = {"0.1.0": "6249845", "0.2.0": "98f37b9"}
MODES = pytest.mark.parametrize("mode", [[], ["--jobs", "1"]], ids=["checkout", "slots"])
EACH = pytest.mark.parametrize("release", RELEASES, indirect=True)
FIRST = pytest.mark.parametrize("release", ["0.1.0"], indirect=True)


@pytest.fixture(scope="module")
def release(request, tmp_path_factory):
    folder, name = tmp_path_factory.mktemp("release"), getattr(request, "param", "0.2.0")
    packed = subprocess.run(["git", "archive", RELEASES[name]], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip("this copy has no history")
    subprocess.run(["tar", "-x"], cwd=folder, input=packed.stdout, check=True)
    return folder


class OldCub(Cub):
    def __init__(self, root, release):
        super().__init__(root)
        self.place = {"cwd": root, "env": {**os.environ, "PYTHONPATH": str(release / "helper")}}

    def ok(self, *args):
        return subprocess.check_output([sys.executable, "-m", "cub", *args], **self.place)

    def run(self, *args):
        argv = [sys.executable, "-m", "cub", "run", *args, "--yes"]
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, **self.place)


@pytest.fixture
def old(cub, fake, release):
    fake.answers("complexity-gate", SMALL)
    return OldCub(cub.root, release)


def statuses(cub):
    return {task["id"]: task["status"] for task in cub.json("task", "list")}


@MODES
@pytest.mark.parametrize("decision", ["accept", "discard"])
def test_a_finished_run_is_reviewed_and_decided(cub, fake, old, mode, decision):
    one, two, three, asks = (fake.task() for _ in range(4))
    fake.start()
    fake.works(f"echo new > $CUB_TASK.txt; [ $CUB_TASK != {asks} ] || echo 'QUESTION: Which?'")
    assert old.run("--no-research", *mode).wait(120) == 0
    assert old.run("reject", three, "-r", "No").wait(120) == 0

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


def interrupt(fake, old, how, *args):
    """One task is done, and the other at work. Returns both, and that worker's pid."""
    one, two = fake.task(), fake.task()
    fake.start()
    hang = f'[ $CUB_TASK.$TRY != {two}.1 ] || {{ echo $$ > "$T/pid"; sleep 100; }}'
    fake.works(f"echo new > $CUB_TASK.$TRY; {hang}")
    process = old.run("--no-research", *args)
    pid = pid_in(fake.folder / "pid")
    getattr(process, how)()
    process.wait(120)
    return one, two, pid


@MODES
@pytest.mark.parametrize("how", ["kill", "terminate"])
@pytest.mark.parametrize("decision", ["accept", "discard"])
def test_an_unfinished_run_is_decided_as_it_is(cub, fake, old, mode, how, decision):
    one, two, pid = interrupt(fake, old, how, *mode)
    assert cub.json("run", "status")["tasks"][0]["task"] == one
    assert "+new" in fake.reviewed("--diff")[0]["diff"]

    cub.ok("run", decision, "-y")

    kept = decision == "accept"
    assert fake.files("HEAD") == {"a.txt", *[f"{one}.1"] * kept}
    assert git(cub.root, "branch", "--format=%(refname:short)") == "main"
    assert statuses(cub) == {one: "closed" if kept else "open", two: "open"}
    assert not is_alive(pid) and one in {entry["task"] for entry in ledger(cub)}
    assert (cub.root / f"{two}.1").exists() or fake.show(f"{two}.1", f"refs/cub/failed/{two}")


@MODES
@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_an_unfinished_run_loses_nothing(cub, fake, old, mode, how):
    one, two, pid = interrupt(fake, old, how, *mode)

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


def test_a_run_on_the_users_branch_is_not_offered_for_a_resume(cub, fake, old):
    _, two, _ = interrupt(fake, old, "terminate", "--use-current-branch")
    assert not cub.json("run", "status")["resumable"]
    assert fake.show(f"{two}.1", f"refs/cub/failed/{two}") == "new"


def start(fake):
    """With settings that every release knows."""
    put(fake.root, {"a.txt": "old\n"})
    fake.cub.configure({"run": {"verify": "true"}})
    commit(fake.root)


def stop_at(task, fake, old, how):
    """Have a run of 0.1.0 end at this task. Returns its worker's pid."""
    ending = "false" if how == "wait" else "sleep 100"
    hang = f'[ $CUB_TASK != {task} ] || {{ echo $$ > "$T/pid"; {ending}; exit; }}'
    fake.works(f"echo new > $CUB_TASK.txt; {hang}")
    fake.answers("verifier", PASS, after=f"[ $CUB_TASK != {task} ] || exit")
    process = old.run("--no-research")
    pid = pid_in(fake.folder / "pid")
    getattr(process, how)()
    process.wait(120)
    return pid


@FIRST
@pytest.mark.parametrize("how", ["wait", "terminate", "kill"])
@pytest.mark.parametrize(("decision", "leaves"), [("accept", False), ("discard", True)])
def test_a_run_without_a_journal_is_reviewed_and_decided(cub, fake, old, how, decision, leaves):
    start(fake)
    old.ok("task", "close", by_hand := old.create("By hand"))
    one, two, three = (old.create(title, "--acceptance", "It is done") for title in "ABC")
    pid = stop_at(three, fake, old, how)
    if leaves:
        git(cub.root, "switch", "-q", "main")

    review = cub.json("run", "review", "--diff")

    done = [row for row in review["tasks"] if row["outcome"] == "done"]
    assert [(row["id"], "+new" in row["diff"]) for row in done] == [(one, True), (two, True)]
    assert review["unmerged_commits"] and not review["other_commits"]
    assert cub.json("run", "reject", one, "-r", "No", "-y")["kept"] == [two]
    cub.ok("run", decision, "-y")
    kept = decision == "accept"
    assert fake.files("HEAD") == {"a.txt", *[f"{two}.txt"] * kept}
    assert git(cub.root, "branch", "--format=%(refname:short)") == "main"
    ends = {by_hand: "closed", one: "open", two: "closed" if kept else "open", three: "open"}
    assert (statuses(cub), is_alive(pid)) == (ends, False)
    assert {by_hand, one, two} <= {entry["task"] for entry in ledger(cub)}
    if how == "kill":
        assert (cub.root / f"{three}.txt").exists()
    else:
        assert fake.show(f"{three}.txt", review["tasks"][2]["saved_ref"]) == "new"


@FIRST
def test_doctor_cleans_up_after_a_killed_run_without_a_journal(cub, fake, old):
    start(fake)
    task = old.create("A", "--acceptance", "It is done", "--assignee", "coder")
    pid = stop_at(task, fake, old, "kill")
    assert "was killed" in cub("doctor").out

    cub("doctor", "--fix")

    assert (is_alive(pid), "was killed" in cub("doctor").out) == (False, False)
    assert [(each["id"], each["assignee"]) for each in cub.json("task", "ready")] == [
        (task, "coder")
    ]


@EACH
def test_an_old_run_is_accepted_from_its_branch_in_another_clone(cub, fake, old, tmp_path):
    task = fake.task()
    start(fake)
    assert old.run("--no-research").wait(120) == 0
    branch = git(cub.root, "branch", "--show-current")
    git(tmp_path, "clone", "-q", "--branch", "main", cub.root, "other")
    other = Cub(tmp_path / "other")
    git(other.root, "switch", "-q", branch)

    assert other.json("run", "accept", "-y")["tasks"] == [task]

    assert git(other.root, "branch", "--show-current") == "main"
    assert statuses(other) == {task: "closed"} and (other.root / f"{task}.txt").exists()


def holds(new, old):
    """Whether all of an old answer is in the new one, which may have more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@EACH
def test_tasks_and_the_ledger_open_whole_with_the_old_cache(folder, release):
    git(folder, "init", "-q")
    old, new = OldCub(folder, release), Cub(folder)
    old.ok("init")
    epic = old.create("Epic", "-t", "epic")
    facts = ("--parent", epic, "-p", "0", "-l", "ui", "-a", "ann", "-d", "語\n\nMore")
    first = old.create("First", *facts, "--acceptance", "Works", "--notes", "A note")
    commit(folder)  # each commit starts a new change file, and a pack takes several
    waits, gone, dropped, held = (old.create(title) for title in "ABCD")
    commit(folder)
    old.ok("task", "dep", "add", waits, held)
    commit(folder)
    old.ok("task", "close", first, "-r", "Done")
    old.ok("task", "close", dropped, "--cancel")
    old.ok("task", "delete", gone, "--yes")
    commit(folder)
    old.ok("task", "claim", held)
    if "cub pack" in (release / "docs/commands.md").read_text():
        commit(folder)
        old.ok("pack")
        assert any(folder.glob(".cub/changes/*/*.pack.jsonl"))
    exported = [json.loads(line) for line in old.ok("export").splitlines()]
    entries, ready = old.json("ledger", "show"), old.ids("ready")

    assert holds([json.loads(line) for line in new.ok("export").splitlines()], exported)
    assert holds(new.json("ledger", "show"), entries) and (len(exported), len(entries)) == (5, 2)
    assert new.ids("ready") == ready
    new.ok("task", "close", held)
    assert waits in new.ids("ready")


UNUSUAL = {
    "embeddings": "/models/small",
    "checkers": {"ruff": False},
    "permission_mode": "auto",
}


def unusual(schema, key=""):
    """A value for a setting, or for a group of them, that is not its default."""
    if "properties" in schema and "default" not in schema:
        return {name: unusual(part, name) for name, part in schema["properties"].items()}
    default = schema.get("default")
    if key in UNUSUAL or isinstance(default, bool):
        return UNUSUAL.get(key, not default)
    if isinstance(default, int | float):
        return default + 1 if schema["type"] == "integer" else default * 0.9
    return ["Read"] if "array" in schema["type"] else "other"


@EACH
def test_every_old_setting_keeps_its_value(cub, old, release):
    settings = unusual(json.loads((release / "helper/cub/schemas/settings.json").read_text()))
    cub.configure(settings, "settings.local.json")
    task = old.create("Made under these settings")

    listed = cub("task", "list")

    assert (listed.code, listed.err, task in listed.out) == (0, "", True)
    assert holds(Project(cub.root).settings, settings)
