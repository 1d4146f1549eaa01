"""Routes by model, through the real `claude`. The replies are scripted, so they prove plumbing."""

import json
import sys

import pytest

from mock_api import Failure, Reply, tool
from support import ROOT

TEXT = "the export is missing its header"


def reply(choice="feature-brief", confidence=0.93, **more):
    return json.dumps({"choice": choice, "confidence": confidence, "reasoning": "Because.", **more})


@pytest.fixture
def match(cub, host):
    def run(text=TEXT, *flags, **options):
        result = host.cub("briefs", "match", "--json", "--timeout", "30", *flags, text, **options)
        assert result.code == 0, result.err
        return {**json.loads(result.out), "err": result.err}

    return run


def add_brief(cub, name, description):
    (cub.root / ".cub/briefs").mkdir(exist_ok=True)
    (cub.root / f".cub/briefs/{name}-brief.md").write_text(description)


def test_the_model_chooses_and_is_cached_until_the_catalogue_changes(cub, host, match):
    host.serve(lambda _: f"```json\n{reply()}\n```")
    route = match()
    assert (route["choice"], route["source"], route["workflow"]) == (
        "feature-brief",
        "model",
        "feature",
    )
    assert route["confident"] and route["cost_usd"] > 0
    [request] = host.requests
    assert request.tools == [] and TEXT in request.text and "refactor-brief: " in request.system
    again = match()
    assert (again["source"], again["cost_usd"], len(host.requests)) == ("cache", 0, 1)
    add_brief(cub, "legal", "Contracts.")
    assert match()["source"] == "model"


@pytest.mark.parametrize("briefs", [0, 150])
def test_a_request_stays_under_5_kb(cub, host, match, briefs):
    for number in range(briefs):
        add_brief(cub, f"kind{number}", "Orchids. " if number == 77 else "Other things. " * 30)
    host.serve(lambda _: reply("kind77-brief" if briefs else "bug-brief"))
    assert match("orchids " + '"é"\n' * 2000)["source"] == "model"
    assert host.requests[0].size < 5000


def test_two_close_choices_are_not_confident(host, match):
    host.serve([reply(confidence=0.75, alternatives=[{"choice": "bug-brief", "confidence": 0.7}])])
    assert not match()["confident"]


@pytest.mark.parametrize(
    ("answer", "flags", "env", "requests"),
    [
        (Failure(500), [], {}, 1),
        (Failure(401, "authentication_error"), [], {}, 1),
        (Failure(429, "rate_limit_error"), [], {}, 1),
        ("I think it is a bug.", [], {}, 2),
        (reply("no-such-brief"), [], {}, 2),
        (reply(confidence=93), [], {}, 2),
        (Reply(reply(), delay=20), ["--timeout", "1"], {}, None),
        (reply(), [], {"ANTHROPIC_API_KEY": None}, 0),
    ],
)
def test_a_failure_falls_back_and_is_not_cached(host, match, answer, flags, env, requests):
    host.serve(lambda _: answer)
    route = match(TEXT, *flags, env=env)
    assert (route["choice"], route["source"], route["confident"]) == (
        "bug-brief",
        "fallback",
        False,
    )
    assert route["confidence"] <= 0.6 and route["reasoning"].startswith("Fallback keyword matching")
    assert "Using the offline choice" in route["err"]
    assert requests in (None, len(host.requests))
    assert all(request.tools == [] and TEXT in request.text for request in host.requests)
    host.serve(lambda _: reply())
    assert match()["source"] == "model"


def test_without_claude_it_falls_back(cub):
    result = cub("briefs", "match", "--json", TEXT)
    assert json.loads(result.out)["source"] == "fallback" and "PATH" in result.err


def test_no_model_offline_in_a_batch_or_from_a_pipe(host, match):
    host.serve([])
    assert match(TEXT, "--offline")["source"] == "local"
    host.cub("briefs", "match", "--batch", "-", stdin=json.dumps({"text": TEXT}))
    assert "cub is not sure" in host.cub("ask", "flibber the wotsit").out
    assert host.requests == []


def test_ask_turns_to_the_model_on_a_terminal_only_when_unsure(cub, host, terminal):
    cub.create("Paint the shed")
    host.serve(lambda _: reply("task.ready"))
    terminal(host.spawn, "ask", "what's blocked?")
    assert host.requests == []
    assert "Paint the shed" in terminal(host.spawn, "ask", "--timeout", "30", "flibber the wotsit")
    assert host.requests[0].size < 5000


def test_the_model_cannot_make_a_refusal_a_confident_write(cub, host):
    cub.configure({"routing": {"command_threshold": 1}})
    host.serve(lambda _: reply("task.close", 1))
    flags = ["--dry-run", "--json", "--online", "--timeout", "30"]
    route = json.loads(host.cub("ask", *flags, "let's not close cub-1 for now").out)
    assert (route["source"], route["confident"]) == ("model", False)


def test_a_bug_report_in_claude_code_ends_with_a_task(cub, host):
    create = "cub task create 'Login 500s' --type bug -d 'Steps: ...' --acceptance 'No 500' --agent"
    host.serve([Reply(tool("Bash", command=create)), "Filed."])
    allowed = ("--allowedTools", "Bash(cub task create *)")
    host.prompt("/cub the login page 500s on empty passwords", *allowed)
    for part in (
        "choice is bug-brief",
        "refactor-brief: ",
        "Actual: ",
        "cub task create 'THE TITLE'",
    ):
        assert part in host.requests[0].text
    assert [task["type"] for task in cub.json("task", "list")] == ["bug"]


def test_the_live_check_makes_twenty_calls_and_can_fail(host):
    host.serve(lambda _: reply("bug-brief"))
    result = host.run(sys.executable, ROOT / "benchmarks/routing_live.py", "--timeout", "30")
    assert (result.code, len(host.requests)) == (1, 20), result.err
    assert "6 of 20 as expected; the model answered 20." in result.out and "p95" in result.out
