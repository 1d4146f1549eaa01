"""Clones that share one backlog through a bare repository."""

import time
from contextlib import contextmanager

import pytest

from cub.sharing import exchange
from cub.store.project import Project
from cub.store.shared import Shared
from cub.store.store import Store
from support import Cub, commit, git

NUDGE = Shared.nudge


class Team:
    """The first clone is the `cub` fixture's, and its user is `dev`."""

    def __init__(self, first, folder, url=None):
        self.first, self.folder, self.bare = first, folder, folder / "remote.git"
        self.url = url or str(self.bare)
        if not url:
            git(folder, "init", "-q", "--bare", self.bare)
        git(first.root, "remote", "add", "origin", self.url)

    def publish(self):
        commit(self.first.root)
        git(self.first.root, "push", "-q", "-u", "origin", "main")

    def clone(self, name, shares=True):
        git(self.folder, "clone", "-q", "-c", f"user.name={name}", self.url, name)
        clone = Cub(self.folder / name)
        if shares:
            clone.ok("sync", "--yes")
        return clone

    def start(self, *names):
        self.publish()
        self.first.ok("sync", "--yes")
        return self.first, *map(self.clone, names)

    def refs(self):
        return git(self.bare, "for-each-ref", "--format=%(refname)").split()

    @contextmanager
    def down(self):
        away = self.bare.rename(self.folder / "away")
        try:
            yield
        finally:
            away.rename(self.bare)

    def hook(self, script, name="pre-receive"):
        (self.bare / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bare / "hooks" / name).chmod(0o755)


def sync(*clones):
    for clone in clones:
        clone.ok("sync")


def shown(clone, task):
    return clone.json("task", "show", task)


def state(clone):
    store = Store(Project(clone.root))
    tasks = {key: task.fields for key, task in store.tasks.items()}
    return tasks, sorted(entry.id for entry in store.entries)


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture
def team(cub, tmp_path, monkeypatch):
    """Nothing goes out in the background, so that a test decides when each exchange happens."""
    monkeypatch.setattr(Shared, "nudge", lambda _: None)
    monkeypatch.setattr(exchange, "RETRY_PAUSES", (0.01,))
    return Team(cub, tmp_path)


@pytest.fixture
def later(monkeypatch):
    """Move this process's clock ahead by some hours."""

    def move(hours, now=time.time, now_ns=time.time_ns):
        monkeypatch.setattr(time, "time", lambda: now() + hours * 3600)
        monkeypatch.setattr(time, "time_ns", lambda: now_ns() + int(hours * 3600e9))

    return move
