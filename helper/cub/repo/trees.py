"""A tree is a throwaway repository that holds one commit, and borrows the user's objects.

Whatever runs in it can reach neither the user's refs nor their settings through git.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from cub.base.errors import CubError
from cub.base.files import append_line
from cub.base.folders import remove
from cub.base.git import GitSetting, config_of, git, own_folder, without_hooks
from cub.base.process import argv_of, uninterrupted
from cub.repo import git_settings
from cub.repo.project_commands import Ran, run_command
from cub.repo.repository import OWN_INDEX, Repository, literal
from cub.sandbox.box import OWN_CACHE, Wrapper

# What agents read in a checkout, though git may not have it.
CUBS_FILES = (".cub/settings.json", ".cub/settings.local.json", ".cub/.gitignore")
HOSTS_FILES = (".claude/settings.local.json", "CLAUDE.local.md")  # in a sandbox it reads none


class Tree:
    WRITES_CACHE = False

    def __init__(
        self, repo: Repository, top: Path, branch: str, slot: int, is_sandboxed: bool
    ) -> None:
        """`top` is alone in its folder, beside cub's own files about it."""
        self.repo, self.top, self.root, self.branch = repo, top, top / repo.inside, branch
        self.index, self.settings = top.parent / ".cub-index", repo.project.settings["run"]
        self.sandbox = repo.sandbox if is_sandboxed else None
        self.refused: set[str] = set()  # the hosts that the sandbox has kept it from
        self.private: list[str] = []  # the files of the user's that were copied in
        self.env: dict[str, str | None] = {
            "CUB_SLOT": str(slot),
            # Bytecode would count as a change, and goes stale if a file is edited within a second.
            "PYTHONDONTWRITEBYTECODE": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CEILING_DIRECTORIES": str(top.parent),  # for when its `.git` has been deleted
            **dict.fromkeys(("POETRY_VIRTUALENVS_IN_PROJECT", "PIPENV_VENV_IN_PROJECT"), "true"),
        }

    def forget_users_environment(self) -> None:
        """For a project with a set-up, which would otherwise install into the active one."""
        folders = os.environ.get("PATH", "").split(os.pathsep)
        users = {self.repo.top, Path(os.environ.get("VIRTUAL_ENV") or self.repo.top)}
        others = (each for each in folders if users.isdisjoint(Path(each).parents))
        self.env |= {"VIRTUAL_ENV": None, "PATH": os.pathsep.join(others)}

    @cached_property
    def _users_config(self) -> list[GitSetting]:
        return config_of(self.repo.top)

    @cached_property
    def no_hooks(self) -> list[str]:
        return without_hooks(self._users_config)

    def from_outside(self, *args: str, index: Path | None = None, **options: Any) -> str:
        """git on the tree's files, with an index of cub's and nothing from the tree's `.git`."""
        places = {"DIR": own_folder(self.repo.top), "WORK_TREE": self.top}
        env = {f"GIT_{k}": str(v) for k, v in {**places, "INDEX_FILE": index or self.index}.items()}
        empty = self.top.parent / ".cub-empty"
        filters = git_settings.filters_elsewhere(self.repo, self._users_config, empty)
        options |= {"config": [*OWN_INDEX, *self.no_hooks, *filters], "errors": "surrogateescape"}
        with uninterrupted():
            return git(self.top, *args, timeout=None, env=env, **options)

    def listed(self, verb: str, *args: str, index: Path | None = None) -> list[str]:
        return self.from_outside(verb, "-z", *args, *self.repo.code, index=index).split("\0")[:-1]

    @contextmanager
    def wrapped(self, env: Mapping[str, str | None] = {}) -> Iterator[Wrapper | None]:
        """All that can run a worker's code goes through here: commands, hooks and agents."""
        if not self.sandbox:
            yield None
            return
        self._held(self.root / "any")
        env = {**self.env, **env}
        with self.sandbox.around(self.top, env, self.root, self.WRITES_CACHE) as wrapper:
            yield wrapper
        self.refused |= wrapper.refused

    def git(self, *args: str, **options: Any) -> str:
        """In the tree's own repository, whose settings can name any program."""
        with uninterrupted(), self.wrapped() as wrapper:
            options["wrapper"] = wrapper.argv if wrapper else ()
            return git(self.top, *args, timeout=None, env=self.env, **options)

    def run(self, command: str | list[str], env: Mapping[str, str] = {}) -> Ran:
        folder = self.root if isinstance(command, str) else self.top
        timeout = self.settings["verify_timeout_seconds"]
        with self.wrapped(env) as wrapper:
            if wrapper:
                command = wrapper.argv + argv_of(command)
            return run_command(folder, command, timeout, {**self.env, **env})

    def holds(self, path: Path) -> bool:
        """Ask this before writing in a tree in which code has run, as that may have left links."""
        return Path(os.path.realpath(path.parent)).is_relative_to(self.top)

    def _held(self, path: Path) -> Path:
        if not self.holds(path):
            raise CubError(f"A link leads {path.relative_to(self.top)} out of its tree.")
        return path

    def fill(self, commit: str, head: str | None = None, keep: Sequence[str] = ()) -> None:
        """Start afresh with a commit's files. With a `head`, they are a change staged on that."""
        caches = [self.root / name for name in (*self.settings["build_caches"], *keep)]
        try:
            remove(self.top.parent, but=[*caches, self.top.parent / OWN_CACHE])
            self.top.mkdir(parents=True, exist_ok=True)
            self.from_outside("read-tree", "--reset", "-u", commit)
            self.root.mkdir(parents=True, exist_ok=True)
            self._make_repository(head or commit)
            self.private = []
            self._copy(self.repo.included_files())
            if self.sandbox:
                self.sandbox.furnish(self.top, self.WRITES_CACHE)
        except OSError as error:
            raise CubError(f"Cannot make a working tree in {self.top}: {error}") from error
        self._fill_submodules()

    def add_agent_files(self) -> None:
        names = CUBS_FILES if self.sandbox else CUBS_FILES + HOSTS_FILES
        self._copy([str(self.repo.inside / name) for name in names])
        # The records repeat the words of every task, so they would be in every search.
        records = self.root / ".cub/changes"
        if self.holds(records) and records.is_dir():
            paths = self.from_outside("ls-files", "-z", *literal([records.relative_to(self.top)]))
            words = ("update-index", "--skip-worktree", "-z", "--stdin")
            self.git(*words, stdin=os.fsencode(paths), config=self.no_hooks)
            for file in filter(self.holds, (self.top / path for path in paths.split("\0")[:-1])):
                remove(file)
                file.touch()  # for a command that opens all that git lists

    def _copy(self, names: list[str]) -> None:
        for name in names:
            source, target = self.repo.top / name, self.top / name
            if source.is_file() and self.holds(target) and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target)
                self.private.append(name)

    def _make_repository(self, head: str) -> None:
        folder, common = self.top / ".git", self.repo.common
        kind = {"GIT_DEFAULT_HASH": "sha256" if len(head) > 40 else "sha1"}
        git(self.top, "init", "-q", "--template=", env={**kind, "GIT_DEFAULT_REF_FORMAT": "files"})
        shared = ("refs/heads", "refs/tags", "refs/remotes")  # a version may come from a tag
        files = {
            "objects/info/alternates": f"{common / 'objects'}\n",
            "packed-refs": self.repo.git(
                "for-each-ref", "--format=%(objectname) %(refname)", *shared
            ),
            f"refs/heads/{self.branch}": f"{head}\n",
            "HEAD": f"ref: refs/heads/{self.branch}\n",
            "config": (folder / "config").read_text("utf-8") + self._config,
        }
        (folder / "info").mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(os.fsencode(text))
        for name in ("shallow", "info/exclude", "info/attributes"):
            with suppress(FileNotFoundError):
                shutil.copyfile(common / name, folder / name)
        shutil.copy2(self.index, folder / "index")

    @cached_property
    def _config(self) -> str:
        return git_settings.config_text(self.repo, self._users_config)

    def submodules(self) -> dict[str, str]:
        """Each one's name, by its path."""
        if not (file := self.top / ".gitmodules").exists():
            return {}
        listing = ("config", "-z", "-f", str(file), "--get-regexp", r"\.path$")
        rows = (row.partition("\n") for row in self.repo.ask(*listing).split("\0") if row)
        return {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in rows}

    def _fill_submodules(self) -> None:
        """This takes the user's logins, so it is outside the sandbox, and goes by their list."""
        if (file := self.top / ".gitmodules").is_symlink() or not file.is_file():
            return
        ours = file.read_bytes()
        users = self.repo.ask("cat-file", "blob", "HEAD:.gitmodules", errors="surrogateescape")
        file.write_bytes(os.fsencode(users + "\n"))
        try:
            for path, name in self.submodules().items():
                if (self.top / path).is_dir():
                    self._fill_submodule(path, name)
        finally:
            file.write_bytes(ours)
            self.from_outside("update-index", "--", ".gitmodules")

    def _fill_submodule(self, path: str, name: str) -> None:
        """From the user's copy, which needs no network, and else from where it names."""
        run = partial(git, self.top, "submodule", timeout=None, env=self.env)
        # A clone from a plain path would share its files with the user's.
        users_copy = (self.repo.git_path("modules") / name).as_uri()
        local = [f"submodule.{name}.url={users_copy}", "protocol.file.allow=always"]
        with suppress(CubError):
            run("update", "-q", "--init", "--", path, config=local)
        try:
            run("sync", "-q", "--", path)
            run("update", "-q", "--init", "--recursive", "--", path)
        except CubError:
            if (self.repo.top / path / ".git").exists():  # or else the user does without it
                raise

    def has_hooks(self) -> bool:
        files = self.repo.git_path("hooks").glob("*")
        return any(file.suffix != ".sample" for file in files) or len(self.no_hooks) > 1

    def add_hooks(self) -> None:
        """Copy the user's, unless the commit has them or the set-up has made them."""
        repo, source = self.repo, self.repo.git_path("hooks").resolve()
        is_inside = source.is_relative_to(repo.top) and not source.is_relative_to(repo.common)
        target = self.top / (source.relative_to(repo.top) if is_inside else ".git/hooks")
        if source.is_dir() and not (is_inside and target.is_dir()):
            remove(self._held(target))
            shutil.copytree(source, target, symlinks=True)
            for hook in list(target.iterdir()):
                self._redirect(hook, (source / hook.name).resolve())
        if repo.ask("config", "core.hooksPath"):
            self.git("config", "core.hooksPath", str(target))

    def _redirect(self, hook: Path, users: Path) -> None:
        """Have a hook that leads to the checkout lead here, as to the `.venv` of pre-commit."""
        top = self.repo.top
        ours = self.top / os.path.relpath(users, top)
        if hook.is_symlink() and users.is_relative_to(top) and ours.exists():
            hook.unlink()
            hook.symlink_to(ours)
        elif self.sandbox and users.is_file():
            text = users.read_bytes()
            moved = text.replace(bytes(top) + b"/", bytes(self.top) + b"/")
            hook.unlink()
            hook.write_bytes(moved if text.startswith(b"#!") else text)
            shutil.copymode(users, hook)
        elif hook.is_symlink():
            hook.unlink()
            hook.symlink_to(users)

    def hide_untracked(self) -> list[str]:
        """From a hook's `git add -A`. Returns them: the user's copies, and what the set-up made."""
        untracked = self.listed("ls-files", "--others", "--directory")
        patterns = ("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in untracked)
        append_line(self._held(self.top / ".git/info/exclude"), "\n".join(["", *patterns]))
        return untracked

    def hand_over(self, commit: str, *known: str) -> None:
        """Copy a commit that was made here to the user's repository, which has the `known`."""
        self._held(self.top / ".git/objects/info")
        there = json.dumps(str(self.top / ".git/objects"), ensure_ascii=False)  # quoted, for a ":"
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": there}
        wanted = "\n".join([commit, *(f"^{each}" for each in known), ""]).encode()
        exact = "surrogateescape"  # which gives back the very bytes
        pack = self.repo.git(
            "pack-objects", "--revs", "--stdout", env=env, stdin=wanted, errors=exact
        )
        self.repo.git("unpack-objects", "-q", stdin=pack.encode(errors=exact))


class OwnTree(Tree):
    """Only for the user's own commit, which fills the package cache that the others copy."""

    WRITES_CACHE = True
