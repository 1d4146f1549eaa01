import pytest

from cub.base.errors import CubError
from cub.catalog.frontmatter import read_document


@pytest.mark.parametrize(
    ("front", "description"),
    [
        ("description: Use when: it breaks #2", "Use when: it breaks #2"),
        ('description: "Quoted: yes"', "Quoted: yes"),
        ("description: >-\n  Folded\n  lines", "Folded lines"),
        ("description: |\n  Literal\n  lines", "Literal lines"),
        ("description: Goes on\nwithout indent", "Goes on without indent"),
        ("Description: A <example>\nuser: hi\n</example>", "A <example> user: hi </example>"),
        ('description: "Never closed', "Never closed"),
        ("", "Title First paragraph."),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_front_matter_as_people_write_it(tmp_path, front, description, encoding):
    text = f"---\nname: x\n{front}\ntools: Read, Grep\n---\n# Title\n\nFirst paragraph.\n\nMore.\n"
    (tmp_path / "x.md").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    document = read_document(tmp_path / "x.md")
    assert (document.description, document.items("tools")) == (description, ["Read", "Grep"])


@pytest.mark.parametrize("tools", [" [Read, Grep]", ' ["Read", "Grep"]', "\n- Read\n- Grep"])
def test_a_list_in_any_form(tmp_path, tools):
    (tmp_path / "x.md").write_text(f"---\ntools:{tools}\n---")
    assert read_document(tmp_path / "x.md").items("tools") == ["Read", "Grep"]


@pytest.mark.parametrize("content", [b"---\nname: x\n", b"\xff\xd8\xff\xe0", b"text\0text"])
def test_a_file_that_cannot_be_read_is_named(tmp_path, content):
    (tmp_path / "odd.md").write_bytes(content)
    with pytest.raises(CubError, match=r"odd\.md"):
        read_document(tmp_path / "odd.md")


@pytest.mark.parametrize(
    "written",
    [
        "Read, Bash(git add:*, git commit:*), Grep",
        "[Read, Bash(git add:*, git commit:*), Grep]",
        '["Read", "Bash(git add:*, git commit:*)", Grep]',
        "\n  - Read\n  - Bash(git add:*, git commit:*)\n  - Grep",
    ],
)
def test_a_comma_inside_parentheses_parts_nothing(tmp_path, written):
    (tmp_path / "a.md").write_text(f"---\ntools: {written}\n---\n")
    tools = read_document(tmp_path / "a.md").items("tools")
    assert tools == ["Read", "Bash(git add:*, git commit:*)", "Grep"]
