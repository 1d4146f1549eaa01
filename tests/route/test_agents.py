"""The specialists, the user's own agents, scoring, strategies and learning."""

import json
import re

import pytest

from cub.catalog.agents import read_agents
from cub.store.edit import editing
from cub.store.project import Project

SPECIALISTS = {
    *("security", "performance", "refactoring", "testing", "documentation", "formatting"),
    *("imports", "typing", "dead-code", "architecture", "duplication", "dependencies"),
}
GENERALISTS = {"refactoring": 0.5, "formatting": 0.5}
NESTED = "Nested loops cause O(n²) complexity, code is hard to read"


def match(cub, *args):
    return cub.json("agents", "match", *args)


def write_agent(base, file, front):
    path = base / ".claude" / "agents" / file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\n{front}\n---\nYou do it.\n")


def write_twin(cub, name, confidence=0.8, category="general"):
    """Twins have the same evidence for "frobnicate the widget", so other terms decide."""
    skill = (
        f"  - id: only\n    category: {category}\n    confidence: {confidence}\n"
        "    keywords: [frobnicate widget]"
    )
    write_agent(cub.root, f"{name}.md", f"name: {name}\ntools: Read, Edit\nexpertise:\n{skill}")


def record(cub, agent, skill, *verdicts):
    with editing(Project(cub.root)) as edit:
        for verified in verdicts:
            edit.record(task="cub-1", agent=agent, skills=[skill], verified=verified)


def test_the_twelve_specialists_declare_their_skills(cub):
    agents = cub.json("agents", "list")
    assert {agent["name"] for agent in agents} == SPECIALISTS
    skills = [skill for agent in agents for skill in agent["skills"]]
    assert all(s["name"] and s["description"] and s["tags"] and s["keywords"] for s in skills)
    assert len({skill["id"] for skill in skills}) == len(skills)


@pytest.mark.parametrize(
    ("args", "skills"),
    [
        (["duplication"], ["copied-code", "repeated-values"]),
        (["--category", "Optimization"], ["algorithm-optimisation"]),
        (["--tag", "crypto"], ["weak-crypto"]),
        (["--skill", "shell_injection"], ["shell-injection"]),
        (["--name", "testing", "--tag", "crypto"], []),
    ],
)
def test_list_filters(cub, args, skills):
    found = cub.json("agents", "list", *args)
    assert [skill["id"] for agent in found for skill in agent["skills"]] == skills


def test_listing_an_unknown_agent_names_the_nearest(cub):
    assert "Did you mean security?" in cub("agents", "list", "securty").err


def test_a_critical_injection_goes_to_security_alone(cub):
    text = "subprocess.call(cmd, shell=True) allows shell injection"
    route = match(cub, text, "--severity", "critical")
    assert (route["selected_agents"], route["routing_strategy"]) == (["security"], "single")
    assert route["selected_skills"] == ["shell-injection"]
    assert route["confidence"] >= 0.9


def test_two_strong_matches_work_in_parallel(cub):
    route = match(cub, NESTED)
    assert sorted(route["selected_agents"]) == ["performance", "refactoring"]
    assert route["routing_strategy"] == "parallel"


def test_two_medium_matches_work_in_sequence(cub):
    route = match(cub, "Type error: 'str' object is not callable after refactoring")
    assert route["selected_agents"] == ["typing", "refactoring"]
    assert route["routing_strategy"] == "sequential"
    assert min(route["confidence_scores"].values()) >= 0.7


@pytest.mark.parametrize("text", ["Something is wrong but I don't know what", "qzx", "?"])
def test_no_evidence_goes_to_the_generalists(cub, text):
    route = match(cub, text, "--severity", "critical", "--file", "README.md")
    assert list(route["confidence_scores"].items()) == list(GENERALISTS.items())
    assert (route["choice"], route["confident"]) == ("refactoring", False)


def test_the_generalists_follow_a_failure(cub):
    assert match(cub, "SQL injection", "--failed")["confidence_scores"] == GENERALISTS


def test_consensus_is_for_critical_findings_and_on_request(cub):
    assert match(cub, NESTED, "--severity", "critical")["routing_strategy"] == "consensus"
    assert match(cub, "SQL injection", "--consensus")["selected_agents"] == ["security"]
    asked = match(cub, NESTED, "--consensus")
    assert (asked["routing_strategy"], len(asked["selected_agents"])) == ("consensus", 2)


def test_three_at_most_work_in_parallel(cub):
    for name in ("aa", "bb", "cc", "dd"):
        write_twin(cub, name)
    assert len(match(cub, "frobnicate the widget")["selected_agents"]) == 3


def test_the_choice_is_ranked_before_the_threshold(cub):
    cub.configure({"specialists": {"match_threshold": 0.99, "generalists": ["typing"]}})
    route = match(cub, "the README is out of date")
    assert (route["choice"], route["selected_agents"]) == ("documentation", ["typing"])
    assert len(route["alternatives"]) == 9


def test_the_reasoning_adds_up(cub):
    route = match(cub, "md5 is a weak hash", "--file", "tests/a.py", "--severity", "critical")
    terms = re.findall(r"([\d.]+) x (\w+) ([\d.]+\d)", route["reasoning"])[:3]
    assert [(weight, term) for weight, term, _ in terms] == [
        ("0.5", "text"),
        ("0.3", "context"),
        ("0.2", "confidence"),
    ]
    total = sum(float(weight) * float(value) for weight, _, value in terms)
    assert total == pytest.approx(route["confidence"], abs=0.01)
    assert "context 0.60 [test file, critical]" in route["reasoning"]
    assert "md5" in route["reasoning"]


@pytest.mark.parametrize(
    ("category", "context"),
    [
        ("security", ["--severity", "critical"]),
        ("testing", ["--file", "web/app.spec.ts"]),
        ("documentation", ["--file", "docs/guide.md"]),
    ],
)
def test_context_changes_the_result(cub, category, context):
    write_twin(cub, "aa", 0.9)
    write_twin(cub, "bb", 0.8, category)
    assert match(cub, "frobnicate the widget")["choice"] == "aa"
    assert match(cub, "frobnicate the widget", *context)["choice"] == "bb"


@pytest.mark.parametrize(
    ("tool", "code", "agent"),
    [
        ("bandit", "B602", "security"),
        ("ruff", "B006", "refactoring"),
        ("ruff", "SIM102", "refactoring"),
        ("ruff", "C416", "refactoring"),
        ("ruff", "C419", "performance"),
        ("ruff", "E111", "formatting"),
        ("pylint", "E1101", "typing"),
        ("pylint", "C0116", "documentation"),
        ("mypy", "some-new-code", "typing"),
        ("mypy", "import-untyped", "imports"),
        ("shellcheck", "2034", "dead-code"),
        ("eslint", "jsdoc/require-param", "documentation"),
    ],
)
def test_a_rule_code_decides(cub, tool, code, agent):
    route = match(cub, "slow and insecure", "--tool", tool, "--code", code)
    assert route["selected_agents"] == [agent]


def test_users_agents_join_by_description_under_their_exact_name(cub, isolated):
    write_agent(isolated, "a.md", "name: K8s_Helper\ndescription: Use for: Kubernetes and Helm")
    write_agent(cub.root, "db/b.md", "description: Tunes Postgres vacuum\ntools: Read, Edit")
    advised = match(cub, "the Helm chart fails on Kubernetes")
    assert (advised["selected_agents"], advised["editor"]) == (["K8s_Helper"], "coder")
    assert "confidence 0.80" in advised["reasoning"]
    assert match(cub, "postgres vacuum never ends")["editor"] == "b"


def test_an_edited_agent_is_read_again(cub):
    write_agent(cub.root, "a.md", "description: Kubernetes")
    assert match(cub, "kubernetes")["choice"] == "a"
    write_agent(cub.root, "a.md", "description: Terraform!")
    assert match(cub, "terraform")["choice"] == "a"


def test_the_nearest_agent_wins_a_name_and_keeps_the_specialists_skills(cub, isolated):
    write_agent(isolated, "security.md", "description: Mine\ntools: Read")
    write_agent(cub.root, "security.md", "description: Ours\ntools: Read, Grep")
    agent = read_agents(cub.root)[0]["security"]
    assert (agent.cli_name, agent.tools) == ("security", ["Read", "Grep"])
    assert match(cub, "x", "--code", "S602")["selected_agents"] == ["security"]


def test_a_users_rule_family_counts_beside_a_narrower_built_in_one(cub):
    write_agent(cub.root, "ours.md", "skills:\n  - {id: all, confidence: 1, rules: [S]}")
    assert match(cub, "x", "--code", "S602")["selected_agents"] == ["ours", "security"]


@pytest.mark.parametrize(
    "skills", ["- {id: a, confidence: 95}", "- {tags: [a]}", "- id: a\n- id: a", "- id: [a"]
)
def test_a_faulty_agent_is_named_and_skipped_every_time(cub, skills):
    write_agent(cub.root, "bad.md", f"description: Kubernetes\nexpertise:\n{skills}")
    for _ in range(2):
        done = cub("agents", "list", "--json")
        assert "bad.md" in done.err
        assert len(json.loads(done.out)) == len(SPECIALISTS)


def test_a_batch_keeps_its_order_and_learns_nothing(cub):
    lines = '{"text": "x", "code": "E501"}\n{"text": "SQL injection"}\n'
    routes = cub.ok("agents", "match", "--batch", "-", stdin=lines).splitlines()
    assert [json.loads(route)["choice"] for route in routes] == ["formatting", "security"]
    assert "whitespace" in cub.json("agents", "stats")["never_matched"]
    match(cub, "x", "--code", "E501")
    assert "whitespace" not in cub.json("agents", "stats")["never_matched"]


def test_a_task_is_routed_by_its_words(cub):
    task = cub.create("Look at this", "--description", "The query allows SQL injection")
    assert match(cub, "--task", task)["selected_agents"] == ["security"]
    assert cub("agents", "match", "words", "--task", task).code == 2
    assert cub("agents", "match").code == 2


def test_ten_failures_change_the_pick_and_nine_do_not(cub):
    before = match(cub, NESTED)
    agent, skill = before["choice"], before["selected_skills"][0]
    record(cub, agent, skill, *[False] * 9, None)
    assert match(cub, NESTED)["confidence_scores"] == before["confidence_scores"]
    record(cub, agent, skill, False)
    after = match(cub, NESTED)
    assert after["choice"] != agent
    row = cub.json("agents", "stats")["skills"][0]
    assert (row["skill"], row["samples"], row["adjustment"]) == (skill, 10, -0.5)
    assert "0 of 10" in cub.ok("agents", "stats", "--agent")
    for switch in ("adjust_confidence", "track_outcomes"):
        cub.configure({"specialists": {switch: False}})
        assert match(cub, NESTED)["confidence_scores"] == before["confidence_scores"]


def test_successes_raise_a_skill_and_not_its_namesake(cub):
    write_twin(cub, "aa", 0.8)
    write_twin(cub, "bb", 0.7)
    record(cub, "bb", "only", *[True] * 10)
    route = match(cub, "frobnicate the widget")
    assert route["choice"] == "bb"
    assert "confidence 0.90 [+0.20 learned]" in route["reasoning"]
    assert "confidence 0.80." in route["reasoning"]


def test_agent_views_keep_their_budget(cub):
    for number in range(30):
        write_agent(cub.root, f"{number}.md", f"name: {number}{'|x' * 200}\ndescription: widget")
    for args in (["list"], ["list", "--category", "general"], ["match", "widget"], ["stats"]):
        assert len(cub.ok("agents", *args, "--agent")) < 2000


def test_online_asks_the_model_only_when_nothing_matches(cub, host):
    host.serve([json.dumps({"choice": "typing", "confidence": 0.9, "reasoning": "scripted"})])
    host.cub("agents", "match", "qzx")
    host.cub("agents", "match", "SQL injection", "--online")
    assert not host.requests
    done = host.cub("agents", "match", "qzx", "--online", "--timeout", "60", "--json")
    route = json.loads(done.out)
    assert (route["source"], route["selected_agents"]) == ("model", ["typing"])


def test_the_host_gets_a_specialists_prompt_and_not_its_skills(cub, host):
    host.serve(["done", "done"])
    host.prompt("go", "--agent", "cub:security")
    host.prompt("go")
    as_agent, plain = host.requests
    assert "who controls the input" in as_agent.system
    assert "cub:security" in json.dumps(plain.body)
    assert "defusedxml" not in json.dumps([as_agent.body, plain.body])
