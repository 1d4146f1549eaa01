"""Commands as tools: their schemas from Click's parameters, and their arguments as a line."""

import json
import re
from functools import cache
from typing import Any

import click

from cub.base.commands import CHANGING, COMMANDS
from cub.base.errors import CubError, MisuseError
from cub.base.files import parse_json
from cub.base.text import did_you_mean
from cub.ops.door import function_of

Json = dict[str, Any]

TOOLS = (
    "ask", "status", "research", "task_ready", "task_list",
    "task_show", "task_create", "task_update", "task_claim", "task_close",
)  # fmt: skip
LISTS = ("task_ready", "task_list")
PAGED = {**dict.fromkeys(LISTS, ("limit", "offset")), "task_show": ("offset",), "ask": ("offset",)}
OVERWRITING = ("task_update", "task_close")
# These call a model, or read a file or the server's input. A tool's `limit` is the size of a page.
WITHHELD = ("online", "offline", "timeout", "batch", "many", "limit")
# Every session pays for the list. It stays under 10,000 characters with the protocol's wrapping.
LIST_BUDGET = 9700


def command_of_tool(tool: str) -> str:
    if tool not in TOOLS:
        raise MisuseError(f"There is no tool {tool!r}.{did_you_mean(tool, list(TOOLS))}")
    return tool.replace("_", " ")


@cache
def _parameters(tool: str) -> dict[str, click.Parameter]:
    command = command_of_tool(tool)
    barred = (*WITHHELD, *COMMANDS[command].effect_with)
    return {
        _name(param): param
        for param in reversed(getattr(function_of(command), "__click_params__", []))
        if param.name not in barred and not isinstance(param.type, click.Path | click.File)
    }


def _name(param: click.Parameter) -> str:
    if isinstance(param, click.Option):
        return _flag(param).lstrip("-").replace("-", "_")
    return "text" if param.name == "words" else str(param.name).removeprefix("task_")


def _flag(param: click.Parameter) -> str:
    return next(flag for flag in param.opts if flag.startswith("--"))


def _is_several(name: str, param: click.Parameter) -> bool:
    return param.multiple or (param.nargs != 1 and name != "text")


def _schema(name: str, param: click.Parameter) -> Json:
    schema: Json = {"type": "string"}
    if getattr(param, "is_flag", False):
        schema = {"type": "boolean"}
    elif isinstance(param.type, click.types.IntParamType):
        schema = {"type": "integer"}
    elif isinstance(param.type, click.Choice):
        schema["enum"] = list(param.type.choices)
    if _is_several(name, param):
        schema = {"type": "array", "items": schema}
    return schema | ({"description": about} if (about := getattr(param, "help", "")) else {})


def _tool(tool: str) -> Json:
    command, params = command_of_tool(tool), _parameters(tool)
    properties = {name: _schema(name, param) for name, param in params.items()}
    properties |= {name: {"type": "integer"} for name in PAGED.get(tool, ())}
    required = [name for name, param in params.items() if param.required]
    takes = {"type": "object", "properties": properties}
    gives = {"text": "string", **({"tasks": "array"} if tool in LISTS else {"result": "object"})}
    gives |= {"next_offset": "integer"} if tool in PAGED else {}
    hints = {"readOnlyHint": COMMANDS[command].effect not in CHANGING, "openWorldHint": False}
    if not hints["readOnlyHint"]:
        hints["destructiveHint"] = tool in OVERWRITING
    return {
        "name": tool,
        "description": (function_of(command).__doc__ or "").partition("\n")[0],
        "inputSchema": takes | ({"required": required} if required else {}),
        "outputSchema": {"type": "object", "properties": {k: {"type": gives[k]} for k in gives}},
        "annotations": hints,
    }


def tool_list() -> list[Json]:
    """Where room is short, help goes: first what another tool has said or the name says."""
    tools = [_tool(tool) for tool in TOOLS]
    said, described = set(), []
    for tool in tools:
        for name, schema in tool["inputSchema"]["properties"].items():
            if about := schema.get("description"):
                is_plain = "_" in name or name in about.lower()
                described.append(((about in said, is_plain, len(about)), schema))
                said.add(about)
    described.sort(key=lambda pair: pair[0])
    while described and len(json.dumps(tools)) > LIST_BUDGET:
        del described.pop()[1]["description"]
    return tools


def _as_list(name: str, value: object) -> list[Any]:
    """Some hosts and models send a list as its JSON text."""
    if isinstance(value, str) and re.match(r"""\s*\[\s*(?:["']|[\d\s,]*\]\s*$)""", value):
        try:
            value = parse_json(value, name)
        except CubError as error:
            raise MisuseError(f"{error} Give {name} as an array.") from None
    return value if isinstance(value, list) else [value]


def argv_of(tool: str, arguments: Json) -> list[str]:
    """The command line, for the one parser to check. No value can pass for a flag."""
    params, options = _parameters(tool), []
    words: list[str] = []
    if unknown := sorted(arguments.keys() - {*params, *PAGED.get(tool, ())}):
        known = ", ".join([*params, *PAGED.get(tool, ())]) or "nothing"
        raise MisuseError(f"{tool} has no argument {unknown[0]!r}. It takes {known}.")
    for name, param in params.items():
        if (value := arguments.get(name)) is None:
            continue
        values = _as_list(name, value) if _is_several(name, param) else [value]
        is_flag = getattr(param, "is_flag", False)
        if any(type(each) not in ((bool,) if is_flag else (str, int, float)) for each in values):
            raise MisuseError(f"{name} must be of the type {_schema(name, param)['type']}.")
        if is_flag:
            options += [_flag(param)] if value else param.secondary_opts[:1]
        elif isinstance(param, click.Option):
            options += [f"{_flag(param)}={each}" for each in values]
        else:
            words += map(str, values)
    return [*command_of_tool(tool).split(), *options, "--", *words]
