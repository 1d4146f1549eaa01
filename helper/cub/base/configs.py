"""Other tools' configuration files, read by the parsers that those tools use."""

import configparser
import sys
from pathlib import Path
from typing import Any

from cub.base.errors import CubError
from cub.base.files import decode, parse_json

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def section_of(path: Path, *keys: str) -> dict[str, Any] | None:
    """A table of a TOML, JSON or INI file. None when the file or the table is not there."""
    found: Any = _read(path) if path.is_file() else None
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None


def _read(path: Path) -> Any:
    try:
        text = decode(path.read_bytes(), "replace")  # a comment may be in any encoding
        if path.suffix == ".json":
            return parse_json(text, str(path))
        if path.suffix == ".toml":
            return tomllib.loads(text)
        parser = configparser.RawConfigParser(strict=False, allow_no_value=True)
        parser.read_string(text, path.name)
        return {name: dict(parser[name]) for name in parser.sections()}
    except (OSError, ValueError, RecursionError, configparser.Error) as error:
        raise CubError(f"Cannot read {path}: {' '.join(str(error).split())}") from error
