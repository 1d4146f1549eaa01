"""The shared backlog, through a bare repository in a folder.

Usage: python benchmarks/sharing.py race [--clones 16] [--tasks 200]
       python benchmarks/sharing.py speed [--tasks 500 10000] [--rounds 21]

race: each clone runs `task claim --next` and `task close` without pause, until nothing is ready.
Every push that a clone tries is counted, refused ones and those in the background too.
speed: whole processes with sharing on, in turns with a copy that has it off; and an exchange of one
edit, in turns among the sizes.
"""

import argparse
import fcntl
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from speed import LAUNCHER, generated

COUNTER = '#!/bin/sh\necho >> "$0.log"\nexec git receive-pack "$@"\n'


def run(folder: Path, *argv: str | Path) -> str:
    return subprocess.run(argv, cwd=folder, check=True, capture_output=True, text=True).stdout


def origin(top: Path, backlog: str) -> None:
    run(top, "git", "init", "-q", "--bare", "-b", "main", "remote.git")
    (top / "count").write_text(COUNTER)
    (top / "count").chmod(0o755)
    (top / "backlog.jsonl").write_text(backlog)
    first = clone(top, "first")
    run(first, LAUNCHER, "init")
    run(first, LAUNCHER, "import", top / "backlog.jsonl")
    run(first, "git", "add", "-A")
    run(first, "git", "commit", "-qm", "Tasks")
    run(first, "git", "push", "-q", "origin", "HEAD:main")


def clone(top: Path, name: str) -> Path:
    config = (
        f"user.name={name}",
        "user.email=a@example.com",
        f"remote.origin.receivepack={top}/count",
    )
    run(top, "git", "clone", "-q", *(f"--config={each}" for each in config), "remote.git", name)
    return top / name


def wait_for_the_background(folder: Path) -> None:
    for shared in folder.glob(".git/cub/*/shared"):
        while (shared / "wanted").exists():
            time.sleep(0.05)
        with open(shared / "background", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)


def work_through(folder: Path) -> list[tuple[str, bool]]:
    """Each task that the clone took, and whether its claim was confirmed."""
    taken, claim = [], [LAUNCHER, "task", "claim", "--next", "--json"]
    while not (ran := subprocess.run(claim, cwd=folder, capture_output=True, text=True)).returncode:
        taken.append((json.loads(ran.stdout)["id"], "unconfirmed" not in ran.stderr))
        run(folder, LAUNCHER, "task", "close", taken[-1][0])
    assert "No task is ready" in ran.stderr, ran.stderr
    wait_for_the_background(folder)
    return taken


def race(top: Path, clones: int, tasks: int) -> None:
    origin(top, "".join(json.dumps({"id": f"t-{n}", "title": "T"}) + "\n" for n in range(tasks)))
    folders = [clone(top, f"clone-{number}") for number in range(clones)]
    for folder in folders:
        run(folder, LAUNCHER, "sync", "--yes")
    (top / "count.log").write_text("")
    with ThreadPoolExecutor(clones) as pool:
        claims = [claim for taken in pool.map(work_through, folders) for claim in taken]
    pushes, times = len((top / "count.log").read_text()), Counter(key for key, _ in claims)
    run(top / "first", LAUNCHER, "sync", "--yes")
    closed = json.loads(run(top / "first", LAUNCHER, "task", "list", "-s", "closed", "--json"))
    print(f"Taken exactly once: {list(times.values()).count(1)} of {tasks}")
    print(f"Unconfirmed claims: {sum(not is_sure for _, is_sure in claims)}")
    print(f"Closed, as a new clone sees it: {len(closed)}")
    print(f"Pushes for each task: {pushes / tasks:.2f}")


def timed(folder: Path, *words: str) -> float:
    wait_for_the_background(folder)
    start = time.perf_counter()
    run(folder, LAUNCHER, *words)
    return time.perf_counter() - start


def costs(top: Path, tasks: int, rounds: int) -> None:
    origin(top, "".join(generated(tasks)))
    on, off = clone(top, "on"), clone(top, "off")
    run(on, LAUNCHER, "sync", "--yes")
    task = "gen-000001"
    reads = ["task ready --agent", f"task show {task}", "status --agent", "task ready --json"]
    for command in (*reads, "task create New", f"task note {task} Seen"):
        ratios = []
        for _ in range(rounds + 1):
            wait_for_the_background(on)
            without = timed(off, *command.split())
            ratios.append(timed(on, *command.split()) / without)
        print(f"{tasks} tasks, {command}: {statistics.median(ratios[1:]):.2f}")


def exchange_of_one_edit(folder: Path) -> float:
    [shared] = folder.glob(".git/cub/*/shared")
    with open(shared / "background", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # so that nothing sends the edit first
        run(folder, LAUNCHER, "task", "note", "gen-000001", "Seen")
        (shared / "wanted").unlink()
    return timed(folder, "sync")


def speed(top: Path, sizes: list[int], rounds: int) -> None:
    for size in sizes:
        (top / str(size)).mkdir()
        costs(top / str(size), size, rounds)
        wait_for_the_background(top / str(size) / "on")
    pairs = [[exchange_of_one_edit(top / str(n) / "on") for n in sizes] for _ in range(rounds)]
    ratio = statistics.median(pair[-1] / pair[0] for pair in pairs)
    print(f"An exchange of one edit on {sizes[-1]} tasks, against {sizes[0]}: {ratio:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["race", "speed"])
    parser.add_argument("--clones", type=int, default=16)
    parser.add_argument("--tasks", type=int, nargs="+")
    parser.add_argument("--rounds", type=int, default=21)
    options, top = parser.parse_args(), Path(tempfile.mkdtemp())
    os.environ["GIT_CONFIG_GLOBAL"] = os.devnull
    try:
        if options.what == "race":
            race(top, options.clones, (options.tasks or [200])[0])
        else:
            speed(top, options.tasks or [500, 10_000], options.rounds)
    finally:
        shutil.rmtree(top, ignore_errors=True)


if __name__ == "__main__":
    main()
