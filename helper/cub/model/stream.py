"""Following `claude -p` line by line, for what its result leaves out."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

ANSWER_TOOL = "StructuredOutput"
GATE_DENIAL = "cub's research gate"


class Stream:
    def __init__(self, on_tool: Callable[[str], None] | None = None) -> None:
        self._on_tool = on_tool
        self.answer: Any = None  # the host drops it when its request crosses the budget
        self.gated: set[str] = set()  # the calls that only had to wait for some reading
        self.usage: float | None = None  # the share used of a subscription's fullest window
        self.resets_at: float | None = None

    def read(self, line: str) -> None:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            event = json.loads(line)
            if event["type"] == "rate_limit_event":
                self._read_limit(event["rate_limit_info"])
            for block in event["message"]["content"]:
                self._read_block(block)

    def _read_limit(self, limit: dict[str, Any]) -> None:
        self.resets_at = limit.get("resetsAt") if limit["status"] == "rejected" else None
        windows = [limit, *(limit.get("unifiedWindows") or {}).values()]
        shares = [window["utilization"] for window in windows if "utilization" in window]
        self.usage = max(shares, default=self.usage)

    def _read_block(self, block: dict[str, Any]) -> None:
        if block["type"] == "tool_result" and GATE_DENIAL in str(block.get("content")):
            self.gated.add(block["tool_use_id"])
        elif block["type"] == "tool_use" and block["name"] == ANSWER_TOOL:
            self.answer = block["input"]
        elif block["type"] == "tool_use" and self._on_tool:
            self._on_tool(described(block["name"], block["input"]))


def described(tool: str, given: dict[str, Any]) -> str:
    return f"{tool}({given.get('command') or given.get('file_path') or given.get('pattern', '')})"
