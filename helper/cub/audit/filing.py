"""Filing findings as tasks, once. A rule in a file is the unit: lines move, and files seldom do."""

import os
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from cub.audit.findings import Finding, ruff_codes
from cub.audit.groups import Group, problem_for, rank, rule_of
from cub.base.git import unignored_files
from cub.base.text import one_line
from cub.route.agents.router import FINDING, is_finding
from cub.store.edit import Edit, editing
from cub.store.project import Project
from cub.store.records import Task
from cub.tasks import edits, lifecycle

LABEL = "audit"
TITLE_LENGTH = 100
PATH_LENGTH = 35
MESSAGE_LENGTH = 300
MAX_LISTED = 100
WITHHELD = "see `cub audit`, since git does not hold this file"

_CLASS_NAME = re.compile(r"^[^\s\[(]*\.")  # a sentence or a parameter may hold a dot too


def file_tasks(project: Project, groups: Sequence[Group]) -> dict[str, list[str]]:
    """The ids of the tasks that were created, that were there already, and that were reopened."""
    done: dict[str, dict[str, None]] = {"created": {}, "existing": {}, "reopened": {}}
    size = project.settings["audit"]["files_per_task"]
    outside = _outside_git(project.root, groups)
    with editing(project) as edit:
        filed = dict(_filed(edit))
        for group in groups:
            new: dict[str, list[Finding]] = defaultdict(list)
            for found in group.findings:
                task = filed.get(key := _fingerprint(found))
                if task is None:
                    new[key].append(_for_git(found, outside))
                else:
                    done["reopened" if task.resolution == "done" else "existing"][task.id] = None
            keys = list(new)
            for batch in (keys[start : start + size] for start in range(0, len(keys), size)):
                findings = [found for key in batch for found in new[key]]
                done["created"][_create(edit, group, findings, batch).id] = None
        for task_id in done["reopened"]:
            lifecycle.reopen(edit, edit.store.tasks[task_id], "`cub audit` reports this again.")
    return {outcome: list(ids) for outcome, ids in done.items()}


def _outside_git(root: Path, groups: Sequence[Group]) -> set[str]:
    """The findings' files that are here, and that no commit would carry: `.env`, for one."""
    listed = unignored_files(root)
    files = {found.file for group in groups for found in group.findings if found.file}
    unlisted = set() if listed is None else files.difference(listed)
    return {file for file in unlisted if os.path.isfile(root / file)}


def _for_git(found: Finding, outside: set[str]) -> Finding:
    """No pattern finds every secret, so a task quotes no private file and no test's output."""
    if found.tool == "junit":
        return found._replace(message=found.message.partition(": ")[0])  # the test's name
    return found._replace(message=WITHHELD) if found.file in outside else found


def _fingerprint(found: Finding) -> str:
    return sha256(f"{rule_of(found)}\0{found.file}".encode(errors="replace")).hexdigest()[:12]


def _filed(edit: Edit) -> Iterator[tuple[str, Task]]:
    # Two branches may each have filed a finding. The unfinished task comes last, and so counts.
    for task in sorted(edit.store.tasks.values(), key=lambda task: not task.finished):
        if is_finding(task):
            for key in task.fields["extra"][FINDING].get("fingerprints", ()):
                yield key, task


def _create(edit: Edit, group: Group, findings: list[Finding], keys: list[str]) -> Task:
    worst, agent = findings[0], group.specialist
    rule = one_line(" ".join(filter(None, (worst.tool, worst.code))), TITLE_LENGTH) or "the checker"
    place = one_line(worst.file or "the project", MESSAGE_LENGTH)
    place += f" and {len(keys) - 1} more file{'s' * (len(keys) > 2)}" if len(keys) > 1 else ""
    problem = problem_for(worst._replace(message=one_line(worst.message, MESSAGE_LENGTH)))
    return edits.create(
        edit,
        _title(findings),
        priority=rank(worst.severity),
        assignee=agent,
        labels=[LABEL, agent],
        description=f"Reported by {rule}:\n\n{_listing(findings)}",
        acceptance_criteria=[f"What {rule} reports here is fixed at its cause, in {place}."],
        extra={FINDING: {**problem._asdict(), "fingerprints": keys}},
    )


def _title(findings: list[Finding]) -> str:
    """What to do and where, as in "Fix 3 F401 findings in a.py and b.py: unused import"."""
    worst, count = findings[0], len(findings)
    files = [_file_name(file) for file in dict.fromkeys(f.file for f in findings) if file]
    named = files if len(files) < 3 else [files[0], f"{len(files) - 1} other files"]
    where = f" in {' and '.join(named)}" if named else ""
    if worst.tool == "junit":
        test = _CLASS_NAME.sub("", worst.message)
        title = f"Fix {count} failing tests" if count > 1 else f'Fix the failing test "{test}"'
        title += where
    else:
        several = " ".join(filter(None, (str(count), worst.code, "findings")))
        title = f"Fix {several if count > 1 else worst.code or 'a finding'}{where}: "
        title += _gist(findings)
    return textwrap.shorten(one_line(title), TITLE_LENGTH, placeholder="…")


def _file_name(file: str) -> str:
    return one_line(os.path.basename(file) if len(file) > PATH_LENGTH else file, PATH_LENGTH)


def _gist(findings: list[Finding]) -> str:
    """What is wrong, in words that are true of them all."""
    first, *others = dict.fromkeys(re.split(r"\.(?: [A-Z]|$)|\n", f.message)[0] for f in findings)
    if not others:
        return str(first)
    names = {code: name.replace("-", " ") for name, code in ruff_codes().items()}
    return names.get(rule_of(findings[0])) or f"{first}, and the like"


def _listing(findings: list[Finding]) -> str:
    """Every place. Past the first hundred, one line a file and no messages."""
    lines = [
        f"- {one_line(f'{f.place}: {f.message}', MESSAGE_LENGTH)}" for f in findings[:MAX_LISTED]
    ]
    rest = defaultdict(list)
    for found in findings[MAX_LISTED:]:
        rest[one_line(found.file or "(no file)", MESSAGE_LENGTH)].append(str(found.line or "?"))
    return "\n".join(lines + [f"- {file}, also lines {', '.join(at)}" for file, at in rest.items()])
