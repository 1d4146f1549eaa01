"""Every `cub …` line in a command file, an agent, a template, a hint or a doc can be run."""

import ast
import json
import re
import shlex
import shutil

import jinja2
import pytest

from cub.base.commands import COMMANDS, command_line
from cub.ops.parser import parse
from cub.tasks import suggest
from host import execute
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
    (r"\bTIME\b", "tomorrow"),
    (r"\bSTATUS\b", "open"),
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


def built_lines():
    """The arguments of each call of `command_line`, with `x` for whatever is not a constant."""
    for path in ROOT.glob("helper/**/*.py"):
        for call in ast.walk(ast.parse(path.read_text())):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "command_line":
                yield tuple(a.value if isinstance(a, ast.Constant) else "x" for a in call.args)
    for path in ROOT.glob("templates/views/*"):
        for call in jinja2.Environment().parse(path.read_text()).find_all(jinja2.nodes.Call):
            if getattr(call.node, "name", "") == "cub":
                yield tuple(getattr(argument, "value", "x") for argument in call.args)
    for kind in vars(suggest).values():
        if isinstance(kind, suggest.Kind) and not kind.command.startswith(("cub ", "git ")):
            yield kind.command, "x"


# Those whose command is itself a variable are routed lines, which tests/ops/test_ask.py parses.
BUILT = {line for line in built_lines() if line and line[0] not in ("", "x")}


@pytest.mark.parametrize("line", sorted(BUILT), ids=" ".join)
def test_a_built_line_parses(line):
    assert parse(shlex.split(command_line(*line))[1:]).name in COMMANDS


def test_no_value_is_pasted_into_a_line():
    nouns = "|".join({name.split()[0] for name in COMMANDS})
    pasted = re.compile(rf"""`cub \{{|(`|f["'])cub ({nouns})( [^`"\n]*)? \{{""")
    paths = [*ROOT.glob("helper/**/*.py"), *ROOT.glob("templates/views/*")]
    assert [path.name for path in paths if pasted.search(path.read_text())] == []
    assert pasted.search('f"`cub task reopen {task.id}` opens it"')


@pytest.mark.parametrize("task_id", ["a;touch${IFS}x", "it's", "a&b*", 'a"$(b)'])
def test_advice_gives_a_shell_the_id_whole(cub, task_id):
    cub.ok("import", "-", stdin=json.dumps({"id": task_id, "title": "One", "status": "open"}))
    said = [cub.ok(*words.split()) for words in ("task ready", "status", "suggest")]
    said += [cub.ok("task", "show", task_id, "--agent")]
    for verb in ("claim", "close"):
        cub.ok("task", verb, task_id)
        said.append(cub("task", "claim", task_id).err)
    for text in said:
        line = re.search(r"`cub (task .*?)`", text)[1]
        words = execute(["sh", "-c", f"printf '%s\\n' {line}"], cwd=cub.root, env={}).out
        args = parse(words.splitlines()).args
        assert args.get("task_id") == task_id or args["task_ids"] == (task_id,)


def test_the_search_finds_the_lines():
    assert {"cub task claim shop-2", "cub doctor --fix"} <= set(LINES)
    assert {("plan", "--epic", "x"), ("task close", "x"), ("run", "--epic", "x")} <= BUILT


@pytest.mark.parametrize("line", LINES)
def test_the_line_is_no_usage_error(cub, line):
    if line.startswith("cub mcp") or "--watch" in line:  # these would not return
        line += " --help"
    shutil.copytree(ROOT / "examples/shop/.cub", cub.root / ".cub", dirs_exist_ok=True)
    commit(cub.root)
    result = cub(*shlex.split(line)[1:])
    # Prose may name a command or a flag without its argument, but nothing may be unknown.
    is_a_name = re.fullmatch(r"cub( (--)?[a-z][a-z-]*)+", line) and "--agent" not in line
    lacks_argument = re.search("Missing argument|requires an argument", result.err)
    assert "--help`." not in result.err or (is_a_name and lacks_argument), result.err
