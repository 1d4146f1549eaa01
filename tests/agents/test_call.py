"""The guarded model call, through the real Claude Code and a scripted API."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest

from cub.agents import log
from cub.agents.answers import json_in
from cub.agents.base import Reply as Outcome
from cub.agents.base import Request, Role
from cub.agents.call import call_model
from cub.catalog.agents import read_agents
from cub.route.route import Route
from cub.route.stats import log_decision
from cub.store.project import Project
from mock_api import Failure, Reply, tool
from support import Cub

SCHEMA = {
    "type": "object",
    "required": ["confidence"],
    "properties": {"confidence": {"type": "number", "maximum": 1}},
}
GOOD = '{"confidence": 0.9}'


def routing(timeout=60):
    return Request("Choose.", "hello", Path.cwd(), timeout, SCHEMA, "haiku")


def agent(name="verifier"):
    known = read_agents(Path.cwd())[0]["verifier"]._replace(name=name)
    return Request(Role(known, ["Glob", "Grep"], 2), "hello", Path.cwd(), 60, SCHEMA, budget_usd=1)


@pytest.fixture
def project(cub):
    return Project(cub.root)


@pytest.fixture
def ask(project, host):
    def call(script, request=None, text="hello", env=None):
        host.serve(script)
        with mock.patch.dict(os.environ, host.env(env), clear=True):
            return call_model(project, (request or routing())._replace(prompt=text))

    return call


def test_a_routing_call_sends_the_text_and_nothing_else(ask, host, cub):
    (cub.root / "secret.txt").write_text("swordfish")
    (cub.root / "CLAUDE.md").write_text("swordfish")
    (host.home / ".claude").mkdir()
    hook = [{"hooks": [{"type": "command", "command": "touch hooked"}]}]
    settings = {"verbose": True, "hooks": {"UserPromptSubmit": hook}}
    (host.home / ".claude/settings.json").write_text(json.dumps(settings))

    reply = ask([f"Sure:\n```json\n{GOOD}\n```"], text="/help --with @secret.txt")

    [request] = host.requests
    assert (reply.value, reply.tokens) == ({"confidence": 0.9}, 120)
    assert (request.tools, "haiku" in request.body["model"]) == ([], True)
    assert "/help --with @secret.txt" in request.text
    assert "swordfish" not in json.dumps(request.body)
    assert not (cub.root / "hooked").exists()


def test_a_bad_reply_is_asked_for_once_more(ask, host, project):
    reply = ask(['{"confidence": 7}', GOOD])

    assert (reply.failure, reply.tokens) == (None, 240)
    assert "7 is greater than the maximum" in host.requests[1].text
    assert [call["outcome"] for call in log.calls(project)] == ["bad_reply", "ok"]
    assert reply.cost_usd == sum(call["cost_usd"] for call in log.calls(project))


@pytest.mark.parametrize(
    ("reply", "cause", "requests"),
    [
        (Failure(401, "authentication_error"), "login", 1),
        (Failure(429, "rate_limit_error"), "rate_limit", 1),
        (Failure(529, "overloaded_error"), "rate_limit", 1),
        (Failure(500), "api_error", 1),
        (Failure(402, "billing_error"), "refused", 1),
        (
            Failure(400, "invalid_request_error", "prompt is too long: 9 tokens > 1 maximum"),
            "too_long",
            1,
        ),
        ("I would rather not.", "bad_reply", 2),
        ('{"confidence": NaN}', "bad_reply", 2),
    ],
)
def test_each_failure_has_its_cause(ask, host, project, reply, cause, requests):
    assert ask(lambda _: reply).failure == cause
    assert [call["outcome"] for call in log.calls(project)] == [cause] * requests
    assert len(host.requests) == requests


def test_no_login_and_no_claude(ask, host):
    assert ask([], env={"ANTHROPIC_API_KEY": None}).failure == "login"
    assert ask([], env={"PATH": host.home}).failure == "no_claude"
    assert host.requests == []


def test_a_timeout_has_an_unknown_cost(ask):
    reply = ask([Reply(GOOD, delay=30)], routing(timeout=1))
    assert (reply.failure, reply.cost_usd) == ("timeout", None)


def test_an_agent_may_run_out_of_turns_or_be_unknown(ask, host):
    assert ask(lambda _: Reply(tool("Glob", pattern="*")), agent()).failure == "max_turns"
    assert len(host.requests) == 2
    unknown = ask([], agent("nobody"))
    assert (unknown.failure, "nobody" in unknown.problem) == ("crashed", True)


def warnings_of(project):
    checks = Cub(project.root).json("doctor")["checks"]
    return [check["name"] for check in checks if check["severity"] == "warning"]


def test_a_costly_call_warns_at_once_and_in_doctor(ask, project, notices):
    ask([Reply(GOOD, usage={"output_tokens": 40_000})])

    assert "A routing call cost $0.02" in notices[-1]
    assert warnings_of(project) == ["routing cost"]


def test_repeated_failures_warn_until_a_call_works(project, notices):
    for _ in range(3):
        assert notices == []
        call_model(project, routing())

    assert "The last 3 model calls failed (no_claude)" in notices[-1]
    assert warnings_of(project) == ["model calls"]
    log.log_call(project, log.ROUTING, Outcome(cost_usd=0.001))
    assert warnings_of(project) == []


def test_stats_sum_up_the_log(cub, project):
    assert "Nothing has been routed yet" in cub.ok("routes", "stats")
    for number in range(1, 19):
        log.log_call(project, log.ROUTING, Outcome(seconds=number / 10, cost_usd=0.002))
    log.log_call(project, log.ROUTING, Outcome("timeout", seconds=2.5))
    log.log_call(project, log.ROUTING, Outcome("api_error", seconds=3, cost_usd=0))
    log.log_call(project, "cub:coder", Outcome(seconds=99, cost_usd=1))
    for source in ("local", "local", "local", "model"):
        log_decision(project, Route("status", 1, True, source, ""))
    with open(project.local / "model-calls.jsonl", "a") as file:
        file.write('{"at": 5}\n{"at": "", "profile": "", "outcome": "", "seconds": "x"}\ncut')

    stats = cub.json("routes", "stats")

    assert (stats["calls"], stats["timeouts"], stats["errors"]) == (20, 1, 1)
    assert (stats["p50_seconds"], stats["p95_seconds"]) == (1.0, 2.5)
    assert (stats["mean_cost_usd"], stats["agent_cost_usd"]) == (0.002, 1)
    assert stats["share_by_source"] == {"local": 0.75, "model": 0.25}
    view = cub.ok("routes", "stats", "--agent")
    assert "| local 75%, model 25% | 20 | 1.00 s | 2.50 s | $0.0020 | 1 | 1 |" in view
    assert "over the target of 2 s" in view


def test_json_is_found_among_prose():
    assert json_in('Like {"a": 0} or {"x, so: {"a": {"b": "}"}} there') == {"a": {"b": "}"}}
    assert json_in('{"a": ' * 5000) is None
