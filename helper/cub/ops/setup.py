"""`cub init`, `import` and `export`. Every file is read first, so a failure changes nothing."""

import re
from collections import Counter
from pathlib import Path

import click

from cub.backlogs.backlog import Backlog
from cub.backlogs.formats import classic
from cub.backlogs.formats.export import lines
from cub.backlogs.merge import merge
from cub.backlogs.recognise import USUAL_PLACES, UnknownFormatError, find_backlogs, read_backlog
from cub.base.errors import CubError, warn
from cub.base.files import write_atomic
from cub.base.result import LINES, Result
from cub.ops.context import Context
from cub.store.project import Project, start_folder
from cub.store.records import Fields
from cub.store.store import editing
from cub.tasks.graph import Graph

Backlogs = list[tuple[Path, Backlog]]
_ID_PREFIX = re.compile(r"([A-Za-z][A-Za-z0-9_]{0,19})-")


def _project_to_fill(cx: Context) -> Project:
    """The folder that was named; else the project around the current folder; else that folder."""
    return Project(start_folder(cx.folder) if cx.folder else cx.place.root)


@click.option("--no-import", is_flag=True, help="Start empty, whatever backlog is there.")
def init(cx: Context, no_import: bool) -> Result:
    """Start a cub project here, and import the backlog that it has.

    It finds those of beads, classic cub and Task Master. It leaves their files alone,
    and is safe to repeat.
    """
    from cub.route.briefs import Briefs
    from cub.route.commands.router import CommandRouter

    project = _project_to_fill(cx)
    try:
        found = [] if no_import else _read_usual_places(project.root)
    except CubError as error:
        raise CubError(f"{error}\nNothing was changed. Mend it, or pass --no-import.") from error
    report = _bring_in(project, found)
    # Routing once now spares the first /cub the wait for the matcher's indexes.
    CommandRouter(project).decide("any request")
    Briefs(project).match("any request")
    return Result("imported", report)


@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
def import_(cx: Context, file: Path | None) -> Result:
    """Import a file of beads, classic cub, Task Master or `cub export`; `-` is standard input.

    Without FILE, look in those tools' usual places. A newer copy of a file updates what changed
    in it, and keeps your edits to other fields.

    Example: cub import ../old/.beads/issues.jsonl
    """
    project = _project_to_fill(cx)
    found = _read_named(file) if file else _read_usual_places(project.root)
    if not found:
        raise CubError(f"No backlog in {', '.join(USUAL_PLACES[:-1])}. Name a file to import.")
    return Result("imported", _bring_in(project, found))


@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file.")
def export(cx: Context, output: Path | None) -> Result:
    """Print every task as one line of JSON, which `cub import` reads back.

    Example: cub export -o backlog.jsonl
    """
    if output is None or str(output) == "-":
        return Result(LINES, list(lines(cx.store)))
    text = "".join(line + "\n" for line in lines(cx.store))
    if output.exists() and not output.is_file():  # a rename would replace a pipe or a device
        output.write_text(text, "utf-8")
    else:
        write_atomic(output.resolve(), text)
    return Result("", None)


def _read_usual_places(root: Path) -> Backlogs:
    """A file of another kind in one of these places is passed over. A broken one is an error."""
    found = []
    for path in find_backlogs(root):
        try:
            found.append((path, read_backlog(path)))
        except UnknownFormatError as error:
            warn(str(error))
    return found


def _read_named(path: Path) -> Backlogs:
    """The file and, beside classic cub's tasks, its ledger."""
    found = [(path, read_backlog(path))]
    ledger = path.parent / "ledger" / "index.jsonl"
    if found[0][1].source == classic.SOURCE and ledger.is_file():
        try:
            found.append((ledger, read_backlog(ledger)))
        except CubError as error:
            warn(f"the ledger was left out. {error}")
    return found


def _first_settings(root: Path, found: Backlogs) -> Fields:
    """New ids look like the imported ones, and `run` checks work as the project does."""
    from cub.work.verify import detect_verify_command

    ids = (key for _, backlog in found if backlog.source != "Task Master" for key in backlog.tasks)
    prefixes = Counter(match[1] for key in ids if (match := _ID_PREFIX.match(key)))
    settings: Fields = {}
    if prefixes and (prefix := prefixes.most_common(1)[0][0]) != "cub":
        settings["tasks"] = {"id_prefix": prefix}
    if verify := detect_verify_command(root):
        settings["run"] = {"verify": verify}
    return settings


def _bring_in(project: Project, found: Backlogs) -> Fields:
    """Create the project if need be, import the backlogs in one step, and say what happened."""
    from cub.route.learned.table import import_classic

    created = not project.settings_file.exists()
    if created:
        project.create(_first_settings(project.root, found))
    project.keep_house()
    imports = []
    with editing(project) as edit:
        for path, backlog in found:
            shown = path.relative_to(project.root) if path.is_relative_to(project.root) else path
            imports.append(
                {"file": str(shown), "format": backlog.source, "tasks": len(backlog.tasks)}
                | merge(edit, backlog)
                | {"tombstones": len(backlog.tombstones), "remarks": backlog.remarks}
            )
    folders = {path.parent for path, backlog in found if backlog.source == classic.SOURCE}
    graph = Graph(edit.store.tasks)
    return {
        "project": str(project.root),
        "created": created,
        "imports": imports,
        "learned_routes": sum(import_classic(project, folder) for folder in folders),
        "tasks": len(graph.tasks),
        "states": graph.counts,
        "cycles": graph.flow.cycles(),
        "verify": project.settings["run"]["verify"],
    }
