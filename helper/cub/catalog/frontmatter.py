"""Front matter as people write it, which is often not quite YAML."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from cub.base.errors import CubError, warn
from cub.base.files import read_text

Item = TypeVar("Item")

MAX_DOCUMENT_BYTES = 2**20
MAX_YAML_LENGTH = 100_000

_OPENING = r"(?sm)\s*(?:<!--(?:(?!-->).)*-->\s*)?---[ \t]*\n"
_BLOCK = rf"{_OPENING}(.*?)^(?:---|\.\.\.)[ \t]*$\n?"
_KEY = r"(?m)^([A-Za-z][\w-]*)[ \t]*:(?!//)"
# Words that YAML would leave as they are. Most values are such, and yaml is slow to import.
_PLAIN = r"(?i)(?!(?:true|false|yes|no|on|off|null)$)[a-z][^\n#]*"
# The sample dialogues in agents' descriptions run over unindented lines that look like keys.
_DIALOGUE = ("user", "assistant", "context", "example", "examples")


class Document(NamedTuple):
    """A Markdown file. Its keys are in lower case, with `_` for `-`."""

    fields: dict[str, Any]
    body: str

    def text(self, key: str) -> str:
        """A field as one line, or nothing when it is absent."""
        return as_text(self.fields.get(key))

    def items(self, key: str) -> list[str]:
        """A field as a list, whether it is written `a, b`, `[a, b]` or as a block."""
        return as_items(self.fields.get(key))

    @property
    def description(self) -> str:
        """The description, or else the body's first paragraph with the headings above it."""
        opening = re.match(r"(?:\s*#.*)*\s*(?:.+\n?)*", self.body)
        return self.text("description") or as_text(opening and opening[0].replace("#", ""))


def as_text(value: object) -> str:
    parts = value if isinstance(value, list) else [value]
    scalars = [str(part) for part in parts if not isinstance(part, dict | list | None)]
    return " ".join(" ".join(scalars).split())


def as_items(value: object) -> list[str]:
    parts = value if isinstance(value, list) else as_text(value).split(",")
    lines = "\n".join(map(as_text, parts))
    # The commas of `Bash(git add:*, git commit:*)` part nothing, though YAML's `[a, b]` thinks so.
    return [item.replace("\n", ", ") for item in re.findall(r"(?:\w\([^()]*\)|.)+", lines)]


def read_document(path: Path, typed: bool = True) -> Document:
    """Raises a CubError that names the file. Unless `typed`, `No` and `1.10` stay as written."""
    if not path.is_file():  # opening a pipe would hang
        raise CubError(f"Cannot read {path}: it is not a file.")
    text = read_text(path, MAX_DOCUMENT_BYTES)
    if "\0" in text:
        raise CubError(f"Cannot read {path}: it is not text.")
    if block := re.match(_BLOCK, text):
        return Document(_fields(block[1], typed), text[block.end() :])
    if re.match(_OPENING, text):
        raise CubError(f"{path}: its front matter never ends. Close it with a line of ---.")
    return Document({}, text)


def _fields(block: str, typed: bool) -> dict[str, Any]:
    """Each key is read alone, so that one odd value does not cost the others."""
    from textwrap import dedent

    written: dict[str, str] = {}
    parts, last = re.split(_KEY, dedent(block)), ""
    for name, value in zip(parts[1::2], parts[2::2], strict=True):
        key = name.lower().replace("-", "_")
        if last == "description" and key in _DIALOGUE and "<example>" in written[last] + value:
            written[last] += f"{name}:{value}"
        else:
            written[key], last = value, key
    return {key: _value(key, value, typed) for key, value in written.items()}


def _value(key: str, written: str, typed: bool) -> Any:
    text = written.strip()
    prose = key == "description" and text[:1] not in "\"'|>"
    if prose or (re.fullmatch(_PLAIN, text) and written[0] != "\n") or len(text) > MAX_YAML_LENGTH:
        return text
    import yaml

    loader = yaml.SafeLoader if typed or text in ("null", "~") else yaml.BaseLoader
    try:
        return yaml.load(f"key: {written.expandtabs(2)}", loader)["key"]
    except (yaml.YAMLError, ValueError, RecursionError):
        if text.startswith("- "):  # a list with an item that is not YAML
            return [item.strip() for item in re.split(r"^\s*- ", text, flags=re.MULTILINE)[1:]]
        return text.strip("\"'[]")


def markdown_files(folders: list[Path], admits: Callable[[Path], bool] = bool) -> Iterator[Path]:
    """These files are often linked in, so links are followed, and each folder is entered once."""
    seen = set()
    for top in folders:
        for folder, inner, names in os.walk(top, followlinks=True):
            if (real := os.path.realpath(folder)) in seen or not admits(Path(folder)):
                inner.clear()
                continue
            seen.add(real)
            inner[:] = sorted(n for n in inner if not n.startswith(".") and n != "node_modules")
            if folder.lower().endswith("-brief") and "SKILL.md" in names:
                inner[:], names = [], ["SKILL.md"]  # the rest are its samples and notes
            visible = sorted(name for name in names if not name.startswith("."))
            files = (Path(folder, name) for name in visible if name.lower().endswith(".md"))
            yield from filter(admits, files)


def read_each(
    paths: Iterable[Path], make: Callable[[Path, Document], Item | None]
) -> tuple[list[Item], list[str]]:
    """What `make` finds in each file, and the faults of the files that are left out."""
    items, faults = [], []
    for path in paths:
        try:
            items.append(make(path, read_document(path)))
        except CubError as error:
            faults.append(f"{error} It is skipped.")
    return list(filter(None, items)), faults


def warned(loaded: tuple[Item, list[str]]) -> Item:
    """What was read, after a warning for each fault."""
    for fault in loaded[1]:
        warn(fault)
    return loaded[0]
