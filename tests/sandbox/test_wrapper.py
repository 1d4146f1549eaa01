"""What one command can and cannot do in the real sandbox. All secrets and servers are planted."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cub.repo.repository import Repository
from cub.repo.slots import Slot
from cub.repo.trees import OwnTree, Tree
from cub.sandbox import hosts, launchers
from cub.store.project import Project, trust
from fake_agent import put, users_own
from listeners import GET
from support import commit, git
from work_support import wait_for

pytestmark = pytest.mark.usefixtures("sandboxed")


@pytest.fixture
def tree(cub, tmp_path):
    def make(files=None, kind=Slot, name="1", **settings):
        put(cub.root, {".gitignore": ".env\n.venv\n", **(files or {})})
        cub.configure({"run": {"sandbox": settings}}, "settings.local.json")
        git(cub.root, "add", "-A")
        git(cub.root, "commit", "-q", "--allow-empty", "-m", "Start")
        repo = Repository(Project(cub.root))
        made = kind(repo, tmp_path / "trees" / name / "my tree", "work", 1, True)
        made.fill(repo.commit_at("HEAD"))
        return made

    return make


def program(path, text):
    put(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


def test_nothing_of_the_users_can_be_read(cub, tree, isolated, tmp_path, monkeypatch):
    planted = [isolated / ".ssh/id_test", cub.root / ".env", tmp_path / "other project/notes"]
    for path in planted:
        put(path.parent, {path.name: "planted-secret"})
    git(cub.root, "config", "hub.token", "planted-secret")
    git(cub.root, "config", "--global", "sendemail.smtpPass", "planted-secret")
    put(isolated, {".npmrc": "fund=false\n//registry.test/:_authToken=planted-secret\n"})
    monkeypatch.setenv("SOME_KEY", "planted-secret")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:planted-secret@registry.test/simple")
    files = " ".join(f"'{path}'" for path in (*planted, cub.root / ".git/config"))
    ran = tree().run(
        f"cat {files} /proc/*/environ ~/.npmrc; git config --list; echo $PIP_INDEX_URL"
    )
    assert "planted-secret" not in ran.output
    assert "fund=false" in ran.output and "https://registry.test/simple" in ran.output
    assert "user.name=dev" in ran.output


def test_nothing_of_the_users_can_be_written(cub, tree, isolated):
    commit(cub.root)
    git(cub.root, "branch", "keep")
    made = tree({"a.txt": "old"})
    before = users_own(cub.root)
    for command in (
        f"echo x > '{cub.root}/a.txt'",
        f"touch '{cub.root}/.git/objects/new'",
        f"mount -o remount,rw '{cub.root}/.git/objects'",
        f"git -C '{cub.root}' branch -D keep",
        f"touch '{isolated}/new'",
        f"touch '{made.index}'",
        "touch /usr/new",
    ):
        assert not made.run(command).passed, command
    assert made.run("git branch -D keep && git mv a.txt b.txt && git commit -qm Move").passed
    assert users_own(cub.root) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can read it outside")
def test_root_cannot_read_the_systems_own_secrets(tree):
    assert Path("/etc/shadow").read_text()
    assert tree().run('test -z "$(cat /etc/shadow)" && grep -q ^root /etc/passwd').passed


def test_toolchains_in_the_home_work_and_show_nothing_beside_them(tree, isolated, monkeypatch):
    program(isolated / ".env-tool/shims/shimmed", 'cat "$HOME/.env-tool/versions/1/says"')
    program(isolated / ".nvm/v1/bin/node-like", 'cat "$(dirname "$0")/../lib/node_modules/says"')
    program(isolated / ".local/share/pipx/venvs/x/bin/linked", "cat ~/.local/share/pipx/*/x/lib/*")
    program(isolated / ".cargo/bin/cargo-like", "cat ~/.rustup/says")
    program(isolated / "work/bin/script", "printf 5")
    program(isolated / "papers/tools/tool", "echo 6")
    put(isolated, {"papers/client/.env": "planted-secret", "papers/lib/a.jar": ""})
    says = {
        ".env-tool/versions/1/says": "1",
        ".nvm/v1/lib/node_modules/says": "2",
        ".rustup/says": "4",
    }
    hidden = (".cargo/credentials.toml", ".local/share/keyrings/k", "work/.env", "work/.git/HEAD")
    put(isolated, says | {".local/share/pipx/venvs/x/lib/python3": "3", "work/libexec/a": ""})
    put(isolated, dict.fromkeys(hidden, "planted-secret"))
    (isolated / ".local/bin").mkdir()
    (isolated / ".local/bin/linked").symlink_to("../share/pipx/venvs/x/bin/linked")
    folders = (
        ".env-tool/shims",
        ".nvm/v1/bin",
        ".local/bin",
        ".cargo/bin",
        "work/bin",
        "papers/tools",
        "",
    )
    path = [*(str(isolated / name) for name in folders), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(path))
    made = tree()
    assert made.run("shimmed; node-like; linked; cargo-like; script; tool").output == "123456"
    assert (
        "planted-secret"
        not in made.run(f"cd '{isolated}'; cat papers/*/.env {' '.join(hidden)}").output
    )
    assert not made.run("touch ~/.rustup/new").passed


def test_local_settings_pass_variables_and_paths(tree, isolated, monkeypatch):
    put(isolated, {".npmrc": "_authToken=passed", "out/old": ""})
    monkeypatch.setenv("MINE", "two\nlines")
    made = tree(variables=["MINE", "UNSET"], read=["~/.npmrc", "~/none"], write=["~/out"])
    ran = made.run('cat ~/.npmrc; echo " $MINE"; touch ~/out/new')
    assert ran.output == "_authToken=passed two\nlines" and (isolated / "out/new").exists()
    assert not made.run("echo >> ~/.npmrc").passed


def test_a_package_managers_settings_come_whole_but_for_logins_and_caches(tree, isolated):
    put(isolated, {"keys/mine.pem": "planted-secret", "keys/ca.pem": "authority"})
    kept = f"[global]\ncert = {isolated}/keys/ca.pem\nclient-cert = {isolated}/keys/mine.pem\n"
    put(isolated, {".config/pip/pip.conf": f"{kept}cache-dir = /mine\n"})
    ran = tree().run(f"cat ~/.config/pip/pip.conf '{isolated}'/keys/*")
    assert ran.output == f"{kept}authority"


def test_the_folder_of_a_project_inside_the_repository_cannot_be_replaced(tree):
    made = tree({"apps/shop/a.txt": "old"})
    made.root = made.top / "apps/shop"
    for command in ("mv ../shop ../other", "cd ../.. && mv apps other", "rm -r ../../apps"):
        assert "busy" in made.run(command).output
    assert made.run("git checkout -q . && git mv a.txt ../../a.txt").passed


def test_a_tracked_settings_file_widens_nothing(cub, isolated, notices):
    wide = {"hosts": ["a.test"], "variables": ["A"], "read": ["~"], "write": ["~"]}
    for name in ("settings.json", "settings.local.json"):
        cub.configure({"run": {"sandbox": wide | {"share_network": True}}}, name)
    git(cub.root, "add", "-f", ".cub/settings.local.json")
    assert not any(Project(cub.root).settings["run"]["sandbox"].values())
    assert len(notices) == 10


@pytest.mark.parametrize(("writer", "kept"), [(OwnTree, 3), (Slot, 0), (Tree, 0)])
def test_only_the_caches_last_and_only_from_the_users_own_commit(tree, isolated, writer, kept):
    look = "ls ~/.cache ~/.npm ~/.cargo/registry ~/.gitconfig /tmp/left"
    first = tree(kind=writer)
    made = "~/.cache/a-cached ~/.npm/b-cached ~/.cargo/registry/c-cached ~/.gitconfig /tmp/left"
    assert first.run(f"touch {made}").passed and first.run(look).passed
    again = tree().run(f"{look} 2>/dev/null").output
    assert again.count("-cached") == kept and "left" not in again and "gitconfig" not in again
    assert not list(isolated.rglob("*-cached"))


LOOK = "cd ~/.cache && find . -type f -o -type l | sort | xargs tail -v"


@pytest.mark.parametrize(
    "spoil",
    [
        "echo 3 > a/lib",
        "cp -p a/lib /tmp/was && echo 3 > a/lib && touch -r /tmp/was a/lib",
        "ln a/lib other && echo 3 > other && rm other",
        "mv a c && mv b a && mv c b",
        "rm -r a && ln -s b a",
        "rm a/lib && mkdir a/lib && touch a/lib/x b/new && chmod 0 b a/lib",
        "ln -sf b/lib link",
        "cd .. && rm -r $(readlink -f ~/.cache) && ln -s /usr $(readlink ~/.cache)",
    ],
)
def test_a_check_finds_the_cache_as_the_users_own_commit_left_it(tree, spoil):
    own = tree(kind=OwnTree, name="own")
    install = "mkdir a b; echo 1 > a/lib; echo 2 > b/lib; touch -d 2020-01-01 */lib; mkfifo pipe"
    assert own.run(f"cd ~/.cache; {install}; ln -s $(pwd -P)/a/lib link").passed
    sound, check = own.run(LOOK), tree(kind=Tree)
    assert sound.passed and check.run(LOOK) == sound
    assert check.run(f"cd ~/.cache && {spoil}").passed
    assert own.run(LOOK) == tree(kind=Tree, name="2").run(LOOK) == sound
    assert tree(kind=Tree).run(LOOK) == sound


def test_a_checks_copy_of_the_cache_takes_only_what_has_changed(tree):
    own, inode = tree(kind=OwnTree, name="own"), "stat -c '%i %z' ~/.cache/same"
    own.run("cd ~/.cache; echo 1 | tee same renewed dropped")
    before = tree(kind=Tree).run(inode)
    own.run("cd ~/.cache; echo 2 | tee renewed added; rm dropped")
    check = tree(kind=Tree)
    assert check.run(LOOK) == own.run(LOOK) and before.passed and check.run(inode) == before


def test_ordinary_programs_work_and_two_trees_can_bind_one_port(tree):
    script = """
import multiprocessing, os, socket, sys, time, urllib.request
server = socket.create_server(("127.0.0.1", 8765))
socket.create_connection(("localhost", 8765))
with multiprocessing.Manager() as manager, multiprocessing.Pool(2) as pool:
    assert pool.map(abs, manager.list([-1])) == [1]
open("bound", "w").close()
while not os.path.exists("go"):
    time.sleep(0.01)
"""

    trees = [tree({"t.py": script}, name=name) for name in "12"]
    with ThreadPoolExecutor(2) as pool:
        running = [pool.submit(each.run, "python3 t.py") for each in trees]
        try:
            wait_for(lambda: all((each.top / "bound").exists() for each in trees))
        finally:
            for each in trees:
                (each.top / "go").touch()
    assert [each.result().output for each in running] == ["", ""]


def test_exit_codes_pipes_and_leftovers_are_as_a_shell_has_them(tree):
    made = tree()
    assert made.run("yes | head -1; exit 3")[2:] == ("exit 3", "y")
    assert made.run("kill -9 $$").status == "exit 137"
    assert not made.run("no-such-program").started
    assert made.run("setsid sleep 987654 >/dev/null &").passed

    def lines():
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                yield path.read_bytes()
            except OSError:
                continue

    wait_for(lambda: b"sleep\x00987654\x00" not in lines())


def test_a_server_outside_is_refused_and_the_command_is_told_why(tree, listen):
    far, near, made = listen(), listen("127.0.0.1"), tree()
    ran = made.run(f"{GET} {far.url}")
    assert not ran.passed and f"refused {far.name}. " in ran.output
    assert "run.sandbox.hosts" in ran.output and made.refused == {far.name}
    for url in (far.url, near.url):
        assert not made.run(f"no_proxy='*' {GET} {url}").passed
        assert not made.run(f"no_proxy= NO_PROXY= {GET} {url}").passed
    assert not made.run(f"{GET} https://{far.name}").passed
    assert far.seen == near.seen == []


TUNNEL = """import http.client, os, sys
proxy = http.client.HTTPConnection(os.environ["HTTPS_PROXY"][7:])
proxy.set_tunnel(sys.argv[1])
proxy.request("GET", "/tunnel")
print(proxy.getresponse().read())
"""


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2"])
@pytest.mark.parametrize("named_by", ["settings", "lock", "project", "user", "variable"])
def test_a_registry_is_reached(cub, tree, listen, isolated, monkeypatch, address, named_by):
    server, other = listen(address), listen()
    files = {"tunnel.py": TUNNEL}
    if named_by == "lock":
        lock = f'{{"resolved": "{server.url}/a.tgz",\n"funding": {{"url": "{other.url}"}}}}'
        files["web/package-lock.json"] = lock
    elif named_by in ("project", "user"):
        text = {".npmrc": f"# {other.url}\nregistry={server.url}/\n"}
        files.update(text) if named_by == "project" else put(isolated, text)
    elif named_by == "variable":
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
    if named_by in ("lock", "project"):
        assert not tree(files).run(f"{GET} {server.url}/before-a-yes").passed
        for each in (server, other):
            trust(Project(cub.root), hosts.widening(each.name))
    made = tree(files, hosts=[server.name] * (named_by == "settings"))
    ran = made.run(f"{GET} {server.url}/plain?q && python3 tunnel.py {server.name}")
    assert ran.output.count("served") == 2, ran.output
    assert [path for path, _ in server.seen] == ["/plain?q", "/tunnel"]
    assert not made.run(f"{GET} {other.url}").passed and not other.seen


def test_the_users_own_proxy_is_used_and_its_login_stays_outside(tree, listen, monkeypatch):
    theirs = listen()
    monkeypatch.setenv("http_proxy", f"http://me:planted-secret@{theirs.name}")
    monkeypatch.setenv("no_proxy", "")
    ran = tree(hosts=["*.registry.test"]).run(f"env; {GET} http://a.registry.test/x")
    assert ran.passed and "planted-secret" not in ran.output
    [(path, headers)] = theirs.seen
    assert path == "http://a.registry.test/x" and "Proxy-Authorization" in headers


def test_a_shared_network_reaches_this_machine(tree, listen):
    assert tree(share_network=True).run(f"{GET} {listen('127.0.0.1').url}").passed


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("uv.lock", 'sdist = { url = "https://files.test/a.tar.gz" }', {"files.test"}),
        ("uv.lock", 'source = { registry = "https://index.test/simple" }', {"index.test"}),
        ("yarn.lock", '  resolved "https://Yarn.test:8443/a.tgz#1"', {"yarn.test:8443"}),
        ("pnpm-lock.yaml", "resolution: {tarball: https://p.test/a.tgz}", {"p.test"}),
        ("Gemfile.lock", "  remote: https://gems.test/", {"gems.test"}),
        ("requirements-dev.txt", "-i https://u:p@i.test/s\na  # https://no.test", {"i.test"}),
        ("Cargo.lock", 'source = "registry+https://code.test/index"', set()),
        ("pyproject.toml", '[project.urls]\nbase_url = "http://localhost:8000"', set()),
    ],
)
def test_only_downloads_name_a_host(cub, name, text, found):
    put(cub.root, {name: text + "\n"})
    commit(cub.root)
    assert hosts.named_by_project(cub.root) == found


def test_macos_gets_the_same_rules(tmp_path, monkeypatch):
    """No Mac has run this profile."""
    for name in ("system/home/tools", 'my "tree"', "tmp"):
        (tmp_path / name).mkdir(parents=True)
    system, home = tmp_path / "system", tmp_path / "system/home"
    monkeypatch.setattr(launchers, "IS_MACOS", True)
    rules = (
        [home],
        [home / "tools", system],
        [tmp_path / 'my "tree"'],
        {Path("/tmp"): tmp_path / "tmp"},
    )
    name, _, profile = launchers.command_line(launchers.SandboxRules(*rules, False))
    assert name == "/usr/bin/sandbox-exec" and "(remote ip)" not in profile
    order = [
        "(deny default)",
        f'(allow file-read* file-write* network* (subpath "{tmp_path}/my \\"tree\\""))',
        f'(allow file-read* (subpath "{system}"))',
        f'(deny file-read* file-write* network* (subpath "{home}"))',
        f'(allow file-read* (subpath "{home}/tools"))',
    ]
    assert (
        sorted(order, key=profile.index) == order
        and f'* (subpath "{home}"))\n(allow' not in profile
    )
