"""The docs say what the product does."""

import os
import re
import runpy
import shlex

import pytest

from cub.base.commands import COMMANDS, flags_of
from host import execute
from support import ROOT, git

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_reference_pages_are_current():
    """scripts/write_reference.py writes them anew."""
    pages = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]()
    assert {path: path.read_text() for path in pages} == pages


def test_the_reference_has_every_flag_under_its_command():
    text = (ROOT / "docs/commands.md").read_text()
    commands, _, filters = text.partition("## Filters")
    sections = commands.split("**`cub ")[1:]
    for name, section in zip(COMMANDS, sections, strict=True):
        assert section.startswith(name)
        listed = re.findall(r"[`/](-[\w-]+)", section + filters * ("[FILTERS]" in section))
        assert set(flags_of(name)) <= set(listed), name


def test_the_scoring_constants_are_listed_apart():
    everyday, _, advanced = (ROOT / "docs/settings.md").read_text().partition("## Advanced")
    assert "text_weight`" in advanced and "text_weight`" not in everyday
    assert "`verify`" in everyday


def anchors_of(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()


def readme_block(start):
    blocks = re.findall(r"```\w+\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    return next(block for block in blocks if block.startswith(start))


def commands_of(start):
    return [shlex.split(line, comments=True) for line in readme_block(start).splitlines()]


def test_the_readme_s_first_command_answers_and_leaves_the_checkout_clean(source, launcher_cache):
    main_job, tests = commands_of("scripts/cub")
    env = {**os.environ, "XDG_CACHE_HOME": str(launcher_cache)}
    done = execute(main_job, cwd=source, env=env)
    assert done.code == 0 and "cub task claim shop-1.2" in done.out, done.err
    assert git(source, "status", "--porcelain") == ""
    # The second command is what is running this test.
    assert f"\n{tests[0]} " in (ROOT / ".ci/run").read_text()


def test_the_readme_s_install_lines_lead_to_its_exchange(source, host):
    for program, *args in commands_of("claude plugin"):
        done = host.run(program, *args, cwd=source)
        assert done.code == 0, done.out + done.err
    host.serve(["ok"])
    host.prompt("/cub what's blocked?", plugin=None, cwd=source / "examples/shop")
    assert readme_block("# cub task blocked").strip() in host.requests[0].text
    assert len(host.requests) == 1
