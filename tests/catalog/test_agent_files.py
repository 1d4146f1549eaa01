"""Agents' tool sets and the prompts' shared parts, on disk and as the real host sends them."""

import runpy
import subprocess
import sys

import pytest

from cub.agents.base import Role
from cub.agents.claude import agent_flags
from cub.base.schema import load_schema
from cub.catalog.agents import read_agents
from cub.catalog.frontmatter import read_document
from cub.catalog.toolsets import TOOL_SETS, headless_tools, set_of
from cub.store.project import Project
from mock_api import Reply, tool
from support import ROOT

AGENTS = sorted(path.stem for path in (ROOT / "agents").glob("*.md"))
STAMP = ROOT / "scripts/stamp_prompts.py"
PLAN_REVISION = (ROOT / "templates/prompts/plan_revision.md").read_text()
PHASE_0, SHORT_PHASE_0, EDITING, PLAN_FORMAT = (
    (ROOT / f"templates/prompts/{name}.md").read_text()
    for name in ("phase0", "phase0_short", "editing", "plan_format")
)
# These design code, so they get the steps and the checklist. The others get the short form.
DESIGNERS = (
    *("coder", "spec-author", "fix-planner", "issue-creator", "architecture", "duplication"),
    *("performance", "refactoring", "security", "testing", "typing"),
)
ROLES = {
    **dict.fromkeys(("issue-creator", "complexity-gate", "summarizer", "recovery"), "research"),
    **dict.fromkeys(("spec-critic", "spec-moderator"), "research"),
    **dict.fromkeys(("root-cause-analyzer", "fix-planner"), "research"),
    **dict.fromkeys(("bug-researcher", "verifier"), "research_bash"),
    "spec-author": "research_write",
    "coder": "full",
}
PAGE_LINES = 60


def expected_set(name):
    return ROLES.get(name, "full")  # every other agent is a specialist


def phase_0_of(name):
    return PHASE_0 if name in DESIGNERS else SHORT_PHASE_0


@pytest.mark.parametrize("name", sorted({*AGENTS, *ROLES, *DESIGNERS}))
def test_an_agent_file_has_its_tool_set_and_phase_0(name):
    document = read_document(ROOT / "agents" / f"{name}.md")
    assert document.text("name") == name
    assert document.description.startswith("Use "), "the host chooses by when an agent applies"
    assert set_of(document.items("tools")) == expected_set(name)
    assert phase_0_of(name) in document.body
    assert name not in ROLES or document.body.count("\n") <= PAGE_LINES


@pytest.mark.parametrize("name", AGENTS)
def test_whoever_can_edit_is_told_of_the_gate_and_not_to_commit(name):
    document = read_document(ROOT / "agents" / f"{name}.md")
    assert (EDITING in document.body) == bool({"Edit", "Write"} & set(document.items("tools")))


def test_every_stamped_copy_is_current():
    script = runpy.run_path(str(STAMP))
    stale = [p.name for p in script["plugin_files"]() if script["stamped"](p) != p.read_text()]
    assert stale == [], "run scripts/stamp_prompts.py"


def stamp(path, text):
    path.write_text(text)
    return subprocess.run([sys.executable, STAMP, path], capture_output=True, text=True)


def test_stamping_replaces_only_what_is_between_the_markers(tmp_path):
    page = "top\n<!-- phase0 -->\n{}<!-- /phase0 -->\nmiddle\n"
    page += "<!-- plan_format -->\n{}<!-- /plan_format -->\nend\n"
    assert stamp(tmp_path / "a.md", page.format("old\n", "")).returncode == 0
    assert (tmp_path / "a.md").read_text() == page.format(PHASE_0, PLAN_FORMAT)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<!-- phase0 -->\nthe rest\n", "a.md: add the line <!-- /phase0 -->"),
        ("<!-- phase9 -->\nold\n<!-- /phase9 -->\n", "phase9.md: No such file"),
    ],
)
def test_stamping_leaves_a_file_with_a_wrong_marker_alone(tmp_path, text, message):
    done = stamp(tmp_path / "a.md", text)
    assert (done.returncode, (tmp_path / "a.md").read_text()) == (1, text)
    assert message in done.stderr


def test_the_plan_format_names_every_key_of_the_schema():
    plan = load_schema("plan")["properties"]
    task = plan["tasks"]["items"]["properties"]
    cancel = plan["cancel"]["items"]["properties"]
    words = [*plan, *task, *cancel, *task["size"]["enum"], *task["type"]["enum"]]
    assert [word for word in words if f"`{word}`" not in PLAN_FORMAT + PLAN_REVISION] == []


def test_the_command_and_the_skill_state_the_plan_format_once(cub):
    cub.ok("briefs", "sync", "--offline")
    for path in (ROOT / "commands/plan.md", cub.root / ".claude/skills/bug-coordinator/SKILL.md"):
        before, copy, after = path.read_text().replace(PLAN_REVISION, "").partition(PLAN_FORMAT)
        assert copy and "depends_on" not in before + after, path


def test_an_agent_without_tools_gets_research_and_others_keep_theirs(cub):
    settings = Project(cub.root).settings
    assert headless_tools(None, settings) == ["Read", "Glob", "Grep"]
    assert headless_tools(["Read", "WebFetch"], settings) == ["Read", "WebFetch"]


def test_only_the_local_settings_override_a_set(cub, notices):
    override = {"tools": {"research": ["Read", "Bash"]}}
    cub.configure(override)
    assert headless_tools(None, Project(cub.root).settings) == ["Read", "Glob", "Grep"]
    assert "is ignored" in notices[-1]
    cub.configure(override, "settings.local.json")
    assert headless_tools(["Grep", "Glob", "Read"], Project(cub.root).settings) == ["Read", "Bash"]


def test_the_host_sends_each_agent_its_tools_and_phase_0(host):
    def script(request):
        if "Start them all" in request.text and not request.turn:
            options = {"description": "look", "run_in_background": False}
            return Reply(
                *(
                    tool("Agent", subagent_type=f"cub:{n}", prompt=f"<{n}>", **options)
                    for n in AGENTS
                )
            )
        return "done"

    host.serve(script)
    assert host.prompt("Start them all").code == 0
    sent = [request for request in host.requests if "Start them all" not in request.text]
    for name in AGENTS:
        (request,) = (request for request in sent if f"<{name}>" in request.text)
        tools = set(TOOL_SETS[expected_set(name)])
        if "Bash" in tools:  # the host then leaves searching to the shell
            tools -= {"Glob", "Grep"}
        assert set(request.tools) == tools, name
        assert phase_0_of(name) in request.system, name


@pytest.mark.parametrize(
    ("name", "tools"),
    [
        ("coder", TOOL_SETS["full"]),
        ("security", TOOL_SETS["research"]),  # as an adviser
        ("summarizer", ("Read", "Bash")),  # as the local settings may have it
    ],
)
def test_a_headless_agent_gets_exactly_the_tools_asked_for(host, name, tools):
    flags = agent_flags(Role(read_agents(host.project)[0][name], tools, 2))
    host.serve(["done"])
    assert host.prompt("Go", *flags, plugin=None).code == 0
    (request,) = host.requests
    assert set(request.tools) - {"DeferredToolPlaceholder"} == set(tools)
    assert phase_0_of(name) in request.system
    assert ("haiku" in request.body["model"]) == (name == "summarizer")
