"""`cub init`, `cub import` and `cub export`."""

from pathlib import Path

import click

from cub.backlogs import start
from cub.backlogs.formats.export import lines
from cub.backlogs.recognise import USUAL_PLACES
from cub.base.errors import CubError
from cub.base.files import write_atomic
from cub.cli.call import Call, reports, with_call
from cub.store.project import Project, start_folder
from cub.store.store import load


def _project_to_fill(call: Call) -> Project:
    """The folder that was named; else the project around the current folder; else that folder."""
    around = None if call.project_dir else call.project_if_any
    return around or Project(start_folder(call.project_dir))


@click.command()
@click.option("--no-import", is_flag=True, help="Start empty, whatever backlog is there.")
@reports
def init(call: Call, no_import: bool) -> None:
    """Start a cub project here, and import the backlog that it has.

    It finds those of beads, classic cub and Task Master. It leaves their files alone,
    and is safe to repeat.
    """
    project = _project_to_fill(call)
    try:
        found = [] if no_import else start.read_usual_places(project.root)
    except CubError as error:
        raise CubError(f"{error}\nNothing was changed. Mend it, or pass --no-import.") from error
    call.show("imported", start.bring_in(project, found))
    _build_indexes(project)


def _build_indexes(project: Project) -> None:
    """Route once now, so that the first /cub does not wait for the matcher's indexes."""
    from cub.route.briefs import Briefs
    from cub.route.commands.router import Commands

    Commands(project).decide("any request")
    Briefs(project).match("any request")


@click.command("import")
@click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))
@reports
def import_(call: Call, file: Path | None) -> None:
    """Import a file of beads, classic cub, Task Master or `cub export`; `-` is standard input.

    Without FILE, look in those tools' usual places. A newer copy of a file updates what changed
    in it, and keeps your edits to other fields.

    Example: cub import ../old/.beads/issues.jsonl
    """
    project = _project_to_fill(call)
    found = start.read_named(file) if file else start.read_usual_places(project.root)
    if not found:
        raise CubError(f"No backlog in {', '.join(USUAL_PLACES[:-1])}. Name a file to import.")
    call.show("imported", start.bring_in(project, found))


@click.command()
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write to this file.")
@with_call
def export(call: Call, output: Path | None) -> None:
    """Print every task as one line of JSON, which `cub import` reads back.

    Example: cub export -o backlog.jsonl
    """
    text = "".join(line + "\n" for line in lines(load(call.project)))
    if output is None or str(output) == "-":
        click.echo(text, nl=False)
    elif output.exists() and not output.is_file():  # a rename would replace a pipe or a device
        output.write_text(text, "utf-8")
    else:
        write_atomic(output.resolve(), text)
