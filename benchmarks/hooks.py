"""What the hook script costs, as a ratio to `bash -c :` in the same run.

python benchmarks/hooks.py [--rounds 300] [--bash PATH]
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
HOOK = ROOT / "scripts" / "cub-hook.sh"
PAYLOADS = ROOT / "tests" / "payloads"
LOG = Path(".cub", "route-log.jsonl")


class Case(NamedTuple):
    name: str
    target: int
    payload: bytes
    logs: int = 0
    has_news: bool = False


def cases(project: Path) -> list[Case]:
    def payload(name: str, **changes: Any) -> bytes:
        captured = json.loads((PAYLOADS / f"{name}.json").read_bytes())
        return json.dumps(
            captured | changes | {"cwd": str(project)}, separators=(",", ":")
        ).encode()

    def bash(command: str, output: int = 100) -> bytes:
        response = {"stdout": "a line.\n" * (output // 8)}
        return payload("PostToolUse.Bash", tool_input={"command": command}, tool_response=response)

    compound = 'cd src && A=1 cub task create "Fix the \\"login\\" page" --priority 1 | head -5'
    return [
        Case("ignored: Bash without cub", 2, bash("git status")),
        Case("ignored: Bash that reads a file", 2, bash("cat app.py")),
        Case("ignored: Read", 2, payload("PostToolUse.Read")),
        Case("ignored: Edit", 2, payload("PreToolUse.Edit")),
        Case("ignored: Bash with 20 KB of output", 2, bash("git log", 20_000)),
        Case("logged: plain", 4, bash("cub task ready --agent"), logs=1),
        Case("logged: compound", 4, bash(compound), logs=1),
        Case("1 MB of output, ignored", 10, bash("git log", 2**20)),
        Case("1 MB of output, logged", 10, bash("cub task list --all", 2**20), logs=1),
        Case("Stop, starting a compile", 4, payload("Stop"), has_news=True),
        Case("Stop, nothing new", 4, payload("Stop")),
    ]


def seconds(command: list[str], stdin: bytes, env: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, input=stdin, env=env, capture_output=True, check=True)
    return time.perf_counter() - start


def measure(case: Case, bash: str, project: Path, rounds: int) -> tuple[float, float]:
    """The median times of the floor and of the hook, taken in turns."""
    # With no environment in this cache, a compile ends at the launcher and cannot slow the next
    # round. The hook does not wait for it either way.
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "XDG_CACHE_HOME": str(project / "none")}
    before = (project / LOG).read_bytes().count(b"\n")
    floor, hook = [], []
    for _ in range(rounds):
        floor.append(seconds([bash, "-c", ":"], b"", env))
        if case.has_news:
            (project / ".cub" / "route-log.seen").unlink(missing_ok=True)
        hook.append(seconds([bash, str(HOOK)], case.payload, env))
        if case.has_news:
            time.sleep(0.01)
    if (project / LOG).read_bytes().count(b"\n") - before != case.logs * rounds:
        raise SystemExit(f"{case.name}: the hook did not log what it should")
    return statistics.median(floor), statistics.median(hook)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--bash", default="/bin/bash")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        project = Path(folder)
        (project / ".cub").mkdir()
        (project / ".cub" / "settings.json").write_text('{\n  "run": {"verify": "make test"}\n}\n')
        (project / LOG).touch()
        print(f"{'event':36} {'floor ms':>8} {'hook ms':>8} {'ratio':>6} {'target':>6}")
        for case in cases(project):
            floor, hook = measure(case, options.bash, project, options.rounds)
            figures = f"{floor * 1000:8.2f} {hook * 1000:8.2f} {hook / floor:6.2f}"
            print(f"{case.name:36} {figures} {case.target:6}")


if __name__ == "__main__":
    main()
