"""Which files a tool call showed to an agent."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from cub.base.shell import simple_commands

VIEWERS = ("cat", "head", "tail", "nl", "less", "more")
SEARCHERS = ("grep", "egrep", "fgrep", "rg")
SCRIPTED = ("sed", "awk")
MAX_OUTPUT_LINES = 2000
MAX_COMPARED_LENGTH = 2**20
MIN_TELLING_LINE = 4  # a lone brace is in any output

_SHOWS_NO_LINES = re.compile(r"-[A-Za-z]*[lLcq][A-Za-z]*|--(files.*|count|quiet)")
_EDITS_IN_PLACE = re.compile(r"-[A-Za-z]*i.*|--in-place.*")
_FILE_OF_A_MATCH = re.compile(r"(.+?)(?::|-\d+-)")

Payload = dict[str, Any]


def files_read(payload: Payload) -> set[str]:
    """The real paths of the files whose text a finished call printed."""
    given, response, cwd = payload["tool_input"], payload.get("tool_response"), payload["cwd"]
    response = response if isinstance(response, dict) else {}
    if error := payload.get("error"):
        # `cat AGENTS.md a.py` fails and still shows a.py, where `false && cat a.py` does not.
        return {path for path in _shell_reads(given["command"], error, cwd) if _shows(error, path)}
    if payload["tool_name"] == "Bash":
        return set(_shell_reads(given["command"], response.get("stdout", ""), cwd))
    if payload["tool_name"] == "Grep":
        lines = response.get("content", "") if response.get("mode") == "content" else ""
        return _files([given.get("path", ""), *_matched_files(lines)] if lines else [], cwd)
    return _files([given["file_path"]], cwd)


def _files(names: Iterable[str], folder: str) -> set[str]:
    paths = (os.path.join(folder, name) for name in names)
    return {os.path.realpath(path) for path in paths if os.path.isfile(path)}


def _shows(output: str, path: str) -> bool:
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        lines = map(str.strip, file.readlines(MAX_COMPARED_LENGTH))
        return any(len(line) >= MIN_TELLING_LINE and line in output for line in lines)
    return False


def _matched_files(output: str) -> set[str]:
    lines = output.split("\n", MAX_OUTPUT_LINES)[:MAX_OUTPUT_LINES]
    return {found[1] for line in lines if (found := _FILE_OF_A_MATCH.match(line))}


def _shell_reads(line: str, output: str, cwd: str) -> Iterator[str]:
    folder, loops = cwd, {}
    for program, *args in simple_commands(line):
        if program == "cd" and args:
            inner = os.path.join(folder, os.path.expanduser(args[-1]))
            folder = inner if os.path.isdir(inner) else folder
        elif program == "for" and args:
            loops["$" + args[0]] = loops["${" + args[0] + "}"] = args[2:]
        args = [word for arg in args for word in loops.get(arg, [arg])]
        # The event's folder is the one after the line's `cd`, unless that ran in a subshell.
        for place in {folder, cwd}:
            yield from _printed(program, args, output, place)


def _printed(program: str, args: list[str], output: str, folder: str) -> set[str]:
    """The files that one command printed from."""
    words = [arg for arg in args if not arg.startswith("-")]
    if program == "git" and words[:1] == ["show"]:
        return _files((word.partition(":")[2] for word in words[1:]), folder)
    if program == "git" and words[:1] == ["grep"]:
        program, words = "grep", words[1:]
    if program in SEARCHERS and output.strip() and not any(map(_SHOWS_NO_LINES.fullmatch, args)):
        searched, named = _expanded(words[1:], folder), _files(_matched_files(output), folder)
        # A search of several files names those in which it found something, unless told not to.
        return named if len(searched) > 1 and searched & named else searched | named
    if program in SCRIPTED and not any(map(_EDITS_IN_PLACE.fullmatch, args)):
        return _expanded(words[1:], folder)
    return _expanded(words, folder) if program in VIEWERS else set()


def _expanded(words: list[str], folder: str) -> set[str]:
    names = list(map(os.path.expanduser, words))
    matches = (match for name in names for match in glob.iglob(name, root_dir=folder))
    return _files([*names, *matches], folder)
