"""Where cub's own files are, as opposed to a project's."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
SCHEMAS = PACKAGE / "schemas"
# A wheel carries the plugin's folders inside the package; a checkout has them beside helper/.
PLUGIN_ROOT = PACKAGE / "plugin" if (PACKAGE / "plugin").is_dir() else PACKAGE.parent.parent
TEMPLATES = PLUGIN_ROOT / "templates"


def user_cache() -> Path:
    """This user's cache, shared by all projects. It may not exist, or be writable."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "cub")


def claude_home() -> Path:
    """Claude Code's folder for this user: skills, agents and transcripts."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"))


def codex_folder() -> Path:
    """Codex's folder for this user: the login and the settings."""
    return Path(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")).absolute()
