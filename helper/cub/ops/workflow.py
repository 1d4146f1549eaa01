"""`cub init --ci`: a GitHub Actions workflow whose runners share one branch."""

import json
import re
from pathlib import Path

from cub.base.errors import CubError
from cub.base.files import read_text, write_atomic
from cub.base.git import locate, try_git
from cub.base.links import inside
from cub.base.paths import PLUGIN_ROOT, TEMPLATES
from cub.store.records import Fields

FILE = ".github/workflows/cub.yml"
VARIABLE = "${{ vars.CUB_SOURCE }}"


def place_of(root: Path) -> Path:
    if not (located := locate(root)):
        raise CubError("A workflow needs a git repository. Run `git init` first.")
    if "${{" in str(root.relative_to(located[0])):
        raise CubError("GitHub would take this folder's name for an expression. Rename it.")
    inside(located[0] / FILE, located[0])
    return located[0] / FILE


def write(root: Path) -> Fields:
    """A file that is there has the user's own schedule, total and tools, and so stays."""
    path, source = place_of(root), _source()
    if is_new := not path.exists():
        values = {
            "PREPARE": read_text(TEMPLATES / "workflow-prepare.yml").rstrip("\n"),
            "SOURCE": json.dumps(source) if source else VARIABLE,
            "FOLDER": json.dumps(str(root.relative_to(path.parents[2])), ensure_ascii=False),
        }
        text = read_text(TEMPLATES / "workflow.yml")
        write_atomic(path, re.sub(r"<([A-Z]+)>", lambda name: values[name[1]], text))
    return {"file": FILE, "written": is_new, "cub_source": source}


def _source() -> str | None:
    """This very cub, if it is a clone of an address that has no login in it."""
    if not (PLUGIN_ROOT / ".git").exists():
        return None
    url = (try_git(PLUGIN_ROOT, "config", "remote.origin.url") or "").strip()
    commit = (try_git(PLUGIN_ROOT, "merge-base", "HEAD", "origin/HEAD") or "").strip()
    return f"git+{url}@{commit}" if commit and re.fullmatch(r"https://[\w./-]+", url) else None
