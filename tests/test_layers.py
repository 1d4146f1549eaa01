"""Imports point down the layers of docs/architecture.md, those inside functions too."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from support import ROOT

HELPER = ROOT / "helper"
LAYERS = [
    {"__main__"},
    {"cli", "hooks", "mcp", "board"},
    {"ops"},
    {"pulls"},
    {"review"},
    {"run"},
    {"planning", "audit", "backlogs"},
    {"route"},
    {"agents", "sharing"},
    {"catalog", "research", "tasks"},
    {"repo"},
    {"sandbox"},
    {"match", "store"},
    {"base"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
# A front end goes through the door. The research gate, which is no command, reads files itself.
FRONT_ENDS = {
    "cli": {"ops", "base"},
    "board": {"ops", "base"},
    "mcp": {"ops", "base"},
    "hooks": {"ops", "base", "store", "research"},
}
TREES = {
    ".".join(path.relative_to(HELPER).with_suffix("").parts): ast.parse(path.read_text())
    for path in HELPER.rglob("*.py")
    if path.name != "__init__.py"
}


def imports_of(module):
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield from {
                node.module,
                *(f"{node.module}.{each.name}" for each in node.names),
            } & TREES.keys()
        elif isinstance(node, ast.Import):
            yield from {each.name for each in node.names} & TREES.keys()


def package_of(module):
    return module.split(".")[1]


@pytest.mark.parametrize("package", sorted(DEPTH))
def test_a_package_imports_only_from_the_layers_below(package):
    modules = [module for module in TREES if package_of(module) == package]
    used = {package_of(other) for module in modules for other in imports_of(module)} - {package}
    below = {other for other in DEPTH if DEPTH[other] > DEPTH[package]}
    assert modules and used <= FRONT_ENDS.get(package, below)


def test_every_module_is_in_a_layer_and_none_is_in_a_circle():
    assert set(map(package_of, TREES)) == DEPTH.keys()
    order = list(TopologicalSorter({m: set(imports_of(m)) for m in TREES}).static_order())
    assert order.index("cub.ops.door") < order.index("cub.cli.main")


def test_only_front_ends_print_or_ask():
    talk = {
        "print",
        "input",
        "click.echo",
        "click.confirm",
        "click.prompt",
        "sys.stdout",
        "sys.stderr",
    }
    talkers = {
        package_of(module)
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in talk
    }
    assert talkers == {"__main__", "cli", "hooks", "board"}  # the MCP SDK does its own writing


def test_the_name_of_a_type_means_one_thing():
    def types_in(tree):
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                yield node.name
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                yield node.targets[0].id

    names = Counter(
        n for t in TREES.values() for n in types_in(t) if n[0].isupper() and not n.isupper()
    )
    assert [name for name, uses in names.items() if uses > 1] == []
