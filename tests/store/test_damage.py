"""Crashes, full disks, mangled files, and stores from other releases."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cub.base.errors import CubError
from cub.store import changes
from generated import as_lines, seeded
from support import ROOT, Cub

FROZEN = Path(__file__).parent / "format-1"


@pytest.fixture
def file(cub):
    """A change file of sixty tasks, which the cache knows already."""
    cub.ok("import", "-", stdin=as_lines({"id": f"t-{n}", "title": "t"} for n in range(60)))
    assert len(cub.ids("list")) == 60
    return next(cub.root.glob(".cub/changes/*/*"))


@pytest.mark.parametrize(
    "bad",
    [
        b"<<<<<<< HEAD\n",
        b"\x00\xff\xfe garbage\n",
        b'{"v": 1, "kind": "task", "id": "t-1", "op": "x", "clock": 99, "set": {"title": 3}}\n',
        b"[" * 100_000 + b"\n",
    ],
    ids=["marker", "binary", "wrong type", "deep"],
)
def test_a_bad_line_is_named_skipped_kept_and_set_aside(cub, file, bad):
    lines = file.read_bytes().splitlines(keepends=True)
    damaged = b"".join([*lines[:2], bad, *lines[2:]])
    file.write_bytes(damaged)
    result = cub("task", "list", "--json")
    assert len(json.loads(result.out)) == 60 and f"{file.name}:3" in result.err
    cub.ok("task", "close", "t-1")
    assert cub("doctor").code == 1 and file.read_bytes() == damaged
    assert "Moved 1 damaged line" in cub.ok("doctor", "--fix")
    assert next(cub.root.glob(".cub/damaged/*")).read_bytes() == bad
    assert file.read_bytes() == b"".join(lines) and cub("status").err == ""


def test_a_cut_last_line_costs_that_line_alone(cub, file):
    file.write_bytes(file.read_bytes()[:-20])
    result = cub("task", "list", "--json")
    assert len(json.loads(result.out)) == 59 and f"{file.name}:60" in result.err


def test_a_line_on_both_sides_of_a_conflict_counts_once(cub, file):
    cub.ok("task", "update", "t-1", "-s", "in_progress", "--notes", "once")
    path = next(other for other in file.parent.iterdir() if other != file)
    path.write_text("<<<<<<< ours\n{0}=======\n{0}>>>>>>> theirs\n".format(path.read_text()))
    assert cub.json("doctor", "--fix")["ok"]
    assert cub.json("task", "show", "t-1")["notes"] == "once"


def test_a_store_saved_by_a_windows_editor_reads_the_same(cub, file):
    before = cub.ok("export")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert cub("export") == (0, before, "")


def test_a_newer_format_is_refused_and_left_alone(cub, file):
    newer = file.with_name("newer.jsonl")
    newer.write_text('{"v": 2, "anything": true}\n')
    for args in (["status"], ["task", "create", "x"], ["doctor", "--fix"]):
        result = cub(*args)
        assert result.code == 1 and "format version 2" in result.err + result.out
    assert set(file.parent.iterdir()) == {file, newer} and "anything" in newer.read_text()


@pytest.mark.parametrize("mangle", [lambda b: b[:-9], lambda b: b.replace(b"open", b"oops")])
def test_a_damaged_cache_is_rebuilt(cub, file, mangle):
    cache = cub.root / ".cub/cache/index.json"
    cache.write_bytes(mangle(cache.read_bytes()))
    assert len(cub.ids("ready")) == 60


def test_a_write_that_runs_out_of_room_changes_nothing(cub, file):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    args = ("task", "update", "t-1", "-s", "in_progress", "-d", "x" * 5000)
    process = cub.spawn(*args, preexec_fn=little_room)
    assert "Cannot write" in process.communicate()[1] and process.returncode == 1
    assert list(file.parent.iterdir()) == [file]
    assert next(cub.root.glob(".git/cub/*/claims.jsonl")).read_text() == ""


def test_doctor_clears_what_a_crash_leaves(cub, file):
    leftover = file.with_name(".x.jsonl.1234.tmp")
    leftover.write_text("half")
    (cub.root / ".cub/.gitignore").write_text("mine\n")
    assert len(cub.json("doctor", "--fix")["repairs"]) == 2 and not leftover.exists()
    assert (cub.root / ".cub/.gitignore").read_text().startswith("mine\n/cache/\n")


def test_kill_9_at_any_moment(tmp_path):
    script = ROOT / "benchmarks/kill.py"
    done = subprocess.run([sys.executable, script, "--rounds", "8"], capture_output=True, text=True)
    assert done.returncode == 0 and "8 rounds" in done.stdout, done.stdout + done.stderr


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)
any_fields = st.dictionaries(
    st.sampled_from(["title", "labels", "status", "priority", "x"]), any_json
)


@settings(seeded, max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from(["v", "id", "kind", "set", "add", "remove"]), any_json | any_fields
    )
)
def test_a_line_is_either_refused_or_folds(noise):
    line = {"v": 1, "kind": "task", "id": "a", "op": "update", "clock": 1} | noise
    try:
        change = changes.parse(json.dumps(line).encode(), "file")
    except (changes.DamagedLineError, CubError):
        return
    assert isinstance(changes.fold("task", [change])["title"], str)


def test_the_frozen_store_of_format_1_opens_whole(folder):
    """Never regenerate these files: they stand for what users have on disk."""
    shutil.copytree(FROZEN / "cub", folder / ".cub")
    cub = Cub(folder)
    exported = [json.loads(line) for line in cub.ok("export").splitlines()]
    expected = [json.loads(line) for line in (FROZEN / "export.jsonl").read_text().splitlines()]
    assert [
        {key: got[key] for key in want} for got, want in zip(exported, expected, strict=True)
    ] == expected
    assert cub("task", "create", "Still writable").err == ""
