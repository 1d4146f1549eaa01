"""Sending the captured payloads, with changes, through the real hook script."""

import json
import os
import sys
import time

from host import execute
from support import ROOT


def payload(name, cwd, **changes):
    captured = json.loads((ROOT / "tests" / "payloads" / f"{name}.json").read_bytes())
    return json.dumps(captured | {"cwd": str(cwd)} | changes)


def send(name, cwd, env=None, **changes):
    """What the hook prints for the event."""
    env = {**os.environ, "CUB_PYTHON": sys.executable, "CUB_DEBUG": "", **(env or {})}
    event = payload(name, cwd, **changes)
    done = execute([ROOT / "scripts" / "cub-hook.sh"], cwd=cwd, env=env, stdin=event)
    assert (done.code, done.err) == (0, "")
    return done.out


def handle(cub, name, **changes):
    """The same for an event that the script would hand over, without starting a process."""
    return cub.ok("hook", stdin=payload(name, cub.root, **changes))


def logged(root):
    log = root / ".cub" / "route-log.jsonl"
    return (
        [json.loads(line)["cmd"] for line in log.read_text().splitlines()] if log.exists() else []
    )


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the background work did not happen"
        time.sleep(0.05)


def typed(cub, name, text="", **changes):
    """What the model finds in its first request after a slash command."""
    changes |= {"command_name": f"cub:{name}", "command_args": text}
    return handle(cub, "UserPromptExpansion", **changes)
