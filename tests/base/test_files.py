import pytest

from cub.base.errors import CubError
from cub.base.files import MAX_LOG_BYTES, Log, read_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, end):
    (tmp_path / "a").write_bytes(f"# Café{end}状態{end}".encode(encoding))
    assert read_text(tmp_path / "a") == "# Café\n状態\n"


def test_another_encoding_is_named_with_its_line(tmp_path):
    (tmp_path / "a").write_bytes("one\ncafé\n".encode("cp1252"))
    with pytest.raises(CubError, match="a:2: not UTF-8"):
        read_text(tmp_path / "a")


def test_a_log_keeps_its_latest_lines_in_two_files(tmp_path):
    log = Log(tmp_path / "new", tmp_path / "old")
    for letter in "abcde":
        log.add(letter * (MAX_LOG_BYTES // 2))
    assert [line[0] for line in log.lines()] == ["c", "d", "e"]


def test_a_log_writes_through_no_link(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "new").symlink_to("mine")
    Log(tmp_path / "new", tmp_path / "old").add("line")
    assert (tmp_path / "mine").read_text() == "mine"
