"""Each way of installing cub, then its main job outside the checkout. Needs a package index."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from host import LAUNCHER, execute
from mock_api import Reply, tool
from support import commit, git

QUESTION = "what should I work on next?"
TITLE = "Repair the drawbridge"
PLUGIN_FOLDERS = (".claude-plugin", "agents", "commands", "hooks", "templates")


def must(*command, cwd=".", **changes):
    env = {**os.environ, **{name: str(value) for name, value in changes.items()}}
    done = execute(command, cwd=cwd, env=env, timeout=600)
    assert done.code == 0, done.out + done.err
    return done.out


def files_in(root, folders=(".",)):
    paths = (path for folder in folders for path in (root / folder).rglob("*"))
    return {path.relative_to(root) for path in paths if path.is_file()}


def as_wheel(source):
    """With no flags uv builds the wheel from the sdist, which proves both."""
    must(sys.executable, "-m", "uv", "build", cwd=source)
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    return f"git+{source.as_uri()}"


def with_pip(package, place):
    must(sys.executable, "-m", "venv", place)
    must(place / "bin" / "pip", "install", "--no-compile", package)


def with_pipx(package, place):
    folders = {"PIPX_HOME": place / "pipx", "PIPX_BIN_DIR": place / "bin"}
    must(sys.executable, "-m", "pipx", "install", package, **folders)


def with_uv(package, place):
    folders = {"UV_TOOL_DIR": place / "tools", "UV_TOOL_BIN_DIR": place / "bin"}
    install = ("tool", "install", "--python", sys.executable, package)
    must(sys.executable, "-m", "uv", *install, **folders)


@pytest.mark.parametrize(
    ("install", "form"), [(with_pip, as_wheel), (with_pipx, as_wheel), (with_uv, as_git_url)]
)
def test_an_installed_package_works_without_the_checkout(install, form, source, host, tmp_path):
    place = tmp_path / "installed"
    shipped = files_in(source, PLUGIN_FOLDERS)
    install(form(source), place)
    shutil.rmtree(source)
    command = place / "bin" / "cub"
    no_launcher = {"XDG_CACHE_HOME": tmp_path / "empty cache"}

    def cub(*args):
        done = host.run(command, *args, env=no_launcher)
        assert done.code == 0, done.out + done.err
        return done.out

    git(host.project, "init", "-q")
    cub("init")
    cub("task", "create", TITLE)
    assert TITLE in cub("ask", QUESTION)
    assert "bug-brief" in cub("briefs", "list")
    assert "security" in cub("agents", "list")
    cub("doctor")

    # This is how `cub run` hands the plugin to its workers.
    plugin = next(place.rglob("site-packages/cub/plugin"))
    assert files_in(plugin, PLUGIN_FOLDERS) == shipped
    worker = {**no_launcher, "CUB_PYTHON": command.resolve().with_name("python")}
    host.prompt(f"/cub {QUESTION}", plugin=plugin, env=worker)
    assert TITLE in host.requests[0].text
    assert not list(no_launcher["XDG_CACHE_HOME"].glob("cub/env-*"))


def test_a_marketplace_install_works_from_a_read_only_folder(source, cub, host):
    cub.create(TITLE)
    before = files_in(source)
    must("chmod", "-R", "a-w", source)
    for step in (("marketplace", "add", source), ("install", "cub@cub")):
        assert host.claude("plugin", *step).code == 0
    host.prompt(f"/cub {QUESTION}", plugin=None)
    must("chmod", "-R", "u+w", source)
    assert len(host.requests) == 1
    assert TITLE in host.requests[0].text
    assert files_in(source) == before

    for step in (("uninstall", "cub@cub"), ("marketplace", "remove", "cub")):
        assert host.claude("plugin", *step).code == 0
    host.serve([])
    host.prompt("hello", plugin=None)
    assert "cub:" not in host.requests[0].text


@pytest.mark.parametrize("lacking", ["Python", "network"])
def test_a_first_run_that_cannot_install_says_why_and_the_session_goes_on(lacking, cub, host):
    changes = {"XDG_CACHE_HOME": host.home / "empty cache", "PIP_NO_INDEX": 1}
    if lacking == "Python":
        for program in Path("/usr/bin").iterdir():
            if not program.name.startswith(("python", "uv", "claude", "git")):
                (host.bin / program.name).symlink_to(program)
        changes["PATH"] = host.bin
    else:
        (host.bin / "python3").symlink_to(os.path.realpath(sys.executable))
        changes.update(UV_OFFLINE=1, PIP_CONFIG_FILE=os.devnull)
    host.serve([Reply(tool("Bash", command="cub status --agent")), "carried on"])
    done = host.prompt(f"/cub {QUESTION}", env=changes)
    assert json.loads(done.out)["result"] == "carried on"
    code, line = host.requests[1].tool_results[0]["content"].splitlines()
    assert code == "Exit code 1"
    assert line.startswith("cub: ")
    assert lacking in line


def completions(line, cache):
    """What bash offers at the end of `line`, with the set-up line of docs/install.md."""
    script = f"""
        eval "$(_CUB_COMPLETE=bash_source cub)"
        COMP_WORDS=({shlex.join(line.split(" "))}) COMP_CWORD={line.count(" ")}
        _cub_completion cub
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{LAUNCHER.parent / 'bin'}:{os.environ['PATH']}"
    return must("bash", "-c", script, PATH=path, XDG_CACHE_HOME=cache).split()


def test_bash_completes_commands_options_and_task_ids(cub, launcher_cache):
    task = cub.create(TITLE)
    assert completions("cub sug", launcher_cache) == ["suggest"]
    assert completions("cub task ready --ag", launcher_cache) == ["--agent"]
    assert completions("cub task show ", launcher_cache) == [task]
    assert completions(f"cub task close {task[:-1]}", launcher_cache) == [task]


def test_the_lowest_allowed_versions_install_and_work(source, cub, tmp_path):
    place = tmp_path / "lowest"
    uv = (sys.executable, "-m", "uv")
    must(*uv, "venv", "--python", sys.executable, place)
    must(*uv, "pip", "install", "--python", place, "--resolution", "lowest-direct", source)
    cub.configure({"tasks": {"id_prefix": "low"}})
    must(place / "bin/cub", "task", "create", TITLE)
    assert TITLE in must(place / "bin/cub", "ask", QUESTION)
    assert "0 errors" in must(place / "bin/cub", "doctor")


def test_the_plugin_works_without_execute_bits(source, host):
    must("find", source, "-type", "f", "-exec", "chmod", "a-x", "{}", "+")
    host.prompt("/cub:init", plugin=source)
    assert "Started a cub project" in host.requests[0].text
    host.serve([Reply(tool("Bash", command="cub doctor --agent")), "done"])
    host.prompt("/cub status", plugin=source)
    assert "# cub status" in host.requests[0].text
    assert "0 errors" in host.requests[1].tool_results[0]["content"]


def test_the_terminal_s_cub_follows_the_plugin_through_an_update(source, cub, host, tmp_path):
    market = tmp_path / "market/.claude-plugin/marketplace.json"
    market.parent.mkdir(parents=True)
    entry = {"name": "cub", "source": {"source": "url", "url": source.as_uri()}}
    market.write_text(json.dumps({"name": "cub", "owner": {"name": "x"}, "plugins": [entry]}))

    def plugin(*args):
        done = host.claude("plugin", *args)
        assert done.code == 0, done.out + done.err

    plugin("marketplace", "add", market.parent.parent)
    plugin("install", "cub@cub")
    [old] = host.home.glob(".claude/plugins/cache/cub/cub/*")
    checks = json.loads(host.run(old / "scripts/cub", "doctor", "--json").out)["checks"]
    fix = next(check["fix"] for check in checks if check["name"] == "terminal")
    command = host.home / ".local/bin/cub"
    command.parent.mkdir(parents=True)
    command.write_text("another cub")
    assert host.run("sh", "-c", fix).code == 1 and command.read_text() == "another cub"
    command.unlink()
    assert host.run("sh", "-c", fix).code == 0

    for file in (source / ".claude-plugin/plugin.json", source / "helper/cub/__init__.py"):
        file.write_text(file.read_text().replace(old.name, "99.0.0"))
    commit(source)
    plugin("update", "cub@cub")
    assert host.run(command, "--version").out == "cub 99.0.0\n"
    shutil.rmtree(old)
    path = f"{command.parent}:{host.env()['PATH']}"
    assert f"`cub` is {command}" in host.run(command, "doctor", env={"PATH": path}).out
    plugin("uninstall", "cub@cub")
    assert "no longer" in host.run(command, "--version").err
