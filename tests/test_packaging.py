"""The manifest, the pins and what the plugin costs a conversation."""

import json
import re
import subprocess
import sys

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cub import __version__
from host import LAUNCHER
from support import ROOT

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
MAX_ALWAYS_ON_TOKENS = 1500
MAX_CUB_PROMPT_TOKENS = 1000


def lines_of(name):
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def unmet(wanted, name):
    """The requirements that the file does not pin, or pins to a release that they exclude."""
    pins = {}
    for pin in map(Requirement, lines_of(name)):
        pins.setdefault(pin.name, []).extend(clause.version for clause in pin.specifier)
    missing = []
    for requirement in map(Requirement, wanted):
        versions = pins.get(canonicalize_name(requirement.name))
        if not versions or not all(version in requirement.specifier for version in versions):
            missing.append(str(requirement))
    return missing


def test_the_manifest_has_the_version_of_the_package():
    assert json.loads((ROOT / "plugin.json").read_text())["version"] == __version__
    assert (ROOT / "plugin.json").resolve() == ROOT / ".claude-plugin" / "plugin.json"


def test_the_pins_meet_pyproject():
    assert unmet(PYPROJECT["project"]["dependencies"], "runtime") == [], "run scripts/pin"
    assert unmet(PYPROJECT["dependency-groups"]["dev"], "dev") == [], "run scripts/pin"
    assert unmet(PYPROJECT["project"]["dependencies"], "dev") == [], "run scripts/pin"


def test_the_launcher_offers_the_same_extras_as_the_wheel():
    for name, packages in PYPROJECT["project"]["optional-dependencies"].items():
        assert lines_of(name) == packages


def test_the_launcher_holds_the_checksum_of_the_pins():
    pins = (ROOT / "requirements" / "runtime.txt").read_bytes()
    checksum = subprocess.check_output(["cksum"], input=pins).split()[0].decode()
    assert f"\npins={checksum} " in LAUNCHER.read_text(), "run scripts/pin"


def test_the_host_finds_nothing_wrong_with_the_plugin_or_the_marketplace(host):
    for target in (ROOT, ROOT / ".claude-plugin" / "plugin.json"):
        done = host.claude("plugin", "validate", "--strict", target)
        assert done.code == 0, done.out + done.err


def test_the_plugin_takes_little_of_the_context(host):
    details = host.claude("--plugin-dir", ROOT, "plugin", "details", "cub").out

    def tokens(row):
        number, thousands = re.search(rf"(?m)^ +{row}~([\d,.]+)(k?)", details).groups()
        return float(number.replace(",", "")) * (1000 if thousands else 1)

    assert 0 < tokens("Always-on: +") < MAX_ALWAYS_ON_TOKENS, details
    assert 0 < tokens("cub .*") < MAX_CUB_PROMPT_TOKENS, details
