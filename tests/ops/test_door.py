import inspect
import json
import os

import pytest

from cub.base.commands import COMMANDS, OPS
from cub.ops.context import ANYTHING, READING, Context
from cub.ops.door import RefusedError, function_of, perform
from cub.ops.parser import parse
from cub.store.index import Index
from hook_events import typed
from support import Cub

# The least that each kind of command takes.
WORDS = {"ids": ["t-1"], "text": ["words"], "name": ["bug"], "file": ["missing.jsonl"]}
MORE = {
    "task dep add": ["t-2"],
    "task dep remove": ["t-2"],
    "task update": ["--title", "New"],
    "task note": ["text"],
    "ask": ["help"],
    "audit": ["--from", "-"],
    "briefs match": ["--offline"],
}


def line_for(name):
    return [*name.split(), *WORDS.get(COMMANDS[name].takes, []), *MORE.get(name, [])]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_row_says_truly_whether_it_needs_a_project(folder, name):
    assert ("No cub project" in Cub(folder)(*line_for(name)).err) == COMMANDS[name].needs_project


def test_a_row_names_only_parameters_that_its_function_has():
    for name, op in OPS.items():
        function = function_of(name)
        known = {param.name for param in getattr(function, "__click_params__", [])}
        assert op.effect_with.keys() <= known and "cx" in inspect.signature(function).parameters


@pytest.mark.parametrize(
    "line",
    [
        *("task close t-1", "doctor --fix", "export", "export -oout", "audit", "routes compile"),
        *("briefs match --online x", "agents match --batch -", "run --dry-run", "init"),
    ],
)
def test_a_reader_is_refused_whatever_does_more(cub, line):
    with pytest.raises(RefusedError):
        perform(Context(None), parse(line.split()))
    with pytest.raises(RefusedError):
        perform(Context(None, may=ANYTHING), parse(line.split()), within=READING)


def test_a_command_returns_its_result_and_prints_nothing(cub, capsys):
    task = cub.create("Sign in")
    result = perform(Context(cub.root), parse(["task", "ready"]))
    assert [each.id for each in result.data] == [task]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("view", [[], ["--json"], ["--agent"]])
def test_ask_exits_as_the_command_did(cub, view):
    cub.create("Sign in")
    with open(next((cub.root / ".cub/changes").rglob("*.jsonl")), "a") as file:
        file.write("damaged\n")
    result = cub("ask", *view, "doctor")
    assert result.code == 1 and "not valid JSON" in result.out


def test_ask_needs_a_project_only_where_the_command_does(folder):
    assert "security" in Cub(folder).ok("ask", "agents list")
    assert "cub init" in Cub(folder)("ask", "close cub-1").err


def test_an_answer_loads_the_store_once(cub, monkeypatch):
    task, loads, load = cub.create("Sign in"), [], Index.__init__
    monkeypatch.setattr(Index, "__init__", lambda *given: loads.append(load(*given)))
    assert "Sign in" in typed(cub, "cub", f"tell me about {task}")
    assert len(loads) == 1


@pytest.mark.parametrize(
    ("line", "writes"), [("export -o out", True), ("export", False), ("research -- -o", False)]
)
def test_a_route_says_that_it_writes_by_what_the_line_means(folder, line, writes):
    route = json.loads(Cub(folder).ok("ask", "--dry-run", "--json", "--", f"cub {line}"))
    assert route["writes"] is writes


@pytest.mark.parametrize(
    ("line", "code"), [("task create One", 1), ("run --dry-run", 0), ("export -o out", 0)]
)
def test_a_worker_may_do_anything_but_change_tasks(cub, monkeypatch, line, code):
    monkeypatch.setenv("CUB_RUN_ACTIVE", "1")
    assert (cub(*line.split()).code, cub.ids("list")) == (code, [])


def test_a_closed_standard_input_is_no_terminal(cub):
    assert cub.spawn("task", "list", preexec_fn=lambda: os.close(0)).wait() == 0
