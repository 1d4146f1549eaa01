"""Build a private Python environment. scripts/cub runs this with the Python that it found.

Usage: build_env.py FOLDER [EXTRA]

FOLDER gets the packages of requirements/runtime.txt, then those of requirements/EXTRA.txt.
Only the standard library is there to import.
"""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from importlib.util import find_spec
from pathlib import Path

REQUIREMENTS = Path(__file__).resolve().parent.parent / "requirements"
PROOF = "import click, dateutil, jinja2, jsonschema, yaml"
# Without these limits pip takes minutes to report that there is no network.
PIP_INSTALL = ("install", "--no-user", "--no-compile", "--no-input", "--retries=1", "--timeout=20")
# A user's settings that would send the packages somewhere else.
REDIRECTS = ("PIP_PREFIX", "PIP_ROOT", "PIP_TARGET", "PIP_PYTHON")
INTERRUPTED = 130
IN_SANDBOX = (
    "This is Claude Code's sandbox. To let cub out of it, add "
    '"sandbox": {"excludedCommands": ["cub *"]} to ~/.claude/settings.json.'
)


class BuildError(Exception):
    """Its message gives the cause and the way out."""


def log_of(environment: Path) -> Path:
    return environment.parent / "install.log"


def succeeds(environment: Path, *command: str | Path) -> bool:
    """Run one step, with its output in the log, and away from the project's own tool settings."""
    env = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
    with log_of(environment).open("a") as log:
        print("$", *command, file=log, flush=True)
        try:
            done = subprocess.run(command, cwd=environment.parent, env=env, stdout=log, stderr=log)
        except OSError as error:
            print(error, file=log)
            return False
    return done.returncode == 0


def works(environment: Path) -> bool:
    """Prove the environment by importing from it, which also fills the bytecode cache."""
    bytecode = f"pycache_prefix={environment.parent / 'bytecode'}"
    return succeeds(environment, environment / "bin/python", "-I", "-X", bytecode, "-c", PROOF)


def pip_for(environment: Path) -> list[str | Path]:
    python = environment / "bin/python"
    if succeeds(environment, python, "-I", "-m", "ensurepip"):
        return [python, "-I", "-m", "pip"]
    if find_spec("pip"):  # Debian ships ensurepip apart from Python and from pip
        return [sys.executable, "-I", "-m", "pip", "--python", python]
    raise BuildError(f"{sys.executable} has no pip. Install uv or python3-venv, then try again.")


def install(environment: Path, name: str) -> None:
    """pip gets a turn when uv fails, since only pip reads a mirror's address from pip.conf."""
    packages = ("-r", REQUIREMENTS / f"{name}.txt", "-c", REQUIREMENTS / "runtime.txt")
    python = environment / "bin/python"
    uv = shutil.which("uv")
    if uv and succeeds(environment, uv, "pip", "install", "--python", python, *packages):
        return
    if not succeeds(environment, *pip_for(environment), *PIP_INSTALL, *packages):
        raise BuildError(
            "the packages could not be installed. Check the network, then try again "
            f"(details: {log_of(environment)})."
        )


def build(environment: Path) -> None:
    """Build aside and rename, so that a killed run and its stray pip harm no later one."""
    prefix = f"{environment.name}.unfinished-"
    for leftover in environment.parent.glob(f"{prefix}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    aside = Path(tempfile.mkdtemp(prefix=prefix, dir=environment.parent))
    try:
        venv.create(aside, symlinks=True)
        install(aside, "runtime")
        if environment.exists():
            shutil.rmtree(environment)
        aside.rename(environment)
    finally:
        shutil.rmtree(aside, ignore_errors=True)
    if not works(environment):
        raise BuildError(f"the packages do not load (details: {log_of(environment)}).")


def stamp(environment: Path) -> None:
    """Record the interpreter's time for the launcher. Some disks keep only whole seconds."""
    second = (environment / "bin/python").stat().st_mtime_ns // 10**9
    for name, time in (("stamp-from", second), ("stamp-until", second + 1)):
        (environment / name).touch()
        os.utime(environment / name, (time, time))


def prepare(environment: Path, extra: str) -> None:
    if extra and not (REQUIREMENTS / f"{extra}.txt").is_file():
        raise BuildError(f"there is no extra named {extra!r}. Try board, embeddings or mcp.")
    environment.parent.mkdir(parents=True, exist_ok=True)
    with (environment.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        log_of(environment).write_text("")
        # It works already after another first run, or after a patch release of Python.
        if not works(environment):
            build(environment)
        stamp(environment)
        if extra:
            install(environment, extra)
            (environment / f"has-{extra}").touch()


def main(folder: str, extra: str = "") -> int:
    """Whatever happens, the user gets one line: what is being done, then how it ended."""
    packages = f"Python packages for {extra}" if extra else "Python packages"
    print(f"cub: installing {packages} into {folder} ... ", end="", flush=True)
    sandbox = IN_SANDBOX if {"SANDBOX_RUNTIME", "CLAUDECODE"} <= os.environ.keys() else ""
    try:
        prepare(Path(folder), extra)
    except BuildError as error:
        print(f"failed: {error} {sandbox}".strip())
    except (OSError, ValueError) as error:
        print(
            f"failed: {error}.", sandbox or "Set XDG_CACHE_HOME to a folder that you can write to."
        )
    except KeyboardInterrupt:
        print("stopped.")
        return INTERRUPTED
    else:
        print("done.")
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
