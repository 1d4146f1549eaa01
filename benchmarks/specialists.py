"""Accuracy of `cub agents match` on a catalogue installed as user agents, and its speed.

    python benchmarks/specialists.py CATALOGUE QUERIES FINDINGS [--embeddings]

CATALOGUE has JSON lines of `name` and `description`; QUERIES and FINDINGS of `text` and `label`.
The built-in specialists compete with the catalogue, as they do for a user.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import Any

HELPER = Path(__file__).resolve().parent.parent / "helper"
FINDINGS = 1000
RUNS = 7


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]


def cub(root: Path, *args: str, rows: list[dict[str, Any]] | None = None) -> tuple[str, float]:
    """What a whole process prints, and its wall time in milliseconds."""
    env = {**os.environ, "PYTHONPATH": str(HELPER), "CLAUDE_CONFIG_DIR": str(root / "no-user")}
    lines = "".join(json.dumps(row) + "\n" for row in rows or [])
    command = [sys.executable, "-m", "cub", *args]
    started = time.perf_counter()
    printed = subprocess.check_output(command, cwd=root, env=env, input=lines, text=True)
    return printed, (time.perf_counter() - started) * 1000


def accuracy(root: Path, title: str, rows: list[dict[str, Any]], *keys: str) -> None:
    asked = [{key: row.get(key) for key in ("text", *keys)} for row in rows]
    printed, _ = cub(root, "agents", "match", "--batch", "-", rows=asked)
    first = ten = 0
    for row, route in zip(rows, map(json.loads, printed.splitlines()), strict=True):
        ranked = [route["choice"], *(other["choice"] for other in route["alternatives"])]
        first += row["label"] == ranked[0]
        ten += row["label"] in ranked
    print(f"{title}: top-1 {first / len(rows):.1%}, top-10 {ten / len(rows):.1%} of {len(rows)}")


def batch_speed(root: Path, findings: list[dict[str, Any]]) -> None:
    """Each text is made different, so that nothing is gained by remembering one."""
    many = enumerate(islice(cycle(findings), FINDINGS))
    rows = [{**row, "text": f"{row['text']} {number}"} for number, row in many]
    start, whole = [], []
    for _ in range(RUNS):
        start.append(cub(root, "--version")[1])
        whole.append(cub(root, "agents", "match", "--batch", "-", rows=rows)[1])
    took, floor = statistics.median(whole), statistics.median(start)
    print(f"{FINDINGS} findings, whole process: {took:.0f} ms, {took / floor:.1f}x `cub --version`")


def decision_speed(root: Path, queries: list[dict[str, Any]]) -> None:
    """A new process for each, so that reading the agents and the index counts."""
    inside, whole, start = [], [], []
    for row in queries[:RUNS]:
        printed, wall = cub(root, "agents", "match", "--json", "--", row["text"])
        inside.append(json.loads(printed)["duration_ms"])
        whole.append(wall)
        start.append(cub(root, "--version")[1])
    took, floor = statistics.median(whole), statistics.median(start)
    print(f"one decision with the catalogue: {statistics.median(inside):.0f} ms with loading;")
    print(f"  whole process {took:.0f} ms, {took / floor:.1f}x `cub --version`")


def install(root: Path, catalogue: list[dict[str, Any]]) -> None:
    folder = root / ".claude" / "agents"
    folder.mkdir(parents=True)
    for number, entry in enumerate(catalogue):
        fields = "".join(f"{key}: {json.dumps(entry[key])}\n" for key in ("name", "description"))
        (folder / f"{number}.md").write_text(f"---\n{fields}---\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("catalogue", "queries", "findings"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--embeddings", action="store_true", help="needs the embeddings extra")
    options = parser.parse_args()
    findings, queries = read_rows(options.findings), read_rows(options.queries)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / ".cub").mkdir()
        settings = {"routing": {"embeddings": True}} if options.embeddings else {}
        (root / ".cub" / "settings.json").write_text(json.dumps(settings))
        accuracy(root, "findings, text alone", findings)
        accuracy(root, "findings, with rule codes", findings, "file", "code", "tool")
        batch_speed(root, findings)
        install(root, read_rows(options.catalogue))
        accuracy(root, "catalogue as user agents", queries)
        decision_speed(root, queries)


if __name__ == "__main__":
    main()
