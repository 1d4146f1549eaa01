"""The digest that goes into an agent's prompt, and the findings that a task keeps.

They are kept under `.cub/local/`, out of git, because workers and hooks research too.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from cub.base.errors import CubError, warn
from cub.base.files import append_json, read_cache, read_log, write_cache
from cub.research.kinds import kind_of
from cub.research.languages import definitions
from cub.research.search import Findings, Search, research
from cub.research.sources import read_source
from cub.store.project import Project
from cub.store.records import Task

LONG_FILE_LINES = 200
PARTS_NAMED = 5
NOTES_SHOWN = 3
NOTE_LENGTH = 2000
ROOM_PER_NOTE = 600  # beyond the usual budget, so that notes do not push the files out


def for_text(project: Project, text: str) -> str:
    """The digest for a request. It is empty when research is off, or failed with a warning."""
    return _digest(project, lambda: research(project, Search(text)))


def for_task(project: Project, task: Task) -> str:
    """Like `for_text`, with what earlier agents found out about the task."""
    return _digest(project, lambda: research_task(project, task, Search("")))


def research_task(project: Project, task: Task, request: Search) -> Findings:
    """Research a task, with any further words and options, and keep the findings with it.

    The search is always made afresh, since the code moves on. The last `--glob`, `--grep` and
    `--read` are used again, unless this request has any of its own.
    """
    fields = task.fields
    parts = [f"{task.title} {request.text}", fields["description"], *fields["acceptance_criteria"]]
    options = [request.globs, request.greps, request.reads]
    if not any(options):
        options = _kept(project, task.id).get("options", options)
    findings = research(project, Search("\n".join(parts), *options))
    kept = {"options": options, "findings": findings}
    write_cache(_file(project, task.id, "json"), task.id, kept)
    return {**findings, "notes": read_log(_file(project, task.id, "jsonl"))[-NOTES_SHOWN:]}


def keep_note(project: Project, task_id: str, agent: str, text: str) -> None:
    """Keep what an agent found, for the next digest of the task. Losing it is no error."""
    if note := text.strip()[:NOTE_LENGTH]:
        with suppress(CubError):
            append_json(_file(project, task_id, "jsonl"), {"agent": agent, "text": note})


def kept_files(project: Project, task_id: str) -> list[str]:
    """The files that the task's last research found, best first, without searching again."""
    return list(_kept(project, task_id).get("findings", {}).get("files_found", []))


def first_reads(project: Project, task: Task, count: int) -> list[str]:
    """The likeliest file and, if it is code, its test and the next likeliest code.

    A task often names its changelog too, so a doc is the likeliest only if the title names it.
    """
    found = _kept(project, task.id).get("findings", {})
    kinds = {path: kind_of(path, "") for path in found.get("files_found", [])}
    title = re.findall(r"\w+", task.title.casefold())
    docs = [p for p, kind in kinds.items() if kind == "docs" and Path(p).stem.casefold() in title]
    files = docs + [path for path, kind in kinds.items() if kind in ("source", "other")]
    if not files or kinds[files[0]] != "source":
        return files[:1]
    stem = Path(files[0]).stem.casefold()
    tests = sorted(found.get("existing_tests", []), key=lambda path: stem not in path.casefold())
    code = [path for path in files[1:] if kinds[path] == "source"]
    return [files[0], *tests[:1], *code, *tests[1:]][:count]


def signposts(project: Project, task: Task, paths: list[str]) -> list[str]:
    """How long the long ones of these files are, and where their likeliest parts start."""
    details = _kept(project, task.id).get("findings", {}).get("files", [])
    likeliest, said = {file["path"]: file["defines"][:PARTS_NAMED] for file in details}, []
    for path in paths:
        text = read_source(project.root, path) or ""
        if (length := text.count("\n")) > LONG_FILE_LINES:
            starts = definitions(path, text)
            names = [name for name in likeliest.get(path, []) if name in starts]
            lines = {name: text.count("\n", 0, starts[name]) + 1 for name in names}
            parts = ", ".join(f"{name} at {line}" for name, line in lines.items())
            said.append(f"{path} has {length} lines" + (parts and f", with {parts}"))
    return said


def _kept(project: Project, task_id: str) -> dict[str, Any]:
    return read_cache(_file(project, task_id, "json"), task_id) or {}


def _file(project: Project, task_id: str, extension: str) -> Path:
    # An imported id may hold a slash, or differ from another only by case.
    name = sha256(task_id.encode()).hexdigest()[:16]
    return project.local / "research" / f"{name}.{extension}"


def _digest(project: Project, find: Callable[[], Findings]) -> str:
    from cub.base.render import for_agent

    try:
        if not project.settings["research"]["enabled"]:
            return ""
        values = {"result": find()}
        room = ROOM_PER_NOTE * len(values["result"].get("notes", ()))
        return for_agent("research", values, command="cub research", whole=False, reserve=-room)
    except Exception as error:  # whatever went wrong, the agent can still look for itself
        warn(f"Research failed, so the work goes on without it: {error}")
        return ""
