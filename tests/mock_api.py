"""A scriptable Messages API on loopback. tests/host.py points the real Claude Code and Codex at it.

A script is a list of replies (served in order, then ``"ok"`` for ever) or a function from
``Request`` to a reply. A reply is a ``str``, a ``Reply`` or a ``Failure``. Use a function when
requests interleave (subagents, the terminal UI).
"""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import mock_codex

DEFAULT_USAGE = {
    "input_tokens": 100,
    "cache_creation_input_tokens": 0,
    "cache_read_input_tokens": 0,
    "output_tokens": 20,
}

Json = dict[str, Any]


def tool(name: str, /, **tool_input: Any) -> Json:
    """A tool_use content block (the id is assigned when it is served)."""
    return {"type": "tool_use", "name": name, "input": tool_input}


class Reply:
    """One assistant message: text strings and ``tool(...)`` blocks."""

    def __init__(
        self,
        *blocks: str | Json,
        usage: Json | None = None,
        delay: float = 0.0,
        headers: Json | None = None,
    ) -> None:
        self.blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        self.usage = {**DEFAULT_USAGE, **(usage or {})}
        self.delay, self.headers = delay, headers or {}


@dataclass
class Failure:
    """An HTTP error in the API's error shape."""

    status: int
    kind: str = "api_error"
    message: str = "scripted failure"
    headers: Mapping[str, str] | None = None


@dataclass
class Request:
    """One recorded POST /v1/messages."""

    headers: dict[str, str]
    body: Json
    size: int
    at: float

    @property
    def tools(self) -> list[str]:
        return [t["name"] for t in self.body.get("tools", [])]

    @property
    def system(self) -> str:
        return _text(self.body.get("system", ""))

    @property
    def text(self) -> str:
        """Every text block and tool result in the conversation so far."""
        return "\n".join(_text(m["content"]) for m in self.body["messages"])

    @property
    def turn(self) -> int:
        """How many assistant messages precede this request."""
        return sum(m["role"] == "assistant" for m in self.body["messages"])

    @property
    def tool_results(self) -> list[Json]:
        return [
            block
            for message in self.body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]


Answer = str | Reply | Failure
Script = Sequence[Answer] | Callable[[Request], Answer]


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(b.get("text") or _text(b.get("content", "")) for b in content)


def _message(reply: Reply, model: str) -> Json:
    blocks = [
        {"id": f"toolu_{uuid.uuid4().hex[:24]}", **b} if b["type"] == "tool_use" else b
        for b in reply.blocks
    ]
    uses_tool = any(b["type"] == "tool_use" for b in blocks)
    return {
        "id": f"msg_{uuid.uuid4().hex[:24]}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if uses_tool else "end_turn",
        "stop_sequence": None,
        "usage": reply.usage,
    }


def _events(message: Json) -> Iterator[Json]:
    opening_usage = {**message["usage"], "output_tokens": 1}
    opening = {**message, "content": [], "stop_reason": None, "usage": opening_usage}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    server: MockAPI

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(404, "")

    do_HEAD = do_GET

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        if path == "/v1/messages/count_tokens":
            return self._send(200, json.dumps({"input_tokens": len(raw) // 4}))
        if path not in ("/v1/messages", "/v1/responses"):
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        is_codex, sent = path == "/v1/responses", json.loads(raw)
        sent = mock_codex.as_messages(sent) if is_codex else sent
        request = Request(headers, sent, len(raw), time.time())
        answer = self.server.answer(request)
        if isinstance(answer, Failure):
            error = {"type": answer.kind, "message": answer.message}
            body = json.dumps({"type": "error", "error": error})
            return self._send(answer.status, body, answer.headers)
        time.sleep(answer.delay)
        message = _message(answer, request.body["model"])
        if not request.body.get("stream"):
            return self._send(200, json.dumps(message))
        events = mock_codex.events(answer) if is_codex else _events(message)
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self._send(200, body, {"content-type": "text/event-stream", **answer.headers})

    def _send(self, status: int, body: str, headers: Mapping[str, str] | None = None) -> None:
        data = body.encode()
        merged = {
            "content-type": "application/json",
            "content-length": str(len(data)),
            "request-id": f"req_{uuid.uuid4().hex[:24]}",
            **(headers or {}),
        }
        try:
            self.send_response(status)
            for name, value in merged.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
        except (BrokenPipeError, ConnectionResetError):
            pass  # the client gave up, which timeout tests do on purpose


class MockAPI(ThreadingHTTPServer):
    """Serves a script on a free 127.0.0.1 port while used as a context manager."""

    def __init__(self, script: Script = ()) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.script = script
        self.requests: list[Request] = []
        self._lock = threading.Lock()

    def answer(self, request: Request) -> Reply | Failure:
        with self._lock:
            index = len(self.requests)
            self.requests.append(request)
        if callable(self.script):
            answer = self.script(request)
        else:
            answer = self.script[index] if index < len(self.script) else "ok"
        return Reply(answer) if isinstance(answer, str) else answer

    def __enter__(self) -> MockAPI:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc: object) -> None:
        self.shutdown()
        self.server_close()
