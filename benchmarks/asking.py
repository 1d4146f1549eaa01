"""Score `cub ask` from end to end: by what its command lists, shows or changes in a backlog.

    python benchmarks/asking.py benchmarks/requests/held-out/* [--misses]

A set is a folder with backlog.jsonl, in which `{{-3d}}` is noon three days ago, and requests.jsonl.
A request's `kind` is also the key of what it expects: the ids that it `lists`, the id that it is
`about`, the fields that it `changes` in each task, those of the task that it `creates`, that it is
`work`, or that it is `unclear`, so that no command may be confident.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helper"))

from cub.base.errors import CubError
from cub.base.result import pieces
from cub.ops.context import ANYTHING, Context
from cub.ops.door import perform
from cub.ops.parser import parse

Row = dict[str, Any]
FIELDS = ("title", "status", "priority", "type", "labels", "parent", "depends_on", "description")
SIDE_EFFECTS = ("assignee", "notes", "resolution")  # a claim or a close sets these unasked


def cub(project: Path, *argv: str, view: Any = "json") -> str:
    return "\n".join(pieces(perform(Context(project, may=ANYTHING), parse(argv)), view))


def tasks_of(project: Path) -> dict[str, Row]:
    listed = json.loads(cub(project, "task", "list"))
    return {task["id"]: {key: task[key] for key in FIELDS + SIDE_EFFECTS} for task in listed}


def days_ago(found: re.Match[str]) -> str:
    noon = datetime.now().replace(hour=12, minute=0, second=0) - timedelta(int(found[1]))
    return min(noon, datetime.now()).astimezone().isoformat(timespec="seconds")


def same(key: str, found: Any, wanted: Any) -> bool:
    """But for case, order, a title's article, and older notes."""
    one, other = (
        sorted(map(str.lower, value)) if isinstance(value, list) else str(value or "").lower()
        for value in (found, wanted)
    )
    if key == "title":
        return len({re.sub("^(an?|the) ", "", str(title)) for title in (one, other)}) == 1
    return str(other) in str(one) if key == "notes" else one == other


def is_right(row: Row, route: Row, project: Path) -> bool:
    kind, argv = row["kind"], route["argv"]
    if kind == "work":
        return bool(route["choice"] == "work")
    if kind == "unclear":
        return not (route["confident"] and argv)
    if route["writes"] != (kind in ("changes", "creates")) or argv[:1] not in (
        ["task"],
        ["ledger"],
        ["graph"],
    ):
        return False
    if kind == "about":
        return row[kind] in argv
    try:
        if kind != "lists":
            return has_effect(row, argv, project)
        found = json.loads(cub(project, *argv))
    except CubError:
        return False
    return isinstance(found, list) and {x.get("task", x["id"]) for x in found} == {*row[kind]}


def has_effect(row: Row, argv: list[str], project: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(project, Path(folder, "copy"))
        cub(copy, *argv)
        before, after = tasks_of(project), tasks_of(copy)
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    if row["kind"] == "creates":
        wanted = {key: row["creates"] for key in changed[:1] if key not in before}
    else:
        kept = {key: {field: before[key][field] for field in FIELDS} for key in row["changes"]}
        wanted = {key: kept[key] | fields for key, fields in row["changes"].items()}
    return (
        bool(changed)
        and {*changed} == {*wanted}
        and all(
            key in after and same(field, after[key][field], value)
            for key, fields in wanted.items()
            for field, value in fields.items()
        )
    )


def score(folder: Path, project: Path, misses: bool) -> Counter[str]:
    backlog = project / "backlog.jsonl"
    text = (folder / backlog.name).read_text("utf-8")
    backlog.write_text(re.sub(r"\{\{-(\d+)d\}\}", days_ago, text), "utf-8")
    cub(project, "import", str(backlog))
    counts: Counter[str] = Counter()
    for row in map(json.loads, (folder / "requests.jsonl").read_text("utf-8").splitlines()):
        route = json.loads(cub(project, "ask", "--dry-run", "--offline", "--", row["request"]))
        right, sure = is_right(row, route, project), route["confident"]
        counts.update(requests=1, right=right, confident=sure, wrong=sure and not right)
        counts.update(wrong_writes=sure and route["writes"] and not right)
        if named := [row["about"]] if "about" in row else row.get("changes"):
            answer = cub(project, "ask", "--offline", "--", row["request"], view="agent")
            counts.update(naming=1, named=all(task_id in answer for task_id in named))
        if misses and not right:
            print("WRONG" if sure else "unsure", repr(row["request"]), route["argv"])
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each wrong outcome")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for folder in options.sets:
        with tempfile.TemporaryDirectory() as project:
            total.update(score(folder, Path(project), options.misses))
    for name, key, whole in (
        ("right", "right", "requests"),
        ("confident", "confident", "requests"),
        ("confidently wrong", "wrong", "requests"),
        ("named task in the answer", "named", "naming"),
    ):
        print(f"{name}: {total[key] / (total[whole] or 1):.1%} of {total[whole]}")
    print(f"confidently wrong writes: {total['wrong_writes']}")


if __name__ == "__main__":
    main()
