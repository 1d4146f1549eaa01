"""Example files: under each `## name`, a description, a `Keywords:` line and `- examples`."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from cub.base.files import read_text
from cub.base.links import link_filter
from cub.base.paths import TEMPLATES
from cub.catalog.frontmatter import read_each
from cub.match.candidate import Candidate

PROJECT_EXAMPLES = Path(".cub", "examples.md")


def own_examples(question: str) -> dict[str, Candidate]:
    """What cub ships for `commands` or `briefs`."""
    return _parse(read_text(TEMPLATES / "routing" / f"{question}.md"))


def extend(candidates: Iterable[Candidate], more: Mapping[str, Candidate]) -> list[Candidate]:
    """The candidates, each with the keywords and examples that `more` has under its name."""
    return [_joined(each, more[each.name]) if each.name in more else each for each in candidates]


def project_examples(root: Path) -> tuple[dict[str, Candidate], list[str]]:
    links: list[str] = []
    paths = filter(link_filter(root, links), filter(Path.is_file, [root / PROJECT_EXAMPLES]))
    found, faults = read_each(paths, lambda _, document: _parse(document.body))
    return found[0] if found else {}, links + faults


def _joined(candidate: Candidate, other: Candidate) -> Candidate:
    return candidate._replace(
        keywords=[*candidate.keywords, *other.keywords],
        examples=[*candidate.examples, *other.examples],
    )


def _parse(text: str) -> dict[str, Candidate]:
    found: dict[str, Candidate] = {}
    for section in f"\n{text}".replace("\n* ", "\n- ").split("\n## ")[1:]:
        head, *examples = section.rstrip().split("\n- ")
        name, _, prose = head.partition("\n")
        description, _, keywords = prose.partition("Keywords:")
        name = name.strip()
        entry = Candidate(name, description.strip(), keywords.replace(",", " ").split(), examples)
        found[name] = _joined(found[name], entry) if name in found else entry
    return found
