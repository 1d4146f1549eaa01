"""Several slots, limits, money, stopping and resuming, through the real Claude Code."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from datetime import datetime
from pathlib import Path

import pytest

from cub.run import journal
from cub.store.project import Project
from mock_api import Failure, Reply, tool
from support import ROOT, commit, git
from work_support import (
    LONG,
    PASS,
    SMALL,
    add_task,
    answer,
    is_alive,
    ledger,
    pid_in,
    plan_of,
    requests_of,
    run,
    serve,
    started,
    wait_for,
)

CHECK = "[ ! -e red ] && ! { [ -e left ] && [ -e right ]; }\n"
JOBS = ("--jobs", "2", "--no-research")
SUBSCRIPTION = {"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}


def make_green(cub, **settings):
    (cub.root / "check.sh").write_text(CHECK)
    (cub.root / "list.txt").write_text("start\n")
    cub.configure({"run": {"verify": "sh check.sh"}})
    cub.configure({"run": settings}, "settings.local.json")
    cub.ok("task", "list")
    commit(cub.root, "Start")


def task_of(request):
    return re.search('<task id="(.*?)"', request.text)[1]


def put(name, text="new\n", **options):
    return Reply(tool("Write", file_path=name, content=text), **options)


def bash(command):
    return Reply(tool("Bash", command=command))


def own_file(request):
    return [put(f"{task_of(request)}.txt"), "Added it."]


def together(count, script):
    """No worker gets its first reply until all have asked, so all start from one commit."""
    barrier, seen = threading.Barrier(count, timeout=60), set()

    def waiting(request):
        if task_of(request) not in seen:
            seen.add(task_of(request))
            barrier.wait()
        return script(request)

    return waiting


def outcomes(summary):
    return [(row["outcome"], row["attempts"]) for row in summary["tasks"]]


def merge(cub, summary):
    git(cub.root, "merge", "-q", "--no-edit", summary["branch"])


def test_tasks_land_on_a_branch_and_a_dirty_checkout_is_untouched(cub, host, tmp_path):
    root = cub.root
    (root / ".gitignore").write_text(".env\nbuilt\n")
    (root / ".worktreeinclude").write_text(".env\n")
    (root / ".env").write_text("KEY=1\n")
    make_green(cub, setup=f'cat .env > built; touch stray; echo $CUB_SLOT >> "{tmp_path}/slots"')
    first, second = add_task(cub, "One"), add_task(cub, "Two")
    third = add_task(cub, "Three", "--depends-on", first)
    (root / "list.txt").write_text("mine\n")
    before, both = git(root, "status", "--porcelain", "-uall"), together(2, own_file)
    looks = [bash(f"cat {first}.txt built"), put("third.txt"), "Done."]
    serve(host, coder=lambda r: looks if task_of(r) == third else both(r))

    summary = run(host, *JOBS)

    assert outcomes(summary) == [("done", 1)] * 3
    assert git(root, "status", "--porcelain", "-uall") == before
    assert git(root, "branch", "--show-current") == "main"
    assert len(git(root, "worktree", "list").splitlines()) == 1
    assert set((tmp_path / "slots").read_text().split()) == {"1", "2"}
    assert "new\nKEY=1" in requests_of(host, "coder")[-1].text
    assert cub.ids("ready") == []
    assert summary["branch"] in cub.ok("task", "show", first)
    assert "No task is ready" in host.cub("run", "--yes", *JOBS).out
    assert f"finished, 3 done on {summary['branch']}" in cub.ok("status")
    merge(cub, summary)
    assert {task["status"] for task in cub.json("task", "list")} == {"closed"}
    assert git(root, "diff", "--name-only", "ORIG_HEAD", "HEAD", "--", ":!.cub").split() == sorted(
        [f"{first}.txt", f"{second}.txt", "third.txt"]
    )
    assert ((root / "list.txt").read_text(), "Run" in cub.ok("status")) == ("mine\n", False)


def test_a_worker_cannot_edit_the_checkout_even_where_the_user_allows_all_edits(cub, host):
    make_green(cub, allowed_tools=["Edit", "Write"])
    add_task(cub)
    serve(host, coder=[put(str(cub.root / "list.txt")), put("inside.txt"), "Done."])

    [row] = run(host, *JOBS)["tasks"]

    assert ((cub.root / "list.txt").read_text(), len(row["denied"])) == ("start\n", 1)


def test_the_gate_works_in_a_slot_and_its_denial_is_no_missing_permission(cub, host):
    make_green(cub)
    (cub.root / "greet.sh").write_text("greet() { :; }\n")
    commit(cub.root)
    add_task(cub)

    def worker(request):
        names = re.search(r"First read (.*)\.\n", request.text)[1].split(", ")
        reads = Reply(*(tool("Read", file_path=name) for name in names))
        return [put("new.txt"), reads, put("new.txt"), "Done."]

    serve(host, coder=worker)

    [row] = run(host, "--jobs")["tasks"]

    assert "research gate" in json.dumps(requests_of(host, "coder")[1].tool_results)
    assert (row["outcome"], row["denied"]) == ("done", [])


def limit(until, status="rejected", used=1.0):
    parts = {"status": status, "reset": until, "representative-claim": "five_hour"}
    parts |= {"5h-utilization": used, "5h-reset": until}
    return {f"anthropic-ratelimit-unified-{key}": str(value) for key, value in parts.items()}


def test_a_usage_limit_is_waited_out_and_the_conversation_goes_on(cub, host):
    make_green(cub, task_minutes=0.1)  # less than the wait
    add_task(cub)
    reset = []

    def worker(request):
        if request.turn == 1 and not reset:
            reset.append(int(time.time()) + 6)
            return [Failure(429, "rate_limit_error", headers=limit(reset[0]))]
        return own_file(request)

    serve(host, coder=worker)
    process = host.spawn("run", "--yes", "--json", *JOBS, env=SUBSCRIPTION)
    wait_for(lambda: cub.json("run", "status").get("state") == "waiting")
    assert "Run: waiting until" in cub.ok("suggest")
    assert "subscription's limit" in cub.ok("run", "status", "--agent")

    summary = json.loads(process.communicate()[0])

    *_, last = requests_of(host, "coder")
    assert (outcomes(summary), started(host)) == ([("done", 1)], ["coder", "verifier"])
    assert last.at >= reset[0] and last.tool_results
    assert summary["cost_usd"] == pytest.approx(3 * 0.0004)  # a subscription starts on Sonnet


@pytest.mark.parametrize("agreed", [False, True])
def test_paid_extra_usage_is_entered_only_if_the_user_has_said_so(cub, host, agreed):
    make_green(cub, extra_usage=agreed)
    add_task(cub)
    reset = int(time.time()) + 9000
    paid = limit(reset) | {"anthropic-ratelimit-unified-overage-status": "allowed"}
    slow = Reply("Done.", headers=paid, delay=0 if agreed else 30)
    serve(host, coder=[put("new.txt", headers=paid), slow])

    summary = json.loads(host.cub("run", "-y", "--json", *JOBS, "--until=1h", env=SUBSCRIPTION).out)

    assert outcomes(summary) == [("done" if agreed else "paused", 1)]
    assert agreed or ("run.extra_usage" in summary["stopped"] and started(host) == ["coder"])


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        (Failure(400, "invalid_request_error", "Your credit balance is too low"), "too low"),
        (Failure(400, "invalid_request_error", "You have reached your API usage limits"), "limits"),
        (
            Failure(400, "invalid_request_error", "The provided model identifier is invalid"),
            "model",
        ),
        (Failure(500, headers={"x-should-retry": "false"}), "the API gave an error"),
        (Failure(429, "rate_limit_error", headers=limit(int(time.time()) + 9000)), "limit is"),
    ],
)
def test_what_is_not_the_tasks_fault_pauses_it_and_resume_goes_on(cub, host, failure, said):
    make_green(cub, rate_limit_wait_seconds=0.1, rate_limit_retries=1, max_attempts=1)
    task, _ = add_task(cub, "One"), add_task(cub, "Two")
    serve(host, coder=lambda r: [own_file(r)[0], failure])

    args = ("run", "--yes", "--json", "--jobs=1", "--no-research", "--until", "1h")
    stopped = json.loads(host.cub(*args, env=SUBSCRIPTION).out)

    assert (said in stopped["stopped"], stopped["still_ready"]) == (True, 1)
    assert [(row["outcome"], row["saved_ref"]) for row in stopped["tasks"]] == [
        ("paused", f"refs/cub/failed/{task}")
    ]
    serve(host, coder=lambda r: ["Done."] if task_of(r) == task else own_file(r))
    resumed = json.loads(host.cub("run", "resume", "--yes", "--json").out)
    assert (outcomes(resumed), resumed["branch"]) == ([("done", 1)] * 2, stopped["branch"])
    assert host.requests[0].tool_results
    merge(cub, resumed)
    assert False not in [entry["verified"] for entry in ledger(cub)]
    assert sum(e["cost_usd"] for e in ledger(cub)) == pytest.approx(resumed["cost_usd"])


def test_a_task_that_was_set_aside_is_not_taken_again_and_can_be_split_before_the_merge(cub, host):
    make_green(cub)
    task = cub.create("Make it all better", "-d", LONG)
    split = {**SMALL, "should_split": True, "split_suggestions": ["First the greeting"]}
    serve(host, complexity_gate=[answer(split)])
    summary = run(host, *JOBS)

    again = host.cub("run", "--yes", *JOBS).out

    assert "No task is ready" in again and f"{task}, by the run {summary['run']}" in again
    assert started(host) == ["complexity-gate"]
    plan = json.dumps(plan_of({"key": "part"}))
    [part] = cub.json("plan", "--from", "-", "--epic", task, "--yes", stdin=plan)["tasks"]
    merge(cub, summary)
    assert cub.ids("ready") == [part["id"]]


def test_a_task_that_was_set_aside_is_offered_again_as_the_preview_advises(cub, host):
    make_green(cub)
    task = add_task(cub, "Large", *(f"--acceptance=Part {n}" for n in range(20)))
    assert outcomes(run(host, *JOBS)) == [("set_aside", 0)]

    cub.ok(*re.search(r"`cub (task update .*)`", cub.ok("run", "--dry-run"))[1].split())

    assert [row["id"] for row in cub.json("run", "--dry-run")["tasks"]] == [task]


def test_a_task_that_was_set_aside_can_be_reopened_before_the_merge_as_its_note_advises(cub, host):
    make_green(cub)
    task = add_task(cub, "Large", *(f"--acceptance=Part {n}" for n in range(20)))
    summary = run(host, *JOBS)
    assert cub.ids("ready") == []
    assert "was set aside by the run" in cub("task", "claim", task).err

    cub.ok("task", "reopen", task)

    assert [row["id"] for row in cub.json("run", "--dry-run")["tasks"]] == [task]
    assert "nothing to reopen" in cub("task", "reopen", task).err
    merge(cub, summary)
    assert cub.ids("ready") == [task]


@pytest.fixture
def stuck(cub, host, tmp_path):
    """A run whose worker has written a file and waits on a shell: (run, task, the shell's pid)."""
    (cub.root / "wait.sh").write_text(f"echo $$ > '{tmp_path}/pid'\nexec sleep 100\n")
    make_green(cub, allowed_tools=["Bash(sh wait.sh)"])
    task = add_task(cub)
    serve(host, coder=[put("new.txt"), bash("sh wait.sh"), "Done."])
    process = host.spawn("run", "--yes", "--json", *JOBS)
    yield process, task, pid_in(tmp_path / "pid")
    process.terminate()
    process.communicate()
    host.cub("doctor", "--fix")


def test_a_run_is_watched_stopped_and_resumed(cub, host, stuck):
    process, task, shell = stuck
    wait_for(lambda: cub.json("run", "status")["slots"][0]["tool"] == "Bash(sh wait.sh)")
    assert f"| 1 | {task} | Greet people by name | coder |" in cub.ok("run", "status", "--agent")
    assert "running, 0 done" in cub.ok("suggest")
    assert {"Start", "Continue"}.isdisjoint(s["action"] for s in cub.json("suggest")["suggestions"])
    host.serve(["ok"])
    host.prompt("hello")
    assert "Run: running" in host.requests[0].text and task not in host.requests[0].text

    stopped = cub.json("run", "stop")

    assert (process.wait(), is_alive(shell), cub.ids("ready")) == (130, False, [task])
    assert (stopped["state"], stopped["cost_usd"]) == ("stopped", pytest.approx(0.0016))
    assert cub("run", "resume").code == 2
    assert "`cub run resume` goes on from there" in cub.ok("run", "--dry-run")
    serve(host, coder=["Done."])
    begun = json.loads(host.cub("run", "resume", "--yes", "--background", "--json").out)
    wait_for(lambda: not is_alive(begun["pid"]))
    assert cub.json("run", "status", begun["run"][-4:])["state"] == "finished"
    assert git(cub.root, "show", f"{begun['branch']}:new.txt") == "new"


def test_a_run_whose_branch_was_deleted_is_not_resumed(cub, host, stuck):
    git(cub.root, "branch", "-D", cub.json("run", "stop")["branch"])

    assert "is gone" in cub("run", "resume", "--yes").err
    assert "resume" not in cub.ok("run", "status") + cub.ok("run", "--dry-run")
    assert (cub.ids("ready"), cub.json("run", "status")["state"]) == ([stuck[1]], "stopped")


def test_a_run_that_stops_at_its_checks_is_mentioned_and_hides_no_saved_work(cub, host, stuck):
    stopped = cub.json("run", "stop")
    serve(host, coder=["Done."])

    assert host.cub("run", "--yes", *JOBS, "--verify", "false").code == 1

    assert "stopped before its first task" in cub.ok("status")
    assert "`cub run resume` goes on from there" in cub.ok("run", "--dry-run")
    summary = json.loads(host.cub("run", "resume", "--yes", "--json").out)
    assert (summary["run"], outcomes(summary)) == (stopped["run"], [("done", 1)])


def test_an_earlier_run_says_how_to_resume_that_one(cub, host, stuck):
    name, other = cub.json("run", "stop")["run"], add_task(cub, "Another")
    serve(host, coder=own_file)
    run(host, *JOBS, "--task", other)

    assert f"To go on: `cub run resume {name}`" in cub.ok("run", "status", name)


@pytest.mark.parametrize("victim", ["coordinator", "worker"])
def test_a_kill_loses_nothing_and_leaves_no_process(cub, host, stuck, victim):
    process, _, shell = stuck
    serve(host, coder=["Done."])
    if victim == "worker":
        [record] = journal.roster(Project(cub.root)).iterdir()
        os.kill(int(record.name), signal.SIGKILL)
    else:
        process.kill()
    process.wait()
    assert cub.json("run", "status")["state"] == ("finished" if victim == "worker" else "killed")

    summary = json.loads(host.cub("run", "resume", "--yes", "--json").out)

    assert outcomes(summary) == [("done", 1)]
    assert git(cub.root, "show", f"{summary['branch']}:new.txt") == "new"
    assert not is_alive(shell) or not os.path.exists("/proc/self")


def test_workers_share_one_budget_and_resume_raises_it(cub, host):
    make_green(cub)
    for number in range(4):
        add_task(cub, f"Part {number}")
    serve(host, coder=[Reply(tool("Glob", pattern="*"), usage={"input_tokens": 25_000})])

    summary = run(host, "--jobs", "3", "--no-research", "--budget", "1", code=1)

    assert 0.85 <= summary["cost_usd"] <= 1 + 3 * 0.1004
    assert summary["cost_usd"] == pytest.approx(len(host.requests) * 0.1004)
    assert [outcome for outcome, _ in outcomes(summary)] == ["paused"] * 3
    asked = len(host.requests)
    assert (host.cub("run", "resume", "--yes").code, len(host.requests)) == (1, asked)
    serve(host, coder=lambda r: ["Done."] if "created" in r.text else own_file(r)[:1])
    resumed = json.loads(host.cub("run", "resume", "--yes", "--json", "--budget", "2").out)
    assert outcomes(resumed) == [("done", 1)] * 4


def test_money_is_kept_for_a_verdict_and_one_that_crosses_the_cap_counts(cub, host):
    make_green(cub, task_budget_usd=1)
    add_task(cub)
    dear = {"input_tokens": 110_000}  # $0.44
    verdict = Reply(tool("StructuredOutput", **PASS), usage=dear)
    serve(host, coder=[put("new.txt", usage=dear)], verifier=[verdict])

    assert outcomes(run(host, *JOBS)) == [("done", 1)]
    assert len(host.requests) == 3


def test_a_verifier_that_reads_its_turns_away_is_asked_for_its_answer(cub, host):
    make_green(cub, turns={"verify": 2})
    add_task(cub)
    reading = [Reply(tool("Glob", pattern="*"))]
    serve(
        host,
        coder=own_file,
        verifier=lambda r: [answer(PASS)] if "Your turns are used up" in r.text else reading,
    )

    assert outcomes(run(host, *JOBS)) == [("done", 1)]
    assert len(requests_of(host, "verifier")[-1].tool_results) == 2


def test_a_verifier_that_breaks_the_schema_is_corrected(cub, host):
    make_green(cub)
    add_task(cub)
    wrong = ['{"passed": "sure"}']
    serve(host, coder=own_file, verifier=lambda r: [answer(PASS)] if "refused" in r.text else wrong)

    assert outcomes(run(host, *JOBS)) == [("done", 1)]


def test_a_stalled_worker_is_resumed(cub, host):
    make_green(cub, stall_minutes=0.1)
    add_task(cub)
    hangs = [put("new.txt"), Reply("late", delay=40)]
    serve(host, coder=lambda r: ["Done."] if "You were interrupted" in r.text else hangs)

    assert outcomes(run(host, *JOBS)) == [("done", 1)]


def test_nothing_starts_after_the_time_or_above_the_usage(cub, host):
    make_green(cub)
    add_task(cub, "One"), add_task(cub, "Two")
    serve(host, coder=own_file)
    assert (
        "--until" in run(host, *JOBS, "--until", "0.02m", "--setup", "sleep 2", code=1)["stopped"]
    )
    assert (host.requests, git(cub.root, "branch", "--list", "cub/*")) == ([], "")
    warning = limit(int(time.time()) + 9000, "allowed_warning", 0.9)
    serve(host, coder=lambda r: [put("new.txt", headers=warning), Reply("Done.", headers=warning)])

    args = ("run", "-y", "--json", "-j1", "--no-research", "--max-usage", "80%")
    summary = json.loads(host.cub(*args, env=SUBSCRIPTION).out)

    assert (outcomes(summary), "90%" in summary["stopped"]) == ([("done", 1)], True)


def test_tasks_and_models_are_chosen_by_name(cub, host):
    make_green(cub, models={"verify": "haiku"})
    first, _ = add_task(cub, "One"), add_task(cub, "Two")
    second = add_task(cub, "Three", "--depends-on", first)
    serve(host, coder=own_file)

    summary = run(host, *JOBS, "--task", first, "--task", second, "--model", "sonnet")

    assert [row["task"] for row in summary["tasks"]] == [first, second]
    assert "sonnet" in requests_of(host, "coder")[0].body["model"]
    assert "haiku" in requests_of(host, "verifier")[0].body["model"]


def test_a_free_slot_prefers_a_task_with_files_of_its_own(cub, host):
    make_green(cub)
    tasks = [add_task(cub, f"Change {name}") for name in ("a.txt", "a.txt", "b.txt")]
    serve(host, coder=own_file)

    assert [row["task"] for row in run(host, *JOBS)["tasks"]] == [tasks[0], tasks[2], tasks[1]]


def test_a_login_that_claude_code_hides_is_found_first(cub, host):
    make_green(cub)
    add_task(cub)

    result = host.cub("run", "--yes", env={"ANTHROPIC_API_KEY": None, "CLAUDECODE": "1"})

    assert (result.code, "CLAUDE_CODE_OAUTH_TOKEN" in result.err) == (1, True)
    assert cub.json("run", "status") == {"run": None}


@pytest.mark.parametrize(
    "args",
    [
        *(["--jobs", value] for value in ("0", "many", "99")),
        *(["--until", value] for value in ("soon", "25:00", "2020-01-01", "")),
        *(["--max-usage", value] for value in ("0.8", "101", "nan")),
    ],
    ids=" ".join,
)
def test_a_bad_option_is_named(cub, args):
    result = cub("run", "--dry-run", *args)
    assert (result.code, args[0] in result.err) == (2, True)


@pytest.mark.parametrize(("said", "hours"), [("90m", 1.5), ("8h", 8), ("in 3 hours", 3)])
def test_until_takes_a_length_of_time(cub, said, hours):
    until = datetime.fromisoformat(cub.json("run", "--dry-run", "--until", said)["until"])
    assert until.timestamp() - time.time() == pytest.approx(hours * 3600, abs=60)


def test_without_a_run_there_is_nothing_to_watch_stop_or_resume(cub):
    assert "No run has been started" in cub.ok("run", "status")
    for words in (["stop"], ["resume"], ["status", "nope"]):
        assert cub("run", *words).code == 1


def test_an_old_git_is_named(cub, tmp_path, monkeypatch):
    make_green(cub)
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.20.1\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "needs git 2.26 or newer" in cub("run", "--yes").err


def test_an_open_session_hears_once_that_a_run_has_ended(cub, host, tmp_path):
    # A copy without execute bits.
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts", copy_function=shutil.copyfile)
    make_green(cub)
    add_task(cub)
    serve(host, coder=own_file)
    [monitor] = json.loads((ROOT / "monitors/monitors.json").read_text())
    env = {**os.environ, "CLAUDE_PLUGIN_ROOT": str(tmp_path), "CUB_MONITOR_SECONDS": "0.05"}
    command = ["sh", "-c", f"exec {monitor['command']}"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as listener:
        run(host, *JOBS)
        wait_for(lambda: not Path(".cub/local/run-ended").exists())
        time.sleep(0.3)
        listener.terminate()
        assert listener.stdout.read().count("A cub run has ended") == 1
