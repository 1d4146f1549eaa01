import shlex

import pytest

from cub.base.tables import aligned, cells


@pytest.mark.parametrize(
    ("line", "numbers"),
    [
        ("list -p 0-1", "1.2 2"),
        ("list -p p1..p0,3", "1.2 2 4"),
        ("list --mine", "5"),
        ("list -a alice -a 'bob stone' --not-status closed", "3 4"),
        ("list --any-label admin,frontend", "1.3 3"),
        ("list -l admin,backend", "3"),
        ("list -s waiting", "1.3 1.5"),
        ("list --not-epic checkout --not-type bug --not-priority 3", "3 5 7"),
        ("list --closed-since yesterday --closed-until yesterday", "1.1"),
        ("list --closed-until '2 days ago'", "6"),
        ("list --created-since today", "4"),
        ("ready --not-assignee alice", "1.2 2 4"),
        ("ready --unassigned --not-label backend", "2"),
        ("ready --matching orders", "3 4"),
        ("blocked --not-label frontend --epic checkout", "1.5"),
        ("search cart --not-status closed", "2"),
    ],
)
def test_a_filter_keeps_just_its_tasks(shop, line, numbers):
    assert sorted(shop.ids(*shlex.split(line))) == [f"shop-{n}" for n in numbers.split()]


@pytest.mark.parametrize("command", ["task ready", "task blocked", "task list", "ledger stats"])
def test_an_answer_names_its_filters(shop, command):
    flags = ["--epic", "checkout", "-p", "0-1", "--not-assignee", "alice", "--unassigned"]
    line = shop.ok(*command.split(), *flags, "--agent").partition("Filters: ")[2].split("\n")[0]
    named = {"epic shop-1", "priority P0 or P1", "not assignee alice", "assignee nobody"}
    assert set(line.removesuffix(".").split("; ")) == named


def test_finished_work_includes_imported_closes(shop):
    def tasks(*flags):
        return [entry["task"] for entry in shop.json("ledger", "show", *flags)]

    shop.ok("task", "close", "shop-2")
    assert tasks() == ["shop-2", "shop-1.1", "shop-6"]
    assert (
        tasks("--since", "yesterday", "--until", "yesterday") == tasks("checkout") == ["shop-1.1"]
    )
    assert tasks("--type", "bug") == ["shop-2", "shop-6"]
    assert shop.json("ledger", "show")[1]["title"] == "Payment form"
    assert shop.json("ledger", "stats", "--since", "3d")["done"] == 2


def test_a_bad_time_names_its_flag(shop):
    result = shop("task", "list", "--closed-since", "ages")
    assert result.code == 2 and "--closed-since" in result.err and "yesterday" in result.err


def test_a_table_fits_the_terminal_with_wide_characters(shop, monkeypatch):
    shop.create("注文の合計が正しくない" * 8 + " 🚀", "-a", "山田 太郎", "-p", "0")
    shop.create("Cafe\u0301 " * 30, "--depends-on", "shop-2,shop-3,shop-4")
    monkeypatch.setenv("COLUMNS", "80")
    for command in ("list", "ready", "blocked"):
        rows = [line for line in shop.ok("task", command).splitlines() if "  " in line]
        assert max(map(cells, rows)) <= 80
    rows = [line for line in shop.ok("task", "list").splitlines() if "  P" in line]
    assert len({cells(line.rpartition("  P")[0]) for line in rows}) == 1
    assert (cells("注文"), cells("e\u0301"), cells("🚀")) == (4, 1, 2)


def test_long_ids_are_wrapped_to_fit():
    rows = [["ID", "Title", "Unblocks"], ["a" * 36, "A title " * 9, f"{'b' * 36}, {'c' * 36}"]]
    lines = aligned(rows, 80)
    assert max(map(len, lines)) <= 80 and lines[1].startswith("a" * 36)
    assert ("".join(lines[1:]).count("b"), "".join(lines[1:]).count("c")) == (36, 36)


def test_a_part_of_a_name_gets_a_hint(shop):
    assert "Did you mean Bob Stone?" in shop("task", "list", "-a", "bob").err
