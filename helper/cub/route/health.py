"""What `doctor` says about briefs, workflows and embeddings."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr

from cub.catalog.examples import project_examples
from cub.checks import Check
from cub.match.matcher import Candidate, load_matcher
from cub.route.briefs import Briefs
from cub.store.project import Project

WARNING = "cub: warning: "


def checks(project: Project) -> Iterator[Check]:
    if project.settings["routing"]["embeddings"]:
        yield _embeddings(project)  # first, since their warning is given only once
    faults = _warnings(lambda: _read_everything(project))
    for fault in faults:
        yield Check("briefs", "warning", fault, "Mend the file, or delete it.")
    if not faults:
        yield Check("briefs", "ok", "every brief and workflow can be read")


def _warnings(action: Callable[[], object]) -> list[str]:
    """What routing warns of as it works. A hook's warnings are shown to nobody."""
    with redirect_stderr(io.StringIO()) as printed:
        action()
    return [" ".join(text.split()) for text in printed.getvalue().split(WARNING)[1:]]


def _read_everything(project: Project) -> None:
    project_examples(project.root)
    found = Briefs(project)
    for brief in found.briefs.values():
        if brief.workflow:
            found.pair(brief)


def _embeddings(project: Project) -> Check:
    def works() -> bool:
        return bool(load_matcher([Candidate("probe", "A probe.")], project.settings).meaning)

    causes = _warnings(works)
    if works():
        return Check("embeddings", "ok", "their model loads")
    detail = " ".join(causes) or "embeddings are on, but their model did not load."
    return Check("embeddings", "warning", detail, "Mend that, or set routing.embeddings to false.")
