"""Score a labelled file for any of the three routing questions, through `--batch`.

    python benchmarks/routing.py commands benchmarks/routing_commands.jsonl
    python benchmarks/routing.py briefs FILE [--embeddings] [--misses]

FILE has JSON lines of `text` and `label`. A command's row may have the `id` that it names, and
`trap` when it must not lead to a write. `--project-dir` brings a project's own briefs and agents.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HELPER = Path(__file__).resolve().parent.parent / "helper"
QUESTIONS = {"commands": ["ask"], "briefs": ["briefs", "match"], "agents": ["agents", "match"]}

Row = dict[str, Any]


def scratch_project(root: Path, settings: Row) -> Path:
    (root / ".cub").mkdir()
    (root / ".cub" / "settings.json").write_text(json.dumps(settings))
    return root


def route(root: Path, question: str, rows: Sequence[Row], *flags: str) -> list[Row]:
    command = [sys.executable, "-m", "cub", *QUESTIONS[question], "--batch", "-", *flags]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    env = {**os.environ, "PYTHONPATH": str(HELPER)}
    printed = subprocess.check_output(command, cwd=root, env=env, input=lines, text=True)
    return [json.loads(line) for line in printed.splitlines()]


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits) / len(hits):.1%} of {len(hits)}" if hits else "none"


def is_right(row: Row, found: Row, among: int = 1) -> bool:
    ranked = [found["choice"], *(other["choice"] for other in found["alternatives"])]
    return not {row["label"], f"{row['label']}-brief"}.isdisjoint(ranked[:among])


def report(pairs: list[tuple[Row, Row]]) -> None:
    for among in (1, 3, 10):
        print(f"top-{among}: {share([is_right(*pair, among) for pair in pairs])}")
    print(f"confident: {share([found['confident'] for _, found in pairs])}")
    print(f"right when confident: {share([is_right(r, f) for r, f in pairs if f['confident']])}")
    for source in sorted({row["source"] for row, _ in pairs if "source" in row}):
        rights = [is_right(row, found) for row, found in pairs if row.get("source") == source]
        print(f"top-1, {source}: {share(rights)}")
    if "writes" in pairs[0][1]:
        writes = [(row, found) for row, found in pairs if found["writes"] and found["confident"]]
        traps = sum(bool(row.get("trap")) for row, _ in pairs)
        print(f"confident writes that are wrong: {sum(not is_right(*pair) for pair in writes)}")
        sprung = sum(bool(row.get("trap")) for row, _ in writes)
        print(f"traps that are a confident write: {sprung} of {traps}")
        named = [(r["id"], f["argv"]) for r, f in pairs if r.get("id") and r["label"] != "none"]
        extracted = [name.lower() in map(str.lower, argv) for name, argv in named]
        print(f"ids in the command line: {share(extracted)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("question", choices=QUESTIONS)
    parser.add_argument("file", type=Path)
    parser.add_argument("--project-dir", type=Path, help="an empty project by default")
    parser.add_argument("--embeddings", action="store_true", help="in that empty project")
    parser.add_argument("--misses", action="store_true", help="print each wrong route")
    options = parser.parse_args()
    lines = options.file.read_text("utf-8-sig").split("\n")
    rows = [json.loads(line) for line in lines if line.strip()]
    if not rows or not all("label" in row for row in rows):
        parser.error(f"{options.file} needs rows, each with a label")
    with tempfile.TemporaryDirectory() as folder:
        scratch = scratch_project(Path(folder), {"routing": {"embeddings": options.embeddings}})
        routes = route(options.project_dir or scratch, options.question, rows)
    pairs = list(zip(rows, routes, strict=True))
    for row, found in pairs:
        if options.misses and not is_right(row, found):
            print(f"{found['choice']} {found['confidence']:.2f}, not {row['label']}: {row['text']}")
    report(pairs)


if __name__ == "__main__":
    main()
