"""The two ways to work through a project's tasks: `cub run`, and one plain `claude -p` each."""

import json
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from copies import Broken, Ran, bring, commit_all, execute, git, must, new_copy, shell
from judging import Change, diff_of
from task_set import Project, Task

JOBS = 2
PATIENT = {"task_minutes": 600, "stall_minutes": 120, "gate": {"timeout_seconds": 3600}}


@dataclass(frozen=True)
class Machine:
    env: dict[str, str]
    cub: Path  # a checkout
    relayed: bool


@dataclass(frozen=True)
class Work:
    outcome: str  # "done", or the arm's word for why not
    said: str = ""
    change: Change | None = None
    cost_usd: float | None = 0.0  # None when Claude Code gave none
    sessions: list[str] = field(default_factory=list)


def plain_arm(project: Project, folder: Path, machine: Machine) -> dict[str, Work]:
    futures: dict[str, Future[Work]] = {}

    def work_on(task: Task) -> Work:
        earlier = futures[task.after].result() if task.after else None
        if earlier and earlier.outcome != "done":
            return Work("not started")
        start = earlier.change if earlier else None
        return _plain_task(project, task, folder / task.key / project.name, machine, start)

    with ThreadPoolExecutor(JOBS) as pool:
        for task in sorted(project.tasks, key=lambda task: len(project.before(task))):
            futures[task.key] = pool.submit(work_on, task)
    return {key: future.result() for key, future in futures.items()}


def _plain_task(
    project: Project, task: Task, folder: Path, machine: Machine, earlier: Change | None
) -> Work:
    start, session = new_copy(project, folder), str(uuid.uuid4())
    if earlier:
        start = earlier.commit
        bring(folder, earlier.folder, start)
    must(shell(project.setup, folder, machine.env), f"The set-up of {project.name}")
    command = ["claude", "-p", "--output-format", "json", "--session-id", session]
    command += ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    # cub tells its workers the verify command too.
    prompt = f"{task.words}\n\nThe tests run with: {project.verify}"
    result = _json_of(execute(command, folder, machine.env, prompt, None), "claude")
    change = Change(folder, start, commit_all(folder, task.title))
    outcome = "failed" if result["is_error"] else "done" if diff_of(change) else "no change"
    return Work(outcome, result.get("result", ""), change, result.get("total_cost_usd"), [session])


def cub_arm(project: Project, folder: Path, machine: Machine) -> dict[str, Work]:
    folder, cub = folder / project.name, machine.cub / "scripts/cub"
    new_copy(project, folder)
    backlog = "\n".join(map(json.dumps, _backlog_of(project)))
    must(execute([cub, "import", "-"], folder, machine.env, backlog), "cub import")
    commands = {"setup": project.setup or None, "verify": project.verify}
    (folder / ".cub/settings.json").write_text(json.dumps({"run": commands}))
    commit_all(folder, "Add the backlog")
    if machine.relayed:
        (folder / ".cub/settings.local.json").write_text(json.dumps({"run": PATIENT}))
    command: list[str | Path] = [cub, "run", "--jobs", str(JOBS), "--yes", "--json"]
    ran = execute(command, folder, machine.env, seconds=None)
    (folder.parent / "run.log").write_text(ran.err + ran.out)
    report = _json_of(ran, "cub run")
    if not report.get("tasks"):
        raise Broken(f"cub run started no task:\n{ran.tail}")
    done = {row["task"]: _work_in(folder, row) for row in report["tasks"]}
    idle = Work("not started", report["stopped"] or "")
    return {task.key: done.get(_id_of(task.key), idle) for task in project.tasks}


def _id_of(key: str) -> str:
    return f"t-{key}"


def _backlog_of(project: Project) -> list[dict[str, object]]:
    titles = dict.fromkeys(task.epic for task in project.tasks if task.epic)
    epics = {title: _id_of(f"epic{number}") for number, title in enumerate(titles, 1)}
    records: list[dict[str, object]] = [
        {"id": name, "title": title, "type": "epic", "status": "open"}
        for title, name in epics.items()
    ]
    return records + [
        {
            "id": _id_of(task.key),
            "title": task.title,
            "type": task.type,
            "status": "open",
            "description": task.description,
            "acceptance_criteria": task.criteria,
            "parent": epics.get(task.epic or ""),
            "dependsOn": [_id_of(task.after)] if task.after else [],
        }
        for task in project.tasks
    ]


def _work_in(folder: Path, row: dict[str, Any]) -> Work:
    change = None
    if row["outcome"] == "done":
        change = Change(
            folder, git(folder, "rev-parse", f"{row['commit']}^").strip(), row["commit"]
        )
    sessions = _sessions_of(folder, row["task"])
    return Work(row["outcome"], row["summary"] or "", change, row["cost_usd"], sessions)


def _sessions_of(folder: Path, task: str) -> list[str]:
    calls: dict[str, dict[str, Any]] = {}
    for path in folder.glob(".git/cub/runs/*/*/events.jsonl"):
        for event in map(json.loads, path.read_text().splitlines()):
            if event.get("call"):
                calls.setdefault(event["call"], {}).update(event)
    return sorted({c["session"] for c in calls.values() if c["task"] == task and c.get("session")})


def _json_of(ran: Ran, what: str) -> dict[str, Any]:
    try:
        return dict(json.loads(ran.out))
    except ValueError:
        raise Broken(f"{what} gave no result:\n{ran.tail}") from None
