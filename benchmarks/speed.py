"""Whole `scripts/cub` processes, as ratios to `python -c "import click, jinja2"` in the same run.

Usage: python benchmarks/speed.py [--backlog FILE | --tasks 10000] [--rounds 15]

Each command is the first after a close, and `ask` never gets the same words twice.
--backlog imports a real file. Otherwise the tasks are generated: epics of twenty, 40% closed, and
about one dependency each.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle, product
from pathlib import Path

LAUNCHER = str(Path(__file__).resolve().parent.parent / "scripts" / "cub")
EPIC_SIZE = 20
WORDS = ("add", "fix", "cache", "login", "export", "parser", "retry", "invoice", "search", "queue")
OPENINGS = ("", "so ", "ok, ", "hey, ", "now ", "please tell me ", "show me ", "can you tell me ")
QUESTIONS = (
    "what's blocked",
    "what can I work on",
    "what is in progress",
    "which tasks are ready",
    "what is holding things up",
    "which bugs are still open",
    "how the project is going",
    "what I should do next",
)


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


def cub(*args: str) -> str:
    return subprocess.check_output([LAUNCHER, *args], text=True)


def timed(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def fill_project(backlog: Path | None, tasks: int) -> None:
    subprocess.run(["git", "init", "-q"], check=True)
    if not backlog:
        backlog = Path(".git/generated.jsonl")
        backlog.write_text("".join(generated(tasks)))
    cub("import", str(backlog))
    time.sleep(1)  # or git would hash the import again at every look, as too new to trust
    subprocess.run(["git", "add", "-A"], check=True)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    subprocess.run(["git", *identity, "-c", "gc.auto=0", "commit", "-qm", "tasks"], check=True)


def cases(task_id: str) -> dict[str, Callable[[], list[str]]]:
    """The arguments of each row's command, anew for each round."""
    questions = ("".join(parts) for parts in product(OPENINGS, QUESTIONS))
    return {
        "task ready": lambda: ["task", "ready"],
        "task blocked": lambda: ["task", "blocked"],
        "task list": lambda: ["task", "list"],
        "task show": lambda: ["task", "show", task_id],
        "status": lambda: ["status"],
        "suggest": lambda: ["suggest"],
        "graph": lambda: ["graph"],
        "ledger show": lambda: ["ledger", "show"],
        "task search": lambda: ["task", "search", random.choice(WORDS)],
        "log": lambda: ["log"],
        "report": lambda: ["report", "--since", "HEAD"],
        "ask": lambda: ["ask", next(questions)],
    }


def measure(floor: list[str], rounds: int) -> None:
    shown, *ready = (task["id"] for task in json.loads(cub("task", "ready", "--json")))
    to_close = cycle(ready)
    print("| Command | Ratio | ms | Floor, ms |\n| --- | --- | --- | --- |")
    closes = []
    for name, arguments in cases(shown).items():
        pairs = []
        for _ in range(rounds + 1):
            task_id = next(to_close)
            closing = timed([LAUNCHER, "task", "close", task_id, "--agent"])
            base = timed(floor)
            pairs.append((timed([LAUNCHER, *arguments(), "--agent"]), base))
            closes.append((closing, base))
            cub("task", "reopen", task_id)  # or a small backlog would run out
        print_row(name, pairs[1:])  # the first has compiled the code and the view
    print_row("task close", closes[1:])


def print_row(name: str, pairs: list[tuple[float, float]]) -> None:
    ratio = statistics.median(seconds / base for seconds, base in pairs)  # neighbours share noise
    seconds, base = map(statistics.median, zip(*pairs, strict=True))
    print(f"| {name} | {ratio:.2f} | {seconds * 1000:.0f} | {base * 1000:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=lambda name: Path(name).resolve())
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    if not 0 < options.rounds < len(OPENINGS) * len(QUESTIONS):
        parser.error(f"--rounds is 1 to {len(OPENINGS) * len(QUESTIONS) - 1}, for new questions.")
    with tempfile.TemporaryDirectory() as root:
        # A cache of its own has one environment, whose Python is the floor's too.
        os.environ["XDG_CACHE_HOME"] = f"{root}/cache"
        # A floor that could not save its bytecode would flatter cub.
        for name in [key for key in os.environ if key.startswith(("PYTHON", "CUB_"))]:
            del os.environ[name]
        os.mkdir(f"{root}/project")
        os.chdir(f"{root}/project")
        fill_project(options.backlog, options.tasks)
        python = next(Path(root).glob("cache/cub/env-*/bin/python"))
        measure([str(python), "-c", "import click, jinja2"], options.rounds)


if __name__ == "__main__":
    main()
