import json

import pytest

from cub.store.edit import editing
from cub.store.project import Project
from support import commit, git


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tasks": {"id_prefx": "a"}}, "unknown key tasks.id_prefx. Did you mean id_prefix?"),
        ({"zzz": 1}, "Allowed: "),
        (
            {"tasks": {"stale_claim_hours": "soon"}},
            "tasks.stale_claim_hours: 'soon' is not of type",
        ),
        ([], "is not of type 'object'"),
    ],
)
def test_an_error_names_the_file_the_key_and_what_is_allowed(cub, name, given, message):
    cub.configure(given, name)
    result = cub("task", "create", "x")
    assert result.code == 1 and name in result.err and message in result.err
    assert message in cub("doctor", "--json").out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_settings_as_people_save_them(cub, encoding):
    text = '\r\n{\r\n\r\n "tasks": {"id_prefix": "app"}\r\n}\r\n'
    (cub.root / ".cub/settings.json").write_bytes(text.encode(encoding))
    assert cub.create("One").startswith("app-")


def test_only_an_untracked_local_file_raises_a_budget(cub, notices):
    def budget():
        return Project(cub.root).settings["run"]["budget_usd"]

    default = budget()
    cub.configure({"run": {"budget_usd": 1}})
    assert budget() == 1
    cub.configure({"run": {"budget_usd": 99}})
    assert budget() == default and "is ignored" in notices[-1]
    cub.configure({"run": {"budget_usd": 50}}, "settings.local.json")
    assert budget() == 50
    git(cub.root, "add", "-f", ".cub/settings.local.json")
    commit(cub.root)
    assert budget() == default


SHELL = "agents match shell=True allows injection"
MIXED = "agents match nested loops cause quadratic complexity, code is hard to read"
LINT = "".join(f"{name}.py:1:1: E501 Line too long\n" for name in "abc")


@pytest.fixture
def used(cub):
    """A project with a little of everything that a setting acts on."""
    for name in "abc":
        (cub.root / f"{name}.py").write_text("def total(cart): ...\n" + "cart = 1\n" * 200)
    (cub.root / ".claude/agents").mkdir(parents=True)
    (cub.root / ".claude/agents/mine.md").write_text("Frobnicates widgets.")
    entry = '{"ts": "2026-03-01T10:00:00Z", "cmd": "cub status"}\n'
    (cub.root / ".cub/route-log.jsonl").write_text(entry * 3)
    task = {"id": "t-1", "title": "Mend parse() and load()", "acceptance_criteria": ["A", "B"]}
    cub.ok("import", "-", stdin=json.dumps(task))
    with editing(Project(cub.root)) as edit:
        for verified in [True] * 6 + [False] * 6:
            edit.record(task="t-1", agent="security", skills=["shell-injection"], verified=verified)
    (cub.root / ".cub/local").mkdir(exist_ok=True)
    phrase = {"prompt": "p", "text": "yo", "command": "status", "args": []}
    (cub.root / ".cub/local/phrases.jsonl").write_text(json.dumps(phrase))
    return cub


@pytest.mark.parametrize(
    ("key", "value", "line", "field"),
    [
        ("routing.margin", 1, "briefs match --offline the login page crashes", "confident"),
        ("model.target_seconds", 9, "routes stats", "target_seconds"),
        ("model.target_cost_usd", 9, "routes stats", "target_cost_usd"),
        ("learning.min_count", 4, "routes compile", "routes"),
        ("learning.max_entries", 2, "routes compile", "entries"),
        ("learning.phrase_min_count", 1, "ask --dry-run yo", "source"),
        *[
            (f"specialists.{key}", value, SHELL, "confidence")
            for key, value in [
                *[("text_weight", 0.4), ("context_weight", 0.2), ("confidence_weight", 0.1)],
                *[("min_samples", 20), ("recent_samples", 6), ("base_samples", 50)],
                ("max_adjustment", 0.01),
            ]
        ],
        ("specialists.default_confidence", 0.1, "agents match frobnicate widgets", "confidence"),
        ("specialists.test_file_factor", 0.1, f"{SHELL} --file test_a.py", "confidence"),
        ("specialists.critical_factor", 1.1, f"{SHELL} --severity critical", "confidence"),
        ("specialists.documentation_file_factor", 1, "agents match typo --file a.md", "reasoning"),
        ("specialists.other_rule_factor", 0.1, f"{SHELL} --code E501", "alternatives"),
        ("specialists.generalist_confidence", 0.2, "agents match zzz", "confidence"),
        ("specialists.strong_threshold", 1, MIXED, "routing_strategy"),
        ("research.max_files", 1, "research cart", "files_found"),
        ("research.max_file_kb", 1, "research cart", "files_found"),
        ("run.task_budget_usd", 1, "run --dry-run", "task_budget_usd"),
        ("run.gate.pass_criteria", 1, "gate t-1 --offline", "source"),
        ("run.gate.pass_functions", 1, "gate t-1 --offline", "source"),
        ("run.gate.split_criteria", 1, "gate t-1 --offline", "should_split"),
        ("run.gate.split_functions", 1, "gate t-1 --offline", "should_split"),
        ("run.gate.split_turns", 5, "gate t-1 --offline", "complexity_score"),
    ],
)
def test_a_setting_changes_what_it_is_about(used, key, value, line, field):
    for part in reversed(key.split(".")):
        value = {part: value}
    used.configure(value, "settings.local.json")
    changed = used.json(*line.split())[field]
    used.configure({}, "settings.local.json")
    assert used.json(*line.split())[field] != changed


@pytest.mark.parametrize(("size", "tasks"), [(2, 2), (3, 1)])
def test_findings_are_filed_in_tasks_of_the_set_size(cub, size, tasks):
    cub.configure({"audit": {"files_per_task": size}})
    filed = cub.json("audit", "--from", "-", "--create-tasks", stdin=LINT)["tasks"]
    assert len(filed["created"]) == tasks
