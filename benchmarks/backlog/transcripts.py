"""Conversations and requests, counted from Claude Code's transcripts in one way for both arms."""

import json
from collections.abc import Mapping
from pathlib import Path


def requests_by_conversation(sessions: list[str], env: Mapping[str, str]) -> list[int]:
    """A resumed conversation counts once, and a subagent's counts as another."""
    home = Path(env.get("CLAUDE_CONFIG_DIR") or Path(env["HOME"], ".claude"))
    patterns = (
        f"projects/*/{name}{end}.jsonl" for name in sessions for end in ("", "/subagents/*")
    )
    replies: dict[str, set[str]] = {}
    for path in (path for pattern in patterns for path in home.glob(pattern)):
        replies.setdefault(path.name, set()).update(_reply_ids(path))
    return [len(ids) for ids in replies.values() if ids]


def _reply_ids(transcript: Path) -> set[str]:
    """Each block of a reply is a line, and the host writes some replies itself."""
    lines = [json.loads(line) for line in transcript.read_bytes().splitlines() if line[-1:] == b"}"]
    messages = [line["message"] for line in lines if line.get("type") == "assistant"]
    return {message["id"] for message in messages if message.get("model") != "<synthetic>"}
