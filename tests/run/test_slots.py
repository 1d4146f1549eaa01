"""What a slot holds, what leaves it as the change, and what it cannot reach."""

import os
import subprocess

import pytest

from fake_agent import hook, outcomes, put, users_own
from support import Cub, commit, git
from work_support import PASS


def test_a_dirty_checkout_is_only_read_whatever_the_worker_does_with_git(cub, fake):
    fake.start({"a.txt": "old\n", "config.yml": "password: changeme\n"})
    fake.task()
    git(cub.root, "update-index", "--assume-unchanged", "config.yml")
    put(cub.root, {"config.yml": "password: mine\n", "a.txt": "staged\n", "draft": "mine"})
    git(cub.root, "add", "a.txt")
    git(cub.root, "remote", "add", "origin", cub.root)
    before = users_own(cub.root)
    fake.works(
        "echo new > b.txt; git add .; git commit -qm wip; git switch -qc other; git tag v9\n"
        "git branch -f main; git config core.bare true; git push -q origin other; git gc -q"
    )

    assert outcomes(fake.run()) == ["done"]

    assert users_own(cub.root) == before
    assert git(cub.root, "diff", "--name-only", "main", fake.branch, "--", ":!.cub") == "b.txt"
    assert git(cub.root, "rev-list", "--count", f"main..{fake.branch}") == "1"
    assert git(cub.root, "for-each-ref", "refs/cub") == ""


def test_a_hook_that_makes_a_repository_cannot_make_the_checkout_bare(cub, fake):
    fake.start()
    fake.task()
    hook(cub.root, "pre-commit", 'git symbolic-ref HEAD && cd "$(mktemp -d)" && git init -q')

    assert outcomes(fake.run()) == ["done"]
    assert git(cub.root, "config", "core.bare") == "false"


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("mkdir web; cd web; echo 1 > x; git init -q; git add .; git commit -qm x", {"web/x"}),
        ("mkdir -p web/in; git init -q web; git init -q web/in; echo 1 > web/in/x", {"web/in/x"}),
        ("rm -rf .git; echo 1 > x", {"x"}),
        ("echo 1 > x.log; git add -f x.log; echo 1 > y.log", {"x.log"}),
        ("echo 1 > ':(glob)*'; echo 1 > '-a\nb'", {":(glob)*", "-a\nb"}),
        ("echo 1 > x; echo 1 > .cub/settings.json; echo 1 > .cub/more", {"x"}),
        ("mkdir -p .claude; echo 1 > .claude/x", {".claude/x"}),
    ],
)
def test_the_change_is_what_the_files_say(cub, fake, script, files):
    fake.start({".gitignore": "*.log\n"})
    put(cub.root, {".claude/settings.local.json": "{}"})
    fake.task()
    fake.works(script)

    fake.run()

    assert (fake.files(), set(fake.reviewed()[0]["files"])) == ({".gitignore", *files}, files)


def test_links_modes_and_changes_of_kind_land(cub, fake):
    fake.start({"conf": "1", "lib/a": "1", "run": "1", ".env": "1", "tests/test_a.sh": ""})
    fake.task()
    fake.works(
        "rm conf; mkdir conf; echo 2 > conf/a; mv lib src; ln -s src lib; chmod +x run\n"
        "git rm -q --cached .env; echo .env > .gitignore; echo 1 > tests/test_a.sh"
    )

    fake.run()

    listed = git(cub.root, "ls-tree", "-r", fake.branch).splitlines()
    modes = {row.split()[3]: row[:6] for row in listed if ".cub" not in row}
    assert modes == dict.fromkeys(
        (".gitignore", "conf/a", "src/a", "tests/test_a.sh"), "100644"
    ) | {
        "lib": "120000",
        "run": "100755",
    }


def test_the_users_private_files_reach_the_worker_and_no_commit(cub, fake):
    ignored = "/config/secret\nCLAUDE.local.md\n"
    fake.start({"config/app": "1", ".gitignore": ignored, ".worktreeinclude": "config/secret\n"})
    put(cub.root, {"config/secret": "swordfish", "CLAUDE.local.md": "Mind the tables."})
    fake.task()
    fake.works('cat CLAUDE.local.md config/secret > "$T/seen"; mv config conf; : > .gitignore')

    fake.run()

    assert (fake.folder / "seen").read_text() == "Mind the tables.swordfish"
    assert fake.files() == {".gitignore", ".worktreeinclude", "conf/app"}
    assert "conf/secret" in fake.reviewed()[0]["remarks"][0]


def test_what_the_set_up_writes_lands_only_if_the_worker_changes_it(fake):
    setup = "mkdir env; touch env/x; for f in one two stray made; do echo set-up > $f; done"
    fake.start({"one": "old", "two": "old"}, setup=setup)
    fake.task()
    fake.works("echo mine > two; echo mine > made; echo mine > env/y")

    fake.run()

    [row] = fake.reviewed()
    assert (row["files"], row["remarks"][0].endswith(": env/y.")) == (["made", "two"], True)


def test_a_folder_in_which_the_set_up_has_only_ignored_files_is_the_workers_too(fake):
    fake.start({".gitignore": "*.db\n"}, setup="mkdir -p data; touch data/dev.db")
    fake.task()
    fake.works("echo 1 > data/seed.csv; mkdir -p .lint .cub/cache; touch .lint/a.db .cub/cache/a")

    fake.run()

    assert [(row["files"], row["remarks"]) for row in fake.reviewed()] == [(["data/seed.csv"], [])]


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("cp .env more; echo DEBUG=1 >> more", []),
        ("grep KEY .env > part", []),
        ("mv config conf", ["conf/app", "config/app"]),
        ("git mv example renamed", ["example", "renamed"]),
        ("echo '{}' > de.json; echo LANGUAGE=de > public", ["de.json", "public"]),
        ("rm -rf .git; git init -q; git add .", []),
    ],
)
def test_private_text_stays_out_by_any_route_and_nothing_else_does(cub, fake, script, files):
    tracked = {"example": "PORT=8000\n", "config/app": "", ".worktreeinclude": ".env*\n"}
    put(cub.root, {"kept.log": "tracked, though ignored"})
    commit(cub.root)
    setup = "mkdir -p config; echo swordfish | tr a-z A-Z > config/secret"
    fake.start({**tracked, ".gitignore": ".env*\n/config/secret\n*.log\n"}, setup=setup)
    private = {".env": "PORT=8000\nLANGUAGE=de\nKEY=swordfish\n", ".env2": "PORT=8000\n"}
    put(cub.root, {**private, ".claude/settings.local.json": "{}"})
    fake.task()
    fake.works(f"echo new > new; {script}")

    fake.run()

    assert fake.reviewed()[0]["files"] == sorted([*files, "new"])


def test_a_filter_finds_its_key_in_the_users_git_folder(cub, fake):
    put(cub.root, {".git/key": ""})
    needs_key = 'test -e "$(git rev-parse --git-dir)/key" && tr a-z n-za-m'
    for key, value in {"clean": needs_key, "smudge": needs_key, "required": "true"}.items():
        git(cub.root, "config", f"filter.crypt.{key}", value)
    fake.start(
        {".gitattributes": "*.txt filter=crypt\n", "a.txt": "old\n"}, "grep -E 'old|new' a.txt"
    )
    fake.task()
    fake.works("echo new > a.txt")

    fake.run()

    assert fake.show("a.txt") == "arj"


def test_what_the_verify_command_always_writes_is_no_change_and_the_rest_is(fake):
    check = "touch report.xml; mkdir -p out; touch out/a; [ -e deps.lock ] || echo x > deps.lock"
    fake.start(verify=check)
    fake.task()
    fake.works(f"echo pinned > deps.lock; {check}")

    fake.run()

    assert (fake.reviewed()[0]["files"], fake.show("deps.lock")) == (["deps.lock"], "pinned")


def test_a_file_that_every_checkout_shows_as_changed_stays_out(cub, fake):
    (cub.root / "dos.txt").write_bytes(b"a\r\n")
    os.utime(cub.root / "dos.txt", (1, 1))
    fake.start()
    put(cub.root, {".gitattributes": "*.txt text eol=lf\n"})
    git(cub.root, "add", ".gitattributes")
    git(cub.root, "commit", "-qm", "Attributes")
    task = fake.task()

    fake.run()

    assert fake.reviewed()[0]["files"] == [f"{task}.txt"]


@pytest.mark.parametrize(
    "script",
    [
        "mkdir -p lib; echo true > lib/part; echo '. lib/part' > check.sh",
        "echo 'added() { :; }' >> deps/part; echo '. deps/part; added' > check.sh",
        "sh check.sh; rm src/b",
    ],
    ids=["an ignored file", "an edited dependency", "a stale build"],
)
def test_only_what_a_commit_holds_can_make_it_pass(fake, script):
    files = {".gitignore": "lib/\ndeps/\nbuild/\n", "src/a": "", "src/b": ""}
    files["check.sh"] = "mkdir -p build; cp src/* build; test -f build/b"
    fake.start(files, "sh check.sh", setup="mkdir deps; echo : > deps/part", max_attempts=1)
    fake.task()
    fake.works(script)

    [row] = fake.run(code=1)["tasks"]

    assert "The verify command failed" in row["summary"]
    assert ("Left out" in row["summary"]) == ("lib/part" in script)


def test_a_named_build_cache_is_kept_between_checks_and_nothing_else(fake):
    check = 'mkdir -p target; ls -A target other >> "$T/seen"; touch target/kept other; true'
    fake.start({".gitignore": "target\nother\n"}, check, build_caches=["target"])
    fake.task()

    fake.run()

    assert set((fake.folder / "seen").read_text().split()) == {"target:", "kept"}


def test_a_huge_new_file_is_pointed_out(fake):
    fake.start()
    task = fake.task()
    fake.works("head -c 3000000 /dev/zero > dump.bin")

    fake.run()

    assert "dump.bin (3 MB)" in fake.cub.ok("run", "review")
    assert "dump.bin (3 MB)" in fake.prompt(task, name="verifier")


def test_a_huge_file_that_the_verify_command_writes_is_not_said_to_be_in_git(fake):
    dump = "head -c 3000000 /dev/zero > dump.bin"
    fake.start(verify=dump)
    fake.task()
    fake.works(f"{dump}; echo new > b.txt")

    fake.run()

    assert fake.files() == {"a.txt", "b.txt"}
    assert "Huge" not in fake.cub.ok("run", "review")


def test_what_the_verifier_changes_is_not_kept(fake):
    fake.start()
    task = fake.task()
    look = 'git diff HEAD --name-only > "$T/seen"; echo theirs | tee a.txt stray > "$CUB_TASK.txt"'
    fake.answers("verifier", PASS, after=look)

    fake.run()

    assert (fake.folder / "seen").read_text() == f"{task}.txt\n"
    assert (fake.show("a.txt"), fake.show(f"{task}.txt")) == ("old", "new")
    assert "stray" not in fake.files()


@pytest.mark.parametrize("then", ["true", "git -C lib commit -qam wip"])
def test_an_edit_inside_a_submodule_is_never_called_done(cub, fake, tmp_path, then):
    git(tmp_path, "init", "-q", "lib")
    put(tmp_path, {"lib/a.txt": "old\n"})
    commit(tmp_path / "lib")
    git(cub.root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "lib")
    fake.start(verify="grep old lib/a.txt")
    put(cub.root, {"lib/a.txt": "mine\n"})
    inner, _ = fake.task(), fake.task()
    fake.works(
        f"[ $CUB_TASK != {inner} ] || {{ echo new > lib/a.txt; {then}; }}; echo new > outer.txt"
    )

    assert outcomes(fake.run()) == ["set_aside", "done"]

    [patch] = (cub.root / ".cub/local/runs").glob("*.patch")
    assert ("+new" in patch.read_text(), (cub.root / "lib/a.txt").read_text()) == (True, "mine\n")


def test_a_submodule_that_the_user_does_without_stops_nothing(cub, fake):
    put(cub.root, {".gitmodules": '[submodule "lib"]\npath = lib\nurl = ../gone\n'})
    (cub.root / "lib").mkdir()
    git(cub.root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    fake.start()
    task = fake.task()

    fake.run()

    assert fake.reviewed()[0]["files"] == [f"{task}.txt"]


def test_the_users_active_environment_is_hidden_from_a_set_up(cub, fake, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", f"{cub.root}-env")
    monkeypatch.setenv("PATH", f"{cub.root}-env/bin:{cub.root}/.venv/bin:{os.environ['PATH']}")
    fake.start(setup='echo "$VIRTUAL_ENV $PATH" >> "$T/seen"')
    fake.task()

    fake.run()

    assert str(cub.root) not in (fake.folder / "seen").read_text()


@pytest.mark.parametrize("kind", ["sparse", "shallow", "worktree", "subfolder"])
def test_any_kind_of_checkout_can_run_and_accept(cub, fake, tmp_path, kind):
    fake.start({"top": "1", "app/a": "1", "far/b": "1"}, "git log -3 && git status")
    root = tmp_path / "else: where"
    if kind == "worktree":
        git(cub.root, "worktree", "add", "-q", "-b", "side", root)
    else:
        commit(cub.root)
        git(tmp_path, "clone", "-q", *["--depth=1"] * (kind == "shallow"), cub.root.as_uri(), root)
    if kind == "sparse":
        git(root, "sparse-checkout", "init", "--cone")
        git(root, "sparse-checkout", "set", "app", ".cub")
    fake.cub = Cub(root / "app" if kind == "subfolder" else root)
    if kind == "subfolder":
        fake.cub.ok("init", "--project-dir", ".")
    task = fake.task()
    fake.works("mkdir docs; echo new > docs/new.md")

    assert fake.run("--accept")["decided"] == "accepted"

    landed = subprocess.getoutput(f"git -C '{root}' ls-tree -r --name-only HEAD")
    assert "docs/new.md" in landed and "far/b" in landed
    assert fake.cub.json("task", "show", task)["status"] == "closed"
