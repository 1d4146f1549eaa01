"""A small project with a real bug and a real test, and a way to script each agent."""

import json
import re
import time
from pathlib import Path

from mock_api import Reply, tool
from support import ROOT, commit

VERIFY = "sh check.sh"
BUGGY = 'greet() {\n  echo "Hello, $2"\n}\n'
CHECK = '. ./greet.sh\n[ "$(greet Ada)" = "Hello, Ada" ] || { echo "wrong greeting"; exit 1; }\n'
FILES = {"greet.sh": BUGGY, "check.sh": CHECK, "README.md": "Greets people.\n"}
LONG = "There is much to do here. " * 80  # a description for which the gate reads the code
PASS = {"passed": True, "unmet": [], "summary": "The greeting has the name."}
SMALL = {
    "estimated_turns": 6,
    "complexity_score": 2,
    "should_split": False,
    "split_suggestions": [],
    "reasoning": "One line in greet.sh.",
}
# An agent's first paragraph is the start of its system prompt.
OPENINGS = {
    path.stem: re.search(r"\n---\n+(.+)", path.read_text())[1]
    for path in (ROOT / "agents").glob("*.md")
}


def make_project(cub, **run_settings):
    for name, text in FILES.items():
        (cub.root / name).write_text(text)
    cub.configure({"run": {"verify": VERIFY, **run_settings}})
    commit(cub.root, "Start")


def add_task(cub, title="Greet people by name", *args):
    return cub.create(title, "--acceptance", "The greeting holds the name", *args)


def plan_of(*tasks):
    usual = {
        "description": "greet.sh prints the wrong argument.",
        "acceptance_criteria": ["The greeting holds the name"],
        "labels": ["shell"],
        "size": "small",
        "depends_on": [],
    }
    tasks = [{"title": f"Step {task['key']}", **usual, **task} for task in tasks]
    return {"title": "Mend the greeting", "tasks": tasks}


def answer(value):
    return Reply(tool("StructuredOutput", **value))


def read_all():
    return Reply(*(tool("Read", file_path=name) for name in FILES))


def write(name, text, **options):
    return Reply(tool("Write", file_path=name, content=text), **options)


def fixing():
    edit = tool("Edit", file_path="greet.sh", old_string="$2", new_string="$1")
    return [read_all(), Reply(edit), "Fixed it."]


def agent_of(request):
    known = (name for name, opening in OPENINGS.items() if opening in request.system)
    return next(known, "other" if request.tools else "router")


def turn_of_attempt(request):
    """A retry goes on in the worker's conversation, and its script starts again."""
    turn = 0
    for message in request.body["messages"]:
        is_retry = "Your change has not landed" in json.dumps(message)
        turn = 0 if is_retry else turn + (message["role"] == "assistant")
    return turn


def serve(host, **scripts):
    """Script agents by name: a reply for each turn, or a function that gives those."""
    scripts = {"verifier": [answer(PASS)], "complexity_gate": [answer(SMALL)], **scripts}

    def script(request):
        replies = scripts.get(agent_of(request).replace("-", "_"), ["Nothing to add."])
        replies = replies(request) if callable(replies) else replies
        return replies[min(turn_of_attempt(request), len(replies) - 1)]

    host.serve(script)


def started(host):
    """The agents that were started, in order."""
    return [agent_of(request) for request in host.requests if request.turn == 0]


def requests_of(host, name):
    return [request for request in host.requests if agent_of(request) == name]


def run(host, *args, code=0):
    result = host.cub("run", "--yes", "--json", *args)
    assert result.code == code and result.out, result.err
    return json.loads(result.out)


def mend(host, *args, code=0):
    """A whole run on the project with its bug, merged at the end."""
    return run(host, "--allow-red", "--accept", *args, code=code)


def ledger(cub):
    from cub.store.project import Project
    from cub.store.store import load

    return [entry.as_json() for entry in load(Project(cub.root)).entries]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def pid_in(path):
    """The pid that a process is about to write to this file."""
    return int(wait_for(lambda: Path(path).exists() and Path(path).read_text().strip()))


def is_alive(pid):
    from cub.base.process import _processes

    return pid in _processes()
