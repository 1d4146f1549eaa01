"""Measure `cub run` through the real Claude Code and real git, with a scripted model.

Usage: python benchmarks/run.py speed | kill [--rounds 100] | budget

$CUB_TEST_CLAUDE names the binary. It runs with a scratch home and a dummy key, and costs nothing.
"""

import argparse
import json
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "helper"), str(ROOT / "tests")]
hosts, api, scripted = map(import_module, ("host", "mock_api", "work_support"))

# A part is whole only with both of its files, so a commit of half the work is red.
CHECK = 'for a in *.a; do [ ! -e "$a" ] || [ -e "${a%a}b" ] || exit 1; done\n'
KILL_TASKS = 3
DEAR_USD, DEAR_TOKENS = 0.04, {"input_tokens": 10_000, "output_tokens": 0}


@contextmanager
def project(tasks: int, cache: str, **settings: object) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as scratch, api.MockAPI() as server:
        root, home = Path(scratch, "project"), Path(scratch, "home")
        for folder in (root, home):
            folder.mkdir()
        (home / ".gitconfig").write_text("[user]\nname = dev\nemail = dev@example.com\n")
        host = hosts.Host(Path(os.environ["CUB_TEST_CLAUDE"]).resolve(), server, root, home, cache)
        (root / "check.sh").write_text(CHECK)
        host.run("git", "init", "-q", "-b", "main")
        lines = (
            {
                "id": f"t-{n}",
                "title": f"Write part {n}",
                "status": "open",
                "acceptance_criteria": "Whole",
            }
            for n in range(tasks)
        )
        host.cub("import", "-", stdin="\n".join(map(json.dumps, lines)))
        (root / ".cub/settings.json").write_text(json.dumps({"run": {"verify": "sh check.sh"}}))
        (root / ".cub/settings.local.json").write_text(json.dumps({"run": settings}))
        host.run("sh", "-c", "git add -A && git commit -qm Start")
        yield host


def script(host: Any, worker: Callable[[Any, str], Any], delay: float = 0) -> None:
    def reply(request: Any) -> Any:
        if scripted.agent_of(request) == "verifier":
            return api.Reply(api.tool("StructuredOutput", **scripted.PASS), delay=delay)
        return worker(request, re.findall('<task id="(.*?)"', request.text)[0])

    host.serve(reply)


def writing(*names: str, delay: float = 0, text: str = "part") -> Any:
    return api.Reply(*(api.tool("Write", file_path=n, content=text) for n in names), delay=delay)


def whole_part(delay: float) -> Callable[[Any, str], Any]:
    def worker(request: Any, task: str) -> Any:
        done = api.Reply("Done.", delay=delay)
        return done if request.turn else writing(f"{task}.a", f"{task}.b", delay=delay)

    return worker


def speed(cache: str, _: argparse.Namespace) -> None:
    seconds = {}
    for jobs in (1, 4):
        with project(12, cache) as host:
            script(host, whole_part(10), delay=10)
            began = time.monotonic()
            done = host.cub("run", "-y", "--json", "--no-research", "-j", jobs, timeout=900)
            seconds[jobs] = time.monotonic() - began
            outcomes = Counter(task["outcome"] for task in json.loads(done.out)["tasks"])
            print(f"--jobs {jobs}: {seconds[jobs]:.0f} s, {dict(outcomes)}", flush=True)
    print(f"{seconds[1] / seconds[4]:.2f} times as fast")


def budget(cache: str, _: argparse.Namespace) -> None:
    for cap in (0.1, 0.5, 1, 2, 4):
        with project(16, cache) as host:
            script(host, lambda *_: api.Reply(api.tool("Glob", pattern="*"), usage=DEAR_TOKENS))
            done = host.cub("run", "-y", "--json", "-j", 8, "--budget", cap)
            spent, said = len(host.requests) * DEAR_USD, json.loads(done.out)["cost_usd"]
            print(
                f"cap {cap}: spent {spent:.2f}, reported {said:.2f}, limit {cap + 8 * DEAR_USD:.2f}"
            )


def processes_of(host: Any) -> dict[int, bytes]:
    """Those with this round's scratch home, each with its command line. Linux only."""
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"HOME={host.home}\0".encode() in (path / "environ").read_bytes():
                found[int(path.name)] = (path / "cmdline").read_bytes()
    return found


def kill_once(cache: str, victim: str, moment: float) -> tuple[float, str, list[str]]:
    """Returns the run's length, the last event before the kill, and what went wrong."""
    with project(KILL_TASKS, cache) as host:
        written: dict[str, str] = {}

        def worker(request: Any, task: str) -> Any:
            # A file that the host has confirmed is never written again, so a loss shows.
            for name, text in re.findall(
                r'"file_path": "(t-\d\.[ab])", "content": "(\w+)"', confirmed(request)
            ):
                written.setdefault(name, text)
            todo = [name for name in (f"{task}.a", f"{task}.b") if name not in written]
            return writing(todo[0], text=os.urandom(4).hex(), delay=0.1) if todo else "Done."

        script(host, worker)
        began, run = time.monotonic(), host.spawn("run", "-y", "--no-research", "-j", 2)
        while run.poll() is None and time.monotonic() < began + moment:
            time.sleep(0.002)
        during = "too late"
        while run.poll() is None and during == "too late":
            workers = [pid for pid, line in processes_of(host).items() if b"--agent=" in line]
            for pid in [run.pid] if victim == "coordinator" else workers[:1]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                    during = last_event(host)
        run.communicate()
        seconds = time.monotonic() - began
        again = ["-j", 2, "--no-research"] if during == "nothing" else ["resume"]
        resumed = host.cub("run", *again, "-y")
        return seconds, during, faults(host, written) + [resumed.err] * bool(resumed.code)


def confirmed(request: Any) -> str:
    worked = {
        result["tool_use_id"] for result in request.tool_results if not result.get("is_error")
    }
    contents = (message["content"] for message in request.body["messages"])
    blocks = [block for content in contents if isinstance(content, list) for block in content]
    return json.dumps([block["input"] for block in blocks if block.get("id") in worked])


def last_event(host: Any) -> str:
    texts = (path.read_text() for path in host.project.glob(".git/cub/runs/*/*/events.jsonl"))
    return str(["nothing", *re.findall('"event": "(.*?)"', "".join(texts))][-1])


def faults(host: Any, written: dict[str, str]) -> list[str]:
    def out(*command: str) -> str:
        return str(host.run(*command).out.strip())

    found = [f"process left: {line[:80]!r}" for line in processes_of(host).values()]
    found += ["checkout touched"] * bool(out("git", "status", "--porcelain"))
    runs = [path.name for path in host.project.glob(".git/cub/runs/*/2*")]
    found += ["slot left" for name in runs if Path(host.cache, "cub/slots", name).exists()]
    branch = out("git", "branch", "--list", "--format=%(refname:short)", "cub/*")
    for commit in out("git", "rev-list", f"main..{branch}").split():
        host.run("git", "checkout", "-q", commit)
        found += [f"red commit {commit}"] * bool(host.run("sh", "check.sh").code)
    host.run("sh", "-c", f"git checkout -q main && git merge -q {branch}")
    landed = Counter(re.findall("Task: (.*)", out("git", "log")))
    entries = json.loads(host.cub("ledger", "show", "--json").out)
    closed = Counter(entry["task"] for entry in entries if entry["outcome"] == "done")
    once = Counter(f"t-{n}" for n in range(KILL_TASKS))
    found += [f"landed {landed}, closed {closed}"] * (not landed == closed == once)
    found += [f"lost {name}" for name, text in written.items() if out("cat", name) != text]
    return found


def kill(cache: str, given: argparse.Namespace) -> None:
    chance, length = random.Random(given.seed), kill_once(cache, "nobody", 600)[0]
    moments: Counter[str] = Counter()
    failed = 0
    while moments.total() < given.rounds:
        victim = "worker" if moments.total() % 4 == 3 else "coordinator"
        moment = chance.uniform(0, length)
        seconds, during, found = kill_once(cache, victim, moment)
        if during == "too late":
            length = seconds
        else:
            moments[during if victim == "coordinator" else "a worker"] += 1
        failed += bool(found)
        print(
            f"{moments.total()}: {victim} at {moment:.2f} s, after {during}:",
            *found or ["ok"],
            flush=True,
        )
    print(f"{failed} of {given.rounds} rounds failed. Killed after: {dict(moments)}")


def main() -> None:
    parts = {part.__name__: part for part in (speed, kill, budget)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        cache = os.environ.get("CUB_TEST_CACHE") or cache
        built = hosts.execute(
            [hosts.LAUNCHER, "--version"], cwd=ROOT, env={**os.environ, "XDG_CACHE_HOME": cache}
        )
        if built.code:
            sys.exit(built.err)
        parts[given.part](cache, given)


if __name__ == "__main__":
    main()
