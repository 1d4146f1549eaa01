"""Doctor's checks of the hook and of what it learns."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cub.base import times
from cub.base.errors import CubError
from cub.base.files import read_log
from cub.base.paths import PLUGIN_ROOT
from cub.checks import Check
from cub.route.learned import usage
from cub.route.learned.table import read_table, table_file
from cub.store.project import Project

HOOK = PLUGIN_ROOT / "scripts" / "cub-hook.sh"
REGISTRATION = PLUGIN_ROOT / "hooks" / "hooks.json"
EVENTS = ("SessionStart", "UserPromptExpansion", "PreToolUse", "PostToolUse", "Stop")
PROBE_TIMEOUT_SECONDS = 20
MAX_ERROR_LOG_BYTES = 2**16
REINSTALL = "Install the plugin again."


def _error_log(project: Project) -> Path:
    return project.local / "hook-errors.log"  # cub-hook.sh appends to it too


def log_failure(project: Project, event: str, error: Exception) -> None:
    """Keep a hook's failure for doctor, since nobody sees what a hook prints on stderr."""
    cause = str(error) if isinstance(error, CubError) else repr(error)
    path = _error_log(project)
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        if path.is_symlink() or (path.exists() and path.stat().st_size > MAX_ERROR_LOG_BYTES):
            path.unlink()
        with open(path, "a", encoding="utf-8", errors="replace") as log:
            print(times.now(), f"{event}:", *cause.split(), file=log)


def checks(project: Project) -> Iterator[Check]:
    yield _check_hook()
    yield _check_failures(project)
    try:
        read_table(table_file(project))
    except CubError as error:
        yield Check("learned routes", "warning", str(error), "Mend it, or run `cub routes clear`.")


def _check_hook() -> Check:
    try:
        registered = json.loads(REGISTRATION.read_bytes())["hooks"]
        missing = [name for name in EVENTS if HOOK.name not in json.dumps(registered.get(name))]
        fault = f"it is not registered for {', '.join(missing)}" if missing else _probe()
    except (OSError, ValueError, KeyError, CubError) as error:
        fault = str(error)
    if fault:
        return Check("hook", "error", f"The hook does not work: {fault}", REINSTALL)
    return Check("hook", "ok", "It logged a command and reached the helper in a scratch project.")


def _probe() -> str | None:
    """Run the real script on two events, and say what went wrong."""
    from tempfile import TemporaryDirectory

    from cub.base import process

    env = {"CUB_PYTHON": sys.executable, "CUB_RUN_ACTIVE": "", "CLAUDE_ENV_FILE": ""}
    with TemporaryDirectory() as folder:
        scratch = Project(Path(folder))
        scratch.create({})

        def send(event: str, **fields: object) -> str:
            payload = json.dumps({"cwd": folder, "hook_event_name": event, **fields})
            limit = PROBE_TIMEOUT_SECONDS
            return process.run(
                [str(HOOK)], cwd=scratch.root, timeout=limit, stdin=payload, env=env
            ).out

        send("PostToolUse", tool_name="Bash", tool_input={"command": "cd . && cub task ready"})
        if [entry.get("cmd") for entry in read_log(scratch.folder / usage.LOG)] != [
            "cub task ready"
        ]:
            return "it did not log a cub command"
        if not send("SessionStart").startswith("# cub"):
            return "it did not reach the helper"
    return None


def _check_failures(project: Project) -> Check:
    path = _error_log(project)
    lines = path.read_text("utf-8", "replace").strip().splitlines() if path.exists() else []
    if not lines:
        return Check("hook failures", "ok", "None are logged.")

    def clear() -> str:
        path.unlink()
        return "Cleared the log of hook failures."

    fix = f"See {path.relative_to(project.root)}; `cub doctor --fix` clears it."
    return Check("hook failures", "warning", f"The latest: {lines[-1]}", fix, clear)
