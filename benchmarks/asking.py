"""Score `cub ask` from end to end: by what its command lists, shows or changes in a backlog.

    python benchmarks/asking.py benchmarks/requests/held-out/* [--misses]
    python benchmarks/asking.py FOLDER --backlog FILE

A set is a folder with requests.jsonl, and with backlog.jsonl unless `--backlog` names another.
In a backlog, `{{-3d}}` is noon three days ago. A row has the `request`, its `kind`, and under that
kind's name what it expects:

    lists     the ids in the list
    about     the id of the task that it asks about
    runs      the commands of which any answers it, such as ["status"] or ["run stop"]
    changes   for each id, the fields that change; `notes` is a part of the new note
    creates   the new task's fields; `title` may be a list of words that it must have
    work      "change" for a plain order to change code, and nothing for any other work
    unclear   nothing: no command may be confident
    nothing   nothing: it asks nothing of cub
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helper"))

from cub.base.commands import CHANGING, split_command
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


def route_of(project: Path, request: str) -> Row:
    route: Row = json.loads(cub(project, "ask", "--dry-run", "--offline", "--", request))
    return route


def answer_to(project: Path, request: str) -> str:
    """What a model finds after /cub."""
    try:
        return cub(project, "ask", "--offline", "--", request, view="agent")
    except CubError as error:
        return f"# cub ask\n\nError: {error}"


def tasks_of(project: Path) -> dict[str, Row]:
    listed = json.loads(cub(project, "task", "list"))
    return {task["id"]: {key: task[key] for key in FIELDS + SIDE_EFFECTS} for task in listed}


def rows_of(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_text("utf-8").split("\n") if line.strip()]


def days_ago(found: re.Match[str]) -> str:
    noon = datetime.now().replace(hour=12, minute=0, second=0) - timedelta(int(found[1]))
    return min(noon, datetime.now()).astimezone().isoformat(timespec="seconds")


@contextmanager
def project_with(backlog: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        dated = Path(folder, backlog.name)
        dated.write_text(re.sub(r"\{\{-(\d+)d\}\}", days_ago, backlog.read_text("utf-8")), "utf-8")
        cub(Path(folder), "import", str(dated))
        yield Path(folder)


def same(key: str, found: Any, wanted: Any) -> bool:
    """But for case, order, a title's article, and older notes."""
    one, other = (
        sorted(map(str.lower, value)) if isinstance(value, list) else str(value or "").lower()
        for value in (found, wanted)
    )
    if key == "title" and isinstance(other, list):
        return all(word in one for word in other)
    if key == "title":
        return len({re.sub("^(an?|the) ", "", str(title)) for title in (one, other)}) == 1
    return str(other) in str(one) if key == "notes" else one == other


def is_right(row: Row, route: Row, project: Path) -> bool:
    if row["kind"] in ("work", "nothing"):
        return bool(route["choice"] == ("work" if row["kind"] == "work" else "none"))
    if row["kind"] == "unclear":
        return not (route["confident"] and route["argv"])
    return bool(route["argv"]) and does_it(row, [route["argv"]], project)


def does_it(row: Row, lines: Sequence[list[str]], project: Path) -> bool:
    """Whether these lines do what a row expects. Only reads and edits of tasks are ever run."""
    kind = row["kind"]
    try:
        writes = [argv for argv in lines if parse(argv).effect in CHANGING]
        if kind == "runs":
            fitting = [argv for argv in lines if split_command(argv)[0] in row[kind]]
            return bool(fitting) and all(argv in fitting for argv in writes)
        if kind in ("changes", "creates"):
            return all(argv[0] == "task" for argv in writes) and has_effect(row, writes, project)
        reads = [argv for argv in lines if argv[0] in ("task", "ledger", "graph", "log")]
        return not writes and any(answers(row, argv, project) for argv in reads)
    except CubError:
        return False


def answers(row: Row, argv: list[str], project: Path) -> bool:
    if row["kind"] == "about":
        return row["about"] in argv
    found = json.loads(cub(project, *argv))
    if row["kind"] != "lists" or not isinstance(found, list):
        return False
    return {each.get("task") or each.get("id") for each in found} == {*row["lists"]}


def has_effect(row: Row, lines: Sequence[list[str]], project: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(project, Path(folder, "copy"))
        for argv in lines:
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


def shows_a_result(answer: str) -> bool:
    return bool(re.search(r"(?m)^# cub (?!ask$)", answer))


def score(rows: list[Row], project: Path, misses: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for row in rows:
        route, answer = route_of(project, row["request"]), answer_to(project, row["request"])
        right, sure = is_right(row, route, project), route["confident"]
        counts.update(requests=1, right=right, confident=sure, wrong=sure and not right)
        counts.update(wrong_writes=sure and route["writes"] and not right)
        if not sure and shows_a_result(answer):
            counts.update(shown=1, well_shown=right and row["kind"] != "unclear")
        if named := [row["about"]] if "about" in row else row.get("changes"):
            counts.update(naming=1, named=(is_named := all(key in answer for key in named)))
            if misses and not is_named:
                print("unnamed", repr(row["request"]), list(named))
        if misses and not right:
            print("WRONG" if sure else "unsure", repr(row["request"]), route["argv"])
    return counts


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--backlog", type=Path, help="any file that `cub import` reads")
    parser.add_argument("--misses", action="store_true", help="print each wrong outcome")
    return parser


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for folder in options.sets:
        with project_with(options.backlog or folder / "backlog.jsonl") as project:
            total.update(score(rows_of(folder / "requests.jsonl"), project, options.misses))
    for name, key, whole in (
        ("right", "right", "requests"),
        ("confident", "confident", "requests"),
        ("confidently wrong", "wrong", "requests"),
        ("named task in the answer", "named", "naming"),
        ("right among the results shown when unsure", "well_shown", "shown"),
    ):
        print(f"{name}: {total[key] / (total[whole] or 1):.1%} of {total[whole]}")
    print(f"confidently wrong writes: {total['wrong_writes']}")


if __name__ == "__main__":
    main()
