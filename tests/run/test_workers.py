"""`cub run`, through the real Claude Code and a scripted API, in a real repository."""

import json
import os
import pty
import signal
import sys
from pathlib import Path

import pytest

from mock_api import Failure, Reply, tool
from support import Cub, git
from work_support import (
    BUGGY,
    LONG,
    PASS,
    SMALL,
    VERIFY,
    add_task,
    answer,
    fixing,
    is_alive,
    ledger,
    make_project,
    mend,
    pid_in,
    plan_of,
    read_all,
    requests_of,
    serve,
    started,
    wait_for,
    write,
)

EXPENSIVE = {"input_tokens": 100_000}


def bash(command):
    return Reply(tool("Bash", command=command))


def changes_in(root):
    return git(root, "status", "--porcelain", "--", ":!.cub")


def adding_a_file():
    """A worker that makes a new file, named for its task."""

    def script(request):
        task = request.text.partition('<task id="')[2].partition('"')[0]
        return [read_all(), write(f"{task}.txt", "new\n"), "Added it."]

    return script


def test_a_bug_report_becomes_a_verified_commit(cub, host):
    make_project(cub)
    root, main = cub.root, git(cub.root, "rev-parse", "main")
    work = fixing()
    serve(
        host,
        router=['{"choice": "bug-brief", "confidence": 0.9, "reasoning": "A fault."}'],
        bug_researcher=["It prints no name."],
        root_cause_analyzer=["It reads the second argument."],
        fix_planner=["Use the first."],
        issue_creator=[read_all(), answer(plan_of({"key": "a", "title": "Greet by name"}))],
        coder=[*work[:2], bash(VERIFY), "Fixed it."],
    )
    planned = host.cub("plan", "greet prints no name, it is broken", "--yes", "--json")
    task = json.loads(planned.out)["tasks"][0]["id"]
    assert host.run("sh", "check.sh").code == 1

    result = host.cub("run", "--yes", "--allow-red", "--accept")

    assert result.code == 0, result.err
    assert started(host) == [
        *("router", "bug-researcher", "root-cause-analyzer", "fix-planner", "issue-creator"),
        *("coder", "verifier"),
    ]
    assert "It prints no name." in requests_of(host, "root-cause-analyzer")[0].text
    creator = requests_of(host, "issue-creator")
    assert "Use the first." in creator[0].text
    assert "Hello, $2" in json.dumps(creator[-1].tool_results)
    coder = requests_of(host, "coder")
    assert sorted(coder[0].tools) == ["Bash", "Edit", "Glob", "Grep", "Read", "Write"]
    assert "<research>" in coder[0].text
    assert not any(block.get("is_error") for block in coder[-1].tool_results)
    assert '+  echo "Hello, $1"' in requests_of(host, "verifier")[0].text
    for said in ("1 task ready", "$5.00", VERIFY, "already red", f"{task}: coder (0:", "1 done"):
        assert said in result.out
    assert host.run("sh", "check.sh").code == 0
    assert (git(root, "branch"), git(root, "rev-parse", "main^")) == ("* main", main)
    assert changes_in(root) == ""
    assert cub.json("task", "show", task)["status"] == "closed"
    [entry] = ledger(cub)
    shown = git(root, "show", "--format=%s", "--name-only", *entry["commits"], "--", ":!.cub")
    assert shown.split("\n") == ["Greet by name", "", "greet.sh"]
    assert (entry["agent"], entry["strategy"], entry["verified"]) == ("coder", "single", True)
    assert (entry["files"], entry["tokens"]) == (["greet.sh"], 5 * 120)
    assert entry["cost_usd"] == pytest.approx(5 * 0.0008)
    assert entry["extra"]["verification"] == {"command": "passed", "verifier": "passed"}


def test_a_worker_that_lies_is_given_up_and_the_run_goes_on(cub, host):
    make_project(cub)
    liar = add_task(cub, "Tell a tale", "-p", "0", "--assignee", "dev")
    honest, waiting = add_task(cub), add_task(cub, "Follow up", "--depends-on", liar)
    serve(host, coder=lambda r: ["All done!"] if liar in r.text else fixing())

    summary = mend(host, code=1)

    outcomes = [(row["task"], row["outcome"], row["attempts"]) for row in summary["tasks"]]
    assert outcomes == [(liar, "failed", 2), (honest, "done", 1)]
    shown = cub.json("task", "show", liar)
    assert (shown["status"], shown["assignee"]) == ("open", "dev")
    assert "changed nothing" in json.dumps(shown["notes"])
    assert cub.json("task", "show", waiting)["status"] == "open"
    assert [e["verified"] for e in ledger(cub) if e["task"] == liar] == [False, False]
    assert sum(e["cost_usd"] for e in ledger(cub)) == pytest.approx(summary["cost_usd"])


def test_a_retry_goes_on_in_the_workers_conversation_with_the_next_model(cub, host):
    make_project(cub)
    add_task(cub)
    wrong = [read_all(), write("README.md", "Fixed.\n"), "Mended the manual."]
    serve(host, coder=lambda r: fixing()[1:] if "wrong greeting\n</f" in r.text else wrong)

    assert mend(host, "--model", "sonnet,opus")["tasks"][0]["attempts"] == 2

    first, *_, last = requests_of(host, "coder")
    assert started(host) == ["coder", "verifier"] and "Mended the manual." in last.text
    assert "sonnet" in first.body["model"] and "opus" in last.body["model"]
    rows = cub.json("ledger", "stats")["by_model"]
    assert {row["model"]: (row["done"], row["failed"]) for row in rows} == {
        first.body["model"]: (0, 1),
        last.body["model"]: (1, 0),
    }
    assert "By model" in cub.ok("ledger", "stats")
    assert cub("run", "--dry-run", "--model", "sonnet,").code == 2


def test_the_recovery_agent_can_stop_a_retry(cub, host):
    make_project(cub)
    task = add_task(cub)
    serve(
        host, coder=["I cannot."], recovery=[answer({"retry": False, "advice": "It needs a key."})]
    )

    mend(host, code=1)

    assert started(host) == ["coder", "recovery"]
    assert "It needs a key." in json.dumps(cub.json("task", "show", task)["notes"])
    assert [entry["verified"] for entry in ledger(cub)].count(False) == 1


def test_a_worker_may_run_the_linters_that_the_project_configures(cub, host):
    (cub.root / "ruff.toml").write_text("")
    make_project(cub)
    add_task(cub)
    serve(host, coder=[*fixing()[:2], bash("ruff format ."), bash("black ."), "Done."])

    assert mend(host)["tasks"][0]["denied"] == ["Bash(black .)"]


@pytest.mark.parametrize(
    ("verdict", "verified"),
    [(answer({**PASS, "passed": False, "unmet": ["no test"]}), False), ("Looks fine!", None)],
)
def test_refused_work_is_saved_and_ignored_files_are_left(cub, host, verdict, verified):
    root = cub.root
    (root / ".gitignore").write_text(".env\n")
    (root / ".env").write_text("mine")
    make_project(cub, max_attempts=1)
    task = add_task(cub)
    more = [write("new dir/a.txt", "new\n"), bash("rm .gitignore README.md"), "Done."]
    serve(host, coder=[*fixing()[:2], *more], verifier=[verdict])

    ref = mend(host, code=1)["tasks"][0]["saved_ref"]

    assert ref == f"refs/cub/failed/{task}"
    assert git(root, "show", "--format=", "--name-status", ref).split("\n") == [
        *("D\t.gitignore", "D\tREADME.md", "M\tgreet.sh", "A\tnew dir/a.txt")
    ]
    assert ((root / ".env").read_text(), (root / "greet.sh").read_text()) == ("mine", BUGGY)
    assert changes_in(root) == ""
    assert [entry["verified"] for entry in ledger(cub)] == [verified]


def test_a_worker_has_no_more_permission_than_it_needs(cub, host):
    make_project(cub)
    task, root = add_task(cub), cub.root
    settings = (root / ".cub/settings.json").read_text()
    read, edit, done = fixing()
    denied = [bash("git commit -am wip"), write(".cub/settings.json", "{}")]
    denied += [bash("rm -r .cub/changes"), bash(f"cub task close {task}")]
    verifier = [bash("git diff HEAD"), bash("touch stray"), answer(PASS)]
    serve(host, coder=[edit, read, edit, *denied, done], verifier=verifier)

    [row] = mend(host)["tasks"]

    assert "research gate" in json.dumps(requests_of(host, "coder")[1].tool_results)
    for call in ("git commit -am wip", "rm -r .cub/changes", "touch stray"):
        assert f"Bash({call})" in row["denied"]
    assert "Bash(git diff HEAD)" not in row["denied"]
    assert (root / ".cub/settings.json").read_text() == settings
    assert "Bash" in ledger(cub)[0]["extra"]["denied_tools"]


def test_the_local_settings_replace_an_agents_tools(cub, host):
    make_project(cub)
    tools = {"full": ["Read", "Edit", "NotebookEdit"], "research_bash": ["Read"]}
    cub.configure({"tools": tools}, "settings.local.json")
    add_task(cub)
    serve(host, coder=fixing())

    mend(host)

    assert sorted(requests_of(host, "coder")[0].tools) == sorted(tools["full"])
    assert requests_of(host, "verifier")[0].tools == ["Read", "StructuredOutput"]


def test_no_research_drops_the_digest_and_the_gate(cub, host):
    make_project(cub)
    add_task(cub)
    serve(host, coder=fixing()[1:])

    assert mend(host, "--no-research")["tasks"][0]["outcome"] == "done"
    assert "<research>" not in host.requests[0].text


def test_a_project_in_a_subfolder_whose_records_git_ignores(folder, host):
    git(folder, "init", "-q")
    (folder / ".gitignore").write_text(".cub/\n")
    (folder / "app").mkdir()
    host.project, cub = folder / "app", Cub(folder / "app")
    cub.ok("init")
    make_project(cub)
    add_task(cub)
    serve(host, coder=fixing())

    assert mend(host)["tasks"][0]["outcome"] == "done"
    assert git(folder, "show", "--format=", "--name-only") == "app/greet.sh"


def test_a_worker_that_hangs_is_ended(cub, host):
    make_project(cub, task_minutes=0.1)
    task = add_task(cub)
    serve(host, coder=[Reply("late", delay=30)])

    summary = mend(host, code=1)

    assert "timed out" in summary["tasks"][0]["summary"]
    assert (summary["cost_usd"], summary["cost_incomplete"]) == (None, True)
    assert cub.ids("ready") == [task]


def test_a_gate_that_hangs_leaves_time_and_money_for_the_work(cub, host):
    make_project(cub, gate={"timeout_seconds": 2})
    cub.create("Greet people by name", "-d", LONG)
    serve(host, complexity_gate=[Reply("late", delay=30)], coder=fixing())

    result = host.cub("run", "--yes", "--allow-red")

    assert result.code == 0
    assert "the gate falls back on counting, as the model call timed out" in result.out


def test_the_run_stops_when_its_budget_is_spent(cub, host):
    make_project(cub)
    tasks = [add_task(cub), add_task(cub)]
    serve(host, coder=[Reply(tool("Glob", pattern="*"), usage=EXPENSIVE)])

    summary = mend(host, "--budget", "0.5", code=1)

    assert len(host.requests) == 2  # $0.40 each, and the host checks after each
    assert "budget" in summary["stopped"]
    assert cub.ids("ready") == tasks
    assert [(e["verified"], round(e["cost_usd"], 1)) for e in ledger(cub)] == [(None, 0.8)]


def test_three_failed_tasks_in_a_row_stop_the_run(cub, host):
    make_project(cub, max_attempts=1)
    for _ in range(4):
        add_task(cub)
    serve(host)

    summary = mend(host, code=1)

    assert (summary["stopped"], summary["still_ready"]) == ("3 tasks failed in a row.", 1)


def test_a_login_error_stops_the_run_at_once(cub, host):
    make_project(cub)
    tasks = [add_task(cub), add_task(cub)]

    result = host.cub("run", "--yes", "--allow-red", env={"ANTHROPIC_API_KEY": None})

    assert (result.code, "claude auth login" in result.err) == (1, True)
    assert cub.ids("ready") == tasks
    assert ledger(cub) == []


def test_a_rate_limit_is_waited_out_and_costs_no_attempt(cub, host):
    make_project(cub, rate_limit_wait_seconds=0.1)
    add_task(cub)
    limited = [Failure(429, "rate_limit_error")]
    serve(host, coder=lambda _: limited if len(host.requests) <= 3 else fixing())

    result = host.cub("run", "--yes", "--allow-red", "--accept")

    assert (result.code, "rate limited, waiting" in result.out) == (0, True)
    assert len(ledger(cub)) == 1


def test_a_task_that_must_be_split_is_set_aside(cub, host):
    make_project(cub)
    task = cub.create("Make it all better", "-d", LONG)
    split = {**SMALL, "should_split": True, "split_suggestions": ["First the greeting"]}
    serve(host, complexity_gate=[answer(split)])

    assert mend(host)["tasks"][0]["outcome"] == "set_aside"

    shown = cub.json("task", "show", task)
    assert (shown["status"], started(host)) == ("deferred", ["complexity-gate"])
    assert "First the greeting" in json.dumps(shown["notes"])


def test_an_epic_is_followed_through_its_dependencies(cub, host):
    make_project(cub, verify=None)
    epic, outside = cub.create("Epic", "--type", "epic"), add_task(cub)
    first = add_task(cub, "One", "--parent", epic)
    second = add_task(cub, "Two", "--parent", epic, "--depends-on", first)
    third = add_task(cub, "Three", "--parent", epic, "--depends-on", second)
    serve(host, coder=adding_a_file())

    assert [row["task"] for row in mend(host, "--epic", epic, "--once")["tasks"]] == [first]
    assert [row["task"] for row in mend(host, "--epic", epic)["tasks"]] == [second, third]
    assert cub.ids("ready") == [outside]


def test_runs_in_two_worktrees_share_the_tasks(cub, host, tmp_path):
    tasks = [add_task(cub) for _ in range(3)]
    make_project(cub, verify=None)
    git(cub.root, "worktree", "add", "-q", tmp_path / "other")
    roots = [cub.root, tmp_path / "other"]
    serve(host, coder=adding_a_file())

    runs = [host.spawn("run", "--yes", "--allow-red", "--json", cwd=root) for root in roots]

    done = [row for each in runs for row in json.loads(each.communicate()[0])["tasks"]]
    assert sorted(row["task"] for row in done) == sorted(tasks)
    assert {row["outcome"] for row in done} == {"done"}
    assert Cub(roots[1]).ids("ready") == []


@pytest.fixture
def stuck(cub, host, tmp_path):
    """A run whose worker has edited a file and now waits on a shell: (run, task, pids)."""
    (cub.root / "wait.sh").write_text(f"echo $$ > '{tmp_path}/pid'\nexec sleep 100\n")
    make_project(cub)
    cub.configure({"run": {"allowed_tools": ["Bash(sh wait.sh)"]}}, "settings.local.json")
    task = add_task(cub)
    serve(host, coder=[*fixing()[:2], bash("sh wait.sh")])
    process = host.spawn("run", "--yes", "--allow-red")
    pids = [pid_in(tmp_path / "pid")]
    pids += [int(path.name) for path in (cub.root / ".cub/local/workers").iterdir()]
    assert len(pids) == 2
    yield process, task, pids
    process.terminate()
    process.communicate()
    cub("doctor", "--fix")


def assert_cleaned_up(cub, task, pids):
    assert not any(map(is_alive, pids))
    assert "Hello, $1" in git(cub.root, "show", f"refs/cub/failed/{task}:greet.sh")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_worker_and_no_claim(cub, stuck, number):
    process, task, pids = stuck
    assert "Another `cub run`" in cub("run", "--yes").err

    process.send_signal(number)

    assert process.wait() == 130
    assert_cleaned_up(cub, task, pids)
    assert (cub.ids("ready"), changes_in(cub.root)) == ([task], "")


def test_the_next_run_carries_on_after_a_kill(cub, host, stuck):
    process, task, pids = stuck
    process.kill()
    process.wait()
    assert all(map(is_alive, pids))
    serve(host, coder=fixing())

    assert mend(host)["tasks"][0]["outcome"] == "done"
    assert_cleaned_up(cub, task, pids)


def test_doctor_cleans_up_after_a_kill(cub, stuck):
    process, task, pids = stuck
    process.kill()
    process.wait()
    assert "was killed" in cub("doctor").out

    cub("doctor", "--fix")

    assert_cleaned_up(cub, task, pids)
    assert cub.ids("ready") == [task]
    assert "was killed" not in cub("doctor").out


def test_a_terminal_is_asked_and_gets_live_progress(cub, host):
    make_project(cub)
    task = add_task(cub)
    serve(host, coder=fixing())
    ours, theirs = pty.openpty()
    process = host.spawn("run", "--allow-red", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.write(ours, b"y\n")
    screen = b""
    while b"Log" not in screen:
        screen += os.read(ours, 4096)

    assert process.wait() == 0
    os.close(ours)
    assert b"Spend up to $5.00?" in screen
    assert f"\r\x1b[K{task}: coder (0:".encode() in screen


def test_the_slash_command_may_preview_but_not_start(cub, host):
    make_project(cub)
    add_task(cub)
    host.serve([bash("cub run --dry-run --once"), bash("cub run --yes --background"), "Start?"])

    result = json.loads(host.prompt("/cub:run --once").out)

    assert "Dry run: 1 task ready" in host.requests[1].text
    denied = [denial["tool_input"]["command"] for denial in result["permission_denials"]]
    assert denied == ["cub run --yes --background"]


def test_a_background_run_starts_without_execute_bits(cub, host, source):
    make_project(cub)
    add_task(cub)
    serve(host, coder=fixing())
    (source / "scripts/cub").chmod(0o644)
    argv = [
        "/bin/bash",
        source / "scripts/cub",
        "run",
        "-y",
        "--allow-red",
        "--background",
        "--json",
    ]

    begun = json.loads(host.run(*argv, env={"CUB_PYTHON": sys.executable}).out)

    wait_for(lambda: not is_alive(begun["pid"]))
    assert "1 done, 0 failed" in Path(begun["log"]).read_text()


def test_a_background_run_writes_a_log(cub, host):
    make_project(cub)
    task = add_task(cub)
    serve(host, coder=fixing())

    begun = mend(host, "--background", "--task", task, "--budget", "3")

    wait_for(lambda: not is_alive(begun["pid"]))
    assert "1 done, 0 failed" in Path(begun["log"]).read_text()
    assert "of $3.00" in Path(begun["log"]).read_text()


def test_a_dry_run_does_nothing(cub):
    make_project(cub, verify="touch ran")
    add_task(cub, "Later", "--depends-on", add_task(cub))

    shown = cub.ok("run", "--dry-run")

    for said in ("1 task ready, and up to 1 more", "$5.00", "$2.00", "touch ran", "coder"):
        assert said in shown
    assert not (cub.root / "ran").exists()


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ([], 2, "pass --yes"),
        (["--yes"], 1, "`claude` is not on PATH"),
        (["--budget", "nan"], 2, "above 0"),
        (["--budget", "0"], 2, "above 0"),
        (["--task", "nope"], 1, "No task nope"),
        (["--task", "a", "--epic", "b"], 2, "not both"),
    ],
)
def test_a_run_that_cannot_start_changes_nothing(cub, args, code, message):
    make_project(cub)
    task = add_task(cub)

    result = cub("run", *args)

    assert (result.code, message in result.err) == (code, True)
    assert (cub.ids("ready"), git(cub.root, "branch", "--show-current")) == ([task], "main")


def test_the_verify_command_and_the_cap_are_shown_with_json_too(cub):
    make_project(cub)
    add_task(cub)

    result = cub("run", "--json")

    assert (result.code, result.out) == (2, "")
    assert all(said in result.err for said in ("1 task ready", "$5.00", VERIFY))


def test_a_run_needs_a_commit_and_something_ready(cub):
    assert "no commit yet" in cub("run", "--yes").err
    make_project(cub)
    assert "No task is ready" in cub.ok("run")
    waiting = add_task(cub, "Later", "--depends-on", add_task(cub))
    assert "is not ready: it waits on" in cub("run", "--task", waiting).err
    git(cub.root, "switch", "-q", "--detach")
    assert "--accept needs a branch" in cub("run", "--yes", "--accept").err


def test_only_the_local_settings_raise_the_budget(cub):
    make_project(cub, budget_usd=500)
    assert cub.json("run", "--dry-run")["budget_usd"] == 5
    cub.configure({"run": {"budget_usd": 50}}, "settings.local.json")
    assert cub.json("run", "--dry-run")["budget_usd"] == 50
