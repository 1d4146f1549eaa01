"""Whole `scripts/cub` processes, as ratios to `python -c "import click, jinja2"` in the same run.

Usage: python benchmarks/speed.py [--backlog FILE | --tasks 10000] [--history 0]

--backlog imports a real file. Otherwise the tasks are generated: epics of twenty, 40% closed, and
about one dependency each. --history adds that many edits, each in a file of its own, as use does.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

LAUNCHER = str(Path(__file__).resolve().parent.parent / "scripts" / "cub")
EPIC_SIZE = 20
PULLED_EDITS = 50
WORDS = ("add", "fix", "cache", "login", "export", "parser", "retry", "invoice", "search", "queue")

Command = Callable[[], list[str]]


def generated(count: int) -> Iterator[str]:
    chance = random.Random(0)
    for number in range(count):
        is_epic = number % EPIC_SIZE == 0
        earlier = [n for n in range(max(0, number - 200), number) if n % EPIC_SIZE]
        waits = chance.sample(earlier, min(len(earlier), 0 if is_epic else chance.randrange(3)))
        task = {
            "id": f"gen-{number:06}",
            "title": " ".join(chance.choices(WORDS, k=7)),
            "description": " ".join(chance.choices(WORDS, k=90)),
            "issue_type": "epic" if is_epic else "task",
            "status": "closed" if not is_epic and chance.random() < 0.4 else "open",
            "priority": chance.randrange(5),
            "labels": chance.sample(WORDS, 2),
            "parent": None if is_epic else f"gen-{number - number % EPIC_SIZE:06}",
            "dependsOn": [f"gen-{other:06}" for other in waits],
        }
        yield json.dumps(task) + "\n"


def add_edits(ids: list[str], count: int) -> None:
    """Change files as a pull would bring them."""
    folder = Path(".cub/changes/pulled")
    folder.mkdir(exist_ok=True)
    for _ in range(count):
        clock = time.time_ns() // 1000
        change = {"v": 1, "kind": "task", "id": random.choice(ids), "op": "update", "clock": clock}
        line = json.dumps(change | {"set": {"priority": random.randrange(5)}})
        (folder / f"{os.urandom(8).hex()}.jsonl").write_text(line + "\n")


def commit() -> None:
    subprocess.run(["git", "add", "-A"], check=True)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    subprocess.run(["git", *identity, "-c", "gc.auto=0", "commit", "-qm", "tasks"], check=True)


def timed(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak of memory in MB."""
    # A child's peak starts from its parent's, so this script must stay smaller than cub.
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = status
    if status:
        sys.exit(f"Failed: {command}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def ids_of(command: str) -> list[str]:
    arguments = [LAUNCHER, "task", command, "--agent", "--all"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        return [line.split()[1] for line in process.stdout if line.startswith("|")][2:]


def cases() -> dict[str, Command]:
    ids, ready = ids_of("list"), ids_of("ready")
    claimed: list[str] = []

    def cub(*args: str) -> Command:
        return lambda: [LAUNCHER, *args]

    def claim() -> list[str]:
        ready[:] = ready or ids_of("ready")  # a small backlog runs out, but for the new tasks
        claimed.append(ready.pop())
        return [LAUNCHER, "task", "claim", claimed[-1]]

    def after_pull() -> list[str]:
        add_edits(ids, PULLED_EDITS)
        return [LAUNCHER, "task", "ready", "--agent"]

    def after_close() -> list[str]:
        create = [LAUNCHER, "task", "create", os.urandom(8).hex(), "--json"]
        created = subprocess.check_output(create)
        timed([LAUNCHER, "task", "close", json.loads(created)["id"]])
        return [LAUNCHER, "task", "ready", "--agent"]

    def without_cache() -> list[str]:
        shutil.rmtree(".cub/cache", ignore_errors=True)
        return [LAUNCHER, "task", "ready", "--agent"]

    return {
        "task ready": cub("task", "ready", "--agent"),
        "task ready, for people": cub("task", "ready"),
        "task ready --json": cub("task", "ready", "--json"),
        "task blocked": cub("task", "blocked", "--agent"),
        "task show": cub("task", "show", ready[0], "--agent"),
        "status": cub("status", "--agent"),
        "suggest": cub("suggest", "--agent"),
        "ask": cub("ask", "what's blocked?", "--agent"),
        "task create": cub("task", "create", "One more"),
        "task claim": claim,
        "task close": lambda: [LAUNCHER, "task", "close", claimed.pop()],
        "task ready, after a close": after_close,
        f"task ready, after a pull of {PULLED_EDITS} edits": after_pull,
        "task ready, with no cache": without_cache,
    }


def fill_project(options: argparse.Namespace) -> None:
    subprocess.run(["git", "init", "-q"], check=True)
    backlog = options.backlog or Path(".git/generated.jsonl")
    if not options.backlog:
        with open(backlog, "w") as file:
            file.writelines(generated(options.tasks))
    subprocess.run([LAUNCHER, "import", backlog], check=True, stdout=subprocess.DEVNULL)
    add_edits(ids_of("list"), options.history)
    commit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=lambda name: Path(name).resolve())
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--history", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        # A cache of its own has one environment, whose Python is the floor's too.
        os.environ["XDG_CACHE_HOME"] = f"{root}/cache"
        # A floor that could not save its bytecode would flatter cub.
        for name in [key for key in os.environ if key.startswith(("PYTHON", "CUB_"))]:
            del os.environ[name]
        os.mkdir(f"{root}/project")
        os.chdir(f"{root}/project")
        fill_project(options)
        python = next(Path(root).glob("cache/cub/env-*/bin/python"))
        floor = [str(python), "-c", "import click, jinja2"]
        print("| Command | Ratio | ms | Floor, ms | MB |\n| --- | --- | --- | --- | --- |")
        for name, command in cases().items():
            runs = [(timed(floor)[0], *timed(command())) for _ in range(options.rounds + 1)][1:]
            base, seconds, memory = map(statistics.median, zip(*runs, strict=True))
            ratio = statistics.median(run[1] / run[0] for run in runs)  # neighbours share the noise
            cells = f"{ratio:.2f} | {seconds * 1000:.0f} | {base * 1000:.0f} | {memory:.0f}"
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
