import re
import shlex

import pytest

from cub.catalog.frontmatter import read_document
from cub.route.learned import phrases
from cub.store.project import Project
from hook_events import handle, logged, send, typed
from support import ROOT, commit, git

ODD = "zork the frobnitz"


def teach(cub, text, *commands, prompt):
    typed(cub, "cub", text, prompt_id=prompt)
    for command in commands:
        send("PostToolUse.Bash", cub.root, prompt_id=prompt, tool_input={"command": command})


def lookup(cub, text):
    phrase = phrases.lookup(Project(cub.root), text)
    return phrase and [phrase.command, *phrase.args]


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("tasks", "", "task ready"),
        ("tasks", "blocked", "task blocked"),
        ("tasks", "show ID", "task show"),
        ("tasks", "ID", "task show"),
        ("tasks", "--status open", "task list"),
        ("tasks", "search it's", "task search"),
        ("tasks", "what's blocked?", "task blocked"),
        ("tasks", "blocked?", "task blocked"),
        ("tasks", "list open bugs", "task list"),
        ("tasks", "show me what is blocked", "task blocked"),
        ("tasks", "-p 1", "task ready"),
        ("tasks", "-p 1 --status=open", "task list"),
        ("ledger", "--since 2026-01-01", "ledger stats"),
        ("ledger", "stats please", "ledger stats"),
        ("ledger", "", "ledger show"),
        ("ledger", "stats", "ledger stats"),
        ("status", "please", "status"),
        ("suggest", "", "suggest"),
        ("doctor", "", "doctor"),
        ("cub", "", "suggest"),
    ],
)
def test_a_read_is_answered_and_counted_once(cub, name, text, command):
    answer = typed(cub, name, text.replace("ID", cub.create("Fix login")))
    assert f"# cub {command}\n" in answer
    assert "Error" not in answer
    assert [line.partition(" -")[0] for line in logged(cub.root)] == [f"cub {command}"]


def test_an_error_is_the_answer(cub):
    assert "Error: No task nope-1." in typed(cub, "tasks", "show nope-1")
    assert len(typed(cub, "tasks", "ready --" + "x" * 5000)) < 2000
    assert logged(cub.root) == []


@pytest.mark.parametrize("name", ["cub", "tasks", "status", "suggest", "ledger", "doctor"])
def test_outside_a_project_it_says_how_to_start(folder, name):
    assert "init" in send(
        "UserPromptExpansion", folder, command_name=f"cub:{name}", command_args=""
    )
    assert list(folder.iterdir()) == []


def test_session_start_is_silent_until_there_is_work_to_name(cub):
    assert send("SessionStart", cub.root) == ""
    task = cub.create("Theirs", "--acceptance", "A criterion")
    assert f"Ready: {task} Theirs" in send("SessionStart", cub.root)
    cub.ok("task", "claim", task, "--assignee", "someone else")
    assert send("SessionStart", cub.root) == ""


def test_session_start_carries_my_task_s_criteria_and_latest_note(cub):
    task = cub.create(
        "Mine", "--acceptance", "It adds", "--acceptance", "It rounds", "--note", "Old"
    )
    cub.ok("task", "update", task, "--status", "in_progress", "--note", "Half done")
    context = send("SessionStart", cub.root)
    for part in (task, "It adds", "It rounds", "Half done", "task close", "task create"):
        assert part in context
    assert "Old" not in context


def test_session_start_keeps_its_budget_and_says_what_it_left_out(cub):
    long = "# long | text\n" * 12
    criteria = [f"--acceptance={number} {long}" for number in range(40)]
    for _ in range(5):
        cub.ok("task", "claim", cub.create(long, *criteria, "--note", "Latest " + long * 9))
    context = send("SessionStart", cub.root)
    assert len(context) < 1000 and context.count("\n#") == 0
    for part in ("Done when: 0", "more criteria", "note: Latest", "(+2 more)", "task create"):
        assert part in context


def test_a_phrase_is_learned_the_second_time_from_the_first_command(cub):
    teach(cub, ODD, "ls", "cub task list -s closed --agent", "cub status", prompt="p1")
    send("PostToolUse.Bash", cub.root, prompt_id="another prompt")
    assert lookup(cub, ODD) is None
    handle(cub, "Stop")
    teach(cub, ODD, "cub ask x; cub task list -s closed", prompt="p2")
    assert lookup(cub, "Zork the  frobnitz?") == ["task list", "-s", "closed"]
    assert cub.json("ask", "--dry-run", "--offline", ODD)["source"] == "learned"
    handle(cub, "Stop")
    assert [p["times"] for p in cub.json("routes", "show")["phrases"]] == [2]
    assert ODD in cub.ok("routes", "show", "--agent")
    assert "local" not in git(cub.root, "status", "--porcelain", "--untracked-files=all")

    assert cub("routes", "clear", "--phrase", "other words").code == 1
    cub.ok("routes", "clear", "--phrase", ODD.upper())
    assert lookup(cub, ODD) is None


def test_a_step_on_the_way_is_not_learned(cub):
    for prompt in ("p1", "p2"):
        teach(cub, ODD, "cub task search frobnitz", "cub task blocked", prompt=prompt)
        teach(cub, "blorp it", "cub briefs show bug-brief", "cub status", prompt=f"w{prompt}")
    assert (lookup(cub, ODD), lookup(cub, "blorp it")) == (["task blocked"], None)


def test_a_phrase_takes_any_id(cub):
    *taught, fresh = [cub.create(title) for title in ("One", "Two", "Three")]
    for task in taught:
        teach(cub, f"zork {task} frobnitz", f"cub task show {task} --agent", prompt=task)
    assert lookup(cub, f"zork {fresh} frobnitz") == ["task show", fresh]
    assert "Three" in typed(cub, "cub", f"zork {fresh} frobnitz")


def test_a_learned_write_never_runs(cub):
    *taught, fresh = [cub.create(title) for title in ("One", "Two", "Three")]
    for task in taught:
        teach(cub, f"zork {task}", f"cub task close {task} -r 'private words'", prompt=task)
        teach(cub, ODD, "cub doctor --fix", prompt=f"fix-{task}")
    assert lookup(cub, f"zork {fresh}") == ["task close"]
    assert lookup(cub, ODD) == ["doctor"]
    typed(cub, "cub", f"zork {fresh}")
    assert cub.json("task", "show", fresh)["status"] == "open"


def test_phrases_can_be_turned_off(cub):
    cub.configure({"learning": {"phrases": False}})
    for prompt in ("p1", "p2"):
        teach(cub, ODD, "cub status", prompt=prompt)
    assert cub.json("routes", "show")["phrases"] == []


def proposal_in(answer):
    assert "Nothing was run" in answer
    return shlex.split(next(line for line in answer.splitlines() if line.startswith("    cub ")))[
        1:
    ]


@pytest.mark.parametrize(
    ("name", "text", "field", "value"),
    [
        ("tasks", "close ID", "status", "closed"),
        ("tasks", "close PART -r 'all green'", "close_reason", "all green"),
        ("tasks", "close ID because it shipped", "close_reason", "it shipped"),
        ("tasks", "create Fix the login page", "title", "Fix the login page"),
        ("tasks", "create Don't | break $HOME -p 1", "title", "Don't | break $HOME"),
        ("tasks", "update ID --title 'A <b>'", "title", "A <b>"),
        ("tasks", "create keeps --verbose on -p 1", "title", "keeps --verbose on"),
        ("cub", "close ID", "status", "closed"),
    ],
)
def test_a_write_is_only_proposed_and_the_proposal_does_it(cub, name, text, field, value):
    task = cub.create("Sign in")
    before = cub.json("task", "list")
    answer = typed(cub, name, text.replace("ID", task).replace("PART", task[-6:]))
    assert (cub.json("task", "list"), logged(cub.root)) == (before, [])
    cub.ok(*proposal_in(answer))
    assert value in [each[field] for each in cub.json("task", "list")]


def test_a_repair_is_only_proposed(cub):
    (cub.root / ".cub/.gitignore").unlink()
    assert proposal_in(typed(cub, "doctor", "--fix")) == ["doctor", "--agent", "--fix"]
    assert not (cub.root / ".cub/.gitignore").exists()


def test_help_is_no_change(cub):
    assert typed(cub, "tasks", "create --help").startswith("Usage: cub task create")


def test_a_line_that_cannot_run_is_not_proposed(cub):
    answer = typed(cub, "tasks", f"close {cub.create('Sign in')} --hard")
    assert "Error: No such option" in answer and "Nothing was run" not in answer


@pytest.mark.parametrize(
    ("name", "text"), [("tasks", "{}"), ("tasks", "show {}"), ("ledger", "{}")]
)
def test_a_part_of_an_id_will_do_after_a_command_s_own_name(cub, name, text):
    task = cub.create("Sign in")
    answer = typed(cub, name, text.format(task[-6:]))
    assert task in answer and "Error" not in answer


@pytest.mark.parametrize("name", ["cub", "tasks", "status", "suggest", "ledger", "doctor"])
def test_what_a_command_file_approves_changes_no_file_in_git(cub, name):
    task = cub.create("Sign in")
    (cub.root / ".cub/.gitattributes").unlink()  # for `doctor --fix` to put back
    commit(cub.root)
    for rule in read_document(ROOT / "commands" / f"{name}.md").items("allowed-tools"):
        words = rule.removeprefix("Bash(cub ").removesuffix(")").removesuffix(" *").split()
        flags = re.findall(r"--[a-z-]+", cub.ok(*words, "--help")) if "*" in rule else []
        for more in [[], [task], *([flag] for flag in flags), *([flag, task] for flag in flags)]:
            cub(*words, *more)
        assert git(cub.root, "status", "--porcelain") == "", rule


@pytest.mark.parametrize(
    ("name", "text"), [("tasks", "show abcxyz"), ("tasks", "zzz9"), ("ledger", "show abcxyz")]
)
def test_a_wrong_id_is_an_error_and_no_guess(cub, name, text):
    assert f"Error: No task {text.split()[-1]}." in typed(cub, name, text)


def test_doctor_answers_when_the_settings_are_broken(cub):
    (cub.root / ".cub/settings.json").write_text("{")
    assert typed(cub, "doctor").startswith("# cub doctor")


@pytest.mark.parametrize(
    ("name", "after"), [("init", "plan"), ("plan", "run"), ("run", "review"), ("review", "run")]
)
def test_each_step_of_the_work_names_the_next(name, after):
    assert f"/cub:{after}" in (ROOT / "commands" / f"{name}.md").read_text()
