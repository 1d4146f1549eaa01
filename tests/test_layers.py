"""Imports point one way: the command line, then features, then storage."""

import ast

from support import ROOT

PACKAGE = ROOT / "helper" / "cub"
BASE = {"checks", "errors", "paths", "schema", "times"}


def parts_imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "cub":
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def test_storage_imports_no_feature():
    found = {part for path in PACKAGE.glob("storage/*.py") for part in parts_imported(path)}
    assert "errors" in found and found <= BASE | {"storage"}


def test_only_the_entry_point_imports_the_command_line():
    users = {path for path in PACKAGE.rglob("*.py") if "cli" in parts_imported(path)}
    assert {path.name for path in users if path.parent.name != "cli"} == {"__main__.py"}
