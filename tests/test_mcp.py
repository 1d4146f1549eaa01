"""`cub mcp`, through the SDK's client and through the real Claude Code."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time

import click
import pytest

from cub.base.commands import COMMANDS
from cub.base.errors import MisuseError
from cub.base.files import read_log
from cub.mcp import tools
from cub.mcp.answers import answer
from cub.ops.door import function_of
from host import LAUNCHER, execute
from mock_api import Reply, tool
from support import ROOT, commit


@pytest.fixture
def talk(cub):
    """Start the server, and run a coroutine function with a client of it."""
    sdk = pytest.importorskip("mcp")
    server = sdk.StdioServerParameters(
        command=sys.executable,
        args=["-m", "cub", "mcp", "--project-dir", str(cub.root)],
        env={**os.environ, "PYTHONPATH": str(ROOT / "helper")},
        cwd=cub.root.parent,
    )

    async def connected(conversation):
        async with sdk.Client(server) as client:
            await conversation(client)

    return lambda conversation: asyncio.run(connected(conversation))


def test_a_task_s_whole_life_and_what_other_processes_write(cub, talk):
    (cub.root / "gate.py").write_text("def drawbridge(): ...\n")

    async def conversation(client):
        async def call(name, **arguments):
            done = await client.call_tool(name, arguments)
            assert not done.is_error, done.content
            return done.structured_content

        listed = await client.list_tools()
        assert len(listed.model_dump_json(by_alias=True, exclude_none=True)) < 10_000
        reading = {each.name for each in listed.tools if each.annotations.read_only_hint}
        assert reading == {"ask", "status", "research", "task_ready", "task_list", "task_show"}
        assert len(listed.tools) == 10 and all(each.output_schema for each in listed.tools)

        made = await call("task_create", title="--help", priority=1, acceptance=["a, b", "-c"])
        task = made["result"]["id"]
        other = cub.create("From the shell", "--depends-on", task)
        assert [row["id"] for row in (await call("task_list"))["tasks"]] == [task, other]
        ready = await client.call_tool("task_ready", {})
        assert ready.content[0].text == cub.ok("task", "ready", "--agent").rstrip("\n")
        await call("task_claim", next=True, assignee="codex")
        assert "codex" in cub("task", "claim", task).err
        await call("task_update", id=task, notes=["Half done"])
        shown = await call("task_show", id=task)
        assert shown["result"]["acceptance_criteria"] == ["a, b", "-c"]
        assert "Half done" in shown["text"]
        assert other in (await call("ask", text="what's blocked?"))["text"]
        assert (await call("ask", text=f"close {task}"))["result"]["writes"]
        closed = await call("task_close", ids=[task], reason="Done")
        assert [row["id"] for row in closed["result"]["became_ready"]] == [other]
        assert "1 closed" in (await call("status"))["text"]
        assert "gate.py" in (await call("research", text="drawbridge"))["result"]["files_found"]

    talk(conversation)
    logged = {entry["cmd"] for entry in read_log(cub.root / ".cub/route-log.jsonl")}
    assert {"cub task close --reason", "cub task blocked", "cub status"} <= logged


def test_errors_are_tool_errors_with_the_cause(cub, talk):
    async def conversation(client):
        for name, arguments, cause in [
            ("task_show", {"id": "nothing"}, "No task nothing"),
            ("task_show", {}, "Missing argument"),
            ("task_create", {"title": "A", "priority": "urgentest"}, "urgentest"),
            ("task_create", {"title": ["A", "B"]}, "title must be"),
            ("task_create", {"many": "-"}, "no argument 'many'"),
            ("task_claim", {"next": "no"}, "boolean"),
            ("task_list", {"offset": -1}, "0 or more"),
            ("task_list", {"project_dir": "/"}, "no argument 'project_dir'"),
            ("ask", {"text": "anything", "online": True}, "no argument 'online'"),
            ("research", {"grep": ["("]}, "no regular expression"),
            ("task_delete", {}, "no tool"),
        ]:
            done = await client.call_tool(name, arguments)
            assert done.is_error and cause in done.content[0].text, done

    talk(conversation)
    assert cub.ids("list") == []


def test_asking_starts_no_model_and_no_project_command(cub, tmp_path, monkeypatch):
    (tmp_path / "claude").write_text("#!/bin/sh\ntouch ran\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    cub.configure({"audit": {"checkers": {"mine": "touch ran"}}, "run": {"verify": "touch ran"}})
    task = cub.create("One")
    commit(cub.root)
    for text in ("audit --yes", "run --yes", f"gate {task}", "zork it", "agents match --online x"):
        answer(cub.root, "ask", {"text": text})
    assert not (cub.root / "ran").exists()


@pytest.mark.parametrize("flag", ["--project-dir ", "--project-dir=", "--'project'-dir "])
def test_asking_reads_no_other_project(cub, tmp_path, flag):
    (tmp_path / "other").mkdir()
    cub.ok("init", "--project-dir", str(tmp_path / "other"))

    with pytest.raises(MisuseError, match="one project"):
        answer(cub.root, "ask", {"text": f"task list {flag}'{tmp_path}/other'"})


def test_answers_stay_small_and_their_pages_lose_nothing(cub):
    rows = [{"id": f"t-{n}", "title": f'{n} "é" ' * 25, "status": "open"} for n in range(10_000)]
    rows[0]["description"] = "".join(f'"line" {n}\n' for n in range(600))
    for row in rows[5000:]:
        row["dependencies"] = [{"depends_on_id": "t-1", "type": "blocks"}]
    lines = (json.dumps(row | {"issue_type": "task"}) for row in rows)
    cub.ok("import", "-", stdin="\n".join(lines))

    def call(name, **arguments):
        structure = answer(cub.root, name, arguments)[1]
        assert len(json.dumps(structure, ensure_ascii=False)) < 8000
        return structure

    first = call("task_list", limit=10_000)
    second = call("task_list", offset=first["next_offset"])
    paged = [row["id"] for row in first["tasks"] + second["tasks"]]
    assert first["total"] == 10_000 and paged == cub.ids("list")[: len(paged)]
    assert "next_offset" not in call("task_ready", offset=4999)
    assert paged[-1] in answer(cub.root, "task_list", {"offset": len(paged) - 1})[0]
    page, text = {"next_offset": 0}, ""
    while "next_offset" in page:
        page = call("task_show", id="t-0", offset=page["next_offset"])
        text += page["text"]
    assert text == cub.ok("task", "show", "t-0", "--agent", "--full").rstrip("\n")
    assert "description" in page["left_out"]
    call("task_show", id="t-1")
    call("status"), call("ask", text="list all tasks"), call("task_close", ids=["t-1"])
    first = call("ask", text="task list --all")
    second = call("ask", text="task list --all", offset=first["next_offset"])
    assert cub.ok("task", "list", "--agent", "--all").startswith(first["text"] + second["text"])
    assert len(answer(cub.root, "ask", {"text": "task list --all"})[0]) < 8000


def test_every_read_answers_in_a_project_with_epics_claims_and_a_ledger(cub):
    epic = cub.create("Epic", "--type", "epic")
    done, held, waiting = (cub.create(name, "--parent", epic) for name in ("A", "B", "C"))
    for line in (f"close {done}", f"claim {held}", f"dep add {waiting} {held}"):
        cub.ok("task", *line.split())
    assert answer(cub.root, "status", {})[1]["result"]["epics"] == cub.json("status")["epics"]
    assert "## " in answer(cub.root, "task_show", {"id": epic})[1]["text"]
    for name, op in COMMANDS.items():
        if op.effect == "reads" and op.takes in ("", "id or none"):
            assert answer(cub.root, "ask", {"text": name})[1]["text"].startswith(f"# cub {name}")


def test_a_list_may_arrive_as_its_json_text():
    def flags(value):
        return tools.argv_of("task_update", {"add_label": value})[2:-1]

    assert flags('["oven", "rye"]') == ["--add-label=oven", "--add-label=rye"]
    assert (flags("[]"), flags("[ui] oven")) == ([], ["--add-label=[ui] oven"])
    with pytest.raises(MisuseError, match="add_label as an array"):
        flags("['oven'")


def test_a_new_flag_becomes_an_argument_and_the_list_keeps_its_size(monkeypatch):
    more = [click.Option([f"--flag-{n}"], help="Help of some length. " * 3) for n in range(6)]
    for function in map(function_of, ("task list", "task ready")):
        monkeypatch.setattr(function, "__click_params__", [*more, *function.__click_params__])
    monkeypatch.setattr(tools, "_parameters", tools._parameters.__wrapped__)
    assert "--flag-5=x" in tools.argv_of("task_ready", {"flag_5": "x"})
    assert "flag_5" in json.dumps(tools.tool_list())
    assert len(json.dumps(tools.tool_list())) <= tools.LIST_BUDGET


def test_the_launcher_installs_the_sdk_once_and_claude_code_calls_a_tool(cub, host):
    env = {**os.environ, "XDG_CACHE_HOME": str(host.cache)}
    assert execute([LAUNCHER, "mcp"], cwd=cub.root, env=env)[:2] == (0, "")
    assert execute([LAUNCHER, "--project-dir", ".", "mcp"], cwd=cub.root, env=env) == (0, "", "")
    task = cub.create("Mend the gate")
    config = json.dumps({"mcpServers": {"cub": {"command": str(LAUNCHER), "args": ["mcp"]}}})
    calls = [tool("mcp__cub__task_ready"), *[tool("mcp__cub__task_claim", id=task)] * 2]
    host.serve([*map(Reply, calls), "done"])
    host.prompt("go", "--mcp-config", config, "--allowedTools", "mcp__cub", plugin=None)
    ready, claimed, again = host.requests[-1].tool_results
    assert json.loads(ready["content"])["tasks"][0]["id"] == task
    assert json.loads(claimed["content"])["result"]["status"] == "in_progress"
    assert again["is_error"] and "already claimed" in again["content"]


def test_codex_has_the_tools_with_the_manual_s_table(cub, host):
    host.add_codex()
    table = (ROOT / "docs/hooks.md").read_text().split("```toml\n")[1].partition("```")[0]
    slow = f'sleep 1; PYTHONPATH="{ROOT}/helper" exec "{sys.executable}" -m cub "$@"'
    (host.bin / "cub").write_text(f"#!/bin/sh\n{slow}\n")
    (host.bin / "cub").chmod(0o755)
    with (host.home / ".codex/config.toml").open("a") as config:
        config.write(table)
    cub.create("Mend the gate")
    host.serve([Reply(tool("mcp__cub__task_ready")), "done"])
    done = host.run("codex", "exec", "--disable", "plugins", "-", stdin="go")
    assert "Mend the gate" in str(host.requests[-1].tool_results), done.err


def test_a_host_that_leaves_early_is_no_error(cub):
    pytest.importorskip("mcp")
    with cub.spawn("mcp", stdin=subprocess.PIPE) as server:
        server.stdout.close()
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}) + "\n")
        server.stdin.close()
        assert (server.stderr.read(), server.wait()) == ("", 0)


def test_watching_compiles_the_calls_into_routes(cub):
    watcher = cub.spawn("routes", "compile", "--watch", "--json")
    try:
        assert "watching" in watcher.stderr.readline()
        for _ in range(3):
            answer(cub.root, "status", {})
        deadline = time.monotonic() + 30
        while "cub status" not in (cub.root / ".cub/learned-routes.md").read_text():
            assert time.monotonic() < deadline
            time.sleep(0.1)
    finally:
        watcher.send_signal(signal.SIGTERM)
    assert json.loads(watcher.communicate()[0])["routes"][0]["times_used"] == 3
    assert watcher.returncode == 0
