import json

import pytest

from mock_api import Failure, Reply, tool
from work_support import answer, make_project, plan_of, read_all, requests_of, serve, started

TWO = plan_of({"key": "b", "depends_on": ["a"], "priority": 1}, {"key": "a"})
CYCLE = plan_of({"key": "a", "depends_on": ["b"]}, {"key": "b", "depends_on": ["a"]})
FEATURE = '{"choice": "feature-brief", "confidence": 0.9, "reasoning": "New."}'


def test_a_finished_plan_is_created_in_one_step_with_no_model(cub):
    created = cub.json("plan", "--from", "-", "--yes", stdin=f"```json\n{json.dumps(TWO)}\n```\n")

    first, second = (cub.json("task", "show", task["id"]) for task in created["tasks"])
    assert cub.json("task", "show", created["epic"])["type"] == "epic"
    assert (second["parent"], second["depends_on"]) == (created["epic"], [first["id"]])
    assert (second["priority"], second["labels"]) == (1, ["shell"])
    assert first["acceptance_criteria"] == ["The greeting holds the name"]
    assert len(list((cub.root / ".cub/changes").rglob("*.json*"))) == 1


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (CYCLE, "cycle: a → b → a"),
        (plan_of({"key": "a", "depends_on": ["a"]}), "cycle"),
        (plan_of({"key": "a", "depends_on": ["z"]}), "depends on z"),
        (plan_of({"key": "a"}, {"key": "a"}), "two tasks have the key a"),
        (plan_of({"key": "a", "size": "huge"}), "tasks.0.size"),
        (plan_of({"key": "a", "acceptance_criteria": []}), "tasks.0.acceptance_criteria"),
        (plan_of({"key": "a", "title": " "}), "tasks.0.title"),
        (plan_of(), "tasks"),
        ([], "not of type 'object'"),
        ('{"title": "cut', "not valid JSON"),
    ],
)
def test_an_invalid_plan_creates_nothing(cub, plan, message):
    text = plan if isinstance(plan, str) else json.dumps(plan)

    result = cub("plan", "--from", "-", "--yes", stdin=text)

    assert (result.code, cub.ids("list")) == (1, [])
    assert message in result.err


def test_files_that_do_not_exist_are_flagged(cub):
    make_project(cub)
    text = "Mend greet.sh and src/ghost.py, e.g. as https://example.com/a.html and Node.js do."
    task = {"key": "a", "description": text, "files": ["gone.c", "new.py"], "new_files": ["new.py"]}

    shown = cub.ok("plan", "--from", "-", "--dry-run", stdin=json.dumps(plan_of(task)))

    assert "Missing files: gone.c, src/ghost.py. " in shown
    assert "Done when: The greeting holds the name" in shown
    assert cub.ids("list") == []


def test_a_large_plan_fits_the_agent_view(cub):
    plan = plan_of(*({"key": str(n), "title": "|" * 200, "files": [f"{n}.c"]} for n in range(100)))
    shown = cub.ok("plan", "--from", "-", "--yes", "--agent", stdin=json.dumps(plan))
    assert (len(shown) < 2000, "cub run --epic" in shown) == (True, True)


def test_a_task_that_was_set_aside_gets_its_parts(cub):
    large = cub.create("Large")
    cub.ok("task", "update", large, "--status", "deferred")

    created = cub.json("plan", "--from", "-", "--epic", large, "--yes", stdin=json.dumps(TWO))

    assert (created["epic"], cub.ids("ready")) == (large, [created["tasks"][0]["id"]])


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        ([" "], 2, "empty"),
        (["add a thing"], 2, "pass --yes"),
        (["--from", "-"], 2, "pass --yes"),
        (["add a thing", "--from", "-"], 2, "not both"),
        (["--from", "nowhere.md"], 1, "Cannot read nowhere.md"),
        (["add a thing", "--yes"], 1, "`claude` is not on PATH"),
    ],
)
def test_a_plan_that_cannot_start(cub, args, code, message):
    result = cub("plan", *args, stdin=json.dumps(TWO))
    assert (result.code, message in result.err, cub.ids("list")) == (code, True, [])


def test_the_issue_creator_gets_the_final_text_and_no_draft(cub, host):
    make_project(cub)
    replies = {"spec_author": ["A draft."], "spec_critic": ["A doubt."]}
    serve(
        host, router=[FEATURE], **replies, spec_moderator=["Settled."], issue_creator=[answer(TWO)]
    )

    assert host.cub("plan", "Add a goodbye.", "--dry-run").code == 0

    last, told = (requests_of(host, name)[0].text for name in ("spec-moderator", "issue-creator"))
    assert "Yours is the final text" in last and "A draft." in last
    assert "Settled." in told and "A draft." not in told and "A doubt." not in told


def test_the_critic_gets_the_spec_and_not_the_reasoning(cub, host):
    make_project(cub)
    (cub.root / "request.md").write_text("Add a goodbye.", encoding="utf-16")
    (host.home / ".claude").mkdir()
    (host.home / ".claude/settings.json").write_text('{"permissions": {"allow": ["Write"]}}')
    scribble = tool("Write", file_path=str(cub.root / "spec.md"), content="x")
    serve(
        host,
        router=[FEATURE],
        spec_author=[read_all(), Reply("My private musing.", scribble), "The spec."],
        spec_critic=["The critique."],
        spec_moderator=[Failure(400)],
        issue_creator=[answer(TWO)],
    )

    result = host.cub("plan", "--from", "request.md", "--dry-run", "--json")

    critic = requests_of(host, "spec-critic")[0].text
    assert ("The spec." in critic, "musing" in critic) == (True, False)
    assert "The critique." in requests_of(host, "issue-creator")[0].text
    assert "calls a model, for up to $1.00, in a dry run too" in result.err
    assert "going on without spec-moderator" in result.err
    assert (cub.ids("list"), (cub.root / "spec.md").exists()) == ([], False)
    cub.ok("plan", "--from", json.loads(result.out)["saved"], "--yes")
    assert len(cub.ids("list")) == 3


def test_a_models_invalid_plan_is_sent_back_once(cub, host):
    serve(host, router=[FEATURE], issue_creator=[answer(CYCLE)])

    result = host.cub("plan", "--epic", cub.create("Goodbyes", "-t", "epic"), "--quick", "--yes")

    assert started(host) == ["router", "issue-creator", "issue-creator"]
    assert "Goodbyes" in host.requests[-1].text
    assert "refused: its tasks wait for each other" in host.requests[-1].text
    assert (result.code, len(cub.ids("list"))) == (1, 1)
    [saved] = (cub.root / ".cub/local/runs").rglob("*.plan.json")
    assert saved.name in result.err and json.loads(saved.read_text()) == CYCLE


def test_the_slash_command_brings_a_subagents_plan_back(cub, host):
    make_project(cub)
    start = tool(
        "Agent",
        subagent_type="cub:issue-creator",
        description="Plan",
        prompt="Plan it.",
        run_in_background=False,
    )
    description = "It's `touch ran` and $(touch ran)"
    plan = json.dumps(TWO | {"description": description}, indent=1).replace("'", r"\u0027")
    create = tool("Bash", command=f"cub plan --from - --yes --agent <<< '{plan}'")
    commands = [
        tool("Bash", command="cub briefs match --offline --agent -- 'greet is broken'"),
        tool("Bash", command="cub briefs show bug-brief --agent"),
        tool("Bash", command="cub research --agent -- 'greet is broken'"),
    ]
    main = [Reply(*commands), Reply(start), Reply(create), "Created."]
    serve(host, other=main, issue_creator=[json.dumps(TWO)])

    result = json.loads(host.prompt("/cub:plan --yes greet is broken").out)

    assert result["permission_denials"] == []
    assert not any(block.get("is_error") for block in host.requests[-1].tool_results)
    assert "bug-researcher" in json.dumps(host.requests[1].tool_results)
    assert (started(host), len(cub.ids("list"))) == (["other", "issue-creator"], 3)
    assert not (cub.root / "ran").exists()


def test_planners_cannot_edit_and_one_out_of_turns_still_answers(cub, host):
    make_project(cub)
    reading = [read_all()]
    serve(
        host,
        router=['{"choice": "refactor-brief", "confidence": 0.9, "reasoning": "A clean-up."}'],
        issue_creator=lambda r: [answer(TWO)] if "Your turns are used up" in r.text else reading,
    )

    result = host.cub("plan", "refactor greet.sh into smaller functions", "--yes")

    assert (result.code, len(cub.ids("list"))) == (0, 3)
    assert {"Edit", "Write"}.isdisjoint(requests_of(host, "architecture")[0].tools)
