"""The parts of Markdown that backlogs are written in: sections and checkboxes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cub.base.text import one_line
from cub.catalog.frontmatter import Document, as_items, as_text
from cub.store.records import Fields

TITLE_LENGTH = 120
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_UNDERLINED = re.compile(r"(?:\A|(?<=\n\n))(?!\d+[.)])(\w.*)\n([=-])\2+ *$", re.MULTILINE)
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_BOX = re.compile(
    r"\s*(?:(?:[-*+•]|\d+[.)])\s*)?\[\s*([xX]|[^\w\s\]]{0,2})\s*\](?![(\[:])(?:\\?\* )?\s*(\S.*)"
)
_STATUSES = {"": "open", "/": "in_progress", **dict.fromkeys(("x", "X", "✓", "✔", "✅"), "closed")}


def _lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is code."""
    fence = ""
    for line in text.split("\n"):
        mark = _FENCE.match(line)
        yield line, bool(fence or mark)
        if mark and mark[1].startswith(fence):
            fence = "" if fence else mark[1]


def record_of(page: Document, sections: Mapping[str, str]) -> Fields:
    """A page's front matter as text, with the named `##` sections. The rest is its description."""
    parts: dict[str, list[str]] = {"description": []}
    key, fenced = "description", False
    for line, is_code in _lines(page.body):
        if not is_code and (mark := re.fullmatch(r"<!-- [A-Z_:]+:(BEGIN|END) -->\s*", line)):
            fenced = mark[1] == "BEGIN"
        elif not (is_code or fenced) and re.match(r"##\s", line):
            name = " ".join(line[3:].lower().split()).removesuffix(" (optional)")
            key = sections.get(name, "description")
            parts.setdefault(key, []).extend([] if name in sections else [line])
        else:
            parts[key].append(line)
    record = {k: as_items(v) if isinstance(v, list) else as_text(v) for k, v in page.fields.items()}
    record |= {key: text for key, lines in parts.items() if (text := "\n".join(lines).strip())}
    return {key: value for key, value in record.items() if value}


@dataclass
class Box:
    """A checkbox, with the lines that belong to it."""

    line: int
    status: str
    indent: int
    headings: list[str]
    parent: "Box | None"
    lines: list[str]
    id: str = ""

    def texts(self) -> Fields:
        """A bold lead or the first paragraph is the title. What it leaves out is described."""
        whole = "\n".join(self.lines).strip()
        lead = one_line(re.split(r"\n\s*(?:\n|[-*+] |\d+\. |```)", whole)[0])
        bold = re.match(r"\*\*([^*]+ [^*]+?):?\*\*", lead)
        title = one_line(bold[1] if bold else lead, TITLE_LENGTH)
        return {"title": title, "description": "" if title == one_line(whole) else whole}


def boxes(text: str) -> list[Box]:
    text = text.replace("\xa0", " ")
    text = re.sub(r"(?ms)^[ \t]*<!--.*?(?:-->|\Z)", lambda c: "\n" * c[0].count("\n"), text)
    text = re.sub(r"(?m)^(?:> ?)+(?= *[-*+] +\[)", "", text)  # a list in a quotation
    found: list[Box] = []
    above: list[Box] = []
    headings: dict[int, str] = {}
    text = _UNDERLINED.sub(lambda m: f"{'#' if m[2] == '=' else '##'} {m[1]}\n", text)
    for number, (line, is_code) in enumerate(_lines(text.expandtabs(4)), 1):
        indent = len(line) - len(line.lstrip())
        while above and line.strip() and indent <= above[-1].indent:
            above.pop()
        if not is_code and (heading := _HEADING.match(line)):
            level = len(heading[1])
            headings = {n: each for n, each in headings.items() if n < level} | {level: heading[2]}
        elif not is_code and (box := _BOX.match(line)):
            status, parent = _STATUSES.get(box[1], f"[{box[1]}]"), above[-1] if above else None
            found.append(
                Box(number, status, indent, list(headings.values()), parent, [box[2].rstrip()])
            )
            above.append(found[-1])
        elif above:
            above[-1].lines.append(line[min(indent, above[-1].indent + 2) :].rstrip())
    return found
