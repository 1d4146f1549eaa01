"""`cub research`: what it finds, in which order, and how it shows it."""

import json
import os
import subprocess
import sys

import pytest

from cub.research import digest, index
from cub.research.languages import outline
from cub.store.project import Project
from cub.store.store import load
from support import ROOT, Cub, commit

SHOP = {
    "shop/login.py": (
        "import hashlib\nfrom shop.users import UserStore\n\n\nclass LoginForm:\n"
        "    def check_password(self, password):\n        return hashlib.sha256(password)\n"
    ),
    "shop/users.py": "class UserStore:\n    pass  # the login page asks for users\n",
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_login.py": "def test_it():\n    pass\n",
    "docs/login.md": "# Login\n" + "The login page checks the password.\n" * 40,
    "examples/login.py": "def check_password(password):\n    pass\n",
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def found(cub, *args):
    return cub.json("research", *args)["files_found"]


@pytest.fixture
def shop(cub):
    write(cub.root, SHOP)
    return cub


def test_a_result_names_the_files_their_code_and_their_tests(shop):
    result = shop.json("research", "login fails on an empty password")
    assert (result["success"], result["error"]) == (True, None)
    assert result["files_found"][0] == result["modules_read"][0] == "shop/login.py"
    assert "shop/cart.py" not in result["files_found"]
    assert result["existing_tests"] == ["tests/test_login.py"]
    assert result["search_queries"] == ["login", "fails", "empty", "password"]
    assert result["classes_discovered"] == ["LoginForm", "UserStore"]
    assert result["functions_discovered"] == ["check_password"]
    assert result["dependencies"] == ["hashlib", "shop.users"]
    assert "shop/login.py:6: def check_password(self, password):" in result["patterns_found"]


def test_docs_follow_even_the_weakest_source_and_tests_stand_apart(shop):
    files = found(shop, "login page")
    assert files[-1] == "docs/login.md"
    assert "shop/users.py" in files
    assert "tests/test_login.py" not in files


def test_many_docs_do_not_push_the_source_out(shop):
    write(shop.root, {f"docs/prices{n}.md": "prices " * 9 for n in range(30)})
    assert found(shop, "prices")[0] == "shop/cart.py"


def test_a_test_is_found_through_the_file_that_it_is_named_after(shop):
    assert shop.json("research", "sha256")["existing_tests"] == ["tests/test_login.py"]


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("the lockfile is stale", "a/lock_file.py"),
        ("environment variables leak", "a/env.py"),
        ("`observe` loses a value", "a/observe.py"),
        ("parsing headers is slow", "a/wire.py"),
        ('lock file: File "/srv/app/a/wire.py", line 3', "a/wire.py"),
    ],
)
def test_words_find_code_that_spells_them_otherwise(cub, text, best):
    names = ("lock_file", "env", "observe", "observable")
    write(cub.root, {f"a/{name}.py": "pass\n" for name in names})
    write(cub.root, {"a/wire.py": "def parseHeader():\n    pass\n"})
    assert found(cub, text)[0] == best


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("retries", "RETRY"),
        ("use", "isUsing"),
        ("visibility", "set_visibility"),
        ("lockfile", "lock_file"),
        ("lock files", "lockfile"),
        ("8", "utf_8_16"),
        ("größe", "«Größe»"),
    ],
)
def test_a_word_is_found_in_each_form_that_has_its_stem(cub, text, code):
    write(cub.root, {"a.py": f"{code} = other", "b.py": "user = locksmith = 18"})
    assert found(cub, text) == ["a.py"]


@pytest.mark.parametrize(
    ("text", "best"),
    [
        ("the dark theme css", "web/dark-theme.css"),
        ("css of the dark theme", "web/dark-theme.css"),
        ("raise the version in cargo toml", "Cargo.toml"),
        ("the ini is wrong", "setup.ini"),
        ("the dark theme", "web/dark_theme.ts"),
    ],
)
def test_an_extension_is_a_word_of_the_name(cub, text, best):
    files = {
        "web/dark-theme.css": "body { color: white }",
        "web/dark_theme.ts": "export const colors = []",
        "Cargo.toml": "[package]",
        "src/cargo.rs": 'fn version() { read("Cargo.toml") }',
        "setup.ini": "a = 1",
    }
    write(cub.root, files)
    assert found(cub, text)[0] == best


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", "from .b import c\nclass A(B):\n  async def go(self): ...", "A | go | .b"),
        (
            "a.js",
            "const fs = require('fs')\nexport default class A {\n  async go(x) {\n"
            "    if (x) {\n}}}\nconst up = async (a) => 1\nfunction* gen() {}",
            "A | go up gen | fs",
        ),
        (
            "a.ts",
            "import {\n b,\n} from './b'\nexport interface A {}\nexport type B = 1\n"
            "export const go = <T>(a: T): T => a",
            "A B | go | ./b",
        ),
        (
            "a.go",
            'import (\n\t"net/http"\n)\ntype A struct {\n}\nfunc (a *A) Go() string {\n'
            '\treturn "no"\n}',
            "A | Go | net/http",
        ),
        (
            "a.rs",
            "use std::io::{Read};\npub(crate) struct A;\ntrait B {}\npub async fn go<T>() {}",
            "A B | go | std::io",
        ),
        (
            "A.java",
            "import java.util.Map;\npublic final class A {\n"
            "  public static Map<String, A> go(int n) {\n    return make(n);\n  }\n}",
            "A | go | java.util.Map",
        ),
        ("a.sh", ". ./lib.sh\ngo() {\n  :\n}\nfunction up {\n  :\n}", " | go up | ./lib.sh"),
        ("bin/tool", "#!/usr/bin/env bash\ngo() { :; }", " | go | "),
    ],
)
def test_each_language_gives_its_classes_functions_and_imports(path, text, expected):
    assert " | ".join(map(" ".join, outline(path, text))) == expected


def test_conventions_are_noted_whatever_the_text_and_even_when_ignored(shop):
    assert "No CLAUDE.md or AGENTS.md" in shop.ok("research", "total")
    rules = {"CLAUDE.md": "x", "AGENTS.md": "y", "shop/AGENTS.md": "z", ".gitignore": "CLAUDE.md"}
    write(shop.root, rules)
    assert shop.json("research", "total")["conventions"] == list(rules)[:3]
    assert "CLAUDE.md, AGENTS.md" in shop.ok("research", "nothing matches", "--agent")


def test_glob_narrows_grep_promotes_and_read_leads(shop):
    assert found(shop, "users", "--glob", "./shop/{users,cart}.py") == [
        "shop/users.py",
        "shop/cart.py",
    ]
    result = shop.json("research", "login", "--grep", r"sum\(")
    assert result["files_found"][:2] == ["shop/cart.py", "shop/login.py"]
    assert result["patterns_found"][0] == "shop/cart.py:2: return sum(prices)"
    result = Cub(shop.root / "shop").json("research", "login", "--read", "cart.py")
    assert result["modules_read"][0] == "shop/cart.py"
    assert "total" in result["functions_discovered"]


def test_a_glob_may_be_absolute_as_agents_write_it(cub):
    for name in ("a.py", "b.go"):
        (cub.root / name).write_text("zebra = 1\n")
    assert cub.json("research", "--glob", cub.root.resolve() / "*.go")["files_found"] == ["b.go"]


def test_misuse_names_its_cause(shop):
    assert shop("research", " ").code == 2
    code, out, err = shop("research", "login", "--grep", "(", "--json")
    assert code == 2
    assert json.loads(out).keys() == shop.json("research", "login").keys()
    assert json.loads(out)["success"] is False
    assert json.loads(out)["error"] in err
    assert "no such file" in shop("research", "--read", "gone.py").err
    assert shop("research", "--task", "nope-123").code == 1


def test_an_empty_project_is_a_result(cub):
    result = cub.json("research", "anything")
    assert (result["success"], result["files_found"]) == (True, [])
    assert "no files to search" in cub.ok("research", "anything", "--agent")


def test_the_digest_is_small_and_inert_on_any_input(cub):
    line = "# widget | <b> \x1b[31m " + "widget " * 50
    write(cub.root, {f"{'deep/' * 20}widget|{n}.py": f"{line}\n" * 3 for n in range(40)})
    text = cub.ok("research", "widget " * 9000 + "x" * 9000, "--grep", "widget", "--agent")
    assert len(text) < 2000
    assert "\x1b" not in text
    assert "widget\\|0.py" in text
    assert "of 40. Use --all" in text


def test_the_cache_follows_uncommitted_changes_and_reads_only_those(shop, monkeypatch):
    monkeypatch.setattr(index, "SETTLING_SECONDS", 0)
    commit(shop.root)
    assert found(shop, "prices") == ["shop/cart.py"]
    reads, read_source = [], index.read_source
    monkeypatch.setattr(index, "read_source", lambda r, p: reads.append(p) or read_source(r, p))
    cart = shop.root / "shop/cart.py"
    before = cart.stat()
    cart.write_text(cart.read_text().replace("prices", "zebras"))
    os.utime(cart, ns=(before.st_atime_ns, before.st_mtime_ns))
    write(shop.root, {"shop/zoo.py": "zebra = 1"})
    (shop.root / "shop/users.py").unlink()
    assert sorted(found(shop, "zebra users prices")) == [
        "shop/cart.py",
        "shop/login.py",
        "shop/zoo.py",
    ]
    assert sorted(reads) == ["shop/cart.py", "shop/zoo.py"]


def test_a_damaged_cache_is_rebuilt(shop):
    expected = shop.json("research", "login")
    for shard in (shop.root / ".cub/cache/research").iterdir():
        shard.write_bytes(shard.read_bytes()[:-9])
    assert shop.json("research", "login") == expected


def test_outside_a_project_nothing_is_written(folder):
    write(folder, SHOP)
    before = set(folder.rglob("*"))
    assert found(Cub(folder), "password")[0] == "shop/login.py"
    assert set(folder.rglob("*")) == before


def test_findings_and_notes_stay_with_the_task_outside_git(shop, monkeypatch):
    task_id = shop.create("Something breaks", "--description", "With an empty password.")
    commit(shop.root)
    monkeypatch.setenv("CUB_RUN_ACTIVE", "1")
    files = found(shop, "--task", task_id, "--read", "shop/cart.py")
    assert files[:2] == ["shop/cart.py", "shop/login.py"]
    project = Project(shop.root)
    assert digest.kept_files(project, task_id) == files
    digest.keep_note(project, task_id, "security", "The hash has no salt.")
    text = digest.for_task(project, load(project).tasks[task_id])
    assert "| shop/cart.py |" in text
    assert "## Found earlier by security\n\n> The hash has no salt." in text
    status = subprocess.run(["git", "status", "--short"], capture_output=True, check=True)
    assert status.stdout == b""


def test_failed_research_warns_and_gives_no_digest(shop, monkeypatch, notices):
    assert "shop/login.py" in digest.for_text(Project(shop.root), "login")
    monkeypatch.setattr(index, "searchable", lambda *_: 1 / 0)
    assert digest.for_text(Project(shop.root), "login") == ""
    assert "Research failed" in notices[-1]


def test_a_setting_turns_the_digest_off(shop):
    shop.configure({"research": {"enabled": False}})
    assert digest.for_text(Project(shop.root), "login") == ""


def test_the_accuracy_benchmark_counts_hits_and_misses(shop, tmp_path):
    cases = [{"text": text, "files": ["shop/cart.py"]} for text in ("total prices", "password")]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    script = ROOT / "benchmarks" / "research_accuracy.py"
    command = [sys.executable, script, shop.root, tmp_path / "cases.jsonl"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert out.splitlines()[-1].split()[:4] == ["all", "2", "1", "50.0%"]
