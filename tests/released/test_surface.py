"""What programs may rely on: flags, exit codes, `--json` keys and settings.

surface.json holds them, and one leaves it only with an upgrade step in CHANGELOG.md.
At a release, CUB_TEST_UPDATE=1 adds what is new; run it with `-n 0`.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import ROOT, Cub, commit, git
from work_support import add_task, fixing, make_project, plan_of, serve

FILE = Path(__file__).with_name("surface.json")
RELEASED = json.loads(FILE.read_text()) if FILE.exists() else {}
INPUTS = {
    "lint.txt": "app.py:3:1: S602 subprocess call with shell=True\n",
    "app.py": "import os\n\n\nclass Cart:\n    def total(self):\n        return os.sep\n",
    "plan.json": json.dumps(plan_of({"key": "a"}, {"key": "b", "depends_on": ["a"]})),
    "beads.jsonl": '{"id": "bd-1", "title": "One", "status": "open", "created_by": "dev"}\n',
    "batch.jsonl": '{"text": "the login page fails"}\n',
    ".cub/route-log.jsonl": '{"ts": "2026-03-01T10:00:00Z", "cmd": "cub status"}\n' * 3,
    ".cub/local/phrases.jsonl": '{"prompt": "p", "text": "yo", "command": "status", "args": []}\n',
}
# The keys of these objects are data, such as the names of agents.
MAPS = ("confidence_scores", "severities", "share_by_source")
# Each runs in a fresh copy of examples/shop. What stands before a `;` only prepares the rest.
SCRIPTS = """
--version
--help
nonsense
--project-dir nowhere status
init --json
import beads.jsonl --json
import lint.txt
export
export --json
doctor --json
doctor --fix --json
task
task ready --json
task ready --priority 9
task blocked --json
task list --json
task list --status nonsense
task search card --json
task search ''
task show shop-1.3 --json
task show shop-1.2 --json
task show nope-1
task show
task create One -p 1 -l api --parent shop-1 --depends-on shop-2 --acceptance Done --json
task create ''
task update shop-2 --title Two --json
task update shop-2
task claim shop-2 --json
task claim --next --json
task claim shop-1.3
task claim
task claim shop-2 ; task claim shop-2
task claim shop-2 ; task release shop-2 --json
task release shop-2
task close shop-1.2 -r Shipped --json
task close shop-1
task reopen shop-1.1 --json
task reopen shop-2
task delete shop-2 --force --json
task delete shop-2
task dep add shop-2 shop-1.2 --json
task dep add shop-1.2 shop-1.3
task dep remove shop-1.5 shop-2 --json
task dep remove shop-2 shop-3
status --json
suggest --json
suggest -n 0
graph --json
graph shop-1 --mermaid --json
ledger show --json
ledger show nope-1
ledger stats --json
ledger stats --since soon
ask "what's blocked?" --json
ask "close shop-2" --json
ask "the login page fails on empty passwords" --json
ask --dry-run status --json
ask --batch batch.jsonl
ask --batch lint.txt
ask show nope-1
ask --offline --online status
routes compile --json
routes compile ; routes show --json
routes clear --json
routes clear --phrase unheard
ask status ; routes stats --json
briefs list --json
briefs show bug --json
briefs show nonsense
briefs match --offline "login fails" --json
briefs match --batch batch.jsonl
briefs match
briefs sync --offline --json
agents list --json
agents list nobody
agents match "shell injection" --file app.py --line 3 --json
agents match --batch batch.jsonl
agents match
agents stats --json
audit --from lint.txt --create-tasks --json
audit --from missing.txt
research "cart total" --json
research --task shop-2 --json
research --task nope-1 --json
research
gate shop-2 --offline --json
gate nope-1
plan --from plan.json --dry-run --json
plan --from plan.json --yes --json
plan --from plan.json
plan
task note shop-2 Seen --json
report --json
export --format beads
run status --json
run --dry-run --json
run --task shop-2 --epic shop-1
run --task shop-1.3 --yes
run
""".strip().splitlines()


def keep(name, facts):
    """Every fact that was released under this name still holds."""
    if os.environ.get("CUB_TEST_UPDATE"):
        RELEASED[name] = " ".join(sorted({*RELEASED.get(name, "").split(), *facts}))
        FILE.write_text(json.dumps(RELEASED, indent=0) + "\n")
    assert set(RELEASED[name].split()) - set(facts) == set()


def keys_of(value, path=""):
    """Each key with the kind of its value. A null has no kind, since any key may hold one."""
    yield path or "."
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys_of(inner, f"{path}.{'*' if path.endswith(MAPS) else key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys_of(inner, f"{path}[]")
    elif value is not None:
        yield f"{path}:{ {str: 'text', bool: 'boolean'}.get(type(value), 'number') }"


def facts_of(result):
    printed = [json.loads(line) for line in result.out.splitlines() if line.startswith(("{", "["))]
    return {f"exit={result.code}", *(key for value in printed for key in keys_of(value))}


def flags_of(cub, words=()):
    """From the help: each command's flags, with `=` after those that take a value."""
    options, _, commands = cub.ok(*words, "--help").partition("\nCommands:\n")
    for spelt in re.findall(r"^  (-\S+(?: \S+)*)", options.partition("\nOptions:\n")[2], re.M):
        takes_value = not spelt.split()[-1].startswith("-")
        for flag in re.findall(r"(?<!\S)-[\w-]+", spelt):
            yield " ".join(["cub", *words]), flag + "=" * takes_value
    for name in re.findall(r"^  (\S+)", commands, re.M):
        yield from flags_of(cub, (*words, name))


def settings_of(schema, prefix=""):
    for key, part in schema["properties"].items():
        if "properties" in part and "default" not in part:
            yield from settings_of(part, f"{prefix}{key}.")
        else:
            yield prefix + key, part


def test_flags(folder):
    found = list(flags_of(Cub(folder)))
    released = [name.removesuffix(" FLAGS") for name in RELEASED if name.endswith(" FLAGS")]
    for command in released + [name for name, _ in found] * bool(os.environ.get("CUB_TEST_UPDATE")):
        keep(f"{command} FLAGS", [flag for name, flag in found if name == command])
    assert ("cub task close", "--reason=") in found


@pytest.mark.parametrize("script", SCRIPTS)
def test_exit_code_and_keys(folder, script):
    shutil.copytree(ROOT / "examples/shop/.cub", folder / ".cub", dirs_exist_ok=True)
    (folder / ".cub/local").mkdir(exist_ok=True)
    for name, text in INPUTS.items():
        (folder / name).write_text(text)
    git(folder, "init", "-q")
    commit(folder)
    *first, last = map(shlex.split, script.split(" ; "))
    for words in first:
        Cub(folder).ok(*words)
    keep(f"cub {script}", facts_of(Cub(folder)(*last)))


def test_exit_code_and_keys_of_a_run(cub, host):
    make_project(cub)
    add_task(cub)
    serve(host, coder=fixing())
    keep("cub run --yes --json", facts_of(host.cub("run", "--yes", "--json", "--allow-red")))


def test_settings_keep_their_names_and_take_their_released_defaults(cub):
    schema = json.loads((ROOT / "helper/cub/schemas/settings.json").read_text())
    found = dict(settings_of(schema))
    keep("SETTINGS", found)
    defaults = FILE.with_name("settings.json")
    if os.environ.get("CUB_TEST_UPDATE"):
        nested = {}
        for name, part in found.items():
            *sections, key = name.split(".")
            place = nested
            for section in sections:
                place = place.setdefault(section, {})
            place[key] = part.get("default", "")
        defaults.write_text(json.dumps(nested, indent=2) + "\n")
    cub.configure(json.loads(defaults.read_text()), "settings.local.json")
    assert cub("task", "list", "--json") == (0, "[]\n", "")
