"""Kill cub with SIGKILL in the middle of its writes, and check the store after each.

Usage: python benchmarks/kill.py [--rounds 200] [--seed 0]

Each round starts one process that creates, claims and closes pairs of tasks without pause, so that
the signal lands in a write and not in Python's start-up. It prints each step once it is done.
After each round, git takes in what is there.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HELPER = Path(__file__).resolve().parent.parent / "helper"
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(HELPER)}
LONGEST_LIFE_SECONDS = 0.15
WRITER = """
from cub.ops.context import ANYTHING, Context
from cub.ops.door import perform
from cub.ops.parser import parse

def step(*args):
    return perform(Context(None, may=ANYTHING), parse(args)).data

while True:
    pair = [step("task", "create", "Task", "-d", "x" * 20000).id for _ in range(2)]
    print("created", *pair, flush=True)
    step("task", "claim", pair[0])
    step("task", "close", *pair)
    print("closed", *pair, flush=True)
"""


def kill_a_writer(root: str, chance: random.Random) -> list[list[str]]:
    """The steps that the writer said were done."""
    command = [sys.executable, "-c", WRITER]
    with subprocess.Popen(command, cwd=root, env=ENVIRONMENT, stdout=subprocess.PIPE) as writer:
        assert writer.stdout
        said = writer.stdout.readline()
        time.sleep(chance.uniform(0, LONGEST_LIFE_SECONDS))
        if writer.poll() is not None:
            sys.exit("The writer failed before it was killed.")
        writer.kill()
        said += writer.stdout.read()
    return [line.split() for line in said.decode().split("\n")[:-1]]


def cub(root: str, *args: str) -> str:
    command = [sys.executable, "-m", "cub", *args]
    done = subprocess.run(command, cwd=root, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode or done.stderr:
        sys.exit(f"cub {args[0]} complained: {done.stderr}")
    return done.stdout


def check(root: str, steps: list[list[str]]) -> None:
    tasks = {task["id"]: task for task in map(json.loads, cub(root, "export").splitlines())}
    for step, *pair in steps:
        if not all(key in tasks for key in pair):
            sys.exit(f"Lost a task of {pair}.")
        closed = [tasks[key]["status"] == "closed" for key in pair]
        entries = [bool(tasks[key]["ledger"]) for key in pair]
        if len({*closed, *entries}) > 1 or (step == "closed" and not all(closed)):
            sys.exit(f"The close of {pair} was lost, or only half made.")


def commit(root: str) -> None:
    # A git that the killed writer had started may still hold the index.
    while Path(root, ".git/index.lock").exists():
        time.sleep(0.01)
    git = ["git", "-C", root, "-c", "user.name=benchmark", "-c", "user.email=b@example.com"]
    subprocess.run([*git, "add", "-A"], check=True)
    subprocess.run([*git, "-c", "gc.auto=0", "commit", "-qm", "tasks"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    steps: list[list[str]] = []
    with tempfile.TemporaryDirectory() as root:
        subprocess.run(["git", "init", "-q", root], check=True)
        cub(root, "init")
        for _ in range(options.rounds):
            steps += kill_a_writer(root, chance)
            check(root, steps)
            commit(root)
        torn = len(list(Path(root).rglob("*.tmp")))
    print(
        f"{options.rounds} rounds, {len(steps)} confirmed steps, {torn} writes cut midway: no loss"
    )


if __name__ == "__main__":
    main()
