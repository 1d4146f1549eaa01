"""What the views look like, and what holds for them on any input."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cub.store.edit import editing
from cub.store.project import Project
from generated import as_lines, backlogs, seeded, titles
from support import ROOT, Cub

SNAPSHOTS = Path(__file__).parent / "snapshots"
READS = ["task ready", "task blocked", "task list", "task search t", "status", "suggest", "graph"]
READS += ["ledger show", "ledger stats"]


@pytest.mark.parametrize(
    "command",
    [
        *READS,
        "task show shop-1.3",
        "task show shop-1",
        "graph shop-1.3",
        "graph shop-1 --mermaid",
        "ledger show shop-1.1",
    ],
)
def test_snapshot(folder, command, monkeypatch):
    """CUB_TEST_UPDATE=1 writes them anew."""
    shutil.copytree(ROOT / "examples/shop/.cub", folder / ".cub")
    monkeypatch.setattr("cub.tasks.ledger.PACE_DAYS", 36500)  # so that the pace does not age
    cub, args = Cub(folder), command.split()
    shown = "\n".join(f"$ cub {command} {v}\n{cub.ok(*args, *v.split())}" for v in ("", "--agent"))
    path = SNAPSHOTS / (re.sub(r"[^\w.]+", "_", command) + ".txt")
    if os.environ.get("CUB_TEST_UPDATE"):
        path.write_text(shown.replace(" \n", "\n"))
    assert shown.replace(" \n", "\n") == path.read_text()
    assert cub.json(*args)


def check_envelope(text, command, ids):
    assert len(text) < 2000
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)
    lines = text.splitlines()
    assert lines[0] == "# cub " + " ".join(re.findall(r"\b[a-z]{4,}\b", command)[:2])
    headings = [line for line in lines[1:] if re.match(r"[>\s]*#", line)]
    assert all(re.fullmatch(r"## [A-Z][a-z ]+", line) for line in headings)
    assert len(headings) == len(set(headings))
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        widths = {re.sub(r"\\.", "", row).count("|") for row in table.splitlines()}
        assert len(widths) == 1
    assert set(re.findall(r"zq-[\w-]*", text)) <= ids


@settings(seeded, max_examples=25)
@given(backlogs(30, titles, st.sampled_from(["zq-", "zq-" + "x" * 110 + "-"])))
def test_the_envelope_holds_and_the_counts_agree_on_any_backlog(records):
    with tempfile.TemporaryDirectory() as root:
        cub, ids = Cub(root), [record["id"] for record in records]
        cub.ok("init")
        commands = [*READS, *(f"task show {task_id}" for task_id in ids[:3])]
        if records:
            cub.ok("import", "-", stdin=as_lines(records))
            cub("task", "close", ids[-1], "--force", "-r", records[0]["title"])
        for command in commands:
            check_envelope(cub.ok(*command.split(), "--agent", "--json"), command, set(ids))
            assert "\x1b" not in cub.ok(*command.split())
        status = cub.json("status")
        assert status["ready_tasks"] == len(cub.ids("ready"))
        assert status["blocked_tasks"] == len(cub.ids("blocked"))
        assert sum(status["states"].values()) == status["task_counts"]["total"] == len(records)
        for name in ("in_progress", "deferred", "closed"):
            assert status["states"][name] == len(cub.ids("list", "--status", name))


@pytest.mark.parametrize(("count", "shown"), [(15, 15), (16, 10)])
def test_fifteen_rows_are_whole_and_more_are_cut_to_ten(cub, count, shown):
    cub.ok("import", "-", stdin=as_lines({"id": f"t-{n}", "title": "t"} for n in range(count)))
    text = cub.ok("task", "ready", "--agent")
    assert text.count("\n| t-") == shown
    assert (f"Showing 10 of {count}. Use --all for complete list." in text) == (shown < count)
    assert cub.ok("task", "ready", "--agent", "--all").count("\n| t-") == count


def test_a_description_is_cut_at_500_without_full(cub):
    task_id = cub.create("Long", "-d", "x" * 500 + "TAIL")
    for view in ((), ("--agent",)):
        assert "x" * 500 + "…" in cub.ok("task", "show", task_id, *view)
        assert "TAIL" in cub.ok("task", "show", task_id, "--full", *view)


def test_a_title_cannot_leave_its_mermaid_label(cub):
    cub.create('x"] --> y\nclick n1 "js"')
    assert cub.ok("graph", "--mermaid").count('"') == 2


def test_a_close_and_the_status_leave_out_what_there_is_none_of(cub):
    first = cub.create("First")
    second = cub.create("Second", "--depends-on", first)
    assert "1 task became ready." in cub.ok("task", "close", first)
    assert cub.ok("task", "close", second) == f"Closed {second}: Second\n"
    status = cub.ok("status")
    assert status.startswith("2 tasks: 2 closed (100%), 0 in progress, 0 ready, 0 blocked.\n")
    assert "Cost so far: unknown.\n" in status


def test_the_status_says_when_its_cost_is_only_a_part(cub):
    priced = cub.create("Priced")
    with editing(Project(cub.root)) as edit:
        edit.record(task=priced, outcome="failed", cost_usd=1.5)
    assert "Cost so far: $1.50.\n" in cub.ok("status")
    cub.ok("task", "close", cub.create("Not priced"))
    assert "Cost so far: $1.50, known for 1 of 2 ledger entries.\n" in cub.ok("status")


def test_no_view_joins_words_by_a_space_inside_a_value():
    """Every value is stripped, so `a{{ " b" if c else "" }}` would print `ab`."""
    spaced = r'(" [^"]*"|"[^"]* ")'
    pattern = re.compile(rf"{{{{ {spaced} if|else {spaced} }}}}")
    assert pattern.search('a{{ " b" if c else "" }}')
    views = (ROOT / "templates/views").iterdir()
    assert [path.name for path in views if pattern.search(path.read_text())] == []
