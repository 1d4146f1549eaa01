"""Every agent file has its tool set and Phase 0, on disk and as the real host sends them."""

import subprocess
import sys

import pytest

from cub.catalog.frontmatter import read_document
from cub.catalog.toolsets import TOOL_SETS, headless_tools, override_flags, set_of
from cub.store.project import Project
from mock_api import Reply, tool
from support import ROOT

AGENTS = sorted(path.stem for path in (ROOT / "agents").glob("*.md"))
PHASE_0 = (ROOT / "templates/prompts/phase0.md").read_text()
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


@pytest.mark.parametrize("name", sorted({*AGENTS, *ROLES}))
def test_an_agent_file_has_its_tool_set_and_phase_0(name):
    document = read_document(ROOT / "agents" / f"{name}.md")
    assert document.text("name") == name
    assert set_of(document.items("tools")) == expected_set(name)
    stamped = f"<!-- phase0 -->\n{PHASE_0}<!-- /phase0 -->"
    assert stamped in document.body, "run scripts/stamp_phase0.py agents/*.md"
    assert name not in ROLES or document.body.count("\n") <= PAGE_LINES


def test_stamping_replaces_only_what_is_between_the_markers(tmp_path):
    marked, unmarked = tmp_path / "a.md", tmp_path / "b.md"
    marked.write_text("top\n<!-- phase0 -->\nold\n<!-- /phase0 -->\nend\n")
    unmarked.write_text("top\n")
    command = [sys.executable, ROOT / "scripts/stamp_phase0.py", marked, unmarked]
    done = subprocess.run(command, capture_output=True, text=True)
    assert marked.read_text() == f"top\n<!-- phase0 -->\n{PHASE_0}<!-- /phase0 -->\nend\n"
    assert (done.returncode, unmarked.read_text()) == (1, "top\n")
    assert "b.md: add the lines" in done.stderr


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
        assert PHASE_0 in request.system, name


@pytest.mark.parametrize(
    ("name", "tools"),
    [
        ("coder", TOOL_SETS["full"]),
        ("security", TOOL_SETS["research"]),  # as an adviser
        ("summarizer", ("Read", "Bash")),  # as the local settings may have it
    ],
)
def test_a_headless_agent_gets_exactly_the_tools_asked_for(host, name, tools):
    flags = override_flags(f"cub:{name}", ROOT / "agents" / f"{name}.md", tools)
    host.serve(["done"])
    assert host.prompt("Go", f"--agent=cub:{name}", "--tools", ",".join(tools), *flags).code == 0
    (request,) = host.requests
    assert set(request.tools) - {"DeferredToolPlaceholder"} == set(tools)
    assert PHASE_0 in request.system
    assert ("haiku" in request.body["model"]) == (name == "summarizer")
