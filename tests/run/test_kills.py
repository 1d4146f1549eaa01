"""Whatever the workers do and whenever the run dies, its promises hold."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from fake_agent import hook, outcomes, put, users_own
from support import Cub, git
from work_support import is_alive, ledger, pid_in

HANG = 'echo $$ > "$T/pid"; sleep 100'
# A part needs its other half and whatever it lists, and no link may dangle.
CHECK = """for a in *.a; do [ ! -e "$a" ] || [ -e "${a%a}b" ] || exit 1; done
for list in *.needs; do [ ! -e "$list" ] || [ -e "$(cat "$list")" ] || exit 1; done
[ -z "$(find . -type l ! -exec test -e {} ';' -print)" ] && ! grep -rqs '^<<<<<<<' shared.txt
"""
DEEDS = [
    "touch $CUB_TASK.a $CUB_TASK.b",
    "touch $CUB_TASK.a; [ $TRY = 1 ] || touch $CUB_TASK.b",
    "mkdir -p ignored; touch ignored/$CUB_TASK; echo ignored/$CUB_TASK > $CUB_TASK.needs",
    "ln -sf moved.txt $CUB_TASK.link; [ -e moved.txt ] || mv a.txt moved.txt",
    "[ -e a.txt ] && ln -sf a.txt $CUB_TASK.link",
    "chmod +x shared.txt",
    "echo $CUB_TASK > shared.txt",
    "echo $CUB_TASK > shared.txt",
    r"printf '\0%s' $CUB_TASK > logo.bin",
    "rm -rf logo.bin; mkdir logo.bin; touch logo.bin/$CUB_TASK",
    "mkdir -p $CUB_TASK; touch $CUB_TASK/x; git init -q $CUB_TASK",
    "git add -A; git commit -qm wip; git switch -qC other; git config core.bare true",
    "rm -rf .git",
]


def wait_out(process):
    process.communicate(timeout=120)


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUB_TEST_SEEDS", "6"))))
def test_for_any_workers_and_kills_all_is_green_kept_and_untouched(cub, fake, request, seed):
    if seed % 2:
        request.getfixturevalue("sandboxed")
    chance = random.Random(seed)
    files = {"check.sh": CHECK, ".gitignore": "ignored/\n", "shared.txt": "", "logo.bin": "\0"}
    fake.start({**files, "a.txt": "old\n"}, "sh check.sh", max_failures_in_a_row=9)
    tasks = [fake.task() for _ in range(4)]
    put(cub.root, {"shared.txt": "mine\n", "draft": "mine\n", "ignored/mine": "mine\n"})
    git(cub.root, "add", "shared.txt")
    before = users_own(cub.root)
    cases = (f"{task}) {'; '.join(chance.sample(DEEDS, 2))} ;;" for task in tasks)
    # Each call leaves a token that no later one writes again, so a loss shows.
    token = 'touch $CUB_TASK.$TRY.token; echo $CUB_TASK.$TRY.token >> "$T/tokens"'
    fake.works(f"{token}\ncase $CUB_TASK in {' '.join(cases)} esac >&2")

    for words in (["--jobs", "2", "--no-research"], ["resume"], ["resume"]):
        process = cub.spawn("run", *words, "--yes")
        lines, deadline = chance.randrange(3, 70) + events_in(cub), time.monotonic() + 120
        while process.poll() is None and events_in(cub) < lines and time.monotonic() < deadline:
            time.sleep(0.005)
        time.sleep(chance.uniform(0, 0.05))
        process.send_signal(chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))
        wait_out(process)
    summary = json.loads(cub("run", "resume", "--yes", "--json").out)

    rows = {row["task"]: row for row in summary["tasks"]}
    assert sorted(rows) == sorted(tasks) and set(outcomes(summary)) <= {"done", "failed"}
    assert fake.red_commits("sh check.sh", summary["branch"]) == []
    for name in (fake.folder / "tokens").read_text().split():
        row = rows[name.partition(".")[0]]
        assert name in fake.files(row["saved_ref"] or summary["branch"])
    assert users_own(cub.root) == before
    landed = git(cub.root, "log", "--format=%B", summary["branch"]).split("Task: ")[1:]
    done = sorted(task for task, row in rows.items() if row["outcome"] == "done")
    assert sorted(text.split()[0] for text in landed) == done
    assert sorted(cub.ids("ready")) == sorted(set(tasks) - set(done))


def events_in(cub):
    return sum(path.read_bytes().count(b"\n") for path in cub.root.glob(".git/cub/runs/*/*/ev*"))


@contextlib.contextmanager
def killed(fake, *args):
    """The run, once something in it hangs. That goes on, until a clean-up ends it."""
    process = fake.cub.spawn("run", *args, "--yes")
    pid = pid_in(fake.folder / "pid")
    process.kill()
    process.wait(60)
    yield pid
    assert not is_alive(pid)


def test_a_commit_that_was_made_and_never_verified_does_not_land(cub, fake):
    fake.start()
    task = fake.task()
    fake.works("echo new > b.txt")
    hook(cub.root, "post-commit", f'[ ! -e b.txt ] || [ -e "$T/pid" ] || {{ {HANG}; }}')

    with killed(fake, "--no-research"):
        summary = cub.json("run", "stop")

    assert (outcomes(summary), cub.ids("ready")) == (["paused"], [task])
    assert "b.txt" not in fake.files(summary["branch"])


@pytest.mark.parametrize(("state", "outcome"), [("prepared", "paused"), ("committed", "done")])
def test_a_kill_as_the_branch_moves_closes_the_task_once(cub, fake, state, outcome):
    fake.start()
    task = fake.task()
    landed = f'[ $1 = {state} ] && [ "$PWD" = "$CHECKOUT" ] && read old new ref && [ $old != $new ]'
    landed += ' && [ "${ref#refs/heads/}" != "$ref" ] && git log -1 $new | grep -q Task:'
    kill = 'rm "$0"; kill -9 $(cat "$T/run"); exit 1'
    hook(cub.root, "reference-transaction", f"{landed} || exit 0\n{kill}")
    process = fake.spawn()
    (fake.folder / "run").write_text(str(process.pid))
    wait_out(process)
    if process.returncode == 0:
        pytest.skip("this git has no reference-transaction hook")

    assert outcomes(cub.json("run", "stop")) == [outcome]

    fake.run("resume", "--accept")
    assert [entry["task"] for entry in ledger(cub) if entry["outcome"] == "done"] == [task]
    assert fake.calls.count("coder") == 1


@pytest.mark.parametrize("change", ["renamed", "copied", "no slots", "half a line"])
def test_a_killed_run_is_resumed_whatever_happened_since(cub, fake, tmp_path, change):
    fake.start()
    fake.task()
    fake.works(f"echo $TRY > $TRY.txt; [ $TRY != 1 ] || {{ {HANG}; }}")

    with killed(fake, "--no-research") as pid:
        [events] = cub.root.glob(".git/cub/runs/*/*/events.jsonl")
        if change == "renamed":
            os.chdir(tmp_path)
            fake.root = cub.root = cub.root.rename(tmp_path / "new name")
        elif change == "copied":
            Cub(shutil.copytree(cub.root, tmp_path / "copy")).ok("run", "stop")
            assert is_alive(pid)
        elif change == "no slots":
            shutil.rmtree(Path(os.environ["XDG_CACHE_HOME"], "cub/slots", events.parent.name))
        else:
            events.write_text(events.read_text() + '{"event": "cut')
        assert outcomes(fake.run("resume")) == ["done"]

    assert fake.files() == {"a.txt", "2.txt", *["1.txt"] * (change != "no slots")}


@pytest.mark.parametrize("heals", [True, False])
def test_a_slot_that_git_cannot_save_is_kept_outside_the_project(cub, fake, heals):
    fake.start({".gitattributes": "*.big filter=big\n"}, setup="ln -s /usr/bin .venv")
    for key, value in {
        "clean": '[ -e "$T/room" ] && cat',
        "smudge": "cat",
        "required": "true",
    }.items():
        git(cub.root, "config", f"filter.big.{key}", value)
    task = fake.task()
    fake.works("[ $TRY = 1 ] && echo paid-for > a.big || echo new > b.txt")

    assert outcomes(fake.run(code=1)) == ["paused"]

    assert (cub.ids("ready"), "stay in" in fake.said) == ([task], True)
    assert "Not saved" in cub.ok("run", "status")
    if heals:
        (fake.folder / "room").touch()
    fake.run("resume")
    slots = Path(os.environ["XDG_CACHE_HOME"], "cub/slots")
    kept = [path.read_text() for path in slots.glob(f"{fake.branch[-20:]}-kept-*/*/a.big")]
    assert ("a.big" in fake.files(), kept) == (heals, [] if heals else ["paid-for\n"])


def test_doctor_cleans_up_after_an_accept_that_was_killed(cub, fake):
    fake.start(verify=f"[ ! -e mine ] || {{ {HANG}; }}")
    fake.task()
    fake.run()
    subprocess.run("touch mine; git add mine; git commit -qm Mine", shell=True, check=True)

    with killed(fake, "accept"):
        assert "was killed" in cub("doctor").out
        cub("doctor", "--fix")

    assert "was killed" not in cub("doctor").out
    assert fake.files("main") == {"a.txt", "mine"}
