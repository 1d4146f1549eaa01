"""Settings: the schema's defaults, then `settings.json`, then `settings.local.json`.

Two marks in the schema protect a user from a cloned repository. `"x-local": "only"` keys are
read from the local file alone, and `"x-local": "raise"` numbers can only be lowered by the
shared one.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from cub.base.errors import CubError, warn
from cub.base.files import parse_json, read_cache, read_text, write_cache
from cub.base.git import try_git
from cub.base.paths import SCHEMAS
from cub.base.schema import load_schema, violation

Settings = dict[str, Any]

SHARED = "settings.json"
LOCAL = "settings.local.json"
MAX_SETTINGS_BYTES = 2**20


def load_settings(folder: Path | None) -> Settings:
    """The settings in a `.cub` folder, or the defaults for None."""
    schema = load_schema("settings")
    settings: Settings = _defaults(schema)
    for name in (SHARED, LOCAL):
        if folder and (folder / name).exists():
            given = _read(folder / name, schema)
            _overlay(settings, given, schema, name, cache(partial(_is_shared, folder / name)))
    return settings


def _is_shared(path: Path) -> bool:
    """A local file that git tracks came with the clone, like the shared one."""
    return path.name == SHARED or bool(try_git(path.parent, "ls-files", "--", path.name))


def _defaults(schema: dict[str, Any]) -> Any:
    if "default" in schema or "properties" not in schema:
        return schema.get("default")
    return {key: _defaults(part) for key, part in schema["properties"].items()}


def _read(path: Path, schema: dict[str, Any]) -> Settings:
    text = read_text(path, MAX_SETTINGS_BYTES)
    given: Settings = parse_json(text, str(path)) if text.strip() else {}
    # Importing jsonschema takes longer than most commands, so a pass is remembered.
    passed = path.parent / "cache" / f"{path.name}.checked"
    key = [text, (SCHEMAS / "settings.json").stat().st_ctime_ns]
    if given != {} and not read_cache(passed, key):
        if problem := violation(given, schema):
            raise CubError(f"{path}: {problem}")
        write_cache(passed, key, True)
    return given


def _overlay(
    settings: Settings,
    given: Settings,
    schema: dict[str, Any],
    name: str,
    is_shared: Callable[[], bool],
) -> None:
    for key, value in given.items():
        part = schema["properties"][key]
        rule = part.get("x-local") if value != settings[key] else None
        if (rule == "only" or (rule == "raise" and value > settings[key])) and is_shared():
            warn(f"{key} in .cub/{name} is ignored: only an untracked .cub/{LOCAL} may set that.")
        elif "properties" in part and "default" not in part:
            _overlay(settings[key], value, part, name, is_shared)
        else:
            settings[key] = int(value) if part.get("type") == "integer" else value
