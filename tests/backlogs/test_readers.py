"""Backlog.md, tickets, checklists, spec-kit, ralph and GitHub's issues."""

import json

import pytest

from support import SHARED, Cub, needs_shared

REAL = SHARED / "data/other-trackers"
# The counts there miss a task whose name ends in "readme.md", two "Depends on" that wrap, and a
# chain of arrows.
RECOUNTED = {
    "backlog-md--backlog.md": {"tasks": 30, "closed": 30},
    "spec-kit--finratioanalysis": {"edges": 39},
}


def bring(cub, files, *command):
    """Write the files, run the command twice, and give the tasks by id."""
    for place, text in files.items():
        (cub.root / place).parent.mkdir(parents=True, exist_ok=True)
        (cub.root / place).write_text(text if isinstance(text, str) else json.dumps(text))
    cub.ok(*command)
    assert all(each["unchanged"] == each["tasks"] for each in cub.json(*command)["imports"])
    return {task["id"]: task for task in cub.json("task", "list")}


def by_title(tasks):
    titled = {task["title"]: task for task in tasks.values()}
    assert len(titled) == len(tasks)
    return titled


@needs_shared
@pytest.mark.parametrize("real", sorted(REAL.glob("*--*")), ids=lambda path: path.name)
def test_real_files(cub, real):
    expected = json.loads((real / "expected.json").read_text()) | RECOUNTED.get(real.name, {})
    path = next((p for p in (real / "TODO.md", real / "open_issues.json") if p.exists()), real)
    tasks = [task for key, task in bring(cub, {}, "import", path).items() if "phase" not in key]
    counted = {
        "tasks": len(tasks),
        "closed": sum(task["status"] == "closed" for task in tasks),
        "edges": sum(len(task["depends_on"]) for task in tasks),
        "parents": sum(bool(task["parents"]) for task in tasks),
    }
    assert counted == {key: expected[key] for key in counted}


def card(task_id, title, status="To Do", more="", body=""):
    return f"---\nid: {task_id}\ntitle: {title}\nstatus: {status}\ncreated_date: 2026-01-05\n{more}---\n{body}"  # noqa: E501


CARD_BODY = """## Description
<!-- SECTION:DESCRIPTION:BEGIN -->
On A5.
## Comments
Not a section.
<!-- SECTION:DESCRIPTION:END -->
## Acceptance criteria
- [x] #1 It prints
## Comments
<!-- COMMENTS:BEGIN -->
author: pat
created: 2026-01-06 10:00
---
Use recycled paper.
---
<!-- COMMENTS:END -->
"""


def test_backlog_md(folder):
    links = "assignee: @pat\npriority: high\ndependencies:\n  - task-2\nparent_task_id: 1\n"
    files = {
        "backlog/config.yml": 'statuses: ["Ideas", "Doing", "Shipped"]\n',
        "backlog/tasks/back-1 - a.md": card("BACK-1", ">-\n  Print\n  the menu", "Ideas"),
        "backlog/tasks/back-1.1 - b.md": card("BACK-1.1", "Paper", more=links, body=CARD_BODY),
        "backlog/tasks/back-2 - c.md": card("BACK-2", "Ink", "Shipped"),
        "backlog/tasks/back-3 - d.md": card("BACK-3", "Fax", "Won't Do"),
        "backlog/tasks/back-4 - e.md": "---\nid: BACK-4\n",
        "backlog/completed/back-5 - f.md": card("BACK-5", "Filed"),
        "backlog/archive/tasks/back-6 - g.md": card("BACK-6", "Dropped"),
        "backlog/tasks/readme.md": "Tasks live here.",
    }
    cub = Cub(folder)
    tasks = bring(cub, files, "init")
    assert len(tasks) == 5 and cub.ids("ready") == ["BACK-1.1"]
    assert len(cub.json("import", "backlog/tasks/..")["imports"][0]["left_out"]) == 2
    task = tasks["BACK-1.1"]
    assert (task["parent"], task["depends_on"], task["priority"]) == ("BACK-1", ["BACK-2"], 1)
    assert task["description"] == "On A5.\n## Comments\nNot a section."
    assert (task["assignee"], task["acceptance_criteria"]) == ("pat", ["It prints"])
    assert task["extra"]["comments"][0]["text"] == "Use recycled paper."
    assert (tasks["BACK-1"]["title"], tasks["BACK-3"]["resolution"]) == (
        "Print the menu",
        "cancelled",
    )
    renamed = {
        "backlog/tasks/back-1 - a.md": card("back-1", "Print it", "Ideas"),
        "backlog/tasks/back-2 - c.md": card("SHOP-2", "Ink", "Shipped"),
    }
    again = bring(cub, renamed, "import")
    assert again.keys() == tasks.keys() and again["BACK-1"]["title"] == "Print it"
    assert cub.json("import", "backlog/tasks/back-2 - c.md")["imports"][0]["gone"] == []


def test_tickets(folder):
    head = "---\nid: {}\nstatus: {}\n{}\ncreated: 2026-01-07T07:59:29.55279599-08:00\n---\n"
    notes = "## Notes\n\n**2026-01-08T10:00:00Z**\n\nOne\n\n**2026-01-09T10:00:00Z**\n\nTwo\n"
    body = f"# Print\n\nOn A5.\n## Why\n```\n## Design\n```\n## Design\nFold it.\n{notes}"
    files = {
        ".tickets/a-1.md": head.format("a-1", "open", "deps: [a-2]\ntags: [ui, x]") + body,
        ".tickets/a-2.md": head.format("a-2", "open", "blocked-by: [a-3]\npriority: 0") + "# Ink",
        ".tickets/a-3.md": head.format("a-3", "tombstone", "deps: []") + "# Fax",
    }
    cub = Cub(folder)
    tasks = bring(cub, files, "init")
    task = tasks["a-1"]
    assert (len(tasks), cub.ids("ready"), tasks["a-2"]["priority"]) == (2, ["a-2"], 0)
    assert (task["title"], task["labels"]) == ("Print", ["ui", "x"])
    assert task["description"] == "On A5.\n## Why\n```\n## Design\n```"
    assert (task["extra"]["design"], task["created_at"]) == ("Fold it.", "2026-01-07T15:59:29Z")
    assert task["notes"].endswith("Two")


TODO = """# Plans
## High priority
- [ ] **Print the menu**: on A5,
      folded once.
  - [x] Pick a font
  - [ ] Buy paper ~3d #shop @pat
- [a link](x)
```
- [ ] In code
```
<!--
- [ ] In a comment
-->
## In Progress 🚧
1. [ ] Answer the mail about #12
## Done
* [X] Open the shop
"""


def test_init_only_offers_a_todo_list(folder):
    cub = Cub(folder)
    assert bring(cub, {"TODO.md": TODO}, "init") == {}
    assert "`cub import TODO.md`" in cub.ok("init")
    tasks = by_title(bring(cub, {}, "import", "TODO.md"))
    assert {title: task["state"] for title, task in tasks.items()} == {
        "Print the menu": "other", "Pick a font": "closed", "Buy paper": "ready",
        "Answer the mail about #12": "in_progress", "Open the shop": "closed",
    }  # fmt: skip
    menu, paper = tasks["Print the menu"], tasks["Buy paper"]
    assert (paper["parent"], paper["labels"], paper["assignee"]) == (menu["id"], ["shop"], "pat")
    assert menu["priority"] == 1 and "folded once" in menu["description"]


def test_a_checklist_may_be_reordered_ticked_and_reworded(cub):
    lines = ["Add tests for login", "Write the docs", "Fix the teh header bar", "Ship it"]
    text = "".join(f"- [ ] {line}\n" for line in lines)
    before = by_title(bring(cub, {"TODO.md": text}, "import", "TODO.md"))
    cub.ok("task", "close", before[lines[0]]["id"])
    text = "- [ ] Ship it today\n- [ ] Fix the header bar\n- [ ] Add tests for logout\n"
    after = by_title(
        bring(cub, {"TODO.md": f"{text}# Done\n- [x] {lines[1]}"}, "import", "TODO.md")
    )
    assert len(after) == 5 and after["Add tests for logout"]["status"] == "open"
    assert after["Ship it today"]["id"] == before["Ship it"]["id"]
    assert after["Write the docs"]["status"] == "closed"


SPEC = """# Tasks
- [P] tasks run in parallel
## Phase 1: Setup
- [x] T001 Make the repository
- [ ] **T002** [P] Add linting
## Phase 2: User Story 1 - Menu (Priority: P1)
### Tests
- [ ] T003 [P] [US1] Test the menu
- [ ] T003a [US1] Draw the menu
- [ ] T004 [US1] Print the menu. Depends
  on T003\u2013T003a, Phase 1 complete.
## Phase 3: User Story 2 (P2)
- [ ] T005 [US2] Take orders
- [ ] T006 [US2] Take faxes (deferred)
## Phase 4: Polish
- [ ] T007 Tidy up
- [ ] All tests pass
"""


def test_spec_kit(folder):
    cub = Cub(folder)
    other = "## Phase 1: Setup\n- [x] T001 Make the repository\n"
    tasks = bring(cub, {"specs/001-a/tasks.md": SPEC, "specs/002-b/tasks.md": other}, "init")
    assert len(tasks) == 14 and tasks["002-phase-1"]["status"] == "closed"
    task = tasks["001-T004"]
    assert (task["depends_on"], task["priority"]) == (["001-T003", "001-T003a"], 1)
    assert (task["parent"], tasks["001-T003"]["labels"]) == ("001-phase-2", ["parallel", "US1"])
    assert cub.ids("ready") == ["001-T002"] and "tasks.md:17" in cub.ok("import", "specs")
    cub.ok("task", "close", "001-T002")
    assert sorted(cub.ids("ready")) == ["001-T003", "001-T003a", "001-T005"]
    shifted = SPEC.replace("- [ ] **T002**", "- [ ] T002 Add a licence\n- [ ] **T008**")
    after = bring(cub, {"specs/001-a/tasks.md": shifted}, "import", "specs/001-a")
    assert (len(after), after["001-T002"]["title"]) == (15, "Add linting")
    assert [after[key]["title"] for key in cub.ids("ready")] == ["Add a licence"]


def story(number, title, **more):
    return {"id": f"US-{number}", "title": title, "passes": False, **more}


def test_ralph(folder):
    cub = Cub(folder)
    stories = [
        story(1, "Last", priority=18),
        story(2, "Sooner", priority=7, acceptanceCriteria=["It works"]),
        story(3, "First", priority=1, passes=True),
        story(4, "Waits", priority=19, dependsOn=["US-1"], passes=True),
    ]
    tasks = bring(cub, {"scripts/ralph/prd.json": {"userStories": stories}}, "init")
    assert cub.ids("ready") == ["US-2", "US-1"] and tasks["US-4"]["depends_on"] == ["US-1"]
    assert tasks["US-2"]["acceptance_criteria"] == ["It works"]
    feature = {"tasks": [story(n, f"Next {n}") for n in (3, 4)]}
    after = bring(cub, {"scripts/ralph/prd.json": feature}, "import")
    assert (after["US-3"]["title"], after["US-3-ralph"]["status"]) == ("First", "open")
    bare = [{"category": "ui", "description": "A menu", "steps": ["Draw"], "complete": True}]
    assert by_title(bring(cub, {"prd.json": bare}, "import"))["A menu"]["status"] == "closed"


def test_stories_that_name_a_trackers_tasks_erase_nothing(folder):
    issue = {"id": "US-1", "title": "Menu", "description": "On A5", "status": "closed"}
    issue |= {"issue_type": "bug", "created_at": "2026-01-01", "updated_at": "2026-01-02"}
    files = {".beads/issues.jsonl": issue, "prd.json": {"tasks": [story(1, "Menu")]}}
    (task,) = bring(Cub(folder), files, "init").values()
    assert (task["description"], task["status"], task["type"]) == ("On A5", "closed", "bug")


def test_github_issues(cub):
    comment = {"author": {"login": "pat"}, "body": "Not Garamond.", "createdAt": "2026-01-06"}
    issues = [
        {"number": 1, "title": "Font", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
        {"number": 2, "title": "Menu", "state": "OPEN", "body": "On A5", "comments": [comment]},
        {"number": 3, "title": "Ink", "labels": [{"name": "prio:p1"}], "blocking": [{"number": 2}]},
        {"number": 4, "title": "Fold", "blockedBy": {"nodes": [{"number": 2}]}},
    ]
    (cub.root / "gh.json").write_text(json.dumps(issues), "utf-16")
    tasks = bring(cub, {}, "import", "gh.json")
    assert (tasks["gh-1"]["resolution"], tasks["gh-3"]["priority"]) == ("cancelled", 1)
    assert cub.ids("ready") == ["gh-3"] and cub.ids("search", "garamond") == ["gh-2"]
    fewer = [{"number": 2, "title": "The menu"}, {"number": 3, "title": "Ink"}]
    said = cub.ok("import", "-", stdin=json.dumps(fewer))
    assert "no `state`" in said and "No longer in the file: gh-4" in said
    task = cub.json("task", "show", "gh-2")
    assert (task["title"], task["description"], task["waits_on"]) == ("The menu", "On A5", ["gh-3"])
    assert task["extra"]["comments"]


def test_a_story_that_passes_closes_the_task_it_names_and_keeps_its_text(cub):
    made = cub.create("Menu", "-d", "On A5")
    for more in ({"effort": 1}, {"effort": 2}):
        prd = {"tasks": [story(1, "Menu", **more) | {"id": made, "passes": True}]}
        task = bring(cub, {"prd.json": prd}, "import")[made]
        assert (task["description"], task["status"]) == ("On A5", "closed")


def test_tasks_that_come_back_from_beads_keep_what_it_could_not_hold(cub):
    issue = {"number": 1, "title": "Fax", "state": "CLOSED", "stateReason": "NOT_PLANNED"}
    bring(
        cub, {"gh.json": [issue | {"url": "here", "createdAt": "2026-01-05"}]}, "import", "gh.json"
    )
    exported = json.loads(cub.ok("export", "--format", "beads"))
    for owner in ("pat", "sam"):
        task = bring(cub, {"b.jsonl": exported | {"owner": owner}}, "import", "b.jsonl")["gh-1"]
        assert (task["extra"]["url"], task["extra"]["owner"]) == ("here", owner)
        assert task["resolution"] == "cancelled"


def prd(title, branch=None, **more):
    stories = [{"id": "US-1", "title": title, "passes": False, **more}]
    return {"prd.json": {"branchName": branch, "prd": {"userStories": stories}}}


def issue(title, repository=None):
    url = {"url": f"https://github.com/{repository}/issues/1"} if repository else {}
    return {"issues.json": [{"number": 1, "title": title, **url}]}


def feature(name):
    return {f"specs/{name}/tasks.md": "- [ ] T001 Create the project structure"}


@pytest.mark.parametrize(
    "before, after, count",
    [
        (prd("Login"), prd("Billing"), 2),
        (prd("Add the due field", "a"), prd("Add the status field", "b"), 2),
        (prd("Add the due field", passes=True), prd("Add the status field"), 2),
        (prd("Add the due feild"), prd("Add the due field"), 1),
        (prd("Login", "a", description="Why"), prd("Login", "b", description="Why"), 1),
        (issue("Login"), issue("Billing"), 2),
        (issue("Fix the login", "a/b"), issue("Fix the login", "a/c"), 2),
        (issue("Login", "a/b"), issue("Safari cannot sign in", "a/b"), 1),
        (feature("001-login"), feature("001-billing"), 2),
    ],
)
def test_only_the_same_task_keeps_its_id_and_its_state(cub, before, after, count):
    (first,) = bring(cub, before, "import", *before)
    cub("task", "close", first)
    tasks = bring(cub, after, "import", *after)
    assert [task["status"] for task in tasks.values()] == ["open", "closed"][-count:]


def test_a_list_of_pull_requests_is_refused(cub):
    pulls = [{"number": 1, "title": "Fix", "url": "https://github.com/a/b/pull/1"}]
    assert "no format" in cub("import", "-", stdin=json.dumps(pulls)).err


def test_front_matter_stays_as_it_was_written(cub):
    page = "---\nid: 010\ntitle: No\nstatus: open\ndeps: [1.10]\nassignee: null\n---\n"
    task = bring(cub, {".tickets/010.md": page}, "import")["010"]
    assert (task["title"], task["depends_on"], task["assignee"]) == ("No", ["1.10"], None)


def test_a_pasted_non_breaking_space_hides_no_phase(cub):
    tasks = bring(cub, {"tasks.md": "## Phase\xa01\n- [ ] T001 Begin"}, "import", "tasks.md")
    assert tasks["T001"]["parent"] == "phase-1"


def test_a_checklist_in_rarer_markdown(cub):
    text = "[[_TOC_]]\n\nIn progress\n---\n> - [ ] Quoted\n\nNext\n---\n- [ ]* Optional\n"
    tasks = bring(cub, {"TODO.md": text}, "import", "TODO.md").values()
    assert {t["title"]: t["status"] for t in tasks} == {"Quoted": "in_progress", "Optional": "open"}


def test_a_github_label_gives_the_type(cub):
    labels = (["bug"], ["kind/feature", "docs"], ["not a bug"], ["enhancement"])
    issues = [{"number": n, "title": "A", "labels": each} for n, each in enumerate(labels)]
    issues[3]["issueType"] = {"name": "Chore"}
    tasks = bring(cub, {"gh.json": issues}, "import", "gh.json")
    assert [tasks[f"gh-{n}"]["type"] for n in range(4)] == ["bug", "feature", "task", "chore"]


def test_a_spec_kit_number_may_end_in_a_capital_and_its_criteria_are_whole(cub):
    text = f"- [ ] T001A Butter the tin\n  - [ ] {'Every corner ' * 12}\n    is covered\n"
    task = bring(cub, {"tasks.md": text}, "import", "tasks.md")["T001A"]
    assert task["acceptance_criteria"] == [f"{'Every corner ' * 12}is covered"]
