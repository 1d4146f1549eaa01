"""The Responses API that Codex speaks, put into the terms of mock_api, so one script serves both.

A script may call Bash, Write, StructuredOutput and MCP tools.
"""

import json
import uuid

KEY = "dummy-key-for-codex"
CONFIG = """\
model_provider = "mock"
analytics.enabled = false
feedback.enabled = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_LOGIN"
request_max_retries = 0
stream_max_retries = 0
"""


def _words(content):
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def as_messages(body):
    """The request with the keys that one of Claude Code's has."""
    system, messages, tools = [], [], []
    for item in body["input"]:
        if item["type"] == "additional_tools":
            tools += [tool for group in item["tools"] for tool in group.get("tools", [group])]
        elif item["type"] == "custom_tool_call":
            messages.append({"role": "assistant", "content": item["input"]})
        elif item["type"] == "custom_tool_call_output":
            result = {"type": "tool_result", "content": _words(item["output"])}
            messages.append({"role": "user", "content": [result]})
        elif item["role"] == "developer":
            system.append(_words(item["content"]))
        else:
            messages.append({"role": item["role"], "content": _words(item["content"])})
    return {**body, "system": "\n".join(system), "messages": messages, "tools": tools}


def _script_line(block):
    given = block["input"]
    if block["name"].startswith("mcp__"):
        return f"text(await tools.{block['name']}({json.dumps(given)}))"
    if block["name"] == "Bash":
        return f"text((await tools.exec_command({json.dumps({'cmd': given['command']})})).output)"
    lines = [
        f"*** Add File: {given['file_path']}",
        *("+" + x for x in given["content"].splitlines()),
    ]
    patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return f"await tools.apply_patch({json.dumps(patch)}).catch(text)"


def events(reply):
    first, name = reply.blocks[0], uuid.uuid4().hex
    if first["type"] == "text" or first["name"] == "StructuredOutput":
        content = [{"type": "output_text", "text": first.get("text") or json.dumps(first["input"])}]
        item = {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content}
    else:
        script = ";\n".join(map(_script_line, reply.blocks))
        item = {"type": "custom_tool_call", "call_id": name, "name": "exec", "input": script}
    cached, written = reply.usage["cache_read_input_tokens"], reply.usage["output_tokens"]
    usage = {
        "input_tokens": (given := reply.usage["input_tokens"] + cached),
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": written,
        "total_tokens": given + written,
    }
    yield {"type": "response.created", "response": {"id": name}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name, "usage": usage}}
