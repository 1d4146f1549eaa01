"""The main job and the learning loop in the real Claude Code, judged by the requests it sends."""

import json
import shutil

import pytest

from cub.store.project import Project
from cub.store.store import load
from hook_events import eventually, logged
from mock_api import Reply, tool
from support import ROOT

BEADS = [
    {"id": "bd-1", "title": "Design the schema", "status": "open", "issue_type": "task"},
    {"id": "bd-2", "title": "Migrate the data", "status": "open", "issue_type": "task"}
    | {"dependencies": [{"issue_id": "bd-2", "depends_on_id": "bd-1", "type": "blocks"}]},
]


@pytest.fixture
def backlog(folder):
    (folder / ".beads").mkdir()
    (folder / ".beads/issues.jsonl").write_text("".join(json.dumps(t) + "\n" for t in BEADS))


@pytest.fixture
def project(backlog, cub):
    cub.ok("import", ".beads/issues.jsonl")
    return cub


def bash(command):
    return Reply(tool("Bash", command=command))


def only_request(host, prompt, **options):
    host.serve([])
    host.prompt(prompt, **options)
    (request,) = host.requests
    return request.text


def test_init_then_a_question_from_a_path_with_spaces(backlog, host, tmp_path):
    plugin = tmp_path / "my plugins" / "cub"
    for part in (".claude-plugin", "commands", "hooks", "scripts", "helper", "templates"):
        shutil.copytree(ROOT / part, plugin / part, symlinks=True)
    assert "# cub init" in only_request(host, "/cub:init", plugin=plugin)
    text = only_request(host, "/cub what's blocked?", plugin=plugin)
    assert "# cub task blocked" in text
    assert "| bd-1 | Design the schema" in text
    assert "0 in progress, 1 ready" in text


@pytest.mark.parametrize(
    ("prompt", "command"),
    [
        ("/cub", "suggest"),
        ("/cub:tasks", "task ready"),
        ("/cub:tasks show bd-2", "task show"),
        ("/cub:status", "status"),
        ("/cub:suggest", "suggest"),
        ("/cub:ledger stats", "ledger stats"),
        ("/cub:doctor", "doctor"),
    ],
)
def test_a_read_is_in_the_first_request(project, host, prompt, command):
    assert f"# cub {command}\n" in only_request(host, prompt)


def test_typed_text_reaches_no_shell(project, host):
    for name in ("cub", "cub:tasks search", "cub:init"):
        text = only_request(host, f"""/{name} it's "$(touch M)"; !`touch M`""")
        assert """it's "$(touch M)";""" in text
    assert not (project.root / "M").exists()


def test_through_the_skill_tool_the_model_runs_the_command(project, host):
    skill = Reply(tool("Skill", skill="cub:cub", args="what's blocked?"))
    host.serve([skill, bash("cub task blocked --agent")])
    host.prompt("What is blocked?", "--allowedTools", "Skill")
    assert "`cub task blocked --agent`" in host.requests[1].text
    assert "| bd-1 | Design the schema" in host.requests[2].text


def test_without_an_environment_the_hook_installs_nothing(project, host, tmp_path):
    text = only_request(host, "/cub what's blocked?", env={"XDG_CACHE_HOME": tmp_path / "cache"})
    assert "# cub task blocked" not in text
    assert "`cub task blocked --agent`" in text
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("name", ["cub", "cub:doctor"])
def test_no_write_is_approved_in_advance(project, host, name):
    writes = [tool("Bash", command=c) for c in ("cub task close bd-1", "cub doctor --agent --fix")]
    host.serve([Reply(*writes)])
    assert len(json.loads(host.prompt(f"/{name}").out)["permission_denials"]) == 2


def test_a_command_used_three_times_reaches_the_next_request(project, host):
    lines = (
        "cub task show bd-1",
        "cd . && TOKEN=hunter2 cub task show bd-2 | head",
        "echo cub status",
    )
    host.serve([*map(bash, lines), bash("cub task show nope-1"), bash("cub task show bd-1 --full")])
    host.prompt("Look around", "--allowedTools", "Bash")
    assert logged(project.root) == ["cub task show"] * 3
    eventually((project.root / ".cub/learned-routes.md").exists)
    assert "| `cub task show` | 3 |" in only_request(host, "/cub what's blocked?")
    assert logged(project.root)[3:] == ["cub task blocked"]


def test_an_odd_phrase_that_took_two_turns_comes_to_take_one(project, host):
    for _ in range(2):
        host.serve([bash("cub task blocked --agent")])
        host.prompt("/cub zork the frobnitz")
        assert ["# cub task blocked" in request.text for request in host.requests] == [False, True]
    assert "| bd-1 | Design the schema" in only_request(host, "/cub zork the frobnitz")


def test_a_close_records_the_tokens_of_the_session_and_its_subagents(project, host):
    helper = {"description": "Look", "prompt": "LOOK", "run_in_background": False}
    # The host writes its transcript a moment after each message, hence the sleep.
    steps = [
        bash("cub task claim bd-1"),
        Reply(tool("Agent", **helper), usage={"input_tokens": 10_000}),
    ]
    steps += [Reply("seen", usage={"input_tokens": 100_000}), bash("sleep 1; cub task close bd-1")]
    host.serve(steps)
    host.prompt("Do bd-1", "--allowedTools", "Bash", "Agent")
    (entry,) = load(Project(project.root)).entries
    assert 110_040 <= entry.tokens <= 110_040 + 2 * 120  # the claim's and the close's own messages
    assert entry.cost_usd is None
