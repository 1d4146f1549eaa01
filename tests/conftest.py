import os
import pty
import shutil
import subprocess
from contextlib import suppress

import pytest

from cub.base.errors import notices_to
from support import ROOT, Cub, commit, git

pytest_plugins = ["fake_agent", "team", "gitea", "github", "host", "listeners", "shop"]
HIDDEN = {"claude", "codex", "gh"}


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """A user cache that all tests share, and a PATH on which no agent and no `gh` can be found."""
    folder = tmp_path_factory.mktemp("machine")
    folders = []
    for number, entry in enumerate(os.environ["PATH"].split(os.pathsep)):
        if any(shutil.which(name, path=entry) for name in HIDDEN):
            mirror = folder / f"path-{number}"
            mirror.mkdir()
            for name in set(os.listdir(entry)) - HIDDEN:
                (mirror / name).symlink_to(os.path.join(entry, name))
            entry = str(mirror)
        folders.append(entry)
    return {"XDG_CACHE_HOME": str(folder / "cache"), "PATH": os.pathsep.join(folders)}


@pytest.fixture(autouse=True)
def isolated(machine, tmp_path_factory, monkeypatch):
    """Every test gets a scratch home, and none of the caller's cub, Claude or git settings."""
    for name in list(os.environ):
        ours = name.startswith(
            ("CLAUDE", "ANTHROPIC", "CODEX", "OPENAI", "GIT_", "GH_", "GITHUB_", "CUB_", "COLUMNS")
        )
        if ours and not name.startswith(("CUB_TEST_", "GIT_SSL_")):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"
    )
    scratch = {"HOME": str(home), "XDG_CONFIG_HOME": str(home / ".config"), "CUB_DEBUG": "1"}
    scratch["CUB_NO_SANDBOX"] = "1"  # the `sandboxed` fixture takes that back
    for name, value in {**machine, **scratch, "GIT_CONFIG_NOSYSTEM": "1"}.items():
        monkeypatch.setenv(name, value)
    return home


@pytest.fixture
def sandboxed(isolated, monkeypatch):
    """Runs as users have them. Most tests do without, as their scripts write outside."""
    trial = "bwrap --unshare-all --ro-bind / / --proc /proc true || command -v sandbox-exec"
    if subprocess.run(trial, shell=True, capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "bubblewrap is missing, or cannot start"
        )
    monkeypatch.delenv("CUB_NO_SANDBOX")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder: empty, and with a space in its name."""
    path = tmp_path / "my project"
    path.mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def cub(folder):
    """cub in a new project inside a new git repository."""
    from cub.store.project import Project

    git(folder, "init", "-q")
    git(folder, "symbolic-ref", "HEAD", "refs/heads/main")  # an old git has no setting for that
    Project(folder).create({})
    return Cub(folder)


@pytest.fixture
def source(tmp_path):
    """The working tree as a clone would have it, in a folder with a space in its name."""
    copy = tmp_path / "cub source"
    passing = (".git", ".venv", ".coverage.*", ".hypothesis")  # other tests write these meanwhile
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(*passing))
    git(copy, "init", "-q")
    commit(copy)
    git(copy, "clean", "-qfdx")
    return copy


@pytest.fixture
def terminal():
    """Start cub on a terminal with a `spawn` function, type one line, and return the screen."""

    def run(spawn, *args, typed=""):
        ours, theirs = pty.openpty()
        process = spawn(*args, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        os.write(ours, f"{typed}\n".encode())
        shown = b""
        with suppress(OSError):  # how Linux says that the other end is closed
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        assert process.wait() == 0, shown
        return shown.decode()

    return run


@pytest.fixture
def notices():
    """What cub says beside its results, for tests that call it without a front end."""
    said = []
    with notices_to(said.append):
        yield said
