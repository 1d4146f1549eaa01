"""How `cub run` picks and combines agents, through the real Claude Code and a scripted API."""

import json
import threading

import pytest

from cub.store.edit import editing
from cub.store.project import Project
from cub.tasks import edits
from work_support import (
    PASS,
    add_task,
    answer,
    fixing,
    ledger,
    make_project,
    mend,
    read_all,
    requests_of,
    serve,
    started,
    write,
)

RESEARCH = {"Read", "Glob", "Grep"}
SLOW = "Nested loops cause O(n²) complexity, code is hard to read"
BROKEN = "Type error: 'str' object is not callable after refactoring"
INJECTION = "subprocess.call(cmd, shell=True) allows shell injection"


def add_finding(cub, text):
    with editing(Project(cub.root)) as edit:
        extra = {"finding": {"text": text}}
        return edits.create(edit, text, acceptance_criteria=["It is gone"], extra=extra).id


def assign_security(cub, text):
    return add_task(cub, text, "--assignee", "security")


def test_parallel_advisers_read_at_once_and_then_one_edits(cub, host):
    make_project(cub)
    add_finding(cub, SLOW)
    both = threading.Barrier(2, timeout=60)

    def adviser(advice):
        def script(request):
            if set(request.tools) != RESEARCH:
                return fixing()
            both.wait()
            return [advice]

        return script

    serve(host, performance=adviser("Use a set."), refactoring=adviser("Extract it."))

    mend(host)

    assert sorted(started(host)[:2]) == ["performance", "refactoring"]
    [editor] = [r for r in host.requests if "Edit" in r.tools and r.turn == 0]
    assert ("Use a set." in editor.text, "Extract it." in editor.text) == (True, True)
    [entry] = ledger(cub)
    assert (entry["strategy"], len(entry["extra"]["agents"])) == ("parallel", 2)
    assert entry["skills"]


def test_a_sequence_hands_over_in_order(cub, host):
    make_project(cub)
    add_finding(cub, BROKEN)
    order = cub.json("run", "--dry-run")["tasks"][0]["agents"]
    serve(host, **{order[1]: fixing()})

    mend(host)

    assert sorted(order) == ["refactoring", "typing"]
    assert started(host) == [*order, "verifier"]
    assert "Nothing to add." in requests_of(host, order[1])[0].text
    [entry] = ledger(cub)
    assert (entry["strategy"], entry["agent"]) == ("sequential", order[1])  # it made the change


@pytest.mark.parametrize("agreed", [True, False])
def test_a_consensus_goes_on_only_if_all_agree(cub, host, agreed):
    make_project(cub)
    task = add_task(cub, SLOW, "-l", "consensus")
    first, second, _ = cub.json("run", "--dry-run")["tasks"][0]["agents"]
    proposal = [answer({"agree": True, "advice": "Use a set."})]
    scripts = {
        first: proposal,
        "coder": fixing(),
        second: [answer({"agree": agreed, "advice": "Order matters."})],
    }
    serve(host, **scripts)

    [row] = mend(host)["tasks"]

    assert "Use a set." in requests_of(host, second)[0].text
    assert row["outcome"] == ("done" if agreed else "set_aside")
    notes = json.dumps(cub.json("task", "show", task)["notes"])
    assert agreed or ("Use a set." in notes and "Order matters." in notes)
    assert agreed or started(host) == [first, second]


@pytest.mark.parametrize(
    ("file", "head"),
    [
        ("x.md", "name: etiquette\ndescription: Manners"),
        ("x.md", "name: etiquette"),
        ("etiquette.md", "description: Manners"),
    ],
)
def test_a_users_agent_that_cannot_edit_advises_the_coder(cub, host, file, head):
    folder = cub.root / ".claude/agents"
    folder.mkdir(parents=True)
    (folder / file).write_text(f"---\n{head}\n---\nBe polite.\n")
    make_project(cub)
    add_task(cub, "Greet people", "-a", "etiquette")
    serve(host, other=["Use the name."], coder=fixing())

    mend(host)

    assert "Be polite." in host.requests[0].system
    assert set(host.requests[0].tools) == RESEARCH
    assert "Use the name." in requests_of(host, "coder")[0].text


def test_a_projects_own_workflow_names_the_builders_and_checkers(cub, host):
    (cub.root / ".cub/workflows").mkdir()
    flow = "---\nagents: fix-planner, coder, testing, spec-critic, verifier\n---\n"
    (cub.root / ".cub/workflows/bug.md").write_text(flow)
    make_project(cub)
    add_task(cub, "Greet people by name", "--type", "bug")
    serve(host, coder=fixing(), spec_critic=[answer(PASS)])

    mend(host)

    assert started(host) == ["coder", "testing", "spec-critic", "verifier"]


@pytest.mark.parametrize(
    ("add", "last"), [(add_finding, ["refactoring", "formatting"]), (assign_security, ["coder"])]
)
def test_the_last_attempt_goes_to_other_hands(cub, host, add, last):
    make_project(cub, max_attempts=2)
    add(cub, INJECTION)
    wrong = [read_all(), write("README.md", "Safe.\n"), "Done."]
    serve(host, security=wrong, **{last[-1]: fixing()})

    mend(host)

    assert started(host) == ["security", *last, "verifier"]
    assert {e["agent"]: e["verified"] for e in ledger(cub)} == {"security": False, last[-1]: True}


def test_ten_failures_change_which_specialist_is_picked(cub, host):
    folder = cub.root / ".claude/agents"
    folder.mkdir(parents=True)
    for name, confidence in (("favourite", 0.9), ("rival", 0.85)):
        skill = (
            f"{{id: {name}-zig, description: Zig comptime allocators, confidence: {confidence}}}"
        )
        head = f"name: {name}\ndescription: Zig\ntools: Read, Edit, Write\nskills: [{skill}]"
        (folder / f"{name}.md").write_text(f"---\n{head}\n---\nI am the {name}.\n")
    make_project(cub)
    limits = {"verify": None, "max_attempts": 1, "max_failures_in_a_row": 11}
    cub.configure({"run": limits}, "settings.local.json")
    for _ in range(11):
        add_finding(cub, "Zig comptime allocators")
    serve(host)

    summary = mend(host, code=1)

    assert [row["agent"] for row in summary["tasks"]] == ["favourite"] * 10 + ["rival"]
    assert cub.json("agents", "match", "--offline", "Zig comptime allocators")["choice"] == "rival"


def test_a_users_coder_that_cannot_edit_leaves_the_editing_to_ours(cub, host):
    (cub.root / ".claude/agents").mkdir(parents=True)
    (cub.root / ".claude/agents/coder.md").write_text("---\ndescription: Writes code\n---\nMine.\n")
    make_project(cub)
    add_task(cub)
    serve(host, coder=fixing())

    assert mend(host)["tasks"][0]["outcome"] == "done"


def test_a_finding_goes_to_the_agent_that_the_user_assigns(cub):
    report = "a.py:1:1: S602 `subprocess` call with `shell=True` identified"
    [task] = cub.json("audit", "--from", "-", "--create-tasks", stdin=report)["tasks"]["created"]
    assert cub.json("run", "--dry-run")["tasks"][0]["agents"] == ["security"]

    cub.ok("task", "update", task, "--assignee", "architecture")

    assert cub.json("run", "--dry-run")["tasks"][0]["agents"] == ["architecture"]
