"""The research gate: an agent's Edit and Write calls wait until it has read the code.

Each agent has a journal of what it read, what it created and when it was denied. The gate is a
working habit and no security boundary, so in any doubt it lets the call through.
"""

import os
import time
from collections import Counter
from contextlib import suppress
from hashlib import sha256
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from cub.base.files import append_json, read_log
from cub.base.text import printable
from cub.hooks.reads import Payload, files_read
from cub.store.project import Project

# With nothing new read in between. One message may hold many edits of a file, all sent before the
# agent sees the first denial, so it is the repeat of one call that shows an agent to be stuck.
MAX_DENIALS = 5
MAX_DENIALS_OF_A_FILE = 30
JOURNAL_SECONDS = 7 * 86400


class Verdict(NamedTuple):
    denied: bool
    reason: str


def _applies(project: Project, payload: Payload) -> bool:
    options = project.settings["research"]
    if os.environ.get("CUB_NO_RESEARCH") or not (options["enabled"] and options["gate"]):
        return False
    is_ours = str(payload.get("agent_type")).startswith("cub:") or os.environ.get("CUB_RUN_ACTIVE")
    return bool(is_ours or options["gate_all_agents"])


def _journal(project: Project, payload: Payload) -> Path:
    # In a run, what an agent has read counts for all of its attempts at the task.
    task = os.environ.get("CUB_RUN_ACTIVE") and os.environ.get("CUB_TASK")
    work = f"{task}/{payload.get('agent_type')}" if task else payload.get("session_id")
    agent = f"{work}/{payload.get('agent_id')}"
    return project.local / "reads" / f"{sha256(agent.encode()).hexdigest()[:16]}.journal"


def note_reads(project: Project, payload: Payload) -> None:
    if _applies(project, payload):
        journal = _journal(project, payload)
        known = {entry.get("read") for entry in read_log(journal)}
        for path in sorted(files_read(payload) - known):
            append_json(journal, {"read": path})


def drop_old_journals(project: Project) -> None:
    for journal in (project.local / "reads").glob("*.journal"):
        with suppress(OSError):
            if time.time() - journal.stat().st_mtime > JOURNAL_SECONDS:
                journal.unlink()


def judge(project: Project, payload: Payload) -> Verdict | None:
    """A denial, a warning that the gate gave way, or None for a call that may simply go on."""
    given = payload["tool_input"]
    name = given.get("file_path") or given["notebook_path"]
    target = Path(payload["cwd"], name).resolve()
    if not _applies(project, payload):
        return None
    journal = _journal(project, payload)
    entries = read_log(journal)
    reason = _what_to_read(project, target, entries)
    if not reason:
        if not target.exists():
            append_json(journal, {"created": str(target)})
        return None
    if _is_stuck(target, entries):
        return Verdict(False, "cub: the research gate gave way after repeated denials.")
    # If this cannot be written then neither could the reads, and the error lets the call pass.
    append_json(journal, {"denied": str(target), "call": crc32(ascii(given).encode())})
    return Verdict(True, printable(reason))


def _is_stuck(target: Path, entries: list[dict[str, Any]]) -> bool:
    since_a_read = takewhile(lambda entry: "read" not in entry, reversed(entries))
    calls = Counter(
        entry.get("call") for entry in since_a_read if entry.get("denied") == str(target)
    )
    return max(calls.values(), default=0) >= MAX_DENIALS or calls.total() >= MAX_DENIALS_OF_A_FILE


def _what_to_read(project: Project, target: Path, entries: list[dict[str, Any]]) -> str:
    from cub.research.sources import read_source

    root = project.root
    created = {Path(entry["created"]) for entry in entries if "created" in entry}
    read = {Path(entry["read"]) for entry in entries if "read" in entry} - created
    count = sum(path.is_relative_to(root) for path in read)
    minimum = project.settings["research"]["min_reads"]
    if not _is_code(os.path.relpath(target, root)):  # little bears on a changelog or a manifest
        minimum = min(minimum, 1)
    is_blind = target not in read | created and _has_text(target)
    wanted = [target] if is_blind else []
    if (missing := minimum - count - len(wanted)) > 0:
        others = (
            path for path in _candidates(project, target) if root / path not in read | created
        )
        readable = (path for path in others if read_source(root, path))
        wanted += [root / path for path in islice(readable, missing)]  # or all that there are
    if not wanted:
        return ""
    names = ", ".join(os.path.relpath(path, root) for path in wanted)
    rules = ["a file before you change it"] if is_blind else []
    if count < minimum and wanted != [target]:
        rules.append(f"{min(minimum, count + len(wanted))} relevant files first ({count} so far)")
    return (
        f"cub's research gate: read {', and '.join(rules)}. Read {names} (paths from {root}), "
        "with Read or with cat, sed -n or grep in Bash. Then make this call again."
    )


def _is_code(path: str) -> bool:
    from cub.research.kinds import kind_of

    return kind_of(path, "") in ("source", "test")


def _has_text(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        head = file.read(1024)
    return bool(head) and b"\0" not in head


def _candidates(project: Project, target: Path) -> list[str]:
    """What may bear on a file: the code that research found, the conventions, and code nearby."""
    from cub.research.digest import kept_files
    from cub.research.search import CONVENTIONS
    from cub.research.sources import searchable

    task = os.environ.get("CUB_TASK")
    found = [*(kept_files(project, task) if task else ()), *CONVENTIONS]
    own = os.path.relpath(target, project.root)

    def distance(path: str) -> tuple[int, bool, int, bool, str]:
        steps = os.path.relpath(project.root / path, target.parent).count("/")
        rank = found.index(path) if path in found else len(found)
        return rank, path.startswith("."), steps, not path.endswith(target.suffix), path

    others = searchable(project.root, project.settings).keys() - {own}
    return sorted((p for p in others if p in CONVENTIONS or _is_code(p)), key=distance)
