import json
import re
import shlex
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cub.base.commands import COMMANDS
from cub.base.paths import user_cache
from cub.catalog.examples import own_examples
from cub.ops.parser import parse
from cub.route.commands.router import CommandRouter
from cub.route.ids import ID, mask_ids
from cub.route.learned import usage
from cub.store.project import Place, Project
from hook_events import typed
from support import ROOT, SHARED, Cub, needs_shared


@pytest.fixture
def route(folder):
    return lambda text: Cub(folder).json("ask", "--dry-run", "--offline", text)


def changes(cub):
    return sorted(path.name for path in (cub.root / ".cub").glob("changes/**/*"))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("what's blocked?", "task blocked"),
        ("whats blokced", "task blocked"),
        ("what should I work on next?", "suggest"),
        ("", "suggest"),
        ("status", "status"),
        ("show cub-a1f.1", "task show cub-a1f.1"),
        ("tm-feature-x-12", "task show tm-feature-x-12"),
        ("what is cub-CAP about?", "task show cub-CAP"),
        ("Is GT-082 done?", "task show gt-082"),
        ("open bugs", "task list --status open --type bug"),
        ("closed P1 tasks labelled api", "task list --status closed --priority 1 --label api"),
        ("what's ready in bd-aonh9", "task ready --epic bd-aonh9"),
        ("open tasks labelled sprint-12", "task list --status open --label sprint-12"),
        ("what's assigned to dev-42", "task list --assignee dev-42"),
        ("show task 12", "task show 12"),
        ("what's the critical path", "task blocked"),
        ("open p0 and p1 bugs", "task list --status open --type bug --priority 0,1"),
        ("unassigned tasks", "task list --unassigned"),
        ("tasks that aren't closed", "task list --not-status closed"),
        ("ready work sorted by priority", "task ready --by priority"),
        ("show cub-1 in full", "task show cub-1 --full"),
        ("cost since 2026-03-01", "ledger stats --since 2026-03-01"),
        ("cub --help", "--help"),
        ("task close -h", "task close --help"),
        ('cub ask "what is blocked"', "task blocked"),
        ("/cub what's blocked?", "task blocked"),
        ("search for login", "task search login"),
        ("why was app-042 closed?", "ledger show app-042"),
        ("how much has it cost", "ledger stats"),
        ("run doctor", "doctor"),
        ("cub task list -s open --json", "task list -s open"),
    ],
)
def test_a_read_is_routed_with_confidence(route, text, line):
    decision = route(text)
    assert (shlex.join(decision["argv"]), decision["confident"]) == (line, True)
    assert not decision["writes"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("close cub-1 and cub-2 because they shipped", "task close cub-1 cub-2 -r 'they shipped'"),
        ("could you close tm-12.3?", "task close tm-12.3"),
        ("close cub-1: not needed", "task close cub-1 -r 'not needed' --cancel"),
        (
            "close cub-1 as cancelled orders show now",
            "task close cub-1 -r 'cancelled orders show now'",
        ),
        ("close cub-1 fixed by cub-2", "task close cub-1 -r 'fixed by cub-2'"),
        ('close cub-1 "all green"', "task close cub-1 -r 'all green'"),
        ("mark cub-1 as done, merged today", "task close cub-1 -r 'merged today'"),
        ("create a task to prune, p2, label ops", "task create --priority 2 --label ops prune"),
        ("change cub-1 from p1 to p3", "task update cub-1 --priority 3"),
        ("I'll take cub-k3x9q2", "task claim cub-k3x9q2"),
        (
            "file a p1 bug: search never ends",
            "task create --type bug --priority 1 'search never ends'",
        ),
        ("create a task: --force is ignored", "task create -- '--force is ignored'"),
        ('add "support arm" to the backlog', "task create 'support arm'"),
        ("run epic cub-a1f with a $3 budget", "run --epic cub-a1f --budget 3"),
        ("cub-1 blocks cub-2", "task dep add cub-2 cub-1"),
        ("set cub-1 to p0", "task update cub-1 --priority 0"),
        ("export -o notes.txt", "export -o notes.txt"),
        ("doctor --fix", "doctor --fix"),
    ],
)
def test_a_write_has_its_arguments(route, text, line):
    decision = route(text)
    assert (shlex.join(decision["argv"]), decision["confident"]) == (line, True)
    assert decision["writes"]


@pytest.mark.parametrize(
    "text",
    [
        *("don't close it yet", "do not close cub-1", "close cub-1, no wait", "close cub-1?"),
        *("close cub-1 once it is reviewed", "close cub-1 but not cub-2", "should I claim cub-1"),
        *("did you close cub-1", "bob closed cub-1", "cub-1 is close to done", "fix cub-1"),
        *("the close button is broken", "closing cub-1 crashes the app", "how do I run an epic?"),
        *("run the tests for cub-1", "ran into trouble with cub-1", "maybe run everything later"),
        *("add a task queue for emails", "create an issue template", "add a card to the page"),
        *("task create fails on long titles", "no need to file a bug for this", "close the task"),
        *("close cub-1, actually no", "close cub-1 - just kidding", "close cub-1: never mind"),
        *("close cub-1, not cub-2", "close cub-1 as soon as CI passes", "can we close cub-1?"),
        *("close cub-1, assuming it works", "close cub-1, on Friday", "create a task for this"),
        *("create a task to add tests, scratch that", "add a card for each product"),
        *(
            "add a reminder for late payers",
            "run 3 tasks",
            "don't stop the run",
            "should I stop the run?",
            "run cub-1 and cub-2",
        ),
        *("claim cub-1 and cub-2", "close cub-1 -- hmm, hang on", "close cub-1, is that safe"),
        *("done tasks in cub-1", "cub-1 should be done", "cub-1 to be done"),
        *("we have a ticket for the login bug", '"create a task for X" does nothing'),
        "open ticket for login, where is it",
    ],
)
def test_a_trap_is_never_a_confident_write(route, text):
    decision = route(text)
    assert not (decision["writes"] and decision["confident"])


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("assign cub-1 to alice", "cub-1 --assignee alice"),
        ('rename cub-1 to "Fix p0 login"', "update cub-1 --title 'Fix p0 login'"),
        ("add a note to cub-1: legal said yes", "note cub-1 'legal said yes'"),
        ("what's alice working on", "task list --status in_progress --assignee alice"),
        ("search closed tasks for open files", "task search --status closed 'open files'"),
        ("create a subtask of cub-1: migrate", "task create --parent cub-1 migrate"),
        ("mark cub-1 as cancelled", "close cub-1 --cancel"),
        (r"task create it's gone and won't read C:\temp", r"""t read C:\temp'"""),
        ("remove the ui label from cub-1", "task update cub-1 --remove-label ui"),
        ("close cub-1 -r it works now --cancel", "close cub-1 -r 'it works now' --cancel"),
        ("mark cub-1 done because it no longer hangs", "close cub-1 -r 'it no longer hangs'"),
        ('create a task "Go to 22" with priority 1', "create --priority 1 'Go to 22'"),
        ("list tasks except bugs", "task list --not-type bug"),
        ("list all but the closed ones", "--not-status closed"),
        ("list lowest priority tasks", "task list --priority 4"),
        ("list the wontfix tasks", "task list --status cancelled"),
        ("dry run the loop", "run --dry-run"),
    ],
)
def test_the_arguments_hold_what_was_asked_for(route, text, ending):
    assert shlex.join(route(text)["argv"]).endswith(ending)


@pytest.mark.parametrize(
    "line",
    [
        "task create ABC-123",
        "task update cub-1 --add-label JIRA-123 --assignee Dev-42",
        "task close cub-1 -r OPS-77",
    ],
)
def test_a_value_that_looks_like_an_id_keeps_its_capitals(route, line):
    assert route(line.replace("cub-1", "CUB-1"))["argv"] == line.split()


def test_exact_grammar_covers_every_command(route):
    for command in COMMANDS:
        decision = route(f"{command} --help")
        assert (decision["argv"], decision["source"]) == ([*command.split(), "--help"], "grammar")


def test_every_example_gives_a_command_line_that_parses(folder):
    commands = CommandRouter(Place(folder))
    examples = [text for each in own_examples("commands").values() for text in each.examples]
    lines = {tuple(commands.decide(text.replace(ID, "cub-1")).argv) for text in examples}
    assert all(parse(line).name for line in lines if line and "--help" not in line)
    assert len(lines) > 500


def test_words_with_hyphens_are_not_ids():
    text = "the follow-up on utf-8 and sha-256 in src/api-2/a.py for 2024-01-05"
    assert mask_ids(text) == (text, [])


@pytest.mark.parametrize("task_id", ["web-auth", "mol-patrol.loop-or-exit", "3d-view-a1", "cub-12"])
@pytest.mark.parametrize("text", ["tell me about {}", "Show {}."])
def test_any_id_that_the_store_has_is_found(cub, task_id, text):
    task = {"id": task_id, "title": "Sign in", "status": "open"}
    (cub.root / "in.jsonl").write_text(json.dumps(task))
    cub.ok("import", "in.jsonl")
    assert cub.json("ask", text.format(task_id))["result"]["id"] == task_id


def test_an_answer_is_the_commands_own(cub):
    cub.create("Waits", "--depends-on", cub.create("First"))
    for view in ([], ["--agent"]):
        assert cub.ok("ask", "what's blocked?", *view) == cub.ok("task", "blocked", *view)
    assert cub.json("ask", "what's", "blocked?")["result"] == cub.json("task", "blocked")


def test_a_guess_is_marked_and_fits_the_budget(cub):
    for number in range(20):
        cub.create(f"{number} " + "a long title " * 20)
    cub.configure({"routing": {"command_threshold": 1}})
    markdown = typed(cub, "cub", "anything I could start")
    assert "cub is not sure" in markdown and not re.search(r"0\.\d\d", markdown)
    assert "# cub task ready" in markdown and len(markdown) < 2000


@pytest.mark.parametrize(
    "text",
    ["close {}", "I'll take {}", "task delete {} -f", "audit the code", "briefs match --batch -"],
)
def test_a_pipe_and_the_hook_only_print_a_proposal(cub, text):
    text, before = text.format(cub.create("Keep me")), changes(cub)
    assert "Nothing was run" in cub.ok("ask", text)
    assert "Nothing was run" in typed(cub, "cub", text)
    assert cub.json("ask", text)["result"] is None
    assert changes(cub) == before


@pytest.mark.parametrize(("reply", "status"), [("y", "closed"), ("n", "open"), ("", "open")])
def test_a_terminal_asks_first(cub, terminal, reply, status):
    task = cub.create("Ship it")
    assert "Run it?" in terminal(cub.spawn, "ask", f"close {task}", typed=reply)
    assert cub.json("task", "show", task)["status"] == status


def test_a_doubted_write_is_not_proposed(cub, terminal):
    task = cub.create("Keep me")
    text = f"close {task}, just kidding"
    assert typed(cub, "cub", text).splitlines() == [
        *("# cub ask", "", "cub is not sure what this asks for. Nothing was changed.", ""),
        *("Likely tasks:", f"- {task}: Keep me (P2 task, open)"),
    ]
    shown = terminal(cub.spawn, "ask", "--offline", text)
    assert "it says 'kidding'" in shown and "cub task close --help" in shown
    assert "Run it?" not in shown
    assert cub.json("ask", text)["argv"][:3] == ["task", "close", task]


def test_a_proposal_keeps_the_title_exact(cub):
    title = "a | b <c> it's $(x)"
    proposed = typed(cub, "cub", f"create a task: {title}").splitlines()[-1]
    assert shlex.split(proposed) == ["cub", "task", "create", "--agent", title]


@pytest.mark.parametrize("text", ["show {}", "close {}", "what's ready in {}", "task show {}"])
def test_a_part_of_an_id_is_refused(cub, text):
    (cub.root / "in.jsonl").write_text('{"id": "cub-a1f23", "title": "One", "status": "open"}')
    cub.ok("import", "in.jsonl")
    result = cub("ask", text.format("cub-a1f"))
    assert (result.code, result.out) == (1, "")
    assert "Did you mean cub-a1f23?" in result.err
    assert "Did you mean cub-a1f23?" in typed(cub, "cub", text.format("cub-a1f"))


def test_outside_a_project_it_routes_and_says_how_to_start(folder):
    assert Cub(folder).json("ask", "--dry-run", "show bd-x9")["argv"] == ["task", "show", "bd-x9"]
    assert "cub init" in Cub(folder)("ask", "what's blocked?").err
    assert "/cub:init" in typed(Cub(folder), "cub", "what's blocked?")
    assert not list(folder.iterdir())


def test_work_leads_to_its_brief_and_a_change_or_a_task(cub):
    markdown = typed(cub, "cub", "the login page 500s on empty passwords")
    assert "request for work" in markdown and "guess" not in markdown
    for part in ("choice is bug-brief", "feature-brief: ", "Expected:", "cub task create"):
        assert part in markdown
    assert "If the user told you to change the code, change it now" in markdown
    assert cub.json("ask", "the login page 500s")["result"]["choice"] == "bug-brief"


@pytest.mark.parametrize("count", [4, 12, 60])
def test_work_names_every_brief_within_the_budget(cub, count):
    (cub.root / ".cub/briefs").mkdir()
    for number in range(count):
        (cub.root / f".cub/briefs/kind{number}-brief.md").write_text("Some words. " * 12)
    markdown = typed(cub, "cub", "the login page 500s on empty passwords")
    assert all(f"kind{number}-brief" in markdown for number in range(count))
    assert "cub task create" in markdown and len(markdown) < 2000


def test_unknown_words_ask_nothing_of_cub(route):
    decision = route("\u72b6\u6001 ???")
    assert (decision["choice"], decision["confident"]) == ("none", False)


def test_frequent_use_gains(cub):
    def share():
        route = cub.json("ask", "--dry-run", "zork all the frobnitz")
        return next(
            r["confidence"] for r in [route, *route["alternatives"]] if r["choice"] == "task.list"
        )

    unlearned = share()
    for _ in range(3):
        usage.record(Project(cub.root), ["task", "list"])
    cub.ok("routes", "compile")
    assert unlearned < share()


@pytest.mark.parametrize("text", ["what's blocked?", "open bugs", "my tasks", "what's next"])
def test_a_plain_question_needs_no_backlog(cub, text):
    router = CommandRouter(Project(cub.root), lambda: pytest.fail("it loaded the backlog"))
    assert router.decide(text).route.confident


@pytest.mark.parametrize("line", [("ask", "task list --matching layoffs"), ("routes", "clear")])
def test_no_question_stays_in_the_cache(cub, line):
    (user_cache() / "questions").mkdir(parents=True, exist_ok=True)
    (user_cache() / "questions" / "0a1b2c3d").write_text("task list --matching layoffs")
    cub.ok(*line)
    assert not (user_cache() / "questions").exists()


def test_a_project_adds_its_own_examples(cub):
    assert cub.json("ask", "--dry-run", "any yaks to shave")["choice"] != "task.blocked"
    (cub.root / ".cub/examples.md").write_text("## task.blocked\n- yaks to shave\n* any yaks\n")
    assert cub.json("ask", "--dry-run", "any yaks to shave")["choice"] == "task.blocked"


def test_a_batch_keeps_its_order_and_leaves_no_trace(cub):
    lines = '{"text": "status"}\n\n{"text": "close cub-1", "label": "x"}\n'
    routes = [json.loads(x) for x in cub.ok("ask", "--batch", "-", stdin=lines).splitlines()]
    assert [route["choice"] for route in routes] == ["status", "task.close"]
    assert list(routes[0]) == [
        *("choice", "confidence", "confident", "source", "reasoning", "alternatives"),
        *("cost_usd", "argv", "writes", "tasks", "duration_ms"),
    ]
    assert not (cub.root / ".cub/local").exists()


@pytest.mark.parametrize("line", ['{"text": " "}', '{"text": 3}', "[]", "status"])
def test_a_bad_batch_line_is_named(cub, line):
    result = cub("ask", "--batch", "-", stdin=f'{{"text": "status"}}\n{line}\n')
    assert (result.code, result.out) == (1, "")
    assert "-:2:" in result.err


PIECES = ["close", "create a task", "task", "list", "cub-1", "-r", "--", "'", ":", "#", "\n", "run"]


@settings(max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=12), max_size=6).map(" ".join))
def test_any_text_gets_a_short_answer_and_changes_nothing(cub, text):
    assert 0 < len(typed(cub, "cub", text)) < 2000
    assert changes(cub) == []


def scores(question, file):
    script = ROOT / "benchmarks" / "routing.py"
    printed = subprocess.check_output([sys.executable, script, question, file], text=True)
    pairs = (line.split(": ") for line in printed.splitlines())
    return {name: float(value.split()[0].rstrip("%")) for name, value in pairs}


@pytest.mark.parametrize(
    "file",
    [
        ROOT / "benchmarks" / "routing_commands.jsonl",
        pytest.param(SHARED / "data" / "routing" / "commands.jsonl", marks=needs_shared),
    ],
)
def test_commands_keep_their_accuracy(file):
    found = scores("commands", file)
    assert found["top-1"] >= 80 and found["top-3"] >= 95
    assert found["right when confident"] >= 92 and found["confident"] >= 35
    assert found["traps that are a confident write"] == 0


@needs_shared
def test_briefs_keep_their_accuracy():
    assert scores("briefs", SHARED / "data" / "routing" / "briefs.jsonl")["top-1"] >= 70


def test_a_person_or_a_label_that_looks_like_an_id_is_not_missed_as_a_task(cub):
    cub.create("Theirs", "-a", "dev-42", "-l", "sprint-12")
    said = cub.ok("ask", "At standup dev-42 said that sprint-12 is going well, so note that down")
    assert "No task" not in said
