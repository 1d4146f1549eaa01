"""A link goes to the task that it names, and one that is not understood is named."""

import json

import pytest

from cub.backlogs.recognise import find_backlogs, read_backlog


@pytest.fixture
def read(tmp_path):
    def read(files, place=None):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return read_backlog(tmp_path / (place or next(iter(files))))

    return read


def waits(backlog):
    return " ".join(
        f"{key}<{other}"
        for key, fields in backlog.tasks.items()
        if fields["type"] != "epic"
        for other in fields["depends_on"]
    ).replace("T00", "")


def said(backlog):
    remarks = [f"{key} {words}" for words, keys in backlog.remarks.items() for key in keys]
    return "\n".join(backlog.left_out + remarks)


def spec(third="", section=""):
    tasks = f"- [ ] T001 Mix\n- [ ] T002 Bake\n- [ ] T003 Slice {third}\n- [ ] T004 Sell\n"
    return {"tasks.md": f"{tasks}\n## Dependencies\n\n{section}\n"}


@pytest.mark.parametrize(
    "text, expected",
    [
        ("(depends on T001, T002)", "3<1 3<2"),
        ("(after T001; blocks T004)", "3<1 4<3"),
        ("(requires T1)", "3<1"),
        ("\n  - **Dependencies**: T001-T002", "3<1 3<2"),
        ("\n  - Prerequisites:\n    - T001\n    - T002 (the loaf)", "3<1 3<2"),
        ("\n  Depends on T001 and\n  T002.", "3<1 3<2"),
        ("as T002 does. Blocked by T001, but see T004", "3<1"),
        ("(does not depend on T002)", ""),
        ("\n  - Dependencies: none", ""),
    ],
)
def test_a_wait_in_a_spec_kit_task(read, text, expected):
    backlog = read(spec(third=text))
    assert (waits(backlog), said(backlog)) == (expected, "")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("- T002 depends on T001", "2<1"),
        ("- T003, T004 depend on T001 (not T002)", "3<1 4<1"),
        ("- T002 depends on T001, T004 depends on T003", "2<1 4<3"),
        ("- T003 depends on T001, T002 and blocks T004", "3<1 3<2 4<3"),
        ("- T002 depends on T001 and T003 can run in parallel", "2<1"),
        ("- Mixing (T001-T002) before selling (T004)", "4<1 4<2"),
        ("- T001 blocks T002; T003 must finish before T004", "2<1 4<3"),
        ("```\nT001 → T002 + T003 in parallel → T004\n```", "2<1 3<1 4<2 4<3"),
        ("T001 -> T002\nT003 -> T004", "2<1 4<3"),
        ("| Task | Depends on | Size |\n|--|--|--|\n| T004 | T001, T002 | 3 |", "4<1 4<2"),
        ("- T001 and T002 can run in parallel\n\n<!-- T002 depends on T001 -->", ""),
    ],
)
def test_a_wait_apart_from_the_spec_kit_tasks(read, text, expected):
    backlog = read(spec(section=text))
    assert (waits(backlog), said(backlog)) == (expected, "")


@pytest.mark.parametrize(
    "files, named",
    [
        (spec(third="(depends on 002/T001)"), "002/T001"),
        (spec(third="(depends on T001 of spec 002)"), "T003"),
        (spec(third="(blocked by the miller)"), "the miller"),
        (spec(third="(SKIPPED)"), "T003"),
        (spec(third="(depends on T001)\n- [ ] T001 Mix again"), "depends on T001"),
        (spec(section="T004 → T001"), "T004 → T001"),
        (spec(section="After T001:"), "After T001"),
        (spec(section="- User Story 2 depends on US1"), "US1"),
        ({"TODO.md": "- [ ] Slice\n  Blocked by: the baking"}, "the baking"),
        ({"gh.json": [{"number": 1, "title": "A", "body": "Depends on #2"}]}, "#2"),
        ({"gh.json": [{"number": 1, "title": "A", "labels": ["status: blocked"]}]}, "blocked"),
    ],
)
def test_what_is_not_taken_as_a_wait_is_named(read, files, named):
    backlog = read(files)
    assert not waits(backlog) and named in said(backlog)


def test_spec_kit_tests_come_after_their_code(read):
    text = (
        "# Tasks\n## Phase 1: User Story 1\n### Tests for User Story 1\n- [ ] T001 Taste\n"
        "- [x] T002 Weigh\n### Implementation\n- [ ] T003 Bake (depends on T001, T002)\n"
    )
    backlog = read({"tasks.md": text})
    assert waits(backlog) == "1<3 3<2" and "T003 does not wait on its tests" in said(backlog)


def test_a_phase_of_failing_tests_does_not_hold_the_code(read):
    phases = ("Tests First (TDD)", "Core", "Integration", "Polish")
    text = "".join(f"## Phase 3.{n}: {t}\n- [ ] T00{n} Work\n" for n, t in enumerate(phases, 1))
    backlog = read({"tasks.md": text})
    assert waits(backlog) == "1<2 1<3" and not backlog.tasks["phase-3.2"]["depends_on"]


def stories(first=None, **second):
    pair = [{"id": "a", "title": "A", **(first or {})}, {"id": "b", "title": "B", **second}]
    return {"prd.json": {"stories": [{"status": "open"} | story for story in pair]}}


@pytest.mark.parametrize(
    "files",
    [
        stories(blockedBy=["a"]),
        stories(depends_on="a"),
        stories(prerequisites=[{"id": "a"}]),
        stories({"blocks": ["b"]}),
    ],
)
def test_a_wait_under_any_usual_key(read, files):
    backlog = read(files)
    assert (backlog.source, waits(backlog), said(backlog)) == ("ralph", "b<a", "")


@pytest.mark.parametrize(
    "files, named",
    [
        (stories(skipped=True), "'skipped' of b"),
        (stories(passes="partly"), "'passes' of b"),
        (stories(meta={"dependsOn": ["a"]}), "'meta' of b"),
        (stories(dependsOn=["the first one"]), "a link of b"),
        ({"prd.json": stories()["prd.json"] | {"dependencies": {"b": ["a"]}}}, "'dependencies'"),
    ],
)
def test_a_key_that_is_not_understood_is_named(read, files, named):
    backlog = read(files)
    assert not waits(backlog) and named in said(backlog)


def card(task_id, more="status: To Do"):
    return f"---\nid: {task_id}\ntitle: A\ncreated_date: 2026-01-05\n{more}\n---\n"


def test_a_backlog_md_link_keeps_to_its_prefix(read):
    files = {
        "backlog/completed/doc-2.md": card("doc-2", "type: other"),
        "backlog/tasks/bug-2.md": card("bug-2"),
        "backlog/tasks/task-2.md": card("task-2"),
        "backlog/tasks/task-3.md": card("task-3", "status: To Do\ndependencies: [TASK-02, bug-3]"),
    }
    backlog = read(files, "backlog")
    assert waits(backlog) == "task-3<task-2 task-3<bug-3" and "doc-2" not in backlog.tasks


@pytest.mark.parametrize("name, is_found", [("docs/work", True), ("..", False), ("gone", False)])
def test_backlog_md_names_its_own_folder(tmp_path, name, is_found):
    (tmp_path / "docs/work").mkdir(parents=True)
    (tmp_path / "backlog.config.yml").write_text(f"backlog_directory: {name}\n")
    assert find_backlogs(tmp_path) == [tmp_path / name] * is_found


def test_a_link_never_lands_on_another_repositorys_issue(cub):
    def issue(repository, number, **more):
        url = f"https://github.com/a/{repository}/issues/{number}"
        return json.dumps([{"number": number, "title": repository, "url": url, **more}])

    cub.ok("import", "-", stdin=issue("oven", 1))
    told = cub.ok("import", "-", stdin=issue("shop", 2, blockedBy=[{"number": 1}]))
    cub.ok("import", "-", stdin=issue("oven", 3, blockedBy=[{"number": 1}]))
    assert sorted(cub.ids("ready")) == ["gh-1", "gh-2"] and "another backlog's" in told
