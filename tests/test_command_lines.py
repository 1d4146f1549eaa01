"""Every `cub …` line in a command file, an agent, a template, a hint or a doc can be run."""

import re
import shlex
import shutil

import pytest

from support import ROOT, commit

SOURCES = ["commands/*.md", "agents/*.md", "helper/**/*.py", "docs/*.md", "README.md"]
SOURCES += [f"templates/{kind}/*" for kind in ("views", "prompts", "briefs", "skills", "workflows")]
# In a code span, after `Example:`, on a line of its own, or as a whole Python string.
LINE = re.compile(
    r"""`(cub\ [a-z-][^`\n]*)`
      | (?:Example:\ |^\ {4}|^\$\ |^)(cub\ (?:task|ask|graph|ledger|routes|briefs|agents)\ .+?)
        (?:\ {2,}\S.*)?$
      | f?"(cub\ (?:task|doctor|ledger|plan|routes)\b[^"\n]*)"[,)\n]""",
    re.VERBOSE | re.MULTILINE,
)
# What a placeholder stands for. The first that matches wins.
FILLS = [
    (r"\{\{[^}]*(?:brief|name)[^}]*\}\}|\bNAME\b", "bug-brief"),
    (r"\{\{.*?\}\}|\{[^}]*\}|\bID\b|(?:cub-)?\b(?:k3x9q2|8hanmg|m7t2wd)\b", "shop-2"),
    (r"\bUSD\b", "1"),
    (r"\bLEVEL\b", "high"),
]


def command_lines():
    for path in sorted(path for pattern in SOURCES for path in ROOT.glob(pattern)):
        for match in LINE.finditer(path.read_text()):
            line = next(filter(None, match.groups()))
            for pattern, value in FILLS:
                line = re.sub(pattern, value, line)
            yield re.split(r" [|<>#] | \[", line)[0].strip()


LINES = sorted(set(command_lines()))


def test_the_search_finds_the_lines():
    assert {"cub task claim shop-2", "cub doctor --fix", "cub plan --epic"} <= set(LINES)


@pytest.mark.parametrize("line", LINES)
def test_the_line_is_no_usage_error(cub, line):
    shutil.copytree(ROOT / "examples/shop/.cub", cub.root / ".cub", dirs_exist_ok=True)
    commit(cub.root)
    result = cub(*shlex.split(line)[1:])
    # Prose may name a command or a flag without its argument, but nothing may be unknown.
    is_a_name = re.fullmatch(r"cub( (--)?[a-z][a-z-]*)+", line) and "--agent" not in line
    lacks_argument = re.search("Missing argument|requires an argument", result.err)
    assert "--help`." not in result.err or (is_a_name and lacks_argument), result.err
