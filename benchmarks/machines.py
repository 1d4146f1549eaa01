"""`cub run --branch` in several clones of a bare repository, with a shell script for the model.

Usage: python benchmarks/machines.py speed [--verify-seconds 1] [--tasks 40] [--clones 4]
       python benchmarks/machines.py chaos [--tasks 40] [--clones 16] [--seed 0]

speed: one clone, and then several. A worker sleeps ten times as long as the verify command.
chaos: runs are killed and started again, and pushes and fetches are cut off, all at random.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from speed import LAUNCHER

from sharing import clone, origin, run, wait_for_the_background

BRANCH = "night"
# A part is whole only with both of its files, so a commit of half the work is red.
WHOLE = 'for a in *.a; do [ ! -e "$a" ] || [ -e "${a%a}b" ] || exit 1; done'
CLAUDE = """#!/bin/sh
cat >/dev/null
case "$*" in
*cub:verifier*) said='"structured_output": {"passed": true, "unmet": [], "summary": "Whole"}' ;;
*) date > "$CUB_TASK.a"; sleep "$WORK_SECONDS"; date > "$CUB_TASK.b"; said='"result": "Done"' ;;
esac
echo "{\\"type\\": \\"result\\", \\"is_error\\": false, \\"total_cost_usd\\": 0.01, $said}"
"""
# One connection in eight ends early: before it has begun, or somewhere on the way.
FLAKY = """#!/bin/bash
[ -e "${0%/*}/calm" ] || case $((RANDOM % 16)) in
0) exit 1 ;;
1) exec timeout -s TERM "0.$((RANDOM % 10))$((RANDOM % 9 + 1))" git "$@" ;;
esac
exec git "$@"
"""


def team(top: Path, clones: int, tasks: int) -> list[Path]:
    top.mkdir()
    lines = ({"id": f"t-{n}", "title": "T", "acceptance_criteria": "Whole"} for n in range(tasks))
    origin(top, "".join(json.dumps(line) + "\n" for line in lines))
    folders = [clone(top, f"clone-{number}") for number in range(clones)]
    for folder in folders:
        run(folder, LAUNCHER, "sync", "--yes")
    return folders


def start(folder: Path, verify: str, *words: str) -> subprocess.Popen[bytes]:
    new = ("--branch", BRANCH, "--verify", verify, "--no-research")
    argv = [LAUNCHER, "run", *(words or new), "--yes", "--no-sandbox"]
    with open(folder.with_suffix(".log"), "a") as log:
        return subprocess.Popen(argv, cwd=folder, stdout=log, stderr=log)


def landed(top: Path) -> Counter[str]:
    log = run(top / "remote.git", "git", "log", "--format=%B", "--ignore-missing", BRANCH, "--")
    return Counter(re.findall("(?m)^Task: (.*)", log))


def speed(top: Path, given: argparse.Namespace) -> None:
    seconds, verify = {}, f"sleep {given.verify_seconds}; {WHOLE}"
    os.environ["WORK_SECONDS"] = str(10 * given.verify_seconds)
    for count in (1, given.clones or 4):
        folders, began = team(top / str(count), count, given.tasks), time.monotonic()
        for process in [start(folder, verify) for folder in folders]:
            process.wait()
        seconds[count], done = time.monotonic() - began, landed(top / str(count)).total()
        print(f"{count} clones: {done} tasks in {seconds[count]:.0f} s", flush=True)
        for folder in folders:
            wait_for_the_background(folder)
    print(f"{seconds[1] / seconds[count]:.2f} times as fast")


def chaos(top: Path, given: argparse.Namespace) -> None:
    os.environ["WORK_SECONDS"], chance = "5", random.Random(given.seed)
    folders, kills = team(top := top / "team", given.clones or 16, given.tasks), 0
    (top / "flaky").write_text(FLAKY)
    (top / "flaky").chmod(0o755)
    for folder in folders:
        (folder / ".cub/settings.local.json").write_text('{"sync": {"run_claim_minutes": 1}}')
        for side in ("upload", "receive"):
            run(folder, "git", "config", f"remote.origin.{side}pack", f"{top}/flaky {side}-pack")
    runs = {folder: start(folder, WHOLE) for folder in folders}
    while len(landed(top)) < given.tasks:
        time.sleep(5)
        if (victim := runs[chance.choice(folders)]).poll() is None:
            victim.kill()
            kills += 1
        for folder in [folder for folder, process in runs.items() if process.poll() is not None]:
            runs[folder] = start(folder, WHOLE, *chance.choice([["resume"], []]))
    (top / "calm").touch()
    for folder, process in runs.items():
        process.wait()
        subprocess.run([LAUNCHER, "doctor", "--fix"], cwd=folder, capture_output=True)
        wait_for_the_background(folder)
    check, red = clone(top, "check"), 0
    for commit in run(check, "git", "rev-list", f"main..origin/{BRANCH}").split():
        run(check, "git", "checkout", "-q", commit)
        red += subprocess.run(WHOLE, shell=True, cwd=check).returncode
    cuts = sum(folder.with_suffix(".log").read_text().count("Cannot ") for folder in folders)
    once = list(landed(top).values()).count(1)
    print(f"{kills} kills, and {cuts} messages of a cut connection")
    print(f"Landed exactly once: {once} of {given.tasks}. Red commits: {red}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "chaos"])
    parser.add_argument("--clones", type=int)
    parser.add_argument("--tasks", type=int, default=40)
    parser.add_argument("--verify-seconds", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        (claude := Path(name, "claude")).write_text(CLAUDE)
        claude.chmod(0o755)
        os.environ.update(PATH=f"{name}:{os.environ['PATH']}", GIT_CONFIG_GLOBAL=os.devnull)
        {"speed": speed, "chaos": chaos}[given.what](Path(name), given)


if __name__ == "__main__":
    main()
