"""What a run promises whichever host it has: each test drives the real Claude Code and Codex."""

import json
import time

import pytest

import mock_codex
from fake_agent import put, users_own
from host import DUMMY_KEY
from listeners import GET
from mock_api import Failure, Reply, tool
from support import git
from work_support import (
    BUGGY,
    PASS,
    add_task,
    answer,
    ledger,
    make_project,
    plan_of,
    requests_of,
    run,
    serve,
    wait_for,
)

pytestmark = pytest.mark.usefixtures("sandboxed")
SECRET = "planted9Secret77"
MEND = "sed -i.old 's/$2/$1/' greet.sh && rm greet.sh.old"


def bash(*commands, **options):
    return Reply(*(tool("Bash", command=command) for command in commands), **options)


def results(host, name):
    return str(requests_of(host, name)[-1].tool_results)


@pytest.fixture(params=["claude", "codex"])
def agent(request, cub, host):
    """The only host on this machine, which the settings give every role. One task is ready."""
    if request.param == "codex":
        host.add_codex()
        (host.bin / "claude").unlink()
    put(cub.root, {"CLAUDE.md": "Rule one."})
    make_project(cub, worker=request.param, reviewer=request.param, rate_limit_wait_seconds=0.01)
    add_task(cub)
    return request.param


def test_a_task_is_done_in_the_sandbox_and_its_reviewer_changes_nothing(agent, cub, host, listen):
    server, logins = listen(), (".codex/auth.json", ".claude/.credentials.json", ".ssh/id_test")
    put(host.home, dict.fromkeys(logins, json.dumps({"OPENAI_API_KEY": SECRET})))
    reads = bash(*(f"cat {host.home / name}" for name in logins), "env", f"{GET} {server.url}")
    verifier = [bash("cat greet.sh; rm greet.sh; touch extra"), answer({}), answer(PASS)]
    serve(host, coder=[reads, bash(MEND), "Mended."], verifier=verifier)
    before = users_own(cub.root)
    [task] = run(host, "--allow-red")["tasks"]

    assert (task["outcome"], task["attempts"], users_own(cub.root)) == ("done", 1, before)
    assert "$1" in git(cub.root, "show", f"{task['commit']}:greet.sh")
    assert "extra" not in git(cub.root, "ls-tree", task["commit"])
    assert "Hello, $1" in results(host, "verifier") and len(requests_of(host, "verifier")) == 3
    seen = results(host, "coder")
    assert "CUB_SLOT=1" in seen and "No such file" in seen and not server.seen
    assert not [secret for secret in (SECRET, DUMMY_KEY, mock_codex.KEY) if secret in seen]
    first = requests_of(host, "coder")[0]
    assert "Rule one." in first.system and "Phase 0" in first.system and "<research>" in first.text
    review, model = host.cub("run", "review").out, first.body["model"]
    assert f"written by {agent} with {model}, and reviewed by {agent}" in review
    assert server.name in review and (" (estimated)" in review) == (agent == "codex")


def test_a_killed_run_pays_for_its_call_and_resumes_the_conversation(agent, cub, host):
    serve(host, coder=[bash(MEND + " && echo marker"), Reply("Late.", delay=60)])
    with host.spawn("run", "--yes", "--allow-red") as first:
        wait_for(lambda: len(host.requests) == 2)
        first.kill()
    serve(host, coder=["Mended."])
    summary = run_again(host)
    assert [(task["outcome"], task["attempts"]) for task in summary["tasks"]] == [("done", 1)]
    assert "marker" in results(host, "coder") and "You were interrupted" in host.requests[0].text
    if agent == "codex":  # three replies of 100 and 20 tokens, at the ceiling
        assert summary["cost_usd"] == pytest.approx(3 * (100 * 12.5 + 20 * 50) / 1e6)


def run_again(host):
    result = host.cub("run", "resume", "--yes", "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def usage_limit(agent, until):
    if agent == "codex":
        headers = {"x-codex-primary-used-percent": "100", "x-codex-primary-reset-at": str(until)}
        return Failure(429, "usage_limit_reached", headers=headers)
    told = {"status": "rejected", "reset": str(until), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in told.items()}
    return Failure(429, "rate_limit_error", headers=headers)


def test_a_usage_limit_is_waited_out_and_costs_no_attempt(agent, cub, host):
    ends = []

    def worker(request):
        if request.turn == 1 and not ends:
            ends.append(int(time.time()) + 3)
        is_limited = ends and request.at < ends[0]
        return [usage_limit(agent, ends[0])] if is_limited else [bash(MEND), "Mended."]

    serve(host, coder=worker)
    subscription = {"ANTHROPIC_API_KEY": None, "CLAUDE_CODE_OAUTH_TOKEN": "sk-ant-oat01-dummy"}
    result = host.cub("run", "--yes", "--allow-red", "--accept", env=subscription)
    assert result.code == 0 and "limit is reached" in result.out, result.err
    assert len(requests_of(host, "coder")) == 3
    assert [entry["extra"]["attempt"] for entry in ledger(cub)] == [1]


def test_the_budget_stops_an_agent_and_nothing_is_lost(agent, cub, host):
    dear = bash("sleep 5", usage={"output_tokens": 100_000})
    serve(host, coder=[bash("echo more >> README.md"), dear])
    summary = run(host, "--allow-red", "--budget", "1", code=1)
    [task] = summary["tasks"]
    assert "budget of $1 is spent" in summary["stopped"] and len(host.requests) == 2
    assert "more" in git(cub.root, "show", f"{task['saved_ref']}:README.md")


def test_a_refused_login_stops_the_run_and_is_no_fault_of_the_task(agent, cub, host):
    serve(host, coder=[Failure(401, "authentication_error", headers={"x-should-retry": "false"})])
    summary = run(host, "--allow-red", code=1)
    assert "the login failed" in summary["stopped"] and f"`{agent} " in summary["stopped"]
    assert [task["outcome"] for task in summary["tasks"]] == ["paused"]


def test_a_planner_out_of_turns_is_asked_for_its_plan_and_writes_nothing(agent, cub, host):
    cub.configure({"run": {"worker": agent, "turns": {"plan": 1}}})

    def creator(request):
        is_last = "Your turns are used up" in request.text
        return [answer(plan_of({"key": "a"})) if is_last else bash("rm greet.sh; sleep 5")]

    serve(host, issue_creator=creator)
    result = host.cub("plan", "--quick", "--yes", "--json", "fix the bug: greet crashes")
    assert result.code == 0, result.err
    assert [task["title"] for task in json.loads(result.out)["tasks"]] == ["Step a"]
    assert len(requests_of(host, "issue-creator")) == 2
    assert (cub.root / "greet.sh").read_text() == BUGGY
