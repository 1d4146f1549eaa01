"""The index: shared by a clone's worktrees, never wrong, and never needed."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from cub.research import index, segment
from cub.store.project import Project
from support import ROOT, Cub, commit, git

ANIMALS = {f"{name}.py": f"{name} = 1\n" for name in ("lion", "otter", "wolf")}


def found(root, text):
    return sorted(Cub(root).json("research", text)["files_found"])


def worktree(root, path):
    git(root, "worktree", "add", "-q", "--detach", path)
    return path


@pytest.fixture
def zoo(cub):
    for name, text in ANIMALS.items():
        (cub.root / name).write_text(text)
    commit(cub.root)
    return cub.root


@pytest.fixture
def parsed(monkeypatch):
    """The paths that were parsed. Stamps are trusted at once, as those of older files are."""
    paths, parse = [], segment.parse
    monkeypatch.setattr(segment, "parse", lambda path, *of: paths.append(path) or parse(path, *of))
    monkeypatch.setattr(index, "SETTLING_SECONDS", 0)
    return paths


@pytest.mark.parametrize("is_project", [True, False])
def test_what_one_worktree_parsed_serves_the_others(zoo, parsed, tmp_path, is_project):
    if not is_project:
        shutil.rmtree(zoo / ".cub")
        commit(zoo)
    first = worktree(zoo, tmp_path / "first")
    assert found(first, "otter") == ["otter.py"]
    git(zoo, "worktree", "remove", "--force", first)
    for root in (zoo, worktree(zoo, tmp_path / "second")):
        assert found(root, "otter") == ["otter.py"]
    assert sorted(parsed) == list(ANIMALS)
    assert (zoo / ".git/cub/research").exists() == is_project


def test_each_worktree_sees_its_own_edits_and_neither_parses_twice(zoo, parsed, tmp_path):
    other = worktree(zoo, tmp_path / "other")
    (other / "lion.py").write_text("puma = 1\n")
    for _ in range(2):
        assert (found(zoo, "puma"), found(other, "puma")) == ([], ["lion.py"])
    assert sorted(parsed) == ["lion.py", *ANIMALS]


def test_a_pull_and_a_checkout_are_followed(zoo, parsed, tmp_path):
    git(zoo, "clone", "-q", zoo, clone := tmp_path / "clone")
    assert found(clone, "puma wolf") == ["wolf.py"]
    (zoo / "lion.py").write_text("puma = 1\n")
    git(zoo, "mv", "wolf.py", "dog.py")
    commit(zoo)
    git(clone, "pull", "-q")
    assert found(clone, "puma wolf") == ["dog.py", "lion.py"]
    parsed.clear()
    git(clone, "checkout", "-q", "HEAD~")
    assert found(clone, "puma wolf") == ["wolf.py"]
    assert parsed == []


def test_a_change_within_one_tick_of_a_coarse_clock_is_seen(zoo, monkeypatch):
    status = (zoo / "lion.py").stat()
    monkeypatch.setattr(index, "searchable", lambda *_: {"lion.py": status})
    monkeypatch.setattr(index, "time", SimpleNamespace(time=lambda: status.st_ctime + 1))
    assert found(zoo, "puma") == []
    (zoo / "lion.py").write_text("puma = 1\n")
    assert found(zoo, "puma") == ["lion.py"]


@pytest.mark.parametrize("part", [".cub/cache/research", ".git/cub/research"])
def test_either_part_can_be_deleted_or_damaged(zoo, parsed, part):
    found(zoo, "otter")
    shutil.rmtree(zoo / part)
    assert found(zoo, "otter") == ["otter.py"]
    files = [path for path in (zoo / part).rglob("*") if path.is_file()]
    for file in files:
        file.write_bytes(file.read_bytes().replace(b"otter", b"eagle"))
    assert files and (found(zoo, "otter"), found(zoo, "eagle")) == (["otter.py"], [])


def test_old_versions_make_way_and_what_is_in_use_stays(zoo, parsed, monkeypatch):
    monkeypatch.setattr(index, "MAX_SEGMENTS", 4)
    for number in range(10):
        (zoo / "lion.py").write_text(f"puma = {number}")
        assert found(zoo, "puma otter") == ["lion.py", "otter.py"]
        assert len(list(zoo.glob(".git/cub/research/*/*"))) <= 4
    assert (parsed.count("lion.py"), parsed.count("otter.py")) == (10, 1)


def test_an_index_of_another_format_makes_way(zoo, monkeypatch):
    found(zoo, "otter")
    (old,) = zoo.glob(".git/cub/research/*/*")
    old = old.rename(old.with_name("31"))
    monkeypatch.setattr(index, "FORMAT", index.FORMAT + 1)
    assert found(zoo, "otter") == ["otter.py"]
    assert not old.exists()


def test_a_file_that_two_processes_indexed_counts_once(zoo):
    found(zoo, "otter")
    (stored,) = zoo.glob(".git/cub/research/*/*")
    shutil.copy(stored, stored.with_name("0" * 16))
    counts, _ = index.load_index(Project(zoo)).mentions(["otter"])
    assert counts == {"otter": {"otter.py": 1}}


def test_slots_that_start_together_parse_each_file_once(zoo, parsed, tmp_path):
    slots = [Project(worktree(zoo, tmp_path / str(number))) for number in range(4)]
    with ThreadPoolExecutor(len(slots)) as pool:
        loaded = [sorted(each.files) for each in pool.map(index.load_index, slots)]
    assert loaded == [list(ANIMALS)] * 4
    assert sorted(parsed) == list(ANIMALS)


def test_parallel_writers_each_get_their_own_answer(zoo, tmp_path):
    trees = {name: worktree(zoo, tmp_path / name[:-3]) for name in ANIMALS}
    for name, tree in trees.items():
        (tree / name).write_text("puma = 1\n")
    for _ in range(2):
        runs = [Cub(tree).spawn("research", "puma", "--json") for tree in trees.values()]
        answers = [json.loads(run.communicate()[0])["files_found"] for run in runs]
        assert answers == [[name] for name in ANIMALS]


def test_without_git_the_project_keeps_the_index(zoo, parsed):
    shutil.rmtree(zoo / ".git")
    assert found(zoo, "otter") == found(zoo, "otter") == ["otter.py"]
    assert sorted(parsed) == list(ANIMALS)


def confined(root, writable):
    """Research as in Claude Code's sandbox on Linux, where only one folder can be written."""
    box = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--bind", writable, writable]
    if not shutil.which("bwrap") or subprocess.run([*box, "true"]).returncode:
        pytest.skip("bubblewrap is missing, or cannot start here")
    command = [*box, sys.executable, "-m", "cub", "research", "otter", "--json"]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "helper")}
    env.pop("COVERAGE_PROCESS_CONFIG", None)  # it could not write its data, and would say so
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return sorted(json.loads(done.stdout)["files_found"])


def test_where_git_s_folder_is_closed_it_is_read_and_the_project_keeps_the_rest(zoo, tmp_path):
    found(zoo, "otter")
    slot = worktree(zoo, tmp_path / "slot")
    assert confined(slot, writable=slot) == ["otter.py"]
    assert not any(slot.glob(".cub/cache/research/*/*"))  # nothing was parsed
    (slot / "lion.py").write_text("otter = 2\n")
    assert confined(slot, writable=slot) == ["lion.py", "otter.py"]
    assert any(slot.glob(".cub/cache/research/*/*"))


def test_research_works_where_nothing_can_be_written(zoo, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    assert confined(zoo, writable=tmp_path / "elsewhere") == ["otter.py"]
