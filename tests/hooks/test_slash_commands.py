import pytest

from cub.base import commands as vocabulary
from cub.catalog.frontmatter import read_document
from cub.route.learned import phrases
from cub.store.project import Project
from hook_events import handle, logged, send
from support import ROOT, git

ODD = "zork the frobnitz"


def typed(cub, name, text="", **changes):
    changes |= {"command_name": f"cub:{name}", "command_args": text}
    return handle(cub, "UserPromptExpansion", **changes)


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


@pytest.mark.parametrize(
    ("name", "text"),
    [("tasks", "close ID"), ("tasks", "dep add ID ID"), ("doctor", "--fix"), ("cub", "close ID")],
)
def test_a_write_is_only_proposed(cub, name, text):
    task = cub.create("Fix login")
    (cub.root / ".cub/.gitignore").unlink()  # which `doctor --fix` would put back
    before = sorted((cub.root / ".cub/changes").rglob("*"))
    assert text.split()[0] in typed(cub, name, text.replace("ID", task))
    assert sorted((cub.root / ".cub/changes").rglob("*")) == before
    assert not (cub.root / ".cub/.gitignore").exists()
    assert logged(cub.root) == []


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


@pytest.mark.parametrize("name", ["cub", "tasks", "status", "suggest", "ledger", "doctor"])
def test_a_command_file_approves_reads_only(name):
    for rule in read_document(ROOT / "commands" / f"{name}.md").items("allowed-tools"):
        argv = rule.removeprefix("Bash(cub ").removesuffix(")").replace("*", "x").split()
        assert vocabulary.is_read_only(argv) or argv[0] == "research", rule
        assert rule != "Bash(cub doctor *)"


def test_session_start_names_claims_and_ready_work_in_400_characters(cub):
    tasks = [cub.create(f"# {number} " + "long | title " * 12) for number in range(8)]
    for task in tasks[:3]:
        cub.ok("task", "claim", task)
    context = send("SessionStart", cub.root)
    assert len(context) <= 400
    assert "3 in progress, 5 ready" in context
    assert any(task in context for task in tasks[:3]) and any(t in context for t in tasks[3:])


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
