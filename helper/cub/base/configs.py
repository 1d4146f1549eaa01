"""Other tools' configuration files, read by the parsers that those tools use."""

import configparser
import sys
from functools import cache
from pathlib import Path
from typing import Any

from cub.base.errors import CubError, warn
from cub.base.files import decode, parse_json
from cub.base.text import one_line

if sys.version_info >= (3, 15):  # an older tomllib refuses TOML 1.1, which ruff and uv read
    import tomllib
else:
    import tomli as tomllib

__all__ = ["section_of", "tomllib"]


def section_of(path: Path, *keys: str) -> dict[str, Any] | None:
    """A table of a TOML, JSON or INI file. None when it is not there, or cannot be read."""
    found = _read(path, path.stat().st_ctime_ns) if path.is_file() else None
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None


@cache
def _read(path: Path, _changed: int) -> Any:
    """Several tools share a file, and a fault in it is worth one warning."""
    try:
        text = decode(path.read_bytes(), "replace")  # a comment may be in any encoding
        if path.suffix == ".json":
            return parse_json(text, str(path))
        if path.suffix == ".toml":
            return tomllib.loads(text)
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text, path.name)
        return {name: dict(parser[name]) for name in parser.sections()}
    except (CubError, OSError, ValueError, RecursionError, configparser.Error) as error:
        warn(f"{path} is passed over: {one_line(str(error))}")
        return None
