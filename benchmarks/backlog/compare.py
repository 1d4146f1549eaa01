"""Give the same real tasks to `cub run` and to one plain `claude -p` each, and judge the work.

    python benchmarks/backlog/compare.py check CLONES
    python benchmarks/backlog/compare.py run CLONES --out FILE [--arm cub] [--relay DIR]
    python benchmarks/backlog/compare.py report FILE...

CLONES has a full clone of each JSON file's `repository`, under that repository's name. PATH needs
git, uv, node, npm and go. Without --relay, this uses your `claude` and its login, and spends money.
With it, $CUB_TEST_CLAUDE runs with a scratch home and a dummy key, and player.py is the model.

The plain agent's commands and the judging run as you, with no sandbox, so use a throwaway machine.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import relay
import results
import task_set
from arms import Machine, cub_arm, plain_arm
from copies import Broken, try_git
from judging import bench_for, fault_in
from results import Result
from soundness import is_sound
from task_set import Project
from transcripts import requests_by_conversation

ARMS = {"plain": plain_arm, "cub": cub_arm}


def chosen_projects(given: argparse.Namespace) -> list[Project]:
    projects = [task_set.load(name, given.clones) for name in given.project or task_set.names()]
    for project in projects:
        for commit in (project.base, *(each for task in project.tasks for each in task.commits)):
            if not project.clone.is_dir() or try_git(project.clone, "cat-file", "-e", commit).code:
                raise Broken(f"{project.clone} must be a full clone of {project.repository}.")
    return projects


def version_of(cub: Path) -> str:
    return try_git(cub, "describe", "--always", "--dirty").out.strip() or cub.name


def measure(project: Project, arm: str, folder: Path, machine: Machine) -> Iterator[Result]:
    version = version_of(machine.cub) if arm == "cub" else ""
    works = ARMS[arm](project, folder, machine)
    changes = {key: work.change for key, work in works.items() if work.change}
    with bench_for(project) as bench:
        for task in project.tasks:
            work = works[task.key]
            requests = requests_by_conversation(work.sessions, machine.env)
            yield Result(
                arm=arm,
                version=version,
                relayed=machine.relayed,
                project=project.name,
                task=task.key,
                hard=task.hard,
                outcome=work.outcome,
                said=work.said,
                fault=fault_in(bench, task, changes) if work.outcome == "done" else None,
                conversations=len(requests),
                requests=sum(requests),
                cost_usd=work.cost_usd,
            )


def machine_for(given: argparse.Namespace, folder: Path, stack: ExitStack) -> Machine:
    claude = shutil.which(os.environ.get("CUB_TEST_CLAUDE", "") if given.relay else "claude")
    if not claude:
        raise Broken("$CUB_TEST_CLAUDE names no binary." if given.relay else "PATH has no claude.")
    if not given.relay:
        return Machine(dict(os.environ), given.cub, relayed=False)
    serving = relay.serving(given.relay, folder / "home", Path(claude).resolve())
    return Machine(stack.enter_context(serving), given.cub, relayed=True)


def run(given: argparse.Namespace) -> None:
    projects = chosen_projects(given)
    for path in (given.out, given.relay, given.keep):
        if path and path.exists():
            raise Broken(f"{path} is already there.")
    measured: list[Result] = []
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        folder = given.keep or Path(stack.enter_context(scratch)).resolve()
        machine = machine_for(given, folder, stack)
        results.save(measured, given.out)
        for project in projects:
            for arm in [given.arm] if given.arm else ARMS:
                for result in measure(project, arm, folder / arm / project.name, machine):
                    measured.append(result)
                    results.save(measured, given.out)
                    print(results.line(result), flush=True)
    print(results.table(measured))
    if given.relay and (given.relay / "log.jsonl").exists():
        print(
            f"With repeated openings cached: {relay.share_if_cached(given.relay):.0%} of the cost."
        )


def check(given: argparse.Namespace) -> None:
    if unsound := [project.name for project in chosen_projects(given) if not is_sound(project)]:
        raise Broken(f"Not sound: {', '.join(unsound)}")


def report(given: argparse.Namespace) -> None:
    measured = [result for path in given.files for result in results.read(path)]
    if given.tasks:
        print(*map(results.line, measured), sep="\n")
    print(results.table(measured))


def absolute(path: str) -> Path:
    return Path(path).resolve()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(dest="part", required=True)
    checking = parts.add_parser("check", help="prove that the tasks and their judges are sound")
    running = parts.add_parser("run", help="run the arms, and judge their work")
    for part in (checking, running):
        part.add_argument("clones", type=absolute)
        part.add_argument("--project", action="append", choices=task_set.names(), help="repeatable")
    running.add_argument("--out", type=absolute, required=True, help="a new file for the results")
    running.add_argument("--arm", choices=ARMS, help="both by default")
    running.add_argument(
        "--cub", type=absolute, default=task_set.FOLDER.parents[1], help="the checkout to measure"
    )
    running.add_argument("--relay", type=absolute, help="a new folder for requests and replies")
    running.add_argument("--keep", type=absolute, help="a new folder to leave the copies in")
    reporting = parts.add_parser("report", help="sum files of results")
    reporting.add_argument("files", type=Path, nargs="+")
    reporting.add_argument("--tasks", action="store_true", help="list each task too")
    return parser.parse_args()


def main() -> None:
    given = arguments()
    try:
        {"check": check, "run": run, "report": report}[given.part](given)
    except (Broken, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
