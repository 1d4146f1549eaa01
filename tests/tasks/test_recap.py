"""`cub report`, and the note that `init` leaves in its folder."""

import json

import pytest

from cub.store.edit import editing
from cub.store.project import Project
from cub.tasks import lifecycle
from support import Cub, commit, git


def ids(report, part):
    return [task["id"] for task in report[part]]


def test_an_empty_project(cub):
    assert cub.ok("report") == "# Tasks\n\n0 tasks closed and 0 more opened.\n"


def test_a_closed_task_has_its_criteria_commits_evidence_and_the_cost_of_every_attempt(cub):
    task = cub.create("Mend the cart", "--acceptance", "Totals add up")
    waiter = cub.create("Ship it", "--depends-on", task)
    checks = {"verification": {"command": "passed"}, "proof": "fails_without"}
    entry = {"cost_usd": 1.0, "verified": True, "commits": ["abc1234"], "extra": checks}
    with editing(Project(cub.root)) as edit:
        edit.record(task=task, outcome="failed", cost_usd=0.25)
        lifecycle.close(edit, [edit.store.tasks[task]], "Rounded once", entry=entry)
    text = cub.ok("report")
    for part in (
        "Cost: $1.25, with 1 failed attempt.",
        f"### Mend the cart ({task})",
        "for $1.25: Rounded once\n- **Criteria:**\n  - Totals add up\n- **Commits:** abc1234\n",
        "- **Evidence:** verified by cub\n  - Command: passed\n",
        "  - Proof: its tests fail without the change\n",
        f"| {waiter} | Ship it | task | P2 | open |",
        "```mermaid\nflowchart LR\n",
        "n1 --> n2",
    ):
        assert part in text
    cub.ok("task", "reopen", task)
    report = cub.json("report")
    assert (report["closed"], report["totals"]["cost_usd"]) == ([], 1.25)


def test_since_a_branch_is_what_that_branch_lacks_whatever_the_times_and_files(cub):
    before, ours = cub.create("Closed before"), cub.create("Closed here")
    cub.ok("task", "close", before)
    commit(cub.root)
    git(cub.root, "switch", "-qc", "topic")
    cub.ok("task", "close", ours, "--cancel")
    commit(cub.root)
    git(cub.root, "switch", "-q", "main")
    cub.create("Only on main")
    commit(cub.root)
    git(cub.root, "switch", "-q", "topic")
    git(cub.root, "merge", "-q", "--no-edit", "main")
    new = cub.create("Not committed yet")
    report = cub.json("report", "--since", "main")
    assert (ids(report, "closed"), ids(report, "opened")) == ([ours], [new])
    text = cub.ok("report", "--since", "main")
    assert "1 of them cancelled" in text and "mermaid" not in text and "Evidence" not in text


@pytest.mark.parametrize("since", ["HEAD", "yesterday"])
def test_an_import_of_old_work_is_no_news(cub, since):
    git(cub.root, "commit", "-q", "--allow-empty", "-m", "Before cub")
    old = {"title": "Old", "created_at": "2020-01-01T00:00:00Z"}
    closed = {"id": "a-1", "status": "closed", "closed_at": "2020-02-01T00:00:00Z"}
    rows = (old | closed, old | {"id": "a-2", "status": "open"})
    cub.ok("import", "-", stdin="\n".join(map(json.dumps, rows)))
    new = cub.create("New")
    report = cub.json("report", "--since", since)
    assert (ids(report, "closed"), ids(report, "opened")) == ([], [new])
    assert ids(cub.json("report"), "closed") == ["a-1"]


@pytest.mark.parametrize("since", ["mian", "", "main..HEAD", "^main", "--all"])
def test_a_ref_that_is_none_is_refused(cub, since):
    commit(cub.root)
    result = cub("report", f"--since={since}")
    assert result.code == 2 and "neither one commit here nor a time" in result.err


@pytest.mark.parametrize(
    "said", ["<b>a</b> | *b* `c` [d](e) ~~f~~ &amp; \\ __g__ h_i #", "1. one", "- two", "# three"]
)
def test_users_text_stays_text(cub, said):
    markdown = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    done = cub.create(said, f"--acceptance={said}")
    cub.create(said, "--depends-on", done)
    cub.ok("task", "close", done, f"--reason={said}")
    spans = [part for block in markdown.parse(cub.ok("report")) for part in block.children or ()]
    assert sum(said in span.content for span in spans if span.type == "text") == 4


def test_a_name_after_an_at_sign_notifies_nobody(cub):
    cub.create("Ask @ada_l and @org/team, or ada@example.com")
    assert "Ask `@ada_l` and `@org/team`, or ada@example.com" in cub.ok("report")


def test_the_report_is_whole_for_people_and_short_for_agents(cub):
    cub.ok("task", "create", "--many", "\n".join(f"Task number {n}" for n in range(80)))
    assert cub.ok("report").count("Task number") == 80
    short = cub.ok("report", "--agent")
    assert len(short) < 2000 and "Showing 10 of 80" in short


@pytest.mark.parametrize("theirs", [None, "Our own notes\n"])
def test_init_says_what_the_folder_is_and_overwrites_nothing(folder, theirs):
    readme = folder / ".cub/README.md"
    if theirs:
        readme.parent.mkdir()
        readme.write_text(theirs)
    Cub(folder).ok("init")
    assert (theirs or "holds the project's tasks") in readme.read_text()
