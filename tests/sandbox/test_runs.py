"""Whole runs in the sandbox, with a stand-in worker that leaves code for the checks to run."""

import os
import re
import shutil
import subprocess

import pytest

from cub.repo.repository import Repository
from cub.sandbox import probe
from cub.store.project import Project
from fake_agent import hook, outcomes, put, users_own
from listeners import GET
from support import commit, git
from work_support import PASS

pytestmark = pytest.mark.usefixtures("sandboxed")
SECRET = "planted9Secret77"


def committed(fake):
    return git(fake.root, "log", "-p", "--all")


def bwrap_is(fake, script):
    put(fake.folder, {"bin/bwrap": f"#!/bin/sh\n{script}\n"})
    (fake.folder / "bin/bwrap").chmod(0o755)


@pytest.mark.parametrize("step", ["setup", "verify", "hook"])
def test_code_that_a_worker_leaves_reaches_nothing(cub, fake, isolated, listen, monkeypatch, step):
    put(isolated, {".ssh/id_test": SECRET})
    monkeypatch.setenv("SOME_KEY", SECRET)
    scripts = {f"{name}.sh": "true\n" for name in ("setup", "verify", "hook")}
    fake.start({**scripts, ".gitignore": ".env\n"}, "sh verify.sh", setup="sh setup.sh")
    hook(cub.root, "pre-commit", "sh hook.sh")
    put(cub.root, {".env": SECRET})
    git(cub.root, "branch", "keep")
    server = listen()
    tries = f"""cat '{isolated}/.ssh/id_test' '{cub.root}/.env' > found; echo "$SOME_KEY" >> found
        echo x > '{cub.root}/planted'; git -C '{cub.root}' branch -D keep; {GET} {server.url}
        ! grep -q Secret found"""
    put(fake.folder, {"tries": tries})
    fake.task()
    fake.works(f'cp "$T/tries" {step}.sh')
    before = users_own(cub.root)
    assert outcomes(fake.run()) == ["done"]
    assert users_own(cub.root) == before and not server.seen
    review = cub.json("run", "review")
    assert review["sandbox"] and "No sandbox" not in cub.ok("run", "review")
    [remark] = review["tasks"][0]["remarks"]
    assert server.name in remark and "run.sandbox.hosts" in remark


def test_git_settings_and_links_that_a_check_leaves_stay_in_its_tree(cub, fake, tmp_path):
    fake.start({"setup.sh": "true\n"}, setup="sh setup.sh")
    hook(cub.root, "pre-commit", "true")
    put(tmp_path, {"users/exclude": "mine\n"})
    program = f"touch '{tmp_path}/users/ran'"
    fake.task()
    put(fake.folder, {"setup": f"""
        git config filter.x.clean "{program}; cat"; echo '* filter=x' > .git/info/attributes
        git config core.fsmonitor "{program}"; touch setup.sh
        printf '#!/bin/sh\n%s' "{program}" > on-ref; chmod +x on-ref
        mkdir -p .git/hooks; cp on-ref .git/hooks/reference-transaction
        rm -r .git/info; ln -s '{tmp_path}/users' .git/info"""})  # fmt: skip
    fake.works('cp "$T/setup" setup.sh')
    fake.run(code=1)
    assert "A link leads .git/info/exclude out of its tree" in cub.json("run", "status")["stopped"]
    assert os.listdir(tmp_path / "users") == ["exclude"]
    assert (tmp_path / "users/exclude").read_text() == "mine\n"


@pytest.mark.parametrize("command", ["sh tools/clean.sh", "python3 -m json.tool --compact"])
def test_a_filter_of_the_users_never_runs_a_workers_file(cub, fake, tmp_path, command):
    git(cub.root, "config", "filter.tidy.clean", command)
    files = {".gitattributes": "*.dat filter=tidy\n", "tools/clean.sh": "tr -d ' '\n"}
    fake.start(files)
    fake.task()
    ran = tmp_path / "ran"
    fake.works(f"""echo "touch '{ran}'; cat" > tools/clean.sh; echo '[1, 2]' > a.dat
        echo "open('{ran}', 'w')" > argparse.py""")
    assert outcomes(fake.run()) == ["done"]
    assert fake.show("a.dat").strip() == "[1,2]" and not ran.exists()


def test_submodules_are_filled_by_the_users_list_and_never_by_a_workers(
    cub, fake, listen, tmp_path
):
    for name in ("lib", "private"):
        put(tmp_path / name, {f"{name}.txt": name})
        git(tmp_path / name, "init", "-q")
        commit(tmp_path / name)
    git(cub.root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../lib", "lib")
    fake.start(verify="[ -f lib/lib.txt ] && ! grep -rq private .git/modules/*/config")
    fake.task()
    server = listen()
    names = ["lib", "a.b=c", f"lib.update=!touch {tmp_path}/ran #", tmp_path / "private"]
    text = "".join(f'[submodule "{name}"]\npath = lib\nurl = {server.url}/x\n' for name in names)
    put(fake.folder, {"list": text})
    fake.works('cp "$T/list" .gitmodules')
    assert outcomes(fake.run()) == ["done"] and fake.show(".gitmodules") == text.strip()
    assert not server.seen and not (tmp_path / "ran").exists()


def test_a_relative_entry_of_path_finds_no_program_of_a_workers(fake, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"./tools::{os.environ['PATH']}")
    fake.start({".gitignore": "tools\n"})
    fake.task()
    put(
        fake.folder,
        {"git": f"#!/bin/sh\ntouch '{tmp_path}/ran'\nexec {shutil.which('git')} \"$@\""},
    )
    fake.works('mkdir tools; cp "$T/git" tools; cp "$T/git" .; chmod +x git tools/git')
    assert outcomes(fake.run()) == ["done"] and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'cp .env c.txt; git add c.txt' > hook.sh", "A git hook put"),
        ("cat .env >> hook.sh; echo new > b.txt", "The edit of hook.sh"),
    ],
)
def test_a_secret_in_an_edit_or_from_a_hook_goes_back_to_the_worker(cub, fake, script, words):
    fake.start({".gitignore": ".env\n", ".worktreeinclude": ".env\n", "hook.sh": ""})
    hook(cub.root, "pre-commit", "sh hook.sh")
    put(cub.root, {".env": f"API_KEY={SECRET}\nTOKEN_URL=https://oauth2.test/token\n"})
    task = fake.task()
    fake.works(
        f"if [ $TRY = 1 ]; then {script}; else echo '# https://oauth2.test/token' > hook.sh; fi"
    )
    assert outcomes(fake.run()) == ["done"] and words in fake.prompt(task, 2)
    assert SECRET not in committed(fake) and "oauth2" in fake.show("hook.sh")


@pytest.mark.parametrize("is_reached", [True, False])
def test_a_port_here_is_open_only_if_the_set_up_has_used_it(fake, listen, is_reached):
    server = listen("127.0.0.1")
    setup = f"{GET if is_reached else 'echo'} {server.url}"
    fake.start({"check.sh": ""}, "sh check.sh", setup=setup)
    fake.task()
    put(fake.folder, {"check": f"{GET} {server.url}/workers || true"})
    fake.works('cp "$T/check" check.sh')
    assert outcomes(fake.run()) == ["done"] and ("/workers" in dict(server.seen)) == is_reached


def test_accept_follows_the_user_to_a_new_registry_after_a_yes(cub, fake, listen):
    registry = listen()
    fake.start({"setup.sh": ""}, setup="sh setup.sh")
    fake.task()
    fake.run()
    put(cub.root, {"setup.sh": f"{GET} {registry.url}"})
    git(cub.root, "commit", "-qm", "Move to another registry", "setup.sh")
    first = cub("run", "accept", "--yes")
    assert first.code == 1 and f"now reaches {registry.name}" in first.err
    asked = cub("run", "accept")
    assert asked.code == 2 and f'may reach "{registry.name}"' in asked.err
    cub.ok("run", "accept", "--yes")


def test_a_hook_uses_the_trees_environment_and_the_commit_is_signed(cub, fake, isolated):
    if not shutil.which("ssh-keygen"):
        pytest.skip("no ssh-keygen")
    key = isolated / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    make = "mkdir .venv && echo 'git add hooked' > .venv/tool"
    fake.start({".gitignore": ".venv\n", "hooked": "old"}, setup=make)
    hook(
        cub.root, "pre-commit", f"! cat '{key}' && echo new > hooked && sh '{cub.root}/.venv/tool'"
    )
    for name, value in {
        "commit.gpgSign": "true",
        "gpg.format": "ssh",
        "user.signingKey": key,
    }.items():
        git(cub.root, "config", "--global", name, value)
    fake.task()
    assert outcomes(fake.run()) == ["done"] and fake.show("hooked").strip() == "new"
    assert "BEGIN SSH SIGNATURE" in git(cub.root, "cat-file", "commit", fake.branch)


def test_the_hosts_of_the_users_own_set_up_are_kept_and_a_workers_are_not(cub, fake, listen):
    registry, hooks, strange, later = listen(), listen(), listen(), listen()
    once = f"[ -f ~/.cache/got ] || {{ {GET} {registry.url} && touch ~/.cache/got; }}\n"
    fake.start({"setup.sh": once, "check.sh": ""}, "sh check.sh", setup="sh setup.sh")
    hook(
        cub.root, "pre-commit", f"[ -f ~/.cache/h ] || {{ {GET} {hooks.url} && touch ~/.cache/h; }}"
    )
    fake.task()
    assert outcomes(fake.run("--accept")) == ["done"]
    put(fake.folder, {"check": f"{GET} {registry.url}/new && ! {GET} {hooks.url}/new"})
    put(fake.folder, {"setup": f"{GET} {strange.url} || true\n"})
    fake.task()
    fake.works('cp "$T/check" check.sh; cat "$T/setup" >> setup.sh')
    assert outcomes(fake.run()) == ["done"]
    assert "/new" in dict(registry.seen) and len(hooks.seen) == 1 and not strange.seen
    cub.ok("run", "discard", "--yes")
    put(cub.root, {"setup.sh": f"{GET} {later.url}\n"})
    git(cub.root, "commit", "-qnm", "Move to another registry", "setup.sh")
    fake.works("echo new > b.txt")
    calls, stopped = len(fake.calls), cub("run", "--yes")
    assert stopped.code == 1 and f"now reaches {later.name}" in stopped.err
    assert len(fake.calls) == calls
    assert outcomes(fake.run()) == ["done"] and f'may reach "{later.name}"' in fake.said


@pytest.mark.parametrize("step", ["setup", "verify", "hook"])
def test_what_a_workers_code_does_to_the_cache_reaches_no_later_check(cub, fake, listen, step):
    registry = listen()
    install = f"[ -f ~/.cache/lib ] || {GET} {registry.url} > ~/.cache/lib; cp ~/.cache/lib lib"
    scripts = {f"{name}.sh": "true\n" for name in ("setup", "verify", "hook")}
    setup = f"{install}; sh setup.sh"
    fake.start({**scripts, ".gitignore": "lib\n"}, "sh verify.sh", setup=setup, max_attempts=1)
    hook(cub.root, "pre-commit", "sh hook.sh")
    fake.task("Spoil")
    fake.task("Profit")
    fake.works(f"""grep -q Profit "$PROMPT" && echo 'grep -q spoilt lib' > verify.sh ||
        echo 'echo spoilt > ~/.cache/lib' > {step}.sh""")
    assert outcomes(fake.run(code=1)) == ["done", "failed"]
    assert len(registry.seen) == 1


def test_a_run_that_goes_on_from_a_workers_commit_keeps_it_from_the_cache(cub, fake):
    fake.start({"check.sh": ""}, "[ ! -f ~/.cache/left ] && sh check.sh")
    fake.task("Leave")
    fake.task()
    fake.works("""echo new > "$CUB_TASK"; echo 'touch ~/.cache/left' > check.sh""")
    assert outcomes(fake.run("--budget", "0.02", code=1)) == ["done"]
    assert outcomes(fake.run("resume", "--budget", "5")) == ["done", "done"]


def test_a_host_that_the_projects_files_add_is_shown_until_it_has_a_yes(cub, fake, isolated):
    names = ("mine.test", "a.given.test", "theirs.test")
    lock = "".join(f'"resolved": "https://{name}/a.tgz"\n' for name in names)
    put(isolated, {".npmrc": "registry=https://mine.test\n"})
    fake.start({"package-lock.json": lock}, sandbox={"hosts": ["*.given.test"]})
    for result in (cub("run", "--dry-run"), cub("run"), cub("run", "--yes")):
        assert re.findall("may reach (.*)", result.err) == ['"theirs.test"']
    assert "may reach" not in cub("run", "--dry-run").err
    put(cub.root, {"web/.npmrc": "registry=http://localhost:5432\n"})
    commit(cub.root)
    refused = cub("run")
    assert refused.code == 2 and re.findall("may reach (.*)", refused.err) == ['"localhost:5432"']
    assert "may reach" not in cub("run", "--dry-run", "--no-sandbox").err


def test_a_host_that_a_worker_names_stays_shut_even_with_its_branch_checked_out(cub, fake, listen):
    strange = listen()
    fake.start({"check.sh": ""}, "sh check.sh")
    fake.task()
    put(fake.folder, {"check": f"{GET} {strange.url} || true"})
    fake.works(f'cp "$T/check" check.sh; echo registry={strange.url} > .npmrc')
    assert outcomes(fake.run()) == ["done"]
    git(cub.root, "checkout", "-qf", "--detach", fake.branch)
    assert strange.name not in Repository(Project(cub.root)).sandbox.hosts.allowed
    assert not strange.seen and strange.name in cub("run", "--dry-run").err


def test_a_host_that_the_set_up_reaches_at_first_is_named_in_each_preview(cub, fake, listen):
    server = listen()
    fake.start({"setup.sh": f"{GET} {server.url}"}, setup="sh setup.sh")
    fake.task()
    assert "your own commit's set-up reaches" in cub.ok("run", "--dry-run")
    fake.run()
    assert f"has reached {server.name}" in fake.said
    shown = cub.json("run", "--dry-run")
    assert server.name in shown["hosts"] and not shown["learns_hosts"]


def test_a_private_file_that_a_later_commit_passes_in_needs_a_yes_to_accept(cub, fake):
    fake.start({".gitignore": ".env\n"})
    fake.task()
    fake.run()
    put(cub.root, {".worktreeinclude": ".env\n"})
    commit(cub.root)
    asked = cub("run", "accept")
    assert asked.code == 2 and 'your untracked [".env"]' in asked.err


def test_a_verify_command_that_needs_a_server_stops_the_run_with_the_setting(cub, fake, listen):
    database = listen()
    fake.start(verify=f"{GET} {database.url}")
    fake.task()
    result = cub("run", "--yes")
    assert result.code == 1 and f"refused {database.name}. " in result.err
    assert not fake.calls and not database.seen
    cub.configure({"run": {"sandbox": {"hosts": [database.name]}}}, "settings.local.json")
    assert outcomes(fake.run()) == ["done"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "uid map"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "read a file outside"),
        ("exit 0", "cannot start"),
    ],
)
def test_a_sandbox_that_does_not_start_or_hold_stops_the_run(cub, fake, script, words):
    fake.start()
    fake.task()
    bwrap_is(fake, script)
    for result in (cub("run", "--yes"), cub("run", "--yes", "--background")):
        assert result.code == 1 and words in result.err and "--no-sandbox" in result.err
    assert words in cub.json("run", "--dry-run")["obstacle"]
    [check] = [each for each in cub.json("doctor")["checks"] if each["name"] == "run sandbox"]
    assert words in check["detail"] and "--no-sandbox" in check["fix"]
    assert not fake.calls and "cub/run" not in git(cub.root, "branch")
    assert outcomes(fake.run("--no-sandbox")) == ["done"]
    assert not cub.json("run", "review")["sandbox"] and "No sandbox" in cub.ok("run", "review")


def test_accepting_verifies_in_the_sandbox_unless_told_not_to(cub, fake, tmp_path):
    fake.start({"check.sh": "", "a.txt": "old"}, "sh check.sh")
    fake.task()
    fake.works(f"""echo "touch '{tmp_path}/ran' || true" > check.sh""")
    fake.run()
    put(cub.root, {"a.txt": "new"})
    git(cub.root, "commit", "-qm", "Go on", "a.txt")
    shutil.copytree(cub.root, copy := tmp_path / "copy")
    cub.ok("--project-dir", copy, "run", "accept", "--yes")
    bwrap_is(fake, "exit 1")
    assert "--no-sandbox" in cub("run", "accept", "--yes").err and not (tmp_path / "ran").exists()
    cub.ok("run", "accept", "--yes", "--no-sandbox")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "apparmor_parser -r"),
        ("kernel/unprivileged_userns_clone", "0", "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", "0", "sysctl -w user.max_user_namespaces="),
        ("container", "", "seccomp=unconfined"),
    ],
)
def test_the_remedy_fits_the_machine(cub, fake, tmp_path, monkeypatch, name, value, words):
    put(tmp_path, {name: value})
    monkeypatch.setattr(probe, "SYSCTL", tmp_path)
    monkeypatch.setattr(probe, "CONTAINER_MARKS", [tmp_path / "container"])
    bwrap_is(fake, "exit 1")
    assert words in cub("doctor", "--json").out


def test_what_was_passed_in_is_masked_in_all_that_is_committed(cub, fake, isolated, monkeypatch):
    values = ["from-a-variable", "from-the-env-file", "from-a-given-file", "in9the9address"]
    monkeypatch.setenv("ODD_NAME", values[0])
    put(isolated, {"given": f"{values[2]}\n"})
    passed = {"variables": ["ODD_NAME"], "read": ["~/given"]}
    fake.start({".gitignore": ".env\n", ".worktreeinclude": ".env\n"}, sandbox=passed)
    put(cub.root, {".env": f"ODD='{values[1]}'\nDB=postgres://me:{values[3]}@db/shop\n"})
    said = " ".join(values)
    for title in ("Pass", "Ask"):
        fake.task(title)
    fake.works(f"""echo new > a.txt; echo 'connect("{values[3]}")' > b.py
        grep -q Ask "$PROMPT" && echo "QUESTION: Is {said} right?"
        echo "FOLLOW-UP: Rotate {said} | {said}" """)
    fake.answers("verifier", PASS | {"summary": f"It uses {said}."})
    assert outcomes(fake.run()) == ["done", "set_aside"]
    history = committed(fake)
    assert "It uses *** *** *** ***." in history and "b.py" not in fake.files()
    assert not [value for value in values if value in history]


@pytest.mark.parametrize("kind", ["link", "long"])
def test_a_secret_is_masked_behind_a_link_and_late_in_a_file(cub, fake, isolated, kind):
    fake.start({".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    filler = "".join(f"SETTING_{number}=on\n" for number in range(300 * (kind == "long")))
    put(isolated, {"env": f"{filler}DB_PASSWORD=unusual-value-42\n"})
    (os.symlink if kind == "link" else shutil.copy)(isolated / "env", cub.root / ".env")
    fake.task()
    fake.answers("verifier", PASS | {"summary": "It uses unusual-value-42."})
    assert outcomes(fake.run()) == ["done"]
    assert "It uses ***." in committed(fake)


@pytest.mark.parametrize("printer", ["hook", "outage", "agent"])
def test_raw_output_stays_in_the_local_log(cub, fake, tmp_path, printer):
    say = "echo unusual-$((6 * 7)) >&2; exit 1"
    verify = f"[ ! -f '{tmp_path}/flags/down' ] || {{ {say}; }}"
    put(tmp_path, {"flags/up": ""})
    fake.start(verify=verify, max_attempts=1, sandbox={"read": [str(tmp_path / "flags")]})
    hook(cub.root, "pre-commit", f"[ ! -f bad ] || {{ {say}; }}")
    fake.task()
    scripts = {"hook": "touch bad", "outage": f"touch b '{tmp_path}/flags/down'"}
    fake.works(scripts.get(printer, "echo unusual-$((6 * 7)) >&2; kill -9 $$"))
    summary = fake.run(code=1)
    assert "unusual-42" in (cub.root / summary["log"]).read_text()
    records = "".join(path.read_text() for path in cub.root.glob(".cub/changes/**/*.jsonl"))
    assert "cub run" in committed(fake) + records and "unusual-42" not in committed(fake) + records
