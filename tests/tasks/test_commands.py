"""The task commands, as a user calls them."""

import json
import os
import subprocess

import pytest

from generated import as_lines
from support import Cub, commit

PROMISED_KEYS = {
    "id", "title", "status", "priority", "type", "description", "assignee", "labels",
    "depends_on", "blocks", "parent",
}  # fmt: skip


def stored(cub):
    return {path: path.read_bytes() for path in (cub.root / ".cub/changes").rglob("*.jsonl")}


def named(cub, *ids):
    """Tasks with ids of our choosing."""
    cub.ok("import", "-", stdin="".join(json.dumps({"id": i, "title": i}) + "\n" for i in ids))


def test_a_task_keeps_all_its_fields(cub):
    epic, first = cub.create("Epic", "-t", "epic"), cub.create("First")
    task_id = cub.create(
        "-- café `x` | y",
        *("-t", "Bug", "-p", "high", "-d", "one\ntwo", "-l", "a,b", "-l", "c", "-a", "ops"),
        *("--parent", epic, "--depends-on", first, "--acceptance", "x, y", "--notes", "n"),
    )
    task = cub.json("task", "show", task_id)
    assert {key: task[key] for key in PROMISED_KEYS} == {
        "id": task_id,
        "title": "-- café `x` | y",
        "status": "open",
        "priority": 1,
        "type": "bug",
        "description": "one\ntwo",
        "assignee": "ops",
        "labels": ["a", "b", "c"],
        "depends_on": [first],
        "blocks": [],
        "parent": epic,
    }
    assert (task["acceptance_criteria"], task["notes"]) == (["x, y"], "n")
    assert cub.json("task", "show", first)["blocks"] == [task_id]


def test_update_changes_only_what_it_is_given(cub):
    task_id = cub.create("Old", "-l", "a,b", "-d", "kept", "-a", "ops", "--acceptance", "gone")
    task = cub.json(
        *("task", "update", task_id, "--title", "New", "-p", "0", "-a", "", "--notes", "why"),
        *("--add-label", "c", "--remove-label", "a", "--clear-acceptance", "--acceptance", "new"),
    )
    assert (task["title"], task["priority"], task["assignee"]) == ("New", 0, None)
    assert (task["labels"], task["description"]) == (["b", "c"], "kept")
    assert (task["acceptance_criteria"], task["notes"]) == (["new"], "why")


def test_a_deferred_task_leaves_the_ready_list_and_still_blocks(cub):
    first = cub.create("First")
    second = cub.create("Second", "--depends-on", first)
    cub.ok("task", "update", first, "--status", "Deferred")
    assert (cub.ids("ready"), cub.ids("blocked")) == ([], [second])
    assert f"cub task reopen {first}" in cub.ok("suggest")
    cub.ok("task", "reopen", first)
    assert cub.ids("ready") == [first]


def test_update_status_obeys_the_rules_of_claim_and_close(cub):
    first = cub.create("First")
    second = cub.create("Second", "--depends-on", first)
    assert "not ready" in cub("task", "update", second, "-s", "in-progress").err
    assert cub.json("task", "update", first, "-s", "cancelled")["resolution"] == "cancelled"
    assert [entry["outcome"] for entry in cub.json("ledger", "show")] == ["cancelled"]


def test_close_takes_several_ids_and_says_what_became_ready(cub):
    one, two = cub.create("One"), cub.create("Two")
    both = cub.create("Both", "--depends-on", f"{one},{two}")
    assert cub.json("task", "show", one)["unblocks"] == []
    result = cub.json("task", "close", one, two, "-r", "shipped")
    assert [task["id"] for task in result["became_ready"]] == [both]
    entries = cub.json("ledger", "show")
    assert {(entry["task"], entry["summary"]) for entry in entries} == {
        (one, "shipped"),
        (two, "shipped"),
    }
    assert cub.json("ledger", "stats")["cost_usd"] is None


def test_a_parent_closes_with_or_after_its_children_or_by_force(cub):
    epic = cub.create("Epic", "-t", "epic")
    child = cub.create("Child", "--epic", epic)
    assert "unfinished children" in cub("task", "close", epic).err
    cub.ok("task", "close", epic, child)
    for task_id in (epic, child):
        cub.ok("task", "reopen", task_id)
    cub.ok("task", "close", epic, "--force")
    assert cub.ids("ready") == [child]


def test_a_claim_needs_a_ready_task_or_force_and_is_never_taken_over(cub):
    first = cub.create("First")
    second = cub.create("Second", "--depends-on", first)
    assert f"waits on {first}" in cub("task", "claim", second).err
    assert cub.json("task", "claim", second, "--force")["assignee"] == "dev"
    again = cub("task", "claim", second, "--force")
    assert again.code == 1 and "already claimed by dev" in again.err
    released = cub.json("task", "release", second)
    assert (released["status"], released["assignee"]) == ("open", None)


def test_claim_next_takes_urgent_work_and_then_the_widest_impact(cub):
    cub.create("Plain", "-p", "1")
    wide = cub.create("Wide", "-p", "3")
    cub.create("Waits", "--depends-on", wide)
    urgent = cub.create("Outage", "-p", "0")
    assert [cub.json("task", "claim", "--next")["id"] for _ in range(2)] == [urgent, wide]
    assert "No task is ready" in cub("task", "claim", "--next", "-l", "absent").err


def test_a_cycle_is_refused_with_its_path(cub):
    named(cub, "a", "b", "c")
    cub.ok("task", "dep", "add", "a", "b")
    cub.ok("task", "dep", "add", "b", "c")
    assert "a → b → c → a" in cub("task", "dep", "add", "c", "a").err
    assert "a → a" in cub("task", "dep", "add", "a", "a").err


def test_a_cycle_through_the_hierarchy_is_refused(cub):
    named(cub, "epic", "child", "after")
    cub.ok("task", "update", "child", "--parent", "epic")
    cub.ok("task", "dep", "add", "after", "epic")
    cub.ok("task", "dep", "add", "epic", "child")
    for args in (
        ("dep", "add", "child", "epic"),
        ("dep", "add", "child", "after"),
        ("update", "epic", "--parent", "child"),
        ("create", "New", "--parent", "epic", "--depends-on", "after"),
    ):
        assert "cycle" in cub("task", *args).err


def test_a_new_task_is_not_blamed_for_a_cycle_that_its_parent_was_in(cub):
    links = {"a": ["b"], "b": ["a"], "c": []}
    records = ({"id": k, "title": k, "depends_on": v, "cub_export": 1} for k, v in links.items())
    cub.ok("import", "-", stdin=as_lines(records))
    cub.ok("task", "create", "New", "--parent", "a", "--depends-on", "c")
    assert "cycle" in cub("task", "create", "Next", "--parent", "a", "--depends-on", "b").err


def test_a_new_task_cannot_wait_for_what_it_is_part_of(cub):
    top = cub.create("Top")
    middle = cub.create("Middle", "--parent", top)
    for above in (top, middle):
        assert "cycle" in cub("task", "create", "N", "--parent", middle, "--depends-on", above).err


def test_an_exact_id_wins_and_a_write_names_the_task_in_full(cub):
    named(cub, "app-12", "app-123", "app-777")
    assert cub.json("task", "show", "app-12")["id"] == "app-12"
    assert cub.ok("task", "claim", "777").startswith("Claimed app-777: app-777")
    assert cub.json("task", "show", "APP-7")["id"] == "app-777"


def test_delete_removes_the_links_and_the_id_stays_used(cub):
    named(cub, "app-100", "app-200")
    cub.ok("task", "dep", "add", "app-200", "app-100")
    cub.ok("task", "delete", "app-100", "--force")
    named(cub, "app-100")
    assert [(task["id"], task["depends_on"]) for task in cub.json("task", "list")] == [
        ("app-200", [])
    ]
    assert "was deleted" in cub("task", "show", "app-100").err


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["task", "show", "nothing"], 1, "No task nothing"),
        (["task", "show", "app-124"], 1, "Did you mean"),
        (["task", "close", "app-1"], 1, "ambiguous"),
        (["task", "close", "23"], 1, "No task"),
        (["task", "close", "app-12", "nothing"], 1, "No task nothing"),
        (["task", "delete", "123", "--force"], 1, "full id"),
        (["task", "delete", "app-12"], 2, "--force"),
        (["task", "create", "  "], 2, "title is empty"),
        (["task", "create", "x", "--depends-on", "nothing"], 1, "No task nothing"),
        (["task", "create", "x", "-p", "7"], 2, "0 to 4"),
        (["task", "update", "app-12"], 2, "Nothing to change"),
        (["task", "update", "app-12", "-s", "odd"], 2, "deferred"),
        (["task", "update", "app-12", "--title", "x", "--remove-label", "no"], 1, "labels"),
        (["task", "dep", "remove", "app-12", "app-123"], 1, "does not depend"),
        (["task", "claim"], 2, "--next"),
        (["task", "release", "app-12"], 1, "nothing to release"),
        (["task", "reopen", "app-12"], 1, "nothing to reopen"),
        (["task", "search", " "], 2, "empty"),
        (["ledger", "stats", "--since", "01/02/2026"], 2, "is not a time"),
        (["import", "absent.jsonl"], 1, "No such file"),
        (["import"], 1, "No backlog"),
        (["status", "--project-dir", "absent"], 1, "not a folder"),
        (["stauts"], 2, "Did you mean status?"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cub, args, code, cause):
    named(cub, "app-12", "app-123")
    before = stored(cub)
    result = cub(*args)
    assert (result.code, result.out) == (code, "")
    assert cause in result.err and len(result.err.splitlines()) <= 2
    assert stored(cub) == before


def test_outside_a_project_the_error_says_how_to_start(folder):
    result = Cub(folder)("task", "create", "x")
    assert result.code == 1 and "cub init" in result.err
    assert not list(folder.iterdir())


def test_the_project_is_found_from_below_or_by_option(cub, tmp_path):
    task_id = cub.create("One")
    (cub.root / "src").mkdir()
    assert Cub(cub.root / "src").ids("list") == [task_id]
    outside, option = Cub(tmp_path), ("--project-dir", cub.root)
    for args in ((*option, "task", "list"), ("task", *option, "list"), ("task", "list", *option)):
        assert task_id in outside.ok(*args)


def test_filters_and_search(cub):
    epic = cub.create("Accounts", "-t", "epic")
    story = cub.create("Sign-in", "--parent", epic, "-l", "Web", "-d", "the LOGIN form")
    bug = cub.create("Login times out", "--parent", story, "-t", "bug", "-p", "1", "-a", "ops")
    old = cub.create("Old")
    cub.ok("task", "close", old, "--cancel")
    assert cub.ids("list") == [bug, epic, story, old]
    assert cub.ids("list", "--epic", epic) == [bug, story]
    assert cub.ids("list", "--parent", epic) == cub.ids("list", "-l", "web") == [story]
    for option in (("-t", "bug"), ("-p", "P1"), ("-a", "ops"), ("-s", "ready")):
        assert cub.ids("list", *option) == [bug]
    assert cub.ids("list", "-s", "closed") == cub.ids("list", "-s", "cancelled") == [old]
    assert cub.ids("search", "login") == [bug, story]
    assert cub.ids("search", "form", "login", "-s", "open") == [story]


def test_blocked_with_a_filter_names_only_its_own_roots(cub):
    roots = [cub.create("Root"), cub.create("Root")]
    cub.create("Web", "-l", "web", "--depends-on", roots[0])
    cub.create("Other", "--depends-on", roots[1])
    text = cub.ok("task", "blocked", "-l", "web", "--agent")
    assert roots[0] in text and roots[1] not in text


def test_suggest_covers_epics_claims_and_git(cub):
    empty, done = cub.create("Empty", "-t", "epic"), cub.create("Done", "-t", "epic")
    cub.ok("task", "close", cub.create("Child", "--parent", done))
    taken = cub.create("Taken")
    cub.ok("task", "claim", taken)

    def commands():
        return [item["command"] for item in cub.json("suggest")["suggestions"]]

    assert commands() == [
        f"cub task show {taken}",
        f"cub task close {done}",
        "git status",
        f"cub plan --epic {empty}",
    ]
    cub.configure({"tasks": {"stale_claim_hours": 1e-9}})
    commit(cub.root)
    assert f"cub task release {taken}" in commands() and "git status" not in commands()
    assert "stale claim" in cub.ok("doctor")


def test_a_worker_cannot_change_tasks(cub, monkeypatch):
    task_id = cub.create("One")
    monkeypatch.setenv("CUB_RUN_ACTIVE", "1")
    assert "cannot change tasks" in cub("task", "close", task_id).err
    assert cub.ids("ready") == [task_id]


def test_a_reader_that_leaves_early_causes_no_traceback(cub):
    named(cub, *(f"app-{number}" for number in range(2000)))
    process = cub.spawn("task", "list", "--all")
    process.stdout.readline()
    process.stdout.close()
    assert process.stderr.read() == ""
    process.wait()


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_is_for_terminals_that_want_it(cub, no_color, coloured):
    cub.create("One")
    assert "\x1b" not in cub.ok("task", "ready")
    ours, theirs = os.openpty()
    env = {**os.environ, "NO_COLOR": no_color}
    cub.spawn("task", "ready", stdout=theirs, stderr=subprocess.DEVNULL, env=env).wait()
    assert (b"\x1b[1m" in os.read(ours, 4096)) == coloured


def test_a_note_that_recurs_is_kept(cub):
    task_id = cub.create("Flaky")
    for note in ("passes", "fails", "passes"):
        cub.ok("task", "update", task_id, "--notes", note)
    assert cub.json("task", "show", task_id)["notes"] == "passes\n\nfails\n\npasses"


@pytest.mark.parametrize("ending", [["release"], ["update", "--status", "deferred"]])
@pytest.mark.parametrize("owner", ["alice", None])
def test_the_end_of_a_claim_gives_the_task_back_to_its_owner(cub, ending, owner):
    task = cub.create("Sign in", *(["-a", owner] if owner else []))
    cub.ok("task", "claim", task, "-a", "bob")
    cub.ok("task", "update", task, "--notes", "Begun")
    assert cub.json("task", *ending, task)["assignee"] == owner


def test_a_claim_by_id_heeds_its_filters(cub):
    epic, other = cub.create("Checkout", "-t", "epic"), cub.create("Search", "-t", "epic")
    task = cub.create("Pay", "--parent", epic, "-l", "api")
    for flags in (["--epic", other], ["--label", "nope"]):
        assert "was not claimed" in cub("task", "claim", task, *flags).err
    assert cub.json("task", "claim", task, "--epic", epic, "-l", "api")["status"] == "in_progress"


@pytest.mark.parametrize("listing", ["ready", "blocked"])
def test_an_empty_assignee_is_a_filter(cub, listing):
    cub.create("Second", "-a", "alice", "--depends-on", cub.create("First", "-a", "alice"))
    assert cub.ok("task", listing, "-a", "").startswith(f"0 {listing} that match, of 1;")
