"""`cub init`, `import` and `export`. Every file is read first, so a failure changes nothing."""

import os
import re
from collections import Counter
from pathlib import Path

import click

from cub.backlogs import to_beads
from cub.backlogs.backlog import Backlog, digest
from cub.backlogs.formats import beads, checklist, classic
from cub.backlogs.formats.export import lines
from cub.backlogs.merge import merge
from cub.backlogs.recognise import (
    FORMATS,
    KNOWN,
    UnknownFormatError,
    find_backlogs,
    find_within,
    read_backlog,
)
from cub.base.errors import CubError, warn
from cub.base.files import read_text, write_atomic
from cub.base.paths import TEMPLATES
from cub.base.result import LINES, Result
from cub.ops import workflow
from cub.ops.allow import allow_option, offer
from cub.ops.context import Context
from cub.repo.detect import detect_commands
from cub.store.edit import Edit, editing
from cub.store.project import Project, start_folder
from cub.store.records import Fields
from cub.tasks.graph import Graph

Backlogs = list[tuple[Path, Backlog]]
_ID_PREFIX = re.compile(r"([A-Za-z][A-Za-z0-9_]{0,19})-")


def _project_to_fill(cx: Context) -> Project:
    """The folder that was named; else the project around the current folder; else that folder."""
    return Project(start_folder(cx.folder) if cx.folder else cx.place.root)


@click.option("--no-import", is_flag=True, help="Start empty, whatever backlog is there.")
@click.option("--ci", is_flag=True, help="Also write a GitHub Actions workflow for nightly runs.")
@allow_option
def init(cx: Context, no_import: bool, ci: bool, allow: bool) -> Result:
    """Start a cub project here, and import the backlog that it has.

    It finds those of beads, classic cub, Task Master, Backlog.md, tk, spec-kit and ralph,
    and offers a TODO.md. It leaves their files alone, and is safe to repeat.
    """
    from cub.route.briefs import Briefs
    from cub.route.commands.router import CommandRouter

    project = _project_to_fill(cx)
    if ci:
        workflow.place_of(project.root)  # a refusal comes before any change
    try:
        found = [] if no_import else _read_found(find_backlogs(project.root))
    except CubError as error:
        raise CubError(f"{error}\nNothing was changed. Mend it, or pass --no-import.") from error
    result = _bring_in(project, found, None if no_import else project.root)
    # Routing once now spares the first /cub the wait for the matcher's indexes.
    CommandRouter(project).decide("any request")
    Briefs(project).match("any request")
    written = {"workflow": workflow.write(project.root) if ci else None}
    return result._replace(data=result.data | written | offer(cx, project.root, allow))


@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
def import_(cx: Context, file: Path | None) -> Result:
    """Import another tracker's file or folder; `-` is standard input.

    It reads what `init` finds, any Markdown checklist, `gh issue list --json` and `cub export`.
    Without FILE, look in the usual places. A newer copy updates what changed in it, and keeps
    your edits to other fields.

    Example: cub import ../old/.beads/issues.jsonl
    """
    project = _project_to_fill(cx)
    if file and not file.is_dir():
        return _bring_in(project, _read_named(file), _beads_project(file.parent))
    root = (_beads_project(file) or file) if file else project.root
    paths = find_within(file) if file else find_backlogs(root)
    if found := _read_found(paths):
        return _bring_in(project, found, root)
    if fault := beads.export_fault(root):
        raise CubError(f"{fault}. Run `{beads.EXPORT_COMMAND}` there, and import again.")
    if file:
        return _bring_in(project, _read_named(file), root)
    raise CubError(f"No backlog in the usual places. Name a file or folder to import: {KNOWN}.")


def _beads_project(folder: Path) -> Path | None:
    return folder.resolve().parent if folder.resolve().name == ".beads" else None


@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["cub", "beads"]),
    default="cub",
    help="beads: for `bd import`.",
)
def export(cx: Context, output: Path | None, form: str) -> Result:
    """Print every task as one line of JSON, which `cub import` reads back.

    Example: cub export -o backlog.jsonl
    """
    found = list((to_beads.lines if form == "beads" else lines)(cx.store))
    if output is None or str(output) == "-":
        return Result(LINES, found)
    text = "".join(line + "\n" for line in found)
    if output.exists() and not output.is_file():  # a rename would replace a pipe or a device
        output.write_text(text, "utf-8")
    else:
        write_atomic(output.resolve(), text)
    return Result("", None)


def _read_found(paths: list[Path]) -> Backlogs:
    """A file of another kind in one of these places is passed over. A broken one is an error."""
    found = []
    for path in paths:
        try:
            found.append((path, read_backlog(path)))
        except UnknownFormatError as error:
            warn(str(error))
    return found


def _read_named(path: Path) -> Backlogs:
    """The file and, beside classic cub's tasks, its ledger."""
    found = [(path, read_backlog(path))]
    ledger = path.parent / "ledger" / "index.jsonl"
    if found[0][1].source == classic.NAME and ledger.is_file():
        try:
            found.append((ledger, read_backlog(ledger)))
        except CubError as error:
            warn(f"the ledger was left out. {error}")
    return found


def _first_settings(root: Path, found: Backlogs) -> Fields:
    """New ids look like the imported ones, and `run` checks work as the project does."""
    named = {each.name for each in FORMATS if each.lends_prefix}
    ids = (key for _, backlog in found if backlog.source in named for key in backlog.tasks)
    prefixes = Counter(match[1] for key in ids if (match := _ID_PREFIX.match(key)))
    settings: Fields = {}
    if prefixes and (prefix := prefixes.most_common(1)[0][0]) != "cub":
        settings["tasks"] = {"id_prefix": prefix}
    if commands := {key: text for key, text in detect_commands(root)._asdict().items() if text}:
        settings["run"] = commands
    return settings


def _bring_in(project: Project, found: Backlogs, searched: Path | None) -> Result:
    """Create the project if need be, import the backlogs in one step, and say what happened."""
    created = not project.settings_file.exists()
    if created:
        project.create(_first_settings(project.root, found))
        if not (readme := project.folder / "README.md").exists():
            write_atomic(readme, read_text(TEMPLATES / "folder.md"))
    project.keep_house()
    with editing(project) as edit:
        imports = [_import_one(edit, path, backlog) for path, backlog in found]
    graph = Graph(edit.store.tasks)
    report = {
        "project": str(project.root),
        "created": created,
        "imports": imports,
        "tasks": len(graph.tasks),
        "states": graph.counts,
        "cycles": graph.cycles,
        "verify": project.settings["run"]["verify"],
        "setup": project.settings["run"]["setup"],
        "beads_export": searched and beads.export_fault(searched),
        "offered": [os.path.relpath(path) for path in checklist.find(searched)] if searched else [],
    }
    remarks = [remark for _, backlog in found for remark in backlog.remarks.items()]
    return Result("imported", report, {"remarks": remarks, "bd_export": beads.EXPORT_COMMAND})


def _import_one(edit: Edit, path: Path, backlog: Backlog) -> Fields:
    root = edit.store.project.root
    origin = str(path) if str(path) == "-" else os.path.relpath(path.resolve(), root.resolve())
    outcomes = merge(edit, backlog, digest(origin, 12))  # no path of this machine is committed
    return {
        "file": str(path.relative_to(root) if path.is_relative_to(root) else path),
        "format": backlog.source,
        "tasks": len(backlog.tasks),
        **outcomes,
        "tombstones": len(backlog.tombstones),
        "left_out": backlog.left_out,
        "remarks": [f"{key} {said}" for said, keys in backlog.remarks.items() for key in keys],
    }
