"""`cub board`, through Textual's pilot and on a real terminal."""

import asyncio
import json
import os
import pty
import re
import select
import shutil
import sys
from importlib import import_module

import pytest

from mock_api import Reply, tool
from support import ROOT, Cub, commit, git
from team import sync
from work_support import add_task, pid_in, serve

pytest.importorskip("textual")
app = import_module("cub.board.app")


@pytest.fixture
def example(cub):
    shutil.copytree(ROOT / "examples/shop/.cub", cub.root / ".cub", dirs_exist_ok=True)
    commit(cub.root)
    return cub


def screens(cub, *steps, width=80):
    """The screen after each step, which is keys to press or something that happens meanwhile."""

    async def drive():
        board, seen = app.Board(cub.root), []
        async with board.run_test(size=(width, 24)) as pilot:
            for step in steps:
                if callable(step):
                    step()
                    board.poll()
                else:
                    await pilot.press(*step.split())
                await pilot.pause(2 * app.SETTLE_SECONDS)
                await pilot.pause()
                seen.append("\n".join(s.text for s in board.screen._compositor.render_strips()))
        return seen

    return asyncio.run(drive())


def test_states_epics_and_blockers_fit_a_small_terminal(example):
    start, blocked, whole, epics = screens(
        example, "", "right right right", "enter", "escape right right"
    )
    assert "All 11  Ready 3  Claimed 0  Blocked 4  Deferred 1  Epics 1  Closed 2" in start
    assert "Task shop-1.2: Store card tokens" in start and app.KEYS in start
    assert "waits on shop-1.2" in blocked and "Resize product images" not in blocked
    assert "Can start now: `cub task claim shop-1.2`" in whole
    assert "██░░░░░░░░ 1/5" in epics


def test_keys_find_claim_note_rank_and_close(example):
    found, claimed, _, closed, cleared = screens(
        example,
        "slash c e n t space o f f enter",
        "c",
        "n - q z backspace enter p 0 enter",
        "x o k enter",
        "escape",
    )
    assert "All 1 " in found and "@dev in progress" in claimed and "Closed shop-2" in closed
    assert "All 11" in cleared and "Task shop-2:" in cleared
    task = example.json("task", "show", "shop-2")
    assert [task[key] for key in ("notes", "priority", "close_reason")] == ["-q", 0, "ok"]


def test_keys_create_a_task_and_assign_it(cub):
    refused, made, assigned, freed = screens(
        cub, "t enter", "- N e w enter", "a @ a n n enter", "a enter"
    )
    assert "title" in refused and "Title of the new task: █" in refused
    assert "All 1 " in made and app.EDIT_KEYS in made
    assert re.search(r"P2 -New +@ann ready", assigned) and "ann" not in freed
    assert [(task["title"], task["assignee"]) for task in cub.json("task", "list")] == [
        ("-New", None)
    ]


def test_a_new_task_is_chosen_although_a_tab_and_a_search_hid_it(example):
    screens(example, "left slash c a r d enter", "t Z e d enter a b o enter")
    assert [task["title"] for task in example.json("task", "list", "-a", "bo")] == ["Zed"]


def test_assignees_are_found(example):
    example.ok("task", "update", "shop-2", "shop-5", "-a", "Zoë Quill")
    lines = ("@ z o e", "q u i l l", "@ z o e space c a r t", "@", "@ b o")
    seen = screens(example, *(f"slash {keys} enter" for keys in lines))
    assert [re.match(r"All (\d+)", screen)[1] for screen in seen] == ["2", "2", "1", "9", "0"]


def test_a_wide_terminal_has_more_columns_and_the_details_beside_them(example):
    example.ok("task", "update", "shop-1.2", "-a", "ann", "-l", "payments")
    wide, whole = screens(example, "", "enter", width=200)
    row = r"Store card tokens for each customer +feature +payments +@ann +ready +│Task shop-1.2"
    assert re.search(row, wide) and f"{app.EDIT_KEYS}  {app.KEYS}" in wide
    assert "Resize" not in whole and "Task shop-1.2" in whole


def test_a_cancelled_task_is_not_in_an_epics_bar(example):
    example.ok("task", "close", "shop-1.4", "--cancel")
    assert "██░░░░░░░░ 1/4" in screens(example, "left left")[0]


def test_a_refusal_is_shown_and_keeps_what_was_typed(example):
    claim, priority, _ = screens(example, "down down down c", "p 9 enter", "escape x escape")
    assert "shop-1.3 is not ready" in claim
    assert "Invalid value" in priority and "0 to 4: 9█" in priority
    assert git(example.root, "status", "--porcelain") == ""


def test_it_follows_other_worktrees_and_a_note_stays_with_its_task(example, tmp_path):
    git(example.root, "worktree", "add", "-q", "-b", "side", str(tmp_path / "side"))
    side = Cub(tmp_path / "side")
    _, taken, added, _ = screens(
        example,
        "right n h i",
        lambda: side.ok("task", "claim", "shop-1.2"),
        lambda: example.create("[bold]New[/] \x1b[2J", "-p", "0"),
        "enter",
    )
    assert "Ready 2  Claimed 1" in taken and "Task shop-2:" in taken
    assert "P0 [bold]New[/]" in added and "\x1b" not in added
    assert example.json("task", "show", "shop-1.2")["notes"].endswith("hi")


def test_nothing_is_loaded_while_nothing_changes(example, monkeypatch):
    loads, load = [], app.Board.load
    monkeypatch.setattr(app.Board, "load", lambda board: loads.append(load(board)))
    screens(example, lambda: None, "down", lambda: example.ok("status"))
    assert len(loads) == 1


def test_a_deferral_runs_out_on_the_board(cub, monkeypatch):
    cub.ok("task", "update", cub.create("Later"), "--defer", "tomorrow")
    later = "2999-01-01T00:00:00Z"
    before, after = screens(
        cub, "", lambda: monkeypatch.setattr("cub.base.times.now", lambda: later)
    )
    assert "Deferred 1" in before and "Ready 1" in after


def test_an_empty_project_and_a_broken_one(cub):
    empty, broken = screens(
        cub,
        "c x n p down left enter enter",
        lambda: (cub.create("One"), cub.configure({"tasks": 1})),
    )
    assert "No tasks here." in empty and "settings.json" in broken


def test_a_long_id_leaves_room_for_the_title(cub):
    cub.ok("import", "-", stdin=json.dumps({"id": "a" * 70, "title": "In sight", "status": "open"}))
    assert "In sight" in screens(cub, "")[0].split("\n")[1]


def test_a_run_s_slots_and_spending_come_and_go(cub, host, tmp_path):
    (cub.root / "wait.sh").write_text(f"echo $$ > '{tmp_path}/pid'; exec sleep 600\n")
    cub.configure({"run": {"allowed_tools": ["Bash(sh wait.sh)"]}}, "settings.local.json")
    task = add_task(cub)
    commit(cub.root)
    serve(host, coder=[Reply(tool("Bash", command="sh wait.sh")), "Done."])
    runs = []

    def start():
        runs.append(host.spawn("run", "--yes", "--jobs=2", "--no-research", "--budget=3"))
        pid_in(tmp_path / "pid")

    def stop():
        for process in runs:
            process.terminate()
            process.wait()

    try:
        before, during, after = screens(cub, "", start, stop)
    finally:
        stop()
    assert "Cost:" not in before
    assert "Running: 0 done" in during and "of $3.00" in during
    assert re.search(rf"\n1 +{task} .* coder ", during)
    assert "Stopped: 0 done" in after and "Slot" not in after


def test_ten_thousand_tasks(cub):
    rows = ({"id": f"t-{n}", "title": f"Job {n}", "status": "open"} for n in range(10_000))
    cub.ok("import", "-", stdin="\n".join(map(json.dumps, rows)))
    (last,) = screens(cub, "end")
    assert "Ready 10000" in last and last.count("Job 9999") == 2


def test_without_a_terminal_a_project_or_textual_it_says_so(cub, tmp_path, monkeypatch):
    assert "needs a terminal" in cub("board").err
    assert "cub init" in cub("board", "--project-dir", tmp_path).err
    monkeypatch.setitem(sys.modules, "textual", None)
    assert "`board` extra" in cub("board").err


def test_on_a_terminal_it_is_live_and_keys_that_come_at_once_keep_their_order(example):
    ours, theirs = pty.openpty()
    process = example.spawn("board", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)

    def wait_for(text):
        shown = b""
        while text not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 2**16)

    try:
        wait_for(b"All 11")
        example.create("From outside", "-p", "4")
        wait_for(b"All 12")
        os.write(ours, b"jcnquick crux\rp0\rq")
        wait_for(b"\x1b[?1049l")  # the terminal has its own screen back
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(ours)
    task = example.json("task", "show", "shop-2")
    assert (task["status"], task["notes"], task["priority"]) == ("in_progress", "quick crux", 0)


def test_it_follows_the_team_and_says_while_edits_have_not_gone_out(team):
    dev, ann = team.start("ann")

    def anns_edit():
        ann.create("From Ann")
        sync(ann, dev)

    waiting, sent = screens(dev, lambda: dev.create("Mine"), anns_edit)
    assert "have not gone out" in waiting and "From Ann" not in waiting
    assert "have not gone out" not in sent and "From Ann" in sent
