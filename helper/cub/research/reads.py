"""Which files a tool call showed to an agent."""

import glob
import os
import re
from collections.abc import Iterator
from typing import Any

from cub.shell import simple_commands

VIEWERS = ("cat", "head", "tail", "nl", "less", "more", "bat")
SEARCHERS = ("grep", "egrep", "fgrep", "rg")
SCRIPTED = ("sed", "awk")
MAX_OUTPUT_LINES = 2000

_SHOWS_NO_LINES = re.compile(r"-[A-Za-z]*[lLcq][A-Za-z]*|--(files.*|count|quiet)")
_EDITS_IN_PLACE = re.compile(r"-[A-Za-z]*i.*|--in-place.*")
_FILE_OF_A_MATCH = re.compile(r"(.+?)(?::|-\d+-)")


def files_read(payload: dict[str, Any]) -> set[str]:
    """The real paths of the files whose text a PostToolUse event's call printed."""
    given, response = payload["tool_input"], payload.get("tool_response")
    response = response if isinstance(response, dict) else {}
    if payload["tool_name"] == "Bash":
        names = list(_shell_reads(given["command"], response.get("stdout", ""), payload["cwd"]))
    elif payload["tool_name"] == "Grep":
        lines = response.get("content", "") if response.get("mode") == "content" else ""
        names = [given.get("path", ""), *_matched_files(lines)] if lines else []
    else:
        names = [given["file_path"]]
    paths = (os.path.join(payload["cwd"], name) for name in names)
    return {os.path.realpath(path) for path in paths if os.path.isfile(path)}


def _matched_files(output: str) -> set[str]:
    lines = output.split("\n", MAX_OUTPUT_LINES)[:MAX_OUTPUT_LINES]
    return {found[1] for line in lines if (found := _FILE_OF_A_MATCH.match(line))}


def _shell_reads(line: str, output: str, cwd: str) -> Iterator[str]:
    folder, loops = cwd, {}
    for program, *args in simple_commands(line):
        if program == "cd" and args:
            # The event's folder is the one after the line's `cd`, unless that ran in a subshell.
            inner = os.path.join(folder, os.path.expanduser(args[-1]))
            folder = inner if os.path.isdir(inner) else folder
        elif program == "for" and args:
            loops[args[0]] = args[2:]
        for word in _operands(program, args, output):
            for name in loops.get(word.strip("${}"), [word]) if "$" in word else [word]:
                yield os.path.join(folder, os.path.expanduser(name))
                yield from glob.iglob(os.path.join(glob.escape(folder), name))


def _operands(program: str, args: list[str], output: str) -> list[str]:
    """The words that may name a file which this command printed."""
    words = [arg for arg in args if not arg.startswith("-")]
    if program == "git" and words[:1] == ["show"]:
        return [word.partition(":")[2] for word in words[1:]]
    if program == "git" and words[:1] == ["grep"]:
        program, words = "grep", words[1:]
    if program in SEARCHERS and not any(map(_SHOWS_NO_LINES.fullmatch, args)):
        return [*words[1:], *_matched_files(output)]
    if program in SCRIPTED and not any(map(_EDITS_IN_PLACE.fullmatch, args)):
        return words[1:]
    return words if program in VIEWERS else []
