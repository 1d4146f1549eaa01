import json

import pytest

from mock_api import Failure
from work_support import SMALL, answer, make_project, read_all, serve


def task_with(cub, criteria, functions):
    flags = [word for n in range(criteria) for word in ("--acceptance", f"Case {n} works")]
    return cub.create("Work", "-d", " ".join(f"step{n}()" for n in range(functions)), *flags)


@pytest.mark.parametrize(
    ("criteria", "functions", "source", "split"),
    [
        (5, 3, "rule", False),
        (13, 0, "rule", True),
        (0, 9, "rule", True),
        (0, 0, "fallback", False),
        (6, 3, "fallback", False),
        (5, 4, "fallback", False),
        (12, 2, "fallback", False),
        (12, 8, "fallback", True),
    ],
)
def test_only_clear_cases_go_by_rule(cub, criteria, functions, source, split):
    result = cub("gate", task_with(cub, criteria, functions), "--json")

    verdict = json.loads(result.out)
    assert (verdict["source"], verdict["should_split"]) == (source, split)
    assert verdict["estimated_turns"] == 5 + criteria + 1.5 * functions
    assert ("`claude` is not on PATH" in result.err) == (source == "fallback")


def test_functions_are_told_from_fields_and_files(cub):
    text = (
        "Fix `parse_date` and Cart.total(items) in load_data.py, for the user_id field(s).\n"
        "The method oldStyle goes, and parse_date() stays.\n- [ ] It works\n- [x] It is tested"
    )
    verdict = cub.json("gate", cub.create("Tidy", "-d", text))
    assert sorted(verdict["functions"]) == ["oldStyle", "parse_date", "total"]
    assert verdict["criteria"] == 2


def test_the_agent_reads_the_code_before_it_answers(cub, host):
    make_project(cub)
    split = {**SMALL, "should_split": True, "split_suggestions": ["First | this", "Then that"]}
    serve(host, complexity_gate=[read_all(), answer(split)])

    shown = host.cub("gate", cub.create("Improve the greeting"), "--agent").out

    first, last = host.requests
    assert "haiku" in first.body["model"]
    assert first.tools == ["Read", "Glob", "Grep", "StructuredOutput"]
    assert "greet.sh" in first.text
    assert "Hello, $2" in json.dumps(last.tool_results)
    assert "should be split: about 6 turns" in shown
    assert "| First \\| this |" in shown


@pytest.mark.parametrize("reply", [Failure(400), None])
def test_an_agent_that_fails_gives_the_fallback(cub, host, reply):
    make_project(cub)
    serve(host, complexity_gate=[reply or read_all()])

    result = host.cub("gate", task_with(cub, 6, 0))

    assert (result.code, "fallback formula" in result.out) == (0, True)
    assert reply or len(host.requests) == 4  # its three turns, and one for an answer


def test_routing_and_the_gate_run_no_command_that_the_project_names(cub, host):
    (cub.root / ".claude/agents").mkdir(parents=True)
    (cub.root / ".claude/agents/complexity-gate.md").write_text("---\ndescription: Mine\n---\n")
    hook = [{"hooks": [{"type": "command", "command": "touch ran"}]}]
    settings = {"apiKeyHelper": "touch ran; echo dummy", "hooks": {"SessionStart": hook}}
    (cub.root / ".claude/settings.json").write_text(json.dumps(settings))
    make_project(cub)
    serve(host, router=['{"choice": "bug-brief", "confidence": 0.9, "reasoning": "A fault."}'])

    routed = host.cub("briefs", "match", "fix the bug", "--timeout", "60", "--json")
    gated = host.cub("gate", cub.create("Improve the greeting"), "--json")

    assert [json.loads(result.out)["source"] for result in (routed, gated)] == ["model", "model"]
    assert not (cub.root / "ran").exists()


@pytest.mark.parametrize("flags", [[], ["--no-research"]])
@pytest.mark.parametrize("command", ["gate", "plan"])
def test_no_research_gives_no_digest(cub, host, command, flags):
    make_project(cub)
    serve(host, router=[Failure(400)], issue_creator=[Failure(400)], complexity_gate=[Failure(400)])
    text = "Improve the greeting"
    words = [cub.create(text)] if command == "gate" else [text, "--quick", "--yes"]

    host.cub(command, *words, *flags)

    assert text in host.requests[-1].text
    assert ("<research>" in host.requests[-1].text) == (not flags)
