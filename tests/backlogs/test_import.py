"""Importing, importing again, and exporting."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cub.backlogs.recognise import read_backlog
from cub.base.errors import CubError
from cub.planning.sizing import briefing
from cub.store.project import Project
from cub.store.store import load
from generated import as_lines, backlogs, seeded, titles
from support import SHARED, Cub, needs_shared

REAL = SHARED / "data/backlogs"


def bead(task_id, *edges, **fields):
    links = [{"issue_id": task_id, "depends_on_id": to, "type": kind} for kind, to in edges]
    known = {"title": task_id, "status": "open", "issue_type": "task", "priority": 2}
    times = {"created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z"}
    return {"id": task_id, **known, **times, "dependencies": links, **fields}


def imported(cub, content):
    text = as_lines(content) if isinstance(content, list) else json.dumps(content, indent=1)
    cub.ok("import", "-", stdin=text)
    return {task["id"]: task for task in cub.json("task", "list")}


def write(root, place, text):
    (root / place).parent.mkdir(parents=True, exist_ok=True)
    (root / place).write_text(text)


@needs_shared
@pytest.mark.parametrize(
    "source", sorted(REAL.glob("*/expected.json")), ids=lambda p: p.parent.name
)
def test_real_beads_and_classic_backlogs(cub, source):
    expected = json.loads(source.read_text())
    cub.ok("import", next(source.parent.glob("*.jsonl")))
    assert cub.json("status")["task_counts"]["total"] == expected["tasks"]
    assert sorted(cub.ids("ready")) == sorted(expected["ready"])
    assert cub.json("doctor")["ok"]


@needs_shared
@pytest.mark.parametrize("source", sorted(REAL.glob("*/tasks.json")), ids=lambda p: p.parent.name)
def test_real_task_master_backlogs_differ_only_by_our_rule(cub, source):
    theirs = json.loads((source.parent / "owner-answers.json").read_text())["tags"]["master"]
    cub.ok("import", source)
    tasks = {task["id"]: task for task in cub.json("task", "list")}
    assert len(tasks) == theirs["tasks"] + sum(theirs["subtask_counts_by_status"].values())
    # It offers tasks in progress and parents of unfinished subtasks; we offer those subtasks.
    offered = {f"tm-{number}" for number in theirs["ready"]}
    plain = {
        key
        for key in offered
        if tasks[key]["status"] == "open"
        and all(tasks[child]["status"] == "closed" for child in tasks[key]["children"])
    }
    ready = set(cub.ids("ready"))
    assert {key for key in ready if not tasks[key]["parent"]} == plain
    assert {tasks[key]["parent"] for key in ready - plain} <= offered


def test_beads(cub):
    no_priority = {key: value for key, value in bead("b-0").items() if key != "priority"}
    tasks = imported(
        cub,
        [
            no_priority,
            bead("b-1", ("blocks", "b-0"), ("related", "b-2"), design="kept"),
            bead("b-2", ("parent-child", "b-0"), ("parent-child", "b-1"), status="hooked"),
            bead("b-3", status="tombstone"),
            bead("b-4", status="pinned", acceptance_criteria="- [ ] one\n- two"),
            bead("b-5", ("blocks", "b-4"), ("blocks", "b-3")),
            bead("b-6", wisp=True),
            bead("b-7", ("waits-for", "b-0")),
            bead("b-8", defer_until="2999-01-01"),
            bead("b-9", status="custom", closed_at="2026-02-04T22:13:14.%f"),
        ],
    )
    assert "b-3" not in tasks and cub.ids("ready") == ["b-5"]
    assert tasks["b-0"]["priority"] == 0
    assert (tasks["b-1"]["depends_on"], tasks["b-1"]["extra"]["design"]) == (["b-0"], "kept")
    assert (tasks["b-2"]["parents"], tasks["b-2"]["status"]) == (["b-0", "b-1"], "in_progress")
    assert tasks["b-4"]["acceptance_criteria"] == ["one", "two"]
    assert tasks["b-7"]["depends_on"] == ["b-2"]
    assert {"source_status", "closed_at"} <= tasks["b-9"]["extra"].keys()
    assert "b-5 depends on b-3" in cub.ok("doctor")


def test_classic_cub_takes_both_directions_and_all_forms_of_epic(cub):
    records = [
        {"id": "e", "issue_type": "epic", "blocks": ["a"]},
        {"id": "f", "type": "epic"},
        {"id": "a", "dependsOn": ["b"], "status": "retry"},
        {"id": "b", "parent": "f"},
        {"id": "c", "labels": ["epic:f", "epic:absent"]},
        {"id": "d", "labels": ["f"]},
        {"id": "f.1"},
    ]
    tasks = imported(cub, [record | {"title": "t"} for record in records])
    assert (tasks["a"]["depends_on"], tasks["a"]["priority"]) == (["b", "e"], 2)
    assert tasks["f"]["children"] == ["b", "c", "d", "f.1"]


def test_task_master_tags_and_subtasks(cub):
    subtasks = [
        {"id": 1, "title": "One", "status": "done"},
        {"id": 1, "title": "One again", "status": "pending", "dependencies": [1, "2.1"]},
        {"id": 1.3, "status": "pending"},
    ]
    first = {"id": 1, "title": "A", "status": "done", "priority": "high", "subtasks": subtasks}
    second = {"id": "2", "title": "B", "status": "cancelled", "dependencies": [1], "details": "how"}
    tasks = imported(cub, {"master": {"tasks": [first, second]}, "v2 ui": {"tasks": [second]}})
    assert set(tasks) == {"tm-1", "tm-1.1", "tm-1.1-2", "tm-1.3", "tm-2", "tm-v2-ui-2"}
    again = tasks["tm-1.1-2"]
    assert (again["status"], again["priority"]) == ("deferred", 1)
    assert again["depends_on"] == ["tm-1.1", "tm-2.1"]
    assert tasks["tm-v2-ui-2"]["depends_on"] == ["tm-v2-ui-1"]
    assert tasks["tm-2"]["resolution"] == "cancelled"
    assert "how" in cub.ok("task", "show", "tm-2", "--full")
    assert "tm-9" in imported(cub, {"tasks": [{"id": 9, "title": "Legacy"}]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_files_as_people_save_them(cub, encoding):
    spellings = [
        (1, "in_progress", "2026-03-01T10:00:00Z"),
        ("1", "In Progress", "2026-03-01T05:00:00.123456789-05:00"),
        ("p1", "IN-PROGRESS", "20260301T100000Z"),
        ("High", " in progress", "2026-W09-7 10:00"),
    ]
    records = [
        bead(f"b-{n}", title="é\u2028x", priority=priority, status=status, created_at=at)
        for n, (priority, status, at) in enumerate(spellings)
    ]
    text = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    (cub.root / "saved").write_bytes(text.encode(encoding))
    cub.ok("import", "saved")
    keys = ("title", "priority", "status", "created_at")
    found = [tuple(task[key] for key in keys) for task in cub.json("task", "list")]
    assert found == [("é\u2028x", 1, "in_progress", "2026-03-01T10:00:00Z")] * 4


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (b'{"id": "b-2", "tit', "bad:2: not valid JSON"),
        (b'{"id": "b-2",', "bad:2: not valid JSON"),
        (b"<<<<<<< HEAD", "bad:2: not valid JSON"),
        (b'{"id": "a b", "title": "x"}', "cannot be an id"),
        (b'{"title": "x"}', "id is missing"),
        (b'{"_type": "memory", "key": "paper", "value": "A5"}', "bad:2: a memory"),
        (b"7", "must be a JSON object"),
        (b'{"id": "b-2", "title": "caf\xe9"}', "bad:2: not UTF-8"),
        (b'{"id": "b-2", "x": ' + b"[" * 200 + b"]" * 200 + b"}", "nested more than 100"),
    ],
    ids=range(9),
)
def test_an_odd_line_is_named_and_the_rest_is_imported(folder, odd, cause):
    first, last = (as_lines([bead(key)]).encode() for key in ("b-1", "b-3"))
    cub = Cub(folder)
    (folder / "bad").write_bytes(first + odd + b"\n" + last)
    assert cause in cub.ok("import", "bad")
    assert cub.ids("list") == ["b-1", "b-3"]
    (folder / "bad").write_bytes(odd + b"\n" + first + last)
    report = cub.json("import", "bad")["imports"][0]
    assert (report["format"], report["unchanged"], len(report["left_out"])) == ("beads", 2, 1)


def test_an_odd_field_or_edge_costs_no_task(cub):
    edges = [("blocks", "b-2"), ("blocks", "a b"), ("blocks", None), ("blocks", "external:a:b")]
    records = [
        bead("b-1", *edges, priority=9, description=["one", "two"]),
        bead("b-2", ("blocks", "b-3"), labels=[{"name": "ui"}]),
        bead("b-3", status="deleted"),
        bead("b-4", is_template=True),
    ]
    said = cub.ok("import", "-", stdin=as_lines(records))
    assert all(text in said for text in ("'a b' cannot be", "priority 9", "held by external:a:b"))
    task = cub.json("task", "show", "b-1")
    assert (task["depends_on"], task["priority"]) == (["b-2", "external:a:b"], 2)
    assert task["description"] == "one\ntwo" and cub.ids("ready", "-l", "ui") == cub.ids("ready")
    assert cub.ids("ready") == ["b-2"]


@pytest.mark.parametrize(
    "content",
    [
        [{"id": 1, "title": "A to-do", "userId": 1, "completed": True}],
        [{"id": "c1", "title": "Linear", "number": 1, "state": {}, "identifier": "A", "team": {}}],
        [{"id": 1, "iid": 1, "title": "GitLab", "state": "closed", "issue_type": "issue"}],
        [{"id": 1, "number": 1, "title": "REST", "state": "closed", "html_url": "", "body": ""}],
        [{"number": 1, "title": "A pull request", "state": "MERGED", "headRefName": "x"}],
        {"version": "2.0.0", "tasks": [{"label": "build", "command": "make"}]},
        {"tasks": [{"id": 1, "title": "Another tool", "done": True}]},
    ],
)
def test_a_file_of_another_kind_is_refused_whole(folder, content):
    result = Cub(folder)("import", "-", stdin=json.dumps(content))
    assert result.code == 1 and "Task Master, beads" in result.err
    assert not (folder / ".cub").exists()


def test_a_file_too_large_for_the_memory_is_refused(cub, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("cub.backlogs.source.parse_json", exhausted)
    assert "more memory" in cub("import", "-", stdin='{"tasks": []}').err


def test_other_files_and_huge_ones_are_refused(cub):
    for text in ("id,title\n", '{"name": "package"}', " "):
        assert cub("import", "-", stdin=text).code == 1
    with open(cub.root / "huge", "wb") as file:
        file.truncate(2**30)
    assert "limit of 256 MB" in cub("import", "huge").err


def test_importing_again_adds_nothing_and_a_newer_copy_keeps_local_edits(cub):
    old = [bead("b-1", labels=["a", "b"]), bead("b-2"), bead("b-3")]
    imported(cub, old)
    cub.ok("task", "update", "b-1", "-p", "0", "-l", "mine")
    cub.ok("task", "close", "b-2")
    files = set(cub.root.glob(".cub/changes/*/*"))
    imported(cub, old)
    assert set(cub.root.glob(".cub/changes/*/*")) == files
    changed = bead("b-1", title="Renamed", labels=["a", "c"], updated_at="2026-02-01T00:00:00Z")
    tasks = imported(cub, [changed, old[1], bead("b-3", status="tombstone"), bead("b-4")])
    assert (tasks["b-1"]["title"], tasks["b-1"]["priority"]) == ("Renamed", 0)
    assert (tasks["b-1"]["labels"], tasks["b-2"]["status"]) == (["a", "mine", "c"], "closed")
    assert set(tasks) == {"b-1", "b-2", "b-4"}
    assert imported(cub, old) == tasks
    assert "b-1 was left alone" in cub.ok("import", "-", stdin=as_lines(old))


def test_two_tasks_with_one_id_both_arrive(cub):
    other = {"id": "b-1", "title": "Another", "dependsOn": []}
    imported(cub, [bead("b-1"), bead("b-1", priority=0, updated_at="2026-05-01")])
    for _ in range(2):
        tasks = imported(cub, [other, {"id": "b-2", "title": "t", "dependsOn": ["b-1"]}])
        assert set(tasks) == {"b-1", "b-1-classic", "b-2"}
    assert (tasks["b-1"]["priority"], tasks["b-2"]["depends_on"]) == (0, ["b-1-classic"])


def test_an_export_brought_back_to_its_project_changes_nothing(cub):
    imported(cub, [bead("b-1")])
    cub.ok("task", "close", "b-1", cub.create("Local"))
    cub.ok("export", "-o", "out.jsonl")
    report = cub.json("import", "out.jsonl")["imports"][0]
    assert (report["unchanged"], report["ledger_entries"]) == (2, 0)


@pytest.mark.parametrize("stamp", [{}, {"updated_at": "2999-01-01T00:00:00Z"}])
def test_an_edited_export_comes_back_and_keeps_the_edits_made_since(cub, stamp):
    task_id = cub.create("Local", "-l", "a")
    edited = json.loads(cub.ok("export")) | {"title": "Renamed", **stamp}
    cub.ok("task", "update", task_id, "-p", "0", "-l", "b")
    for change in ({}, {}, {"description": "More"}):
        task = imported(cub, [edited | change])[task_id]
        assert (task["title"], task["priority"], task["labels"]) == ("Renamed", 0, ["a", "b"])
    assert task["description"] == "More"


def test_export_writes_through_a_dash_a_link_and_a_pipe(cub):
    cub.create("One")
    text = cub.ok("export", "-o", "-")
    Path("link").symlink_to("target")
    cub.ok("export", "-o", "link")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        cub.ok("export", "-o", "pipe")
        assert pipe.read() == Path("target").read_text() == text != ""


def test_init_imports_what_it_finds_and_leaves_those_files_alone(folder):
    entry = {"id": "gone-1", "title": "Old", "completed": "2026-01-05", "cost_usd": 1.5}
    sources = {
        ".cub/tasks.jsonl": as_lines([{"id": "app-001", "title": "t", "priority": "P1"}]),
        ".cub/ledger/index.jsonl": as_lines([entry, entry | {"id": "gone-2", "cost_usd": 0.0}]),
        ".cub/learned-routes.md": "| Command | Frequency |\n|---|---|\n| `cub task ready` | 7 |\n",
        ".taskmaster/tasks/tasks.json": json.dumps({"tasks": [{"id": 1, "title": "t"}]}),
    }
    for place, text in sources.items():
        write(folder, place, text)
    cub = Cub(folder)
    for _ in range(2):
        assert cub.json("init")["tasks"] == 2
    stats = cub.json("ledger", "stats")
    assert (stats["entries"], stats["cost_usd"], stats["entries_with_cost"]) == (2, 1.5, 1)
    assert "$1.50" in cub.ok("ledger", "show", "gone-1")
    assert "cub task ready" in cub.ok("routes", "show")
    assert cub.json("doctor")["ok"] and cub.create("New").startswith("app-")
    assert all((folder / place).read_text() == text for place, text in sources.items())


def test_init_beside_a_broken_backlog_names_the_way_out(folder):
    write(folder, "tasks/tasks.json", '{\n "tasks": [\n  {"id": 1, "title": "Cut"}')
    cub = Cub(folder)
    assert "--no-import" in cub("init").err and not (folder / ".cub").exists()
    cub.ok("init", "--no-import")
    assert json.loads((folder / ".cub/settings.json").read_text()) == {}


@settings(seeded, max_examples=20)
@given(backlogs(8, titles).filter(bool))
def test_export_then_import_is_the_identity(records):
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        one, other = Cub(first), Cub(second)
        one.ok("import", "-", stdin=as_lines(records))
        made = one.create(records[0]["title"], "--notes", records[0]["description"])
        one.ok("task", "claim", made)
        one.ok("task", "close", made, "-r", "done")
        one.ok("task", "update", made, "--title", " padded ")
        gone = one.create("Gone")
        one.ok("task", "close", gone)
        one.ok("task", "delete", gone, "--force")
        exported = one.ok("export")
        other.ok("import", "-", stdin=exported)
        assert other.ok("export") == exported
        closed = sum(record["status"] == "closed" for record in records)
        assert other.json("ledger", "stats")["entries"] == 2 + closed


KEYS = "id title status priority dependencies blocks labels parent subtasks tasks created_at"
KEYS += " passes number body comments blockedBy subIssues state url steps userStories defer_until"
KEYS += " notes completed cub_export ledger extra issue_type acceptance_criteria depends_on_id"
noise = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | st.floats()
    | st.sampled_from(["", "a", "1.1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(seeded, max_examples=400)
@given(
    st.dictionaries(st.sampled_from(KEYS.split()), noise, max_size=3),
    st.sampled_from(["%s", "[%s]", '{"tasks": [%s]}']),
    st.just(b"") | st.binary(max_size=6),
    st.sampled_from([{}, bead("a"), {"passes": False}, {"number": 1, "body": ""}]),
)
def test_the_readers_raise_only_our_own_error(fields, frame, tail, kind):
    with tempfile.NamedTemporaryFile() as file, suppress(CubError):
        file.write((frame % json.dumps({"id": "a", "title": "t"} | kind | fields)).encode() + tail)
        file.flush()
        backlog = read_backlog(Path(file.name))
        assert all(isinstance(task["title"], str) for task in backlog.tasks.values())


def test_a_ledger_that_outlived_every_task_is_exported(cub, tmp_path):
    task = cub.create("Sign in")
    cub.ok("task", "close", task, "-r", "Shipped")
    cub.ok("task", "delete", task, "--force")
    other = Cub(tmp_path / "other")
    other.root.mkdir()
    other.ok("import", "-", stdin=cub.ok("export"))
    assert other.json("ledger", "show") == cub.json("ledger", "show") != []
    assert other.json("task", "list") == []


def planned(*tasks):
    keys = ("title", "description", "status")
    return {
        "tasks": [{"id": n, **dict(zip(keys, t, strict=False))} for n, t in enumerate(tasks, 1)]
    }


@pytest.mark.parametrize("names", ["abc", "aaa"], ids=["three files", "one written anew"])
def test_unrelated_backlogs_with_the_same_ids_stay_apart(cub, names):
    plans = [planned((f"Set up {w}", f"Add {w}"), (f"Test {w}", w)) for w in ("web", "api", "db")]
    plans[1]["tasks"][1]["dependencies"] = [1]
    for name, plan in [*zip(names, plans, strict=True)] * 2:
        write(cub.root, name, json.dumps(plan))
        cub.ok("import", name)
        if len(cub.ids("list")) == 2:
            cub.ok("task", "close", "tm-1")
    tasks = {task["title"]: task for task in cub.json("task", "list")}
    assert len(tasks) == len(cub.ids("list")) == 6
    assert [title for title in tasks if tasks[title]["status"] == "closed"] == ["Set up web"]
    assert tasks["Test api"]["depends_on"] == [tasks["Set up api"]["id"]]


def test_a_shared_first_title_does_not_make_two_backlogs_one(cub):
    write(cub.root, "a", json.dumps(planned(("Set up", "Add Vite", "done"))))
    write(cub.root, "b", json.dumps(planned(("Set up", "Start Postgres"))))
    assert [cub.json("import", name)["imports"][0]["added"] for name in "ab"] == [1, 1]


def test_an_edit_updates_and_a_reused_id_does_not(cub):
    imported(cub, planned(("One", "First"), ("Two", "Second"), ("Three", "Third")))
    cub.ok("task", "close", "tm-3")
    tasks = imported(cub, planned(("Renamed", "First"), ("Two", "Anew"), ("Other", "Different")))
    assert {key: task["title"] for key, task in tasks.items()} == {
        "tm-1": "Renamed", "tm-2": "Two", "tm-3": "Three", "tm-3-task": "Other",
    }  # fmt: skip
    assert (tasks["tm-2"]["description"], tasks["tm-3-task"]["status"]) == ("Anew", "open")


def test_a_deleted_id_and_a_foreign_tombstone_touch_no_other_task(cub):
    imported(cub, [bead("b-1"), bead("b-2")])
    cub.ok("task", "delete", "b-1", "--force")
    later = {"created_at": "2026-06-01T09:00:00Z"}
    others = [bead("b-1", title="New", **later), bead("b-2", status="tombstone", **later)]
    write(cub.root, "other", as_lines(others))
    cub.ok("import", "other")
    assert sorted(cub.ids("list")) == ["b-1-beads", "b-2"]


def test_what_has_left_a_file_is_named_and_another_files_tasks_are_not(cub):
    files = {"a": ["b-1", "b-2"], "other": ["c-1"], "a-newer": ["b-1"]}
    for name, ids in files.items():
        write(cub.root, name, as_lines(map(bead, ids)))
    assert [cub.json("import", name)["imports"][0]["gone"] for name in files] == [[], [], ["b-2"]]
    assert "No longer in the file: b-2" in cub.ok("import", "a-newer")


def test_task_master_follows_the_current_tag(cub):
    subtask = {"id": 1, "title": "Part", "dependencies": [3]}
    mine = [
        {"id": 1, "title": "A", "tags": ["ui"], "assignee": "pat", "createdAt": "2026-01-02"},
        {"id": 2, "title": "B", "subtasks": [subtask]},
        {"id": 3, "title": "C", "dependencies": [4]},
        {"id": 4, "title": "D", "status": "cancelled"},
    ]
    tags = {"master": planned(("Old",), ("Older",)), "v2": {"tasks": mine}}
    write(cub.root, ".taskmaster/tasks/tasks.json", json.dumps(tags))
    write(cub.root, ".taskmaster/state.json", '{"currentTag": "v2"}')
    said = cub.ok("import")
    assert "tm-1 is deferred: the current tag is v2" in said
    assert "tm-v2-3 is deferred: it waits on a cancelled task" in said
    assert cub.ids("ready") == ["tm-v2-1"]
    task = cub.json("task", "show", "tm-v2-1")
    assert (task["labels"], task["assignee"]) == (["ui", "tag:v2"], "pat") and task["created_at"]
    cub.ok("task", "close", "tm-v2-1")
    write(cub.root, ".taskmaster/state.json", '{"currentTag": "master"}')
    cub.ok("import", ".taskmaster")
    assert cub.ids("ready") == ["tm-1", "tm-2"]
    assert cub.json("task", "show", "tm-v2-1")["status"] == "closed"


def test_init_gives_the_command_for_a_missing_or_stale_beads_export(folder):
    cub, command = Cub(folder), "bd export -o .beads/issues.jsonl"
    write(folder, ".beads/embeddeddolt/app/.dolt/noms/manifest", "")
    assert command in cub.ok("init") and command in cub("import").err
    write(folder, ".beads/issues.jsonl", as_lines([bead("b-1")]))
    assert command not in cub.ok("init")
    os.utime(folder / ".beads/issues.jsonl", (0, 0))
    assert command in cub.ok("init") and command in cub.ok("import", ".beads/issues.jsonl")


def test_comments_are_shown_searched_and_given_to_agents(cub):
    imported(cub, [bead("b-1", comments=[{"author": "pat", "text": "Not Garamond."}])])
    assert "pat: Not Garamond." in cub.ok("task", "show", "b-1")
    assert cub.ids("search", "garamond") == ["b-1"]
    project = Project(cub.root)
    told = briefing(project, load(project).tasks["b-1"], research=False)
    assert told["details"] == {"comments": "pat: Not Garamond."}


def test_a_deferral_ends_by_itself_and_then_undoes_nothing(cub, monkeypatch):
    records = [bead(key, defer_until="2999-01-01") for key in ("b-1", "b-3", "b-4")]
    records += [bead("b-2", ("parent-child", "b-1")), bead("b-5", defer_until="2001-01-01")]
    imported(cub, records)
    assert cub.ids("ready") == ["b-5"] and "deferred until 299" in cub.ok("task", "show", "b-1")
    cub.ok("task", "update", "b-3", "--status", "deferred")
    cub.ok("task", "close", "b-4", "b-5")
    monkeypatch.setattr("cub.base.times.now", lambda: "2999-01-02T00:00:00Z")
    assert cub.ids("ready") == ["b-2"]
    assert cub.json("import", "-", stdin=as_lines(records))["imports"][0]["unchanged"] == 5


def test_an_export_for_beads_keeps_the_work_and_its_order(cub, tmp_path):
    said = [{"id": 1, "issue_id": "b-2", "author": "pat", "text": "Hello"}]
    edges = [("blocks", "b-1"), ("related", "b-3")]
    imported(
        cub, [bead("b-1"), bead("b-2", *edges, comments=said), bead("b-3", defer_until="2999")]
    )
    imported(cub, planned(("Closed at no known time", "", "done")))
    cub.ok("task", "dep", "remove", "b-2", "b-1")
    made = cub.create("Mine", "-p", "0", "--parent", "b-1", "--depends-on", "b-3", "-t", "lint")
    cub.ok("task", "close", cub.create("Done", "--acceptance", "works"), "-r", "Shipped")
    text = cub.ok("export", "--format", "beads")
    issues = {issue["id"]: issue for issue in map(json.loads, text.splitlines())}
    assert [edge["type"] for edge in issues["b-2"]["dependencies"]] == ["related"]
    assert (issues["b-2"]["comments"], issues["b-3"]["status"]) == (said, "open")
    assert (issues[made]["issue_type"], issues[made]["labels"]) == ("task", ["type:lint"])
    assert all(("closed_at" in issue) == (issue["status"] == "closed") for issue in issues.values())
    (tmp_path / "other").mkdir()
    there = imported(Cub(tmp_path / "other"), list(issues.values()))
    keys = ("title", "state", "priority", "parents", "depends_on", "acceptance_criteria")
    for task in cub.json("task", "list"):
        assert [there[task["id"]][key] for key in keys] == [task[key] for key in keys]


def test_records_made_by_hand_may_have_keys_of_their_own(cub):
    record = {"id": "a", "title": "Mine", "status": "done", "estimate": 3, "completed_at": "May"}
    (report,) = cub.json("import", "-", stdin=as_lines([record]))["imports"]
    assert "'estimate' is no field of cub's" in report["remarks"][1]
    task = cub.json("task", "show", "a")
    assert (task["status"], task["extra"]["estimate"]) == ("closed", 3)
    assert imported(cub, [record | {"id": "b", "dependencies": ["a"]}])["b"]["depends_on"] == ["a"]
    assert "tm-a" in imported(cub, {"tasks": [record]})


@pytest.mark.parametrize("key", ["blocked_by", "blockedBy", "deps"])
def test_records_made_by_hand_may_give_a_link_any_usual_key(cub, key):
    records = [{"id": "a", "title": "Bake", key: []}, {"id": "b", "title": "Slice", key: ["a"]}]
    assert imported(cub, records)["b"]["depends_on"] == cub.ids("ready") == ["a"]


def test_records_made_by_hand_with_a_key_of_beads_keep_their_parent_and_are_not_urgent(cub):
    records = [{"id": "a"}, {"id": "b", "parent": "a"}]
    task = imported(cub, [record | {"title": "T", "dependencies": []} for record in records])["b"]
    assert (task["parent"], task["priority"]) == ("a", 2)


@pytest.mark.parametrize(
    "keys",
    [{"status": "open", "children": [{"id": "b"}]}, {"priority": 1, "done": True}, {"price": 3},
     {"status": "published", "slug": "a"}],
)  # fmt: skip
def test_records_whose_own_keys_hide_a_state_or_a_link_are_refused_with_the_way_out(cub, keys):
    result = cub("import", "-", stdin=as_lines([{"id": "a", "title": "Theirs", **keys}]))
    assert result.code == 1 and "need a `status`" in result.err and cub.ids("list") == []


@pytest.mark.parametrize("frame", ["[null, %s]", '["a note",\n%s]', "[]\n%s\n", "{}\n%s"])
def test_an_odd_first_record_costs_no_task(cub, frame):
    (report,) = cub.json("import", "-", stdin=frame % json.dumps(bead("b-1")))["imports"]
    assert (report["added"], len(report["left_out"])) == (1, 1)


def test_the_links_that_bd_show_prints(cub):
    links = [{"id": "b-1", "dependency_type": "parent-child"}, {"id": "b-2"}]
    task = imported(cub, [bead("b-1"), bead("b-2"), bead("b-3", dependencies=links)])["b-3"]
    assert (task["parent"], task["depends_on"]) == ("b-1", ["b-2"])


def test_a_type_that_came_from_beads_goes_back_as_it_was(cub):
    record = bead("b-1", issue_type="message")
    del record["dependencies"]
    imported(cub, [record])
    assert json.loads(cub.ok("export", "--format", "beads"))["issue_type"] == "message"
