"""What a command returns, and its text in each of the three views."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from cub.base.errors import CubError

View = Literal["people", "agent", "json"]
LINES = "lines"  # in place of a template: the data are lines, the same in every view


class Result(NamedTuple):
    template: str  # of `templates/views/`, or nothing when there is no text to show
    data: Any  # what `--json` prints, and the template's `result`
    values: Mapping[str, object] = {}  # whatever else the template needs
    failure: CubError | None = None  # the command fails, once the result is shown
    below: "Result | None" = None  # that of the command which `ask` ran
    whole: bool = False  # nothing is cut
    command: str = ""  # for the heading; the door fills it in


def pieces(result: Result, view: View, colour: bool = False, reserve: int = 0) -> Iterator[str]:
    """The text to print, each piece on a line of its own. A batch's come as they are decided."""
    if result.template == LINES:
        yield from result.data
    elif view == "json":
        yield json.dumps(result.data, default=lambda record: record.as_json(), check_circular=False)
    else:
        text = _filled(result, view, colour, reserve) if result.template else ""
        if text:
            text += "\n" if result.below else ""
            yield text
        if result.below:
            yield from pieces(result.below, view, colour, reserve + len(text) + bool(text))


def _filled(result: Result, view: View, colour: bool, reserve: int) -> str:
    from cub.base import render  # Jinja is slow to import, and JSON does without it

    template, whole = result.template, result.whole
    values = {"result": result.data, **result.values}
    if view == "people":
        return render.for_people(template, values, whole=whole, colour=colour)
    heading = f"cub {result.command}".strip()
    return render.for_agent(template, values, command=heading, whole=whole, reserve=reserve)
