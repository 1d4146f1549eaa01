"""Edits reach everyone without a commit, and none is lost."""

import json
import shutil
import socket
import time

import pytest

from cub.sharing.remote import address_of
from cub.store.project import Project
from cub.store.shared import Shared
from fake_agent import hook, put
from hook_events import send, typed
from support import Cub, commit, git
from team import NUDGE, eventually, shown, state, sync


def test_nothing_is_pushed_before_a_yes_and_then_only_the_backlog(cub, team):
    task = cub.create("Old")
    team.publish()
    git(cub.root, "tag", "-a", "v1", "-m", "v1")
    git(cub.root, "config", "push.followTags", "true")
    hook(cub.root, "pre-push", "touch hook-ran")
    refused = cub("sync")
    assert (
        refused.code == 2
        and team.url.removesuffix(".git") in refused.err
        and "cub/backlog" in refused.err
    )
    cub.ok("task", "claim", task)
    assert team.refs() == ["refs/heads/main"]

    assert cub.json("sync", "--yes")["went"] == 2

    claim, *branches = team.refs()
    assert claim.startswith("refs/cub/claims/")
    assert branches == ["refs/heads/cub/backlog", "refs/heads/main"]
    assert not (cub.root / "hook-ran").exists() and not (cub.root / ".git/FETCH_HEAD").exists()


def test_every_kind_of_edit_arrives_with_its_author_and_leaves_the_checkout_clean(team):
    dev, ann = team.start("ann")
    kept, gone, dropped = (dev.create(title) for title in ("Kept", "Gone", "Dropped"))
    dev.ok("task", "update", kept, "-p", "0", "-l", "ui", "--notes", '語 "quoted"\n\nlines')
    dev.ok("task", "delete", gone, "--yes")
    dev.ok("task", "close", dropped, "--cancel")
    assert "not gone out" in dev("task", "list").err
    sync(dev)
    said = ann.ok("sync")

    assert "6 changes came" in said and "deleted" in said
    assert state(ann) == state(dev) and ann.ids("ready") == [kept]
    assert shown(ann, kept)["signed_notes"][0]["by"] == "dev"
    (mark,) = git(dev.root, "status", "--porcelain", "-uall").splitlines()
    assert mark.startswith("?? .cub/changes/shared-") and dev("task", "list").err == ""


def test_a_close_with_code_stays_with_it_and_others_wait_for_the_merge(team):
    dev, ann = team.start("ann")
    first = dev.create("First")
    second = dev.create("Second", "--depends-on", first)
    git(dev.root, "switch", "-qc", "topic")
    dev.ok("task", "claim", first)
    put(dev.root, {"a.txt": "new"})
    dev.ok("task", "close", first)
    commit(dev.root)
    sync(dev, ann)

    assert dev.ids("ready") == [second] and ann.ids("ready") == []
    assert "done on topic, awaiting merge" in ann.ok("task", "show", first)
    assert "not merged" in ann("task", "claim", first).err and ann.json("ledger", "show") == []
    git(dev.root, "push", "-q", "origin", "topic:main")
    git(ann.root, "pull", "-q")
    assert state(ann) == state(dev) and ann.ids("ready") == [second]


def test_an_unclaimed_close_stays_only_while_the_checkout_has_unmerged_code(team):
    dev, ann = team.start("ann")
    plain, coded = dev.create("Plain"), dev.create("Coded")
    dev.ok("task", "close", plain)
    put(dev.root, {"a.txt": "new"})
    commit(dev.root)
    dev.ok("task", "close", coded)
    sync(dev, ann)
    assert ann.ids("list", "-s", "closed") == [plain] and shown(ann, coded)["awaiting_merge"]


def test_on_and_off_again_with_history_loses_and_doubles_nothing(cub, team):
    task, done = cub.create("One", "--notes", "once"), cub.create("Done")
    cub.ok("task", "claim", done)
    put(cub.root, {"a.txt": "new"})
    cub.ok("task", "close", done)
    before = state(cub)
    dev, ann = team.start("ann")
    assert state(dev) == state(ann) == before and ann.json("sync")["went"] == 0
    ann.ok("task", "note", task, "twice")
    sync(ann)
    dev.create("Not sent")
    sync(dev)
    with team.down():
        dev.create("Offline")
        before = state(dev)
        assert "to be committed" in dev.ok("sync", "--off")

    assert state(dev) == before and shown(dev, task)["notes"] == "once\n\ntwice"
    dev.create("Alone")
    assert dev("task", "list").err == ""
    dev.ok("sync", "--yes")
    sync(ann)
    assert state(ann) == state(dev) and len(ann.ids("list")) == 5


@pytest.mark.parametrize("harm", ["-d refs/heads/cub/backlog", "refs/heads/cub/backlog {old}"])
def test_any_clone_puts_back_what_the_remote_has_lost(team, harm):
    dev, ann = team.start("ann")
    old = git(team.bare, "rev-parse", "cub/backlog")
    task = dev.create("Lost")
    sync(dev, ann)
    git(team.bare, "update-ref", *harm.format(old=old).split())
    bob = team.clone("bob")
    bob.create("Meanwhile")
    sync(bob)
    assert task not in bob.ids("list")

    assert "has put back" in ann.ok("sync")

    sync(bob, dev)
    assert state(bob) == state(ann) == state(dev) and len(bob.ids("list")) == 2


def test_offline_edits_wait_and_reads_say_so(team, later):
    dev, ann = team.start("ann")
    with team.down():
        task = dev.create("Offline")
        failed = dev("sync")
        assert failed.code == 1 and "Cannot fetch from origin" in failed.err
        read = dev("task", "list")
        assert task in read.out and "not gone out" in read.err and "Cannot fetch" in read.err
    sync(dev, ann)
    assert ann.ids("list") == [task] and ann("status").err == ""
    later(3)
    assert "last fetched 3 h ago" in ann("status").err


def test_a_clone_that_may_not_push_still_reads_and_keeps_its_edits(team):
    dev, ann = team.start("ann")
    first = dev.create("First")
    sync(dev)
    team.hook("echo You may only read >&2; exit 1")
    second = ann.create("Second")
    refused = ann("sync")
    assert refused.code == 1 and "You may only read" in refused.err and "are kept" in refused.err
    assert ann.ids("list") == [first, second] and "lost" not in ann("sync").out
    team.hook("")
    sync(ann, dev)
    assert state(dev) == state(ann)


def test_a_batch_that_a_kill_cut_off_is_never_seen_and_spoils_no_other(team):
    dev, ann = team.start("ann")
    dev.create("Whole")
    with open(Shared(Project(dev.root)).own, "ab") as journal:
        line = {"v": 1, "kind": "task", "id": "t-1", "op": "create", "clock": 1}
        journal.write(json.dumps(line | {"set": {"title": "Torn"}}).encode() + b'\n{"v": 1, "ki')
    assert len(dev.ids("list")) == 1
    dev.create("Next")
    sync(dev, ann)
    assert [task["title"] for task in ann.json("task", "list")] == ["Whole", "Next"]


def test_a_branch_that_is_no_backlog_is_never_pushed_to(cub, team):
    cub.configure({"sync": {"branch": "main"}})
    team.publish()
    refused = cub("sync", "--yes")
    assert refused.code == 1 and "no backlog" in refused.err
    assert git(team.bare, "rev-parse", "main") == git(cub.root, "rev-parse", "main")


def test_changed_settings_need_a_new_yes_and_the_backlog_follows(team):
    dev, _ = team.start("ann")
    task = dev.create("One")
    sync(dev)
    dev.configure({"sync": {"branch": "tasks", "claims": "refs/heads/claims"}})
    assert "settings have changed" in dev("task", "list").err
    assert "unconfirmed" in dev("task", "claim", dev.create("Two")).err
    assert dev("sync").code == 2 and "refs/heads/tasks" not in team.refs()
    dev.ok("sync", "--yes")
    dev.ok("task", "claim", task)
    team.publish()
    assert shown(team.clone("bob"), task)["assignee"] == "dev"
    assert any(ref.startswith("refs/heads/claims/") for ref in team.refs())


def test_without_a_remote_or_git_it_says_what_is_missing(cub):
    assert "git remote add origin" in cub("sync", "--yes").err
    shutil.rmtree(cub.root / ".git")
    assert "needs a git repository" in cub("sync", "--yes").err


def test_a_new_clone_is_told_that_others_share(team):
    team.start()
    ann = team.clone("ann", shares=False)
    assert "`cub sync` joins them" in ann("task", "ready").err
    ann.ok("sync", "--off")
    assert ann("task", "ready").err == ""


def test_worktrees_and_other_branches_have_it_at_once(team, tmp_path):
    (dev,) = team.start()
    git(dev.root, "worktree", "add", "-q", tmp_path / "side")
    task = dev.create("One")
    dev.ok("task", "claim", task)
    assert "already claimed by dev" in Cub(tmp_path / "side")("task", "claim", task).err


def test_two_projects_in_one_repository_keep_apart(cub, team):
    Project(cub.root / 'web "app"').create({})
    dev, ann = team.start("ann")
    webs = [Cub(each.root / 'web "app"') for each in (dev, ann)]
    inner, outer = webs[0].create("Inner"), dev.create("Outer")
    for clone in (webs[0], dev, webs[1], ann):
        clone.ok("sync", "--yes")
    assert (webs[1].ids("list"), ann.ids("list")) == ([inner], [outer])


def test_a_line_of_a_newer_format_stops_the_exchange_and_a_damaged_one_does_not(team, tmp_path):
    dev, _ = team.start("ann")
    git(tmp_path, "clone", "-q", "-b", "cub/backlog", team.url, "raw")
    for text, code in (("torn\n", 0), ('{"v": 2}\n', 1)):
        put(tmp_path / "raw", {f"changes/{code}.jsonl": text})
        commit(tmp_path / "raw")
        git(tmp_path / "raw", "push", "-q")
        assert dev("sync").code == code
    assert "Upgrade cub" in dev("task", "list").err


def test_edits_go_out_and_stale_reads_fetch_in_the_background(team, monkeypatch):
    dev, ann = team.start("ann")
    monkeypatch.setattr(Shared, "nudge", NUDGE)
    task = dev.create("By itself")
    eventually(lambda: not Shared(Project(dev.root)).has_unsent)
    assert ann.ids("list") == []
    Shared(Project(ann.root)).note(tried=0)
    eventually(lambda: ann.ids("list") == [task])


def test_a_silent_remote_holds_up_only_a_claim_and_only_briefly(team):
    (dev,) = team.start()
    dev.configure({"sync": {"wait_seconds": 0.3}})
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://ann:hunter2@127.0.0.1:{server.getsockname()[1]}/x.git"
        git(dev.root, "remote", "set-url", "origin", url)
        shared = Shared(Project(dev.root))
        shared.agree(shared.agreement._replace(address="127.0.0.1/x"))
        claimed = dev("task", "claim", dev.create("One"))
    assert claimed.code == 0 and "unconfirmed" in claimed.err
    assert "did not answer" in claimed.err and "hunter2" not in claimed.err


@pytest.mark.parametrize("flags", [(), ("--push",)])
def test_nothing_goes_to_a_new_address_without_a_yes(team, tmp_path, flags):
    (dev,) = team.start()
    git(tmp_path, "init", "-q", "--bare", "fork.git")
    git(dev.root, "remote", "set-url", *flags, "origin", tmp_path / "fork.git")
    said = dev("task", "claim", dev.create("Private")).err
    assert "unconfirmed" in said and str(tmp_path / "fork") in said and dev("sync").code
    assert git(tmp_path / "fork.git", "for-each-ref") == ""


def test_one_repository_has_one_address_whatever_the_login_and_protocol(cub):
    git(cub.root, "remote", "add", "origin", "https://ann:secret@example.com/team/shop.git")
    for url in ("git@example.com:team/shop", "ssh://git@example.com:22/team/shop.git/"):
        git(cub.root, "remote", "set-url", "--push", "origin", url)
        assert address_of(cub.root, "origin") == "example.com/team/shop"


def test_a_line_that_the_remote_refuses_can_be_mended_while_sharing_is_off(team):
    dev, ann = team.start("ann")
    team.hook("while read old new ref; do ! git grep -q hunter2 $new || exit 1; done")
    task = dev.create("Use hunter2")
    assert dev("sync").code == 1
    dev.ok("sync", "--off")
    for file in dev.root.glob(".cub/changes/*/*.jsonl"):
        file.write_text(file.read_text().replace("hunter2", "the password"))
    dev.ok("sync", "--yes")
    sync(ann)
    assert shown(ann, task)["title"] == "Use the password"


def test_a_close_stays_while_its_code_is_on_any_branch_and_travels_once_that_is_merged(team):
    dev, ann = team.start("ann")
    merged, aside = dev.create("Merged"), dev.create("Aside")
    for task, branch in ((merged, "main"), (aside, "topic")):
        dev.ok("task", "claim", task)
        git(dev.root, "switch", "-qC", branch)
        put(dev.root, {task: "new"})
        commit(dev.root)
        git(dev.root, "switch", "-q", "main")
        git(dev.root, "push", "-q")
        assert ("Commit .cub/changes" in dev("task", "close", task).err) == (task == aside)
    sync(dev, ann)
    assert ann.ids("list", "-s", "closed") == [merged] and shown(ann, aside)["awaiting_merge"]


def test_a_branchs_report_leaves_out_what_teammates_did(team):
    dev, ann = team.start("ann")
    ours = dev.create("Ours")
    ann.ok("task", "close", ann.create("Theirs"))
    sync(ann, dev)
    report = dev.json("report", "--since", "main")
    assert ([row["id"] for row in report["opened"]], report["closed"]) == ([ours], [])


def test_a_partial_clone_gets_all_files_in_one_go(team, tmp_path):
    (dev,) = team.start()
    for title in "ABCDEF":
        dev.create(title)
        sync(dev)
    git(team.bare, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", f"file://{team.bare}", "thin")
    counted = f"echo >> '{tmp_path}/calls'; git-upload-pack"
    git(tmp_path / "thin", "config", "remote.origin.uploadpack", counted)
    assert Cub(tmp_path / "thin").json("sync", "--yes")["came"] == 6
    assert len((tmp_path / "calls").read_text()) < 6


def shallow_clone(team):
    git(team.folder, "clone", "-q", "--depth=1", f"file://{team.bare}", "shallow")
    return team.folder / "shallow"


def test_a_project_that_is_moved_keeps_its_backlog_and_its_claims_in_every_clone(team):
    dev, ann, bob = team.start("ann", "bob")
    held, free = dev.create("Held"), dev.create("Free")
    dev.ok("task", "claim", held)
    sync(dev, ann)
    unsent = ann.create("Unsent")
    (ann.root / "app").mkdir()
    (ann.root / ".cub").rename(ann.root / "app/.cub")
    commit(ann.root)
    git(ann.root, "push", "-q")
    git(dev.root, "pull", "-q")
    dev, ann, new = (Cub(top / "app") for top in (dev.root, ann.root, shallow_clone(team)))

    assert ann.ids("ready") == [free, unsent]
    ann.ok("task", "claim", free)
    new.ok("sync", "--yes")
    assert bob("task", "claim", free).code == new("task", "claim", held).code == 1
    sync(ann, dev, bob, new)
    assert state(dev) == state(ann) == state(bob) == state(new) and new.ids("ready") == [unsent]
    assert "is gone" not in bob("doctor").out + dev("doctor").out + ann("doctor").out


def test_a_copy_of_a_shared_project_is_another_project(team):
    (dev,) = team.start()
    dev.create("Shared")
    shutil.copytree(dev.root / ".cub", dev.root / "app/.cub")
    copy = Cub(dev.root / "app")
    copy.ok("sync", "--yes")
    own = copy.create("Own")
    assert copy.ids("list") == [own] and own not in dev.ids("list")


def test_a_project_that_was_moved_without_its_mark_is_told_what_it_lacks(team):
    (dev,) = team.start()
    dev.create("One")
    sync(dev)
    next(dev.root.glob(".cub/changes/shared-*")).unlink()
    (dev.root / "app").mkdir()
    (dev.root / ".cub").rename(dev.root / "app/.cub")
    moved = Cub(dev.root / "app")
    assert 'set "folder" to "."' in moved("sync", "--yes").err
    next(moved.root.glob(".cub/changes/shared-*")).write_text('{"folder": "."}')
    assert len(moved.ids("list")) == 1


def test_a_clone_without_the_backlogs_branch_is_told_that_others_share_it(team):
    team.start()
    team.publish()
    clone = Cub(shallow_clone(team))
    assert "Others share this backlog" in clone("task", "list").err
    clone.ok("sync", "--yes")
    assert (clone("task", "list").err, git(clone.root, "status", "--porcelain")) == ("", "")


def test_a_session_fetches_in_the_background_and_the_model_hears_what_is_old(team):
    dev, ann = team.start("ann")
    task = dev.create("New")
    sync(dev)
    Shared(Project(ann.root)).note(tried=0, fetched=time.time() - 7200)
    assert "last fetched 2 h ago" in typed(ann, "cub", "what's ready?")
    send("SessionStart", ann.root)
    eventually(lambda: ann.ids("list") == [task])
