"""The parts of Markdown that backlogs are written in: sections, list items and checkboxes."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise, zip_longest
from textwrap import dedent, indent
from typing import Any, NamedTuple

from cub.base.text import one_line
from cub.catalog.frontmatter import Document, as_items, as_text
from cub.store.records import Fields

TITLE_LENGTH = 120
# People leave out the bullet and indent at will, so a checkbox is more than CommonMark allows.
_BOX = re.compile(
    r"\s*(?:(?:[-*+•]|\d+[.)])\s*)?\[\s*([xX]|[^\w\s\]]{0,2})\s*\](?![(\[:])(?:\\?\* )?\s*(\S.*)"
)
_BULLET = re.compile(r"^\s*(?:(?:[-*+•]|\d+[.)])(?:\s+|$))?(?:\[[ xX]\](?:\s+|$)(?:#\d+\s+)?)?")
_AFTER_LEAD = re.compile(r"\n\s*(?:\n|[-*+] |\d+\. |```|~~~)")
_WRAP = re.compile(r"(?<=.{60}[\w,])\n *(?=[a-z])")  # a full line, and a sentence that goes on
_MARKER = re.compile(r"<!-- ([A-Z_:]+):(BEGIN|END) -->\s*")
_STATUSES = {"": "open", "/": "in_progress", **dict.fromkeys(("x", "X", "✓", "✔", "✅"), "closed")}


class Block(NamedTuple):
    tag: str  # as in HTML: "h2", "p", "li", "code" and so on, or "comment"
    span: range  # its lines, counted from 0
    depth: int  # 0 outside all lists and quotations
    heading: str


@cache
def _parser() -> Callable[[str], list[Any]]:
    from markdown_it import MarkdownIt

    unwanted = ["inline", "reference", "code"]  # what is only indented is seldom meant as code
    return MarkdownIt("commonmark", {"maxNesting": 100}).disable(unwanted).parse


@lru_cache(1)
def blocks(text: str, mends: bool = True) -> list[Block]:
    """A fence or a comment that is never closed is a slip, and does not hide what follows it."""
    found, lines, tokens = [], text.split("\n"), _parser()(re.sub("[\r\xa0]", " ", text))
    for n, token in enumerate(tokens):
        if token.map and token.type != "inline":
            tag = "comment" if not token.tag and token.content.lstrip()[:4] == "<!--" else token.tag
            heading = tokens[n + 1].content if token.type == "heading_open" else ""
            found.append(Block(tag, range(*token.map), token.level, heading))
    if mends and found and (last := found[-1]).tag in ("code", "comment"):
        rest = "".join(lines[last.span.start + (last.tag == "code") :])
        if (tokens[-1].markup or "-->") not in rest:
            lines[last.span.start] = ""
            return blocks("\n".join(lines), False)
    return found


def record_of(page: Document, sections: Mapping[str, str]) -> Fields:
    """A page's front matter as text, with the named `##` sections. The rest is its description."""
    lines, found = page.body.split("\n"), blocks(page.body)
    code = {n for block in found if block.tag == "code" for n in block.span}
    marks = {
        n: m for n, line in enumerate(lines) if n not in code and (m := _MARKER.fullmatch(line))
    }
    names = {b.span.start: b.heading for b in found if b.tag == "h2" and len(b.span) == 1}
    for begin, end in pairwise(marks):  # Backlog.md's; between a pair, a heading is only text
        if marks[begin][2] == "BEGIN" and marks[end].groups() == (marks[begin][1], "END"):
            names |= dict.fromkeys(range(begin, end), "")
    parts: dict[str, list[str]] = defaultdict(list)
    key = "description"
    for n, line in enumerate(lines):
        if name := " ".join(names.get(n, "").lower().split()).removesuffix(" (optional)"):
            name = name.strip("*:")
            key = sections.get(name, "description")
        if n not in marks and name not in sections:
            parts[key].append(line)
    record = {k: as_items(v) if isinstance(v, list) else as_text(v) for k, v in page.fields.items()}
    record |= {key: text for key, lines in parts.items() if (text := "\n".join(lines).strip())}
    return {key: value for key, value in record.items() if value}


def list_items(text: str) -> list[str]:
    """Each with all that it holds, and with what introduces its list. Bare lines count singly."""
    lines, lead = text.replace("\xa0", " ").expandtabs(4).split("\n"), ""
    found: list[str] = []
    outer = [block for block in blocks(text) if block.depth == (block.tag == "li")]
    for block, following in zip_longest(outer, outer[1:]):
        first, *rest = own = lines[block.span.start : block.span.stop]
        is_label = block.tag == "p" and not rest and first.rstrip("* ").endswith(":")
        if block.heading or (is_label and following and following.tag in ("ul", "ol")):
            lead = (block.heading or first).strip("*: ") + ": "
        elif block.tag == "li":
            item = as_item([_BULLET.sub("", first), dedent("\n".join(rest))])
            found.append(item and lead + item)
        elif block.tag == "code" and found:
            found[-1] += indent("\n" + "\n".join(own), "  ")
        elif block.tag not in ("ul", "ol", "hr", "comment"):
            unwrapped = _WRAP.sub(" ", "\n".join(own)).split("\n")
            found += [lead + _BULLET.sub("", line).strip() for line in unwrapped]
    return [item for item in found if item]


def as_item(lines: list[str]) -> str:
    """Wrapped lines are joined. Code and inner lists are indented, to stand under a bullet."""
    whole = "\n".join(lines).strip()
    lead = _AFTER_LEAD.split(whole, 1)[0]
    return " ".join(map(str.strip, lead.split("\n"))) + indent(whole[len(lead) :], "  ")


@dataclass
class Box:
    """A checkbox, with the lines that belong to it."""

    span: list[int]  # their numbers
    status: str
    indent: int
    headings: list[str]
    parent: "Box | None"
    lines: list[str]
    id: str = ""

    def texts(self) -> Fields:
        """A bold lead or the first paragraph is the title. What it leaves out is described."""
        whole = "\n".join(self.lines).strip()
        lead = one_line(_AFTER_LEAD.split(whole, 1)[0])
        bold = re.match(r"\*\*([^*]+ [^*]+?):?\*\*", lead)
        title = one_line(bold[1] if bold else lead, TITLE_LENGTH)
        return {"title": title, "description": "" if title == one_line(whole) else whole}


def boxes(text: str) -> list[Box]:
    text = re.sub(r"(?m)^(?:> ?)+(?= *[-*+] +\[)", "", text.replace("\xa0", " "))  # quoted ones
    outline = blocks(text)
    tags = {n: block.tag for block in outline for n in block.span}
    wrapped = {n for block in outline if block.tag == "p" and block.depth for n in block.span[1:]}
    titles = {block.span.start: block for block in outline if block.heading and not block.depth}
    found: list[Box] = []
    above: list[Box] = []
    headings: dict[str, str] = {}
    for n, line in enumerate(text.expandtabs(4).split("\n")):
        if tags.get(n) == "comment":
            line = ""
        depth, box = len(line) - len(line.lstrip()), tags.get(n) != "code" and _BOX.match(line)
        while above and line.strip() and depth <= above[-1].indent and (box or n not in wrapped):
            above.pop()
        if box:
            status, parent = _STATUSES.get(box[1], f"[{box[1]}]"), above[-1] if above else None
            found.append(
                Box([n + 1], status, depth, [*headings.values()], parent, [box[2].rstrip()])
            )
            above.append(found[-1])
        elif title := titles.get(n):
            headings = {tag: each for tag, each in headings.items() if tag < title.tag}
            headings[title.tag] = title.heading
        elif above:
            above[-1].span.append(n + 1)
            above[-1].lines.append(line[min(depth, above[-1].indent + 2) :].rstrip())
    return found
