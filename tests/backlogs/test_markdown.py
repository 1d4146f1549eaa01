"""A criterion is one list item."""

import subprocess
import sys

import pytest

from cub.backlogs.markdown import boxes, list_items, record_of
from cub.catalog.frontmatter import Document
from support import ROOT

CODE = "It prints:\n  ```\n  - rye\n\n  - wheat\n  ```"


@pytest.mark.parametrize(
    "text, expected",
    [
        ("- [ ] #1 Rye is\n      listed\n- [x] Wheat\ntoo", ["Rye is listed", "Wheat too"]),
        (f"- {CODE}\n- It ends", [CODE, "It ends"]),
        ("1. Lists:\n   - rye\n2. Ends", ["Lists:\n  - rye", "Ends"]),
        ("### Rye\n- Listed\n\n<!-- Keep it short -->", ["Rye: Listed"]),
        ("Rye is listed\nWheat is listed", ["Rye is listed", "Wheat is listed"]),
        ("-\xa0Rye\n\xa0\xa0too", ["Rye too"]),
        ("- [ ]\n", []),
    ],
)
def test_items(text, expected):
    assert list_items(text) == expected
    assert list_items("\n".join(f"- {item}" for item in expected)) == expected  # as exported


@pytest.mark.parametrize("slip", ["<!-- SECTION:DESCRIPTION:BEGIN -->", "```", "<!-- why"])
def test_what_is_never_closed_hides_nothing(slip):
    body = f"{slip}\nAll loaves.\n\n## Criteria\n- [ ] Rye\n"
    assert record_of(Document({}, body), {"criteria": "criteria"})["criteria"] == "- [ ] Rye"
    assert [box.lines[0] for box in boxes(body)] == ["Rye"]


def test_the_parser_is_loaded_only_to_read_markdown():
    code = "import sys, cub.ops.setup, cub.ops.doctor; sys.exit('markdown_it' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT / "helper", check=True)
