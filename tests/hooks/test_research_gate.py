import json

import pytest

from cub.hooks.research_gate import MAX_DENIALS, MAX_DENIALS_OF_A_FILE
from hook_events import handle, send
from mock_api import Reply, tool

CODER = {"agent_id": "a1", "agent_type": "cub:coder"}
FILES = ("src/a.py", "src/b.py", "src/c.py", "src/my d.py")


@pytest.fixture
def code(cub):
    (cub.root / "src").mkdir()
    for name in FILES:
        (cub.root / name).write_text("value = 1\n")
    return cub


def denial(cub, name, who=CODER, **given):
    target = {"file_path": str(cub.root / name), **given}
    reply = json.loads(handle(cub, "PreToolUse.Edit", tool_input=target, **who) or "{}")
    assert "allow" not in json.dumps(reply)
    return reply.get("hookSpecificOutput", {}).get("permissionDecisionReason")


def read(cub, *names, who=CODER):
    for name in names:
        handle(cub, "PostToolUse.Read", tool_input={"file_path": str(cub.root / name)}, **who)


def test_an_edit_waits_for_the_file_and_the_minimum(code):
    assert "Read src/a.py, src/b.py, src/c.py " in denial(code, "src/a.py")
    read(code, "src/b.py", "src/b.py", "src/c.py", "missing.py")
    assert "(2 so far)" in denial(code, "new.py")
    read(code, "src/my d.py")
    assert denial(code, "new.py") is None
    assert "Read src/a.py (" in denial(code, "src/a.py")
    read(code, "src/../src/a.py")
    assert denial(code, "src/a.py") is None
    assert denial(code, "src/a.py", CODER | {"agent_id": "a2"})


@pytest.mark.parametrize(
    ("command", "output", "counts"),
    [
        ("cat src/a.py", "", True),
        ("cd src && sed -n '1,20p' a.py | head", "", True),
        ("grep -n value src/a.py 2>/dev/null", "1:value = 1", True),
        ("grep -rn value src", "src/a.py:1:value = 1", True),
        ("head -n 5 src/*.py", "", True),
        ('for f in src/a.py src/b.py; do cat "$f"; done', "", True),
        ("git show HEAD:src/a.py", "", True),
        ("cd .. && cat src/a.py", "", True),
        ("grep -h value src/*.py", "value = 1", True),
        ("grep other src/a.py", "", False),
        ("grep other src/*.py", "src/b.py:other = 1", False),
        ("grep -l value src/a.py", "src/a.py", False),
        ("echo cat src/a.py; ls src/a.py", "", False),
        ("sed -i s/1/2/ src/a.py", "", False),
        ("cat > src/a.py <<'EOF'\ncat src/a.py\nEOF", "", False),
    ],
)
def test_reading_through_bash(code, command, output, counts):
    code.configure({"research": {"min_reads": 1}})
    call = {"tool_input": {"command": command}, "tool_response": {"stdout": output}}
    send("PostToolUse.Bash", code.root, **call, **CODER)
    assert (denial(code, "src/a.py") is None) == counts


@pytest.mark.parametrize(("shown", "counts"), [("value = 1", True), ("2 tests failed", False)])
def test_a_failed_bash_call_counts_for_what_it_showed(code, shown, counts):
    code.configure({"research": {"min_reads": 1}})
    call = {"tool_input": {"command": "make && cat src/a.py"}, "error": f"Exit code 1\n{shown}"}
    send("PostToolUseFailure.Bash", code.root, **call, **CODER)
    assert (denial(code, "src/a.py") is None) == counts


def test_grep_counts_when_it_shows_lines(code):
    code.configure({"research": {"min_reads": 1}})
    found = {"mode": "files_with_matches", "filenames": ["src/a.py"]}
    handle(code, "PostToolUse.Grep.in-subagent", tool_response=found, **CODER)
    assert denial(code, "src/a.py")
    found = {"mode": "content", "content": "src/a.py:1:value = 1"}
    handle(code, "PostToolUse.Grep.in-subagent", tool_response=found, **CODER)
    assert denial(code, "src/a.py") is None


def test_a_small_project_asks_only_for_what_can_be_read(cub):
    for name in ("first.py", "second.py"):
        assert denial(cub, name) is None
        (cub.root / name).write_text("mine = 1\n")
        assert denial(cub, name) is None
    (cub.root / "logo.png").write_bytes(b"\x89PNG\0\0\0")
    (cub.root / ".env").write_text("KEY=1\n")
    (cub.root / "only.py").write_text("theirs = 1\n")
    assert "Read only.py (" in denial(cub, "only.py")
    read(cub, "only.py")
    assert denial(cub, "only.py") is None


def test_the_gate_gives_way_to_an_agent_that_cannot_read(code):
    assert all(denial(code, "src/a.py") for _ in range(MAX_DENIALS))
    assert denial(code, "src/a.py") is None


def test_a_batch_of_different_edits_does_not_wear_the_gate_down(code):
    assert all(denial(code, "src/a.py", new_string=str(n)) for n in range(MAX_DENIALS_OF_A_FILE))
    assert denial(code, "src/a.py", new_string="one more") is None


def test_a_failure_warns_and_lets_work_go_on(code):
    (code.root / ".cub/settings.json").write_text("{")
    assert list(json.loads(send("PreToolUse.Edit", code.root, **CODER))) == ["systemMessage"]


@pytest.mark.parametrize(
    ("agent", "env", "settings", "gated"),
    [
        ("cub:coder", {}, {}, True),
        ("cub:coder", {"CUB_NO_RESEARCH": "1"}, {}, False),
        ("cub:coder", {}, {"gate": False}, False),
        ("cub:coder", {}, {"enabled": False}, False),
        ("my-agent", {}, {}, False),
        ("my-agent", {"CUB_RUN_ACTIVE": "1"}, {}, True),
        (None, {}, {"gate_all_agents": True}, True),
    ],
)
def test_who_is_gated(code, agent, env, settings, gated):
    code.configure({"research": settings})
    write = {"file_path": str(code.root / "new.py"), "content": "x" * 100_000}
    reply = send("PreToolUse.Write.agent-flag", code.root, env, agent_type=agent, tool_input=write)
    assert ('"deny"' in reply) == gated


def edit(cub, name):
    return tool("Edit", file_path=str(cub.root / name), old_string="1", new_string="2")


def test_a_headless_workers_blind_edit_passes_after_the_reads(code, host):
    reads = [tool("Read", file_path=str(code.root / "src/a.py"))]
    reads += [tool("Bash", command=line) for line in ("sed -n 1,5p src/b.py", "cat gone src/c.py")]
    host.serve([Reply(edit(code, "src/a.py")), Reply(*reads), Reply(edit(code, "src/a.py"))])
    flags = ("--agent", "cub:coder", "--permission-mode", "acceptEdits")
    host.prompt("Change the value", *flags, env={"CUB_RUN_ACTIVE": "1"})
    blind, *_, informed = host.requests[-1].tool_results
    assert blind["is_error"] and "Read src/a.py" in str(blind["content"])
    assert not informed.get("is_error")
    assert (code.root / "src/a.py").read_text() == "value = 2\n"
    assert "Phase 0" in host.requests[0].system


def test_two_subagents_keep_separate_counts_and_the_user_is_untouched(code, host):
    def start(prompt):
        given = {"description": prompt, "prompt": prompt, "run_in_background": False}
        return tool("Agent", subagent_type="cub:coder", **given)

    reads = [tool("Read", file_path=str(code.root / name)) for name in FILES]
    scripts = {
        "USER": [Reply(start("CAREFUL"), start("HASTY")), Reply(edit(code, "src/c.py"))],
        "CAREFUL": [Reply(*reads), Reply(edit(code, "src/a.py"))],
        "HASTY": [Reply(reads[1]), Reply(edit(code, "src/b.py"), delay=2)],
    }

    def script(request):
        steps = next(steps for name, steps in scripts.items() if name in request.text)
        return steps[request.turn] if request.turn < len(steps) else "done"

    host.serve(script)
    host.prompt("USER", "--permission-mode", "acceptEdits")
    changed = [name for name in FILES if "2" in (code.root / name).read_text()]
    assert changed == ["src/a.py", "src/c.py"]
    assert any("HASTY" in r.text and "(1 so far)" in r.text for r in host.requests)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("setting", "denied"),
    [
        ('"gate_all_agents":\ttrue', True),
        ('"gate_all_agents"\r\n  :\r\n  true', True),
        ('"gate\\u005fall_agents": true', True),
        ('"gate_all_agents": false, "gate": true', False),
    ],
)
def test_the_shell_and_the_helper_agree_on_who_is_gated(code, setting, denied, encoding):
    (code.root / ".cub/settings.json").write_text(f'{{"research": {{{setting}}}}}', encoding)
    call = {"tool_input": {"file_path": str(code.root / FILES[0])}}
    assert ("deny" in send("PreToolUse.Edit", code.root, **call)) is denied
    assert ("deny" in handle(code, "PreToolUse.Edit", **call)) is denied
