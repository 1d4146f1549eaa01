"""`init` and `import`: read everything first, so that a failure changes nothing."""

import re
from collections import Counter
from pathlib import Path

from cub.backlogs.backlog import Backlog
from cub.backlogs.formats import classic
from cub.backlogs.merge import merge
from cub.backlogs.recognise import UnknownFormatError, find_backlogs, read_backlog
from cub.base.errors import CubError, warn
from cub.store.project import Project
from cub.store.records import Fields
from cub.store.store import editing
from cub.tasks.graph import Graph

Found = list[tuple[Path, Backlog]]

_ID_PREFIX = re.compile(r"([A-Za-z][A-Za-z0-9_]{0,19})-")


def read_usual_places(root: Path) -> Found:
    """A file of another kind in one of these places is passed over. A broken one is an error."""
    found = []
    for path in find_backlogs(root):
        try:
            found.append((path, read_backlog(path)))
        except UnknownFormatError as error:
            warn(str(error))
    return found


def read_named(path: Path) -> Found:
    """The file and, beside classic cub's tasks, its ledger."""
    found = [(path, read_backlog(path))]
    ledger = path.parent / "ledger" / "index.jsonl"
    if found[0][1].source == classic.SOURCE and ledger.is_file():
        try:
            found.append((ledger, read_backlog(ledger)))
        except CubError as error:
            warn(f"the ledger was left out. {error}")
    return found


def _first_settings(root: Path, found: Found) -> Fields:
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


def bring_in(project: Project, found: Found) -> Fields:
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
