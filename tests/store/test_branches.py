"""One backlog, whatever the branch: what a checkout knows of work elsewhere in the clone."""

import json
import shutil
import subprocess
import time

import pytest

from cub.store.edit import editing
from cub.store.project import Project
from cub.tasks import lifecycle
from generated import as_lines
from support import Cub, commit, git


@pytest.fixture
def task(cub):
    task_id = cub.create("Pick a font")
    cub.create("Print the menu", "--depends-on", task_id)
    commit(cub.root)
    return task_id


def on_branch(cub, name, *commands):
    """Commit these commands' edits on a new branch, and come back. Only git knows of them then."""
    git(cub.root, "switch", "-qc", name)
    for command in commands:
        cub.ok("task", *command)
    commit(cub.root)
    git(cub.root, "switch", "-q", "main")
    shutil.rmtree(cub.root / ".git/cub")


def worktree(cub, name="side"):
    git(cub.root, "worktree", "add", "-q", cub.root.parent / name)
    return Cub(cub.root.parent / name)


def clone(cub, *options):
    git(cub.root.parent, "clone", "-q", *options, f"file://{cub.root}", "other")
    return Cub(cub.root.parent / "other")


def held(cub, key="awaiting_merge"):
    return [(item["id"], item["branch"]) for item in cub.json("status")[key]]


def advice(cub):
    return [
        (item["action"], item["command"]) for item in cub.json("suggest", "--all")["suggestions"]
    ]


def findings(cub, name):
    checks = json.loads(cub("doctor", "--json").out)["checks"]
    return [check for check in checks if check["name"] == name]


def test_a_close_on_a_branch_that_nobody_has_checked_out_awaits_its_merge(cub, task):
    on_branch(cub, "cub/run-1", ("claim", task), ("update", task, "-a", "bot"), ("close", task))
    assert cub.ids("ready") == [] and held(cub) == [(task, "cub/run-1")]
    assert cub.json("status")["awaiting_merge"][0]["assignee"] == "bot"
    assert f"1 of those in progress: {task} (cub/run-1)" in cub.ok("status", "--agent")
    assert "closed on the branch cub/run-1" in cub("task", "claim", task, "--force").err
    assert "done on cub/run-1, awaiting merge" in cub.ok("task", "list")
    shown = cub.json("task", "show", task)
    assert (shown["status"], shown["awaiting_merge"]) == ("in_progress", True)
    assert advice(cub) == [("Merge", "git merge cub/run-1")]
    assert "cub/run-1" in findings(cub, "branches")[0]["detail"]


def test_status_names_the_first_two_that_await_a_merge(cub, task):
    ids = [task, cub.create("Two"), cub.create("Three")]
    commit(cub.root)
    on_branch(cub, "side", ("close", *ids))
    assert f"3 of those in progress, such as {task} (side) and {ids[1]} (side).\n" in cub.ok(
        "status"
    )


@pytest.mark.parametrize(("note", "is_held"), [("cub run: Too large.", True), ("Not now", False)])
def test_only_a_run_s_deferral_counts_before_its_merge(cub, task, note, is_held):
    with editing(Project(cub.root)) as edit:
        lifecycle.set_status(edit, edit.store.tasks[task], "deferred", note)
    on_branch(cub, "side")
    cub.ok("task", "update", task, "--priority", "1")

    assert cub.ids("ready") == ([] if is_held else [task])
    assert cub.json("task", "show", task)["branch"] == ("side" if is_held else None)
    assert (("Start", f"cub task claim {task}") in advice(cub)) is not is_held


def test_a_claim_on_another_branch_holds_until_it_is_released(cub, task):
    on_branch(cub, "side", ("claim", task))
    assert held(cub, "claimed_elsewhere") == [(task, "side")]
    assert "on the branch side" in cub("task", "claim", task).err
    other = worktree(cub, "third")
    cub.ok("task", "release", task)
    assert cub.ids("ready") == other.ids("ready") == [task]


@pytest.mark.parametrize("way", [("merge", "--squash"), ("cherry-pick",)])
def test_a_squash_or_a_rebase_counts_as_merged(cub, task, way):
    on_branch(cub, "side", ("close", task))
    commit(cub.root, "main moves on")
    git(cub.root, *way, "side")
    commit(cub.root)
    assert held(cub) == [] and len(cub.ids("ready")) == 1
    cub.ok("task", "reopen", task)
    assert held(cub) == [] and cub.ids("ready") == [task]


@pytest.mark.parametrize("packed_refs", [False, True])
def test_a_deleted_branch_frees_its_tasks(cub, task, packed_refs):
    on_branch(cub, "side", ("close", task))
    if packed_refs:
        git(cub.root, "pack-refs", "--all")
    assert cub.ids("ready") == []
    git(cub.root, "branch", "-D", "side")
    assert cub.ids("ready") == [task]


def test_a_close_that_its_branch_reverted_does_not_count(cub, task):
    on_branch(cub, "side", ("close", task))
    git(cub.root, "switch", "-q", "side")
    git(cub.root, "revert", "--no-edit", "HEAD")
    git(cub.root, "switch", "-q", "main")
    assert cub.ids("ready") == [task]


def test_a_close_that_went_in_with_a_merge_commit_counts(cub, task):
    on_branch(cub, "one", ("create", "One"))
    on_branch(cub, "two", ("create", "Two"))
    git(cub.root, "switch", "-q", "two")
    git(cub.root, "merge", "--no-commit", "one")
    cub.ok("task", "close", task)
    commit(cub.root)
    git(cub.root, "switch", "-q", "main")
    assert held(cub) == [(task, "two")]


@pytest.mark.parametrize("verb, cure", [("claim", "release"), ("close", "reopen")])
@pytest.mark.parametrize("loss", ["removed", "cleaned"])
def test_work_that_is_gone_is_pointed_out(cub, task, verb, cure, loss):
    side = worktree(cub)
    side.ok("task", verb, task)
    side.create("A later edit")
    assert findings(cub, "abandoned") == []
    if loss == "removed":
        commit(side.root)
        git(cub.root, "worktree", "remove", "--force", side.root)
        assert findings(cub, "abandoned") == []
        git(cub.root, "branch", "-D", "side")
    else:
        git(side.root, "clean", "-fd")
    assert advice(cub)[0] == ("Free", f"cub task {cure} {task}")
    assert findings(cub, "abandoned")[0]["fix"] == f"cub task {cure} {task}"
    cub.ok("task", cure, task)
    assert cub.ids("ready") == [task]


def test_an_uncommitted_claim_names_its_worktree_and_branch(cub, task):
    side = worktree(cub)
    side.ok("task", "claim", task)
    assert f"on the branch side in the worktree {side.root}" in cub("task", "claim", task).err


def test_a_fetched_close_shows_although_a_claim_here_came_later(cub, task):
    other = clone(cub)
    on_branch(cub, "side", ("close", task))
    other.ok("task", "claim", task)
    git(other.root, "fetch", "-q")
    assert held(other) == [(task, "origin/side")]
    other.ok("task", "reopen", task)
    assert other.ids("ready") == [task]


def test_a_task_reopened_in_one_worktree_is_claimed_in_another(cub, task):
    on_branch(cub, "done", ("close", task))
    worktree(cub).ok("task", "reopen", task)
    cub.ok("task", "claim", task)
    assert held(cub) == [] and cub.ids("list", "-s", "in_progress") == [task]


def test_a_teammate_s_claim_is_theirs(cub, task):
    cub.ok("task", "claim", task, "-a", "bob")
    commit(cub.root)
    assert advice(cub) == [("Leave", f"cub task show {task}")]
    assert "bob has claimed it" in cub.ok("suggest")
    git(cub.root, "config", "user.name", "Bob")
    assert advice(cub)[0][0] == "Continue"


def test_tasks_that_only_other_branches_hold_are_named(cub, task):
    on_branch(cub, "side", ("create", "Elsewhere"))
    git(cub.root, "switch", "-q", "side")
    (there,) = cub.ids("search", "Elsewhere")
    git(cub.root, "switch", "-q", "main")
    notice = "Other branches hold 1 task that this one lacks (side)."
    assert cub.json("status")["other_branches"] == [{"branch": "side", "tasks": 1}]
    assert notice in cub.ok("status") and findings(cub, "branches")[0]["detail"] == notice
    assert f"{there} is on the branch side" in cub("task", "close", there[-5:]).err
    assert all(notice in cub("task", "show", name).err for name in ("no-id", "elsewhere"))
    assert notice in cub.ok("task", "search", "Elsewhere") and notice not in cub.ok("task", "list")
    assert notice in cub("task", "search", "Elsewhere", "--json").err
    assert "open, only on side" in cub.ok("task", "list", "--all-branches", "--agent")
    assert cub.json("task", "show", there, "--all-branches")["branch"] == "side"
    git(cub.root, "merge", "--squash", "side")
    cub.ok("task", "delete", there, "--force")
    assert cub.json("status")["other_branches"] == []


def test_a_task_that_needs_a_merge_is_recommended_last_and_with_the_merge(cub, task):
    on_branch(cub, "side", ("create", "Urgent", "-p", "0"))
    listed = cub.ok("task", "ready", "--all-branches")
    assert "Urgent (only on side)" in listed and f"Recommendation: `cub task claim {task}" in listed
    (there,) = cub.ids("search", "Urgent", "--all-branches")
    for command in (("show", there), ("ready", "-p", "0")):
        assert f"merge side, then `cub task claim {there}`" in cub.ok(
            "task", *command, "--all-branches"
        )


def test_what_main_has_is_not_credited_to_a_branch_that_grew_from_it(cub, task):
    git(cub.root, "branch", "old")
    cub.ok("task", "close", task)
    commit(cub.root)
    on_branch(cub, "feature", ("create", "Later"))
    git(cub.root, "switch", "-q", "feature")
    git(cub.root, "commit", "--allow-empty", "--amend", "--no-edit")
    git(cub.root, "switch", "-q", "main")
    commit(cub.root)
    git(cub.root, "switch", "-q", "old")
    assert held(cub) == [(task, "main")]
    assert cub.json("status")["other_branches"] == [{"branch": "feature", "tasks": 1}]


def bring(cub, *titles):
    records = ({"id": f"t-{n}", "title": t, "description": t} for n, t in enumerate(titles, 1))
    cub.ok("import", "-", stdin=as_lines(records))
    return {task["title"]: (task["id"], task["status"]) for task in cub.json("task", "list")}


@pytest.mark.parametrize("end", [("merge", "--no-edit"), ("branch", "-D")])
def test_an_import_avoids_the_id_of_a_different_task_on_another_branch(cub, end):
    commit(cub.root)
    git(cub.root, "switch", "-qc", "side")
    bring(cub, "Login", "Shared")
    cub.ok("task", "close", "t-1")
    commit(cub.root)
    git(cub.root, "switch", "-q", "main")
    ours = {"Billing": ("t-1-classic", "open"), "Shared": ("t-2", "open")}
    assert bring(cub, "Billing", "Shared") == ours
    commit(cub.root)
    git(cub.root, *end, "side")
    theirs = {"Login": ("t-1", "closed")} if "merge" in end else {}
    assert bring(cub, "Billing", "Shared") == ours | theirs and findings(cub, "same id") == []


def test_doctor_reports_two_tasks_that_two_clones_imported_under_one_id(cub):
    commit(cub.root)
    other = clone(cub)
    for each, title in ((cub, "Login"), (other, "Billing")):
        bring(each, title, "Shared")
        commit(each.root)
    git(other.root, "pull", "-q", "--no-rebase", "--no-edit")
    (hidden,) = {"Login", "Billing"} - {other.json("task", "show", "t-1")["title"]}
    (found,) = findings(other, "same id")
    assert hidden in found["fix"]
    assert len(bring(other, hidden, "Shared")) == 3 and findings(other, "same id") == []


def test_a_read_starts_no_process_until_a_ref_moves(cub, task, monkeypatch):
    on_branch(cub, "side", ("close", task))
    cub.ok("task", "ready")
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "Popen")
        assert cub.ids("ready") == []
    git(cub.root, "branch", "-f", "side", "main")
    assert cub.ids("ready") == [task]


def test_git_s_settings_and_a_project_in_a_subfolder_change_nothing(folder):
    git(folder, "init", "-q")
    for setting in (
        "color.ui=always",
        "log.follow=true",
        "diff.external=false",
        "log.decorate=full",
    ):
        git(folder, "config", *setting.split("="))
    (folder / "app").mkdir()
    cub = Cub(folder / "app")
    cub.ok("init")
    task = cub.create("Größe\u2028+ --")
    commit(folder)
    git(folder, "switch", "-qc", "größe")
    cub.ok("task", "close", task)
    commit(folder)
    git(folder, "switch", "-q", "--detach", "main")
    assert held(cub) == [(task, "größe")]


def test_a_partial_clone_downloads_nothing_on_a_read(cub, task):
    on_branch(cub, "side", ("close", task))
    git(cub.root, "config", "uploadpack.allowFilter", "true")
    other = clone(cub, "--filter=blob:none")
    before = git(other.root, "count-objects", "-v")
    assert other.ids("ready") == [task] and git(other.root, "count-objects", "-v") == before


@pytest.mark.parametrize("later", [("claim",), ("update", "--status", "deferred")])
def test_doctor_reports_a_close_undone_by_a_branch_that_never_saw_it(cub, task, later):
    other = clone(cub)
    cub.ok("task", "close", task)
    commit(cub.root)
    other.ok("task", *later, task)
    git(other.root, "pull", "-q")
    assert findings(other, "undone close")[0]["fix"] == f"cub task close {task}"
    cub.ok("task", "reopen", task)
    cub.ok("task", "claim", task)
    assert findings(cub, "undone close") == []


def write_clock(cub, task, clock):
    line = {"v": 1, "kind": "task", "id": task, "op": "update", "clock": clock}
    (cub.root / ".cub/changes/z.jsonl").write_text(json.dumps(line | {"set": {"priority": 3}}))


def test_a_clock_from_the_future_is_reported_and_does_not_spread(cub, task):
    write_clock(cub, task, int((time.time() + 86400) * 10**6))
    other = cub.create("Unrelated")
    (detail,) = [check["detail"] for check in findings(cub, "clock")]
    assert "z.jsonl" in detail and task in detail and other not in detail
    assert cub.json("task", "update", task, "-p", "0")["priority"] == 0


def test_the_highest_clock_stops_only_its_own_task_and_its_file_is_named(cub, task):
    write_clock(cub, task, 2**63 - 1)
    cub.create("Still writable")
    assert ".cub/changes/z.jsonl" in cub("task", "update", task, "-p", "0").err


def test_doctor_reports_a_finding_filed_on_two_branches(cub, task):
    other = clone(cub)
    for each in (cub, other):
        each.ok("audit", "--from", "-", "--create-tasks", stdin="a.py:1:1: F401 `os` unused\n")
    commit(cub.root)
    git(other.root, "pull", "-q")
    (found,) = findings(other, "duplicate")
    other.ok(*found["fix"].split()[1:])
    assert findings(other, "duplicate") == []


def test_a_branch_from_before_init_names_the_project_and_exposes_nothing(folder):
    git(folder, "init", "-q")
    commit(folder)
    git(folder, "switch", "-qc", "side")
    Cub(folder).ok("init")
    commit(folder)
    for cub in (Cub(folder), clone(Cub(folder))):
        cub.configure({}, "settings.local.json")
        cub.ok("ask", "what is blocked")
        git(cub.root, "switch", "-q", "main")
        assert git(cub.root, "status", "--porcelain") == ""
        assert "side has one" in cub("status").err


def test_a_sparse_checkout_is_told_what_it_lacks(cub, task):
    other = clone(cub, "--sparse")
    for command in ("status", "init"):
        assert "`git sparse-checkout add .cub`" in other(command).err
    git(other.root, "sparse-checkout", "add", ".cub")
    assert other.ids("ready") == [task]


def test_json_has_what_the_agent_view_shows(cub, task):
    assert cub.json("status")["next"] == {"id": task, "title": "Pick a font"}
    found = cub.json("suggest")
    assert found["states"]["blocked"] == 1 and found["suggestions"][0]["score"] == 80
