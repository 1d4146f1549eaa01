"""Who changed what: `cub log`, `task show` and `cub report`. And two tasks with one id."""

from cub.tasks import edits
from support import Cub, commit, git


def as_user(cub, name):
    git(cub.root, "config", "user.name", name)


def test_the_log_says_who_changed_what_newest_first(cub):
    assert cub.ok("log") == "0 changes.\n"
    task, other = cub.create("One | two"), cub.create("Other")
    as_user(cub, "Ann Lee")
    cub.ok("task", "update", task, "-p", "0", "-l", "ui")
    cub.ok("task", "note", task, "It is the cache")
    cub.ok("task", "claim", task, "-a", "bob")
    cub.ok("task", "close", task, "-r", "Mended")
    cub.ok("task", "delete", other, "--yes")

    assert [(row["by"], row["change"], row["note"]) for row in cub.json("log", task)] == [
        ("Ann Lee", "closed", "Mended"),
        ("Ann Lee", "claimed for bob", None),
        ("Ann Lee", "noted", "It is the cache"),
        ("Ann Lee", "priority 2 → 0; labels +ui", None),
        ("dev", "created", None),
    ]
    assert [row["change"] for row in cub.json("log", other)] == ["deleted", "created"]
    assert len(cub.json("log", "--by", "ann", "--since", "yesterday")) == 5
    assert cub.json("log", "--since", "2999-01-01") == []
    assert "One \\| two" in cub.ok("log", "--agent")
    shown = cub.ok("task", "show", task)
    assert "by dev" in shown and "Ann Lee, 2" in shown


def test_the_report_names_edits_and_deletions(cub):
    doomed, bumped, _ = (cub.create(title) for title in ("Doomed", "Bumped", "Left"))
    commit(cub.root)
    cub.ok("task", "delete", doomed, "--yes")
    cub.ok("task", "update", bumped, "-p", "0")
    changed = cub.json("report", "--since", "main")["changed"]
    assert [(row["id"], row["change"]) for row in changed] == [
        (doomed, "deleted"),
        (bumped, "priority 2 → 0"),
    ]
    assert "| Doomed | deleted |" in cub.ok("report", "--since", "main")


def test_claims_on_two_branches_are_both_named(cub):
    task = cub.create("One")
    commit(cub.root)
    for name in ("ann", "bob"):
        git(cub.root.parent, "clone", "-q", cub.root, name)
    for name in ("ann", "bob"):
        Cub(cub.root.parent / name).ok("task", "claim", task, "-a", name)
        commit(cub.root.parent / name)
        git(cub.root, "fetch", "-q", f"../{name}", f"main:{name}")
    assert "Claimed twice: by ann and bob" in cub.ok("task", "show", task)
    assert "by ann and bob" in cub("doctor").out


def test_two_clones_that_draw_one_id_keep_both_tasks_with_their_own_edits(cub, monkeypatch):
    commit(cub.root)
    git(cub.root.parent, "clone", "-q", cub.root, "other")
    other = Cub(cub.root.parent / "other")
    monkeypatch.setattr(edits, "_new_id", lambda _: "cub-same01")
    for clone, title in ((cub, "First"), (other, "Second")):
        clone.create(title)
    for clone, label in ((other, "theirs"), (cub, "ours")):
        clone.ok("task", "update", "cub-same01", "-l", label)
        commit(clone.root)
    git(cub.root, "pull", "-q", "--no-rebase", "--no-edit", other.root, "main")

    first, second = cub.json("task", "list")
    assert (first["id"], first["title"], first["labels"]) == ("cub-same01", "First", ["ours"])
    assert (second["title"], second["labels"]) == ("Second", ["theirs"])
    cub.ok("task", "close", second["id"])
    assert cub.ids("list", "-s", "closed") == [second["id"]] and cub.ids("ready") == [first["id"]]
    assert [row["title"] for row in cub.json("log", first["id"])] == ["First", "First"]
    assert f"the later is now {second['id']}" in cub.ok("doctor", "--all")
