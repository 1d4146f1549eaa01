"""The loopback API of the tests, answered request by request through files. See player.py.

Tokens are estimated as a quarter of the bytes, with no thinking, and with a prompt cache that is
warm within a conversation and cold at its start. A real cache also spans conversations that
open alike, so log.jsonl has `repeated_tokens`: those charged as new that it could have held.
"""

import hashlib
import itertools
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from player import DONE, REVIEW, WORK, put

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
api = import_module("mock_api")

Json = dict[str, Any]

BYTES_A_TOKEN = 4
LABEL_LIMIT = 200
EDITING_TOOLS = {"Edit", "Write"}
# Dollars for a million tokens, as Claude Code prices its default model.
PRICES = {"cache_creation_input_tokens": 5, "cache_read_input_tokens": 0.2, "output_tokens": 20}
# What toolchains need to find themselves and to trust a registry. No login is among them.
PASSED = re.compile(
    r"SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(CURL|REQUESTS)_CA_BUNDLE|PIP_CERT|GOROOT"
    r"|CUB_NO_SANDBOX"
)
FIXED = {
    "SHELL": "/bin/bash",
    "LANG": "C.UTF-8",
    "GIT_CONFIG_NOSYSTEM": "1",
    "ANTHROPIC_API_KEY": "sk-ant-dummy-key-for-local-mock-0000",
    "API_TIMEOUT_MS": "3600000",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
}


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def shown(block: Json) -> str:
    return str(block.get("text", f"[{block['type']}]"))


def shown_result(number: int, call: Json, result: Json) -> str:
    given = json.dumps(call["input"])[:LABEL_LIMIT]
    error = " error" * bool(result.get("is_error"))
    inner = "\n".join(map(shown, blocks_of(result.get("content", ""))))
    return f"Call {number}: {call['name']} {given}\n<tool_result{error}>\n{inner}\n</tool_result>"


def shown_message(message: Json, calls: list[Json]) -> list[str]:
    """Results come in the order in which the tools ended, so put them in that of the calls."""
    blocks = blocks_of(message["content"])
    results = {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
    answers = [
        shown_result(number, call, results[call["id"]])
        for number, call in enumerate(calls, 1)
        if call["id"] in results
    ]
    rest = [shown(block) for block in blocks if block["type"] != "tool_result"]
    return [f"=== {message['role']}", *answers, *rest]


def conversation_of(request: Any) -> str:
    opening = shown(blocks_of(request.body["messages"][0]["content"])[-1])
    # Not all of the metadata: its id of the device changes when two start in a new home at once.
    session = re.findall(r"session\w*\W+([\w-]+)", str(request.body.get("metadata")))
    owner = json.dumps([session, opening])
    return hashlib.sha256(owner.encode()).hexdigest()[:6]


class Relay:
    def __init__(self, folder: Path) -> None:
        self.folder, self.numbers = folder, itertools.count(1)
        self.tokens: dict[str, int] = {}  # of each conversation's last request
        self.tools_seen: dict[str, set[str]] = {WORK: set(), REVIEW: set()}  # by each player
        self.openings: set[str] = set()

    def __call__(self, request: Any) -> Any:
        name, number = conversation_of(request), next(self.numbers)
        heading = f"REQUEST {number}, conversation {name}, turn {request.turn + 1}"
        kind = WORK if EDITING_TOOLS.intersection(request.tools) else REVIEW
        put(self.folder / f"{number}.{kind}", f"{heading}\n{self.news_in(request, name, kind)}\n")
        answer = self.folder / f"{number}.reply"
        while not answer.exists():
            time.sleep(0.1)
        said = answer.read_text()
        repeated = 0 if name in self.tokens else self.repeated_tokens(request)
        usage = self.usage_of(request, name, said)
        row = {"number": number, "conversation": name, "model": request.body["model"], **usage}
        with (self.folder / "log.jsonl").open("a") as log:
            log.write(json.dumps(row | {"repeated_tokens": repeated}) + "\n")
        blocks = [
            block if isinstance(block, str) else api.tool(block["tool"], **block["input"])
            for block in json.loads(said)
        ]
        return api.Reply(*blocks, usage=usage)

    def news_in(self, request: Any, name: str, kind: str) -> str:
        messages, parts = request.body["messages"], []
        if name not in self.tokens:
            parts += [f"=== system\n{request.system}", f"=== tools: {', '.join(request.tools)}"]
            definitions = [json.dumps(tool) for tool in request.body.get("tools", [])]
            parts += [each for each in definitions if each not in self.tools_seen[kind]]
            self.tools_seen[kind].update(definitions)
        answered = max((i for i, m in enumerate(messages) if m["role"] == "assistant"), default=-1)
        said = blocks_of(messages[answered]["content"]) if answered >= 0 else []
        calls = [block for block in said if block["type"] == "tool_use"]
        for message in messages[answered + 1 :]:
            parts += shown_message(message, calls)
        return "\n".join(parts)

    def repeated_tokens(self, request: Any) -> int:
        """A prompt starts with its tools, and then its system text."""
        tools = json.dumps(request.body.get("tools", []), separators=(",", ":"))
        starts = {tools, tools + request.system}
        longest = max(map(len, starts & self.openings), default=0)
        self.openings |= starts
        return longest // BYTES_A_TOKEN

    def usage_of(self, request: Any, name: str, said: str) -> dict[str, int]:
        tokens, cached = request.size // BYTES_A_TOKEN, self.tokens.get(name, 0)
        self.tokens[name] = tokens
        return {
            "input_tokens": 1,
            "cache_read_input_tokens": min(cached, tokens),
            "cache_creation_input_tokens": max(tokens - cached, 0),
            "output_tokens": len(said) // BYTES_A_TOKEN,
        }


def share_if_cached(folder: Path) -> float:
    """The part of the cost that would be left if repeated openings came from the cache."""
    rows = [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
    cost = sum(row[kind] * price for row in rows for kind, price in PRICES.items())
    saving = PRICES["cache_creation_input_tokens"] - PRICES["cache_read_input_tokens"]
    return float(1 - saving * sum(row["repeated_tokens"] for row in rows) / cost)


@contextmanager
def serving(folder: Path, home: Path, claude: Path) -> Iterator[dict[str, str]]:
    """Yields a whole environment, in which `claude` has a scratch home and talks to the relay."""
    for each in (folder, home / "bin", home / "tmp"):
        each.mkdir(parents=True)
    (home / "bin/claude").symlink_to(claude)
    with api.MockAPI(Relay(folder)) as server:
        try:
            yield {
                **{name: value for name, value in os.environ.items() if PASSED.fullmatch(name)},
                **FIXED,
                "HOME": str(home),
                "TMPDIR": str(home / "tmp"),
                "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
                "ANTHROPIC_BASE_URL": server.url,
            }
        finally:
            (folder / DONE).touch()
