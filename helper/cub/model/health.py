"""What `cub doctor` says about model calls."""

from collections.abc import Iterator

from cub.checks import Check
from cub.model import log
from cub.model.call import find_claude
from cub.store.project import Project


def checks(project: Project) -> Iterator[Check]:
    if claude := find_claude():
        yield Check("claude", "ok", f"Found at {claude}.")
    else:
        detail = "Not on PATH. Routing works offline; `cub plan` and `cub run` need it."
        yield Check("claude", "info", detail, "Install Claude Code.")
    yield from log.problems(project)
