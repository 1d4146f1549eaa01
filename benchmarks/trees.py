"""What checking in fresh trees adds to a task's time, on a real project.

    python benchmarks/trees.py CLONE [--rounds 3]

It uses the commands that `cub init` would propose, after one round that warms the caches.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helper"))

from cub.repo.detect import detect_commands
from cub.repo.repository import Repository
from cub.run.checks import Checks
from cub.run.preflight import learn_hosts
from cub.run.state import Options, RunState
from cub.store.project import Project

# How often a task with tests and no hooks fills a tree, sets it up and verifies it.
IN_FRESH_TREES = (5, 4, 3)
IN_THE_SLOT_ALONE = (1, 1, 2)


def one_round(checks: Checks) -> tuple[float, float, float]:
    began = time.monotonic()
    checks.tree.fill(checks.repo.commit_at("HEAD"))
    filled = time.monotonic()
    fault = checks.set_up(checks.tree).fault
    prepared = time.monotonic()
    if fault := fault or checks.test(checks.tree).fault:
        sys.exit(fault)
    return filled - began, prepared - filled, time.monotonic() - prepared


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    root = given.clone.resolve()
    setup, verify = detect_commands(root)
    with tempfile.TemporaryDirectory() as folder:
        options = Options(0, setup=setup or "", verify=verify or "")
        repo = Repository(Project(root))
        run = RunState(options, "trial", repo.commit_at("HEAD"), slots_folder=folder)
        run.tree_name = root.name
        learn_hosts(checks := Checks(repo, run))
        rounds = [one_round(checks) for _ in range(given.rounds + 1)][1:]
    steps = [statistics.median(times) for times in zip(*rounds, strict=True)]
    fresh, alone = (
        sum(count * seconds for count, seconds in zip(counts, steps, strict=True))
        for counts in (IN_FRESH_TREES, IN_THE_SLOT_ALONE)
    )
    print(f"{setup}; {verify}")
    print("fill {:.2f} s, set-up {:.1f} s, verify {:.1f} s".format(*steps))
    print(f"a task: {fresh:.0f} s against {alone:.0f} s, or {fresh / alone:.1f} times")


if __name__ == "__main__":
    main()
