"""One call of a tool. Some hosts show a model only the Markdown, and some only the structure."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cub.base.commands import COMMANDS, Effect
from cub.base.errors import MisuseError, notices_to
from cub.base.result import Result, pieces
from cub.base.text import one_line
from cub.mcp.tools import LISTS, Json, argv_of, command_of_tool
from cub.ops.context import Call, Context
from cub.ops.door import perform
from cub.ops.parser import parse

BUDGET = 7800
PAGE_ROWS = 20
PAGE_CHARACTERS = 3000  # JSON may double them
MAX_VALUE = 1500
MAX_NOTICES = 600
TITLE_LENGTH = 120


def answer(folder: Path | None, tool: str, arguments: Json) -> tuple[str, Json]:
    """Each call has a context of its own, and so sees what other processes have written."""
    argv = argv_of(tool, arguments)
    # A question can be a command line, whose quotes the router takes off.
    if tool == "ask" and "--project-dir" in re.sub(r"""['"\\]""", "", argv[-1]):
        raise MisuseError("This server has one project, so a request cannot hold --project-dir.")
    offset, limit = _number(arguments, "offset", 0, 0), _number(arguments, "limit", 1, PAGE_ROWS)
    may: frozenset[Effect] = frozenset(["reads", COMMANDS[command_of_tool(tool)].effect])
    cx = Context(folder, may=may)
    notices: list[str] = []
    with notices_to(notices.append):
        result = perform(cx, parse(argv))
        if result.failure:
            raise result.failure
        text = _markdown(result)
    # A question is a use of the command that answered it, as after /cub.
    is_answered = tool == "ask" and result.below and result.data["confident"]
    perform(cx, Call("observe", {"argv": result.data["argv"] if is_answered else argv}))
    said = f"\n\n{one_line(' '.join(notices), MAX_NOTICES)}" if notices else ""
    if tool in LISTS and isinstance(result.data, Sequence):
        page = _page(result.data, _without_table(text) + said, offset, limit)
        if offset or "limit" in arguments:
            values = {"offset": offset}
            text = _markdown(Result("task_page", page, values, whole=True, command=result.command))
        return text + said, page
    whole = _markdown(result._replace(whole=True)) if tool == "task_show" else text
    end = offset + PAGE_CHARACTERS
    part = whole[offset:end]
    more = {"next_offset": end} if end < len(whole) else {}
    if offset or len(text) > PAGE_CHARACTERS:  # a question can ask for --all
        text = part + (f"\n\nThe next page has offset {end}." if more else "")
    return text + said, _with_data({"text": part + said, **more}, result.data)


def _number(arguments: Json, name: str, least: int, default: int) -> int:
    number = default if arguments.get(name) is None else arguments[name]
    if type(number) is not int or number < least:
        raise MisuseError(f"{name} must be a whole number, {least} or more.")
    return number


def _markdown(result: Result) -> str:
    return "\n".join(pieces(result, "agent"))


def _without_table(text: str) -> str:
    return "\n".join(
        line for line in text.split("\n") if line and not line.startswith(("| ", "Showing "))
    )


def _row(task: Any) -> Json:
    words = {key: getattr(task, key) for key in ("title", "status", "state", "type", "assignee")}
    short = {key: one_line(word, TITLE_LENGTH) for key, word in words.items() if word}
    return {"id": task.id, **short, "priority": task.priority}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_brief)


def _brief(record: Any) -> Any:
    return _row(record) if hasattr(record, "state") else record.as_json()


def _page(tasks: Sequence[Any], text: str, offset: int, limit: int) -> Json:
    page: Json = {"text": text, "total": len(tasks), "tasks": []}
    for task in tasks[offset : offset + limit]:
        if page["tasks"] and len(_json([page, task])) > BUDGET:
            break
        page["tasks"].append(_row(task))
    end = offset + len(page["tasks"])
    return page | ({"next_offset": end} if end < len(tasks) else {})


def _with_data(structure: Json, data: Any) -> Json:
    """Add the keys of `--json` that there is room for, and name the others."""
    data = data.as_json() if hasattr(data, "as_json") else data
    kept: Json = {}
    left_out = []
    for key, value in data.items():
        room = min(MAX_VALUE, BUDGET - len(_json([structure, kept, list(data)])))
        if len(encoded := _json(value)) <= room:
            kept[key] = json.loads(encoded)
        else:
            left_out.append(key)
    return structure | {"result": kept} | ({"left_out": left_out} if left_out else {})
