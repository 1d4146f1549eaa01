"""A file or a folder, parsed just far enough to tell its format."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from cub.base.errors import CubError
from cub.base.files import parse_json, read_text
from cub.catalog.frontmatter import Document, read_document
from cub.store.records import Fields

_BAD_BYTE = re.compile("[\0\udc80-\udcff]")
_OBJECT_LINE = re.compile(r'^\ufeff?\{\s*".*\}[ \t]*$', re.MULTILINE)
_SUBFOLDERS = ("", "tasks", "completed", "drafts", "archive/tasks", "archive/drafts")


class BacklogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: list[str] = []  # the lines and files that cannot be read
        self.text = "" if path.is_dir() else read_text(path, errors="surrogateescape")
        self.document: Any = None  # the whole file, when it is one JSON value
        self.records: list[tuple[str, Any]] = []  # each with the place that a fault names
        self._parse()
        if len(self.records) == 1:
            self.document = self.records[0][1]
        if isinstance(self.document, list):
            self.records = [(f"record {n}", item) for n, item in enumerate(self.document, 1)]

    def _parse(self) -> None:
        name, text = str(self.path), self.text.strip()
        objects, first = len(_OBJECT_LINE.findall(text)), text.partition("\n")[0].rstrip()
        try:
            self.records = [(self.path.name, _json(self.text, name))]
        except CubError as error:
            is_json = re.match(r'\{|\[\s*[\[\]{"](?![ \t]+\w)', text)
            mostly_lines = 0 < 2 * objects >= text.count("\n") and not first.endswith(("[", ","))
            if mostly_lines or (text[:1] == "{" and (objects or first.endswith("}"))):
                self._parse_lines()
            elif (is_json and self.path.suffix != ".md") or _BAD_BYTE.search(text):
                raise
            elif self.path.suffix.startswith(".json"):
                self.faults.append(str(error))

    def _parse_lines(self) -> None:
        name = self.path.name
        # str.splitlines would also split at U+2028, which JSON allows inside a string.
        for number, line in enumerate(self.text.split("\n"), 1):
            try:
                if line := line.strip().removeprefix("\ufeff"):
                    self.records.append((f"{name}:{number}", _json(line, name, number)))
            except CubError as error:
                self.faults.append(str(error))

    def mostly(self, fits: Callable[[Fields], object]) -> bool:
        """Whether half of the records with an id and a title fit. A stray one decides nothing."""
        tasks = [record for record in self.objects if {"id", "title"} <= record.keys()]
        return 0 < len(tasks) <= 2 * sum(bool(fits(record)) for record in tasks)

    @cached_property
    def objects(self) -> list[Fields]:
        return [record for _, record in self.records if isinstance(record, dict)]

    @cached_property
    def keys(self) -> set[str]:
        """Those that any of its objects has."""
        return {key for record in self.objects for key in record}

    def has_a_task_page(self, *marks: str) -> bool:
        """Whether a page has an id, a status and one of these keys."""
        keys = (page.fields.keys() for page in self.pages.values())
        return any({"id", "status"} <= found and found & {*marks} for found in keys)

    @cached_property
    def pages(self) -> dict[Path, Document]:
        """The Markdown files of a folder, or this one."""
        paths = [self.path] if self.path.is_file() and not self.records else []
        paths += [path for name in _SUBFOLDERS for path in (self.path / name).glob("*.[mM][dD]")]
        pages = {}
        for path in sorted(paths, key=lambda path: _natural(str(path))):
            try:
                if path.name.lower() != "readme.md":
                    pages[path] = read_document(path, typed=False)
            except CubError as error:
                self.faults += [] if path == self.path else [str(error)]
        return pages


def _natural(text: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(12), text)


def _json(text: str, name: str, line: int = 1) -> Any:
    if bad := _BAD_BYTE.search(text):
        line += text.count("\n", 0, bad.start())
        raise CubError(f"{name}:{line}: not UTF-8 or UTF-16 text. Save it as UTF-8.")
    return parse_json(text, name, line)
