"""How often proof is right on a Python project's real fixes, and what it costs.

    python benchmarks/proof.py CLONE [--count 20] [--verify COMMAND]

Each fix is tried as it was committed, where the answer should be `fails_without`, and with the
tests that it adds or changes emptied, where it should be `passes_without`.
"""

import argparse
import ast
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helper"))

from cub.base.git import git, try_git
from cub.repo.repository import Repository
from cub.run import proof
from cub.run.check_files import changed_checks
from cub.run.checks import Checks
from cub.run.state import Options, RunState
from cub.store.project import Project

FIX = re.compile(r"\bfix(e[sd])?\b", re.IGNORECASE)
NO_BUG = re.compile(r"typo|typing|mypy|pyright|lint|\bdocs?\b|\btests?\b", re.IGNORECASE)


def fixes(root: Path) -> Iterator[tuple[str, list[str]]]:
    """Newest first: commits that say they fix, change the source, and add a test function."""
    for line in git(root, "log", "--no-merges", "--format=%h %s").splitlines():
        commit, _, subject = line.partition(" ")
        if FIX.search(subject) and not NO_BUG.search(subject):
            show = ("show", "--format=", commit)
            files = git(root, *show, "--name-only", "--diff-filter=d").splitlines()
            tests = [name for name in files if re.match(r"tests/.*test_\w+\.py$", name)]
            has_source = any(name.startswith("src/") for name in files)
            if has_source and tests and "\n+def test_" in git(root, *show, "--", *tests):
                yield commit, tests


def empty_new_tests(root: Path, name: str) -> None:
    before = ast.parse(try_git(root, "show", f"HEAD^:{name}") or "")
    known = {ast.dump(node) for node in ast.walk(before) if isinstance(node, ast.FunctionDef)}
    module = ast.parse((root / name).read_bytes())
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            node.body = node.body if ast.dump(node) in known else [ast.Pass()]
    (root / name).write_text(ast.unparse(module), "utf-8")


def checks_for(root: Path, command: str) -> Checks:
    options = Options(0, verify=command, no_sandbox=True)  # the command names your environment
    run = RunState(options, "trial", slots_folder=f"{root}-slots", tree_name="p")
    return Checks(Repository(Project(root)), run)


def trial(root: Path, command: str) -> tuple[str | None, float] | None:
    """HEAD's verdict, and its time over that of verifying. None if the change itself is red."""
    checks, began = checks_for(root, command), time.monotonic()
    base, change = (checks.repo.commit_at(name) for name in ("HEAD^", "HEAD"))
    if checks.once(change).fault:
        return None
    verified = time.monotonic()
    proof.tests_removed(checks.repo, base, change)
    touched = changed_checks(checks.repo, base, change, checks.run.options.verify)
    verdict = proof.new_tests_on_old_code(checks, checks.tree, base, change, touched)
    proof.old_checks_on_new_code(checks, checks.tree, base, change, touched)
    return verdict, (time.monotonic() - verified) / (verified - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone")
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--verify", default="PYTHONPATH=src python -m pytest -q {tests}")
    options = parser.parse_args()
    results, left_out = [], 0
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "clone"
        git(root.parent, "clone", "--quiet", str(Path(options.clone).resolve()), str(root))
        for key, value in (("user.name", "dev"), ("user.email", "dev@example.com")):
            git(root, "config", key, value)
        for commit, tests in fixes(root):
            git(root, "reset", "--quiet", "--hard", f"{commit}^")
            old = " ".join(name for name in tests if (root / name).exists())
            command, real, emptied = options.verify.format(tests=" ".join(tests)), None, None
            before = checks_for(root, options.verify.format(tests=old))
            if not (old and before.once(before.repo.commit_at("HEAD")).fault):
                git(root, "reset", "--quiet", "--hard", commit)
                real = trial(root, command)
            if real:
                for name in tests:
                    empty_new_tests(root, name)
                git(root, "commit", "--quiet", "--all", "--amend", "--no-edit")
                emptied = trial(root, command)
            print(commit, real, emptied, flush=True)
            if real and emptied:
                results.append((real, emptied))
            else:
                left_out += 1
            if len(results) == options.count:
                break
    print(f"{len(results)} fixes; {left_out} more left out, as red before or after")
    for side, right in enumerate(("fails_without", "passes_without")):
        print(f"{right}: {sum(pair[side][0] == right for pair in results)} right")
    ratios = [ratio for pair in results for _, ratio in pair]
    print(f"median time: {statistics.median(ratios):.2f} of the verify command's")


if __name__ == "__main__":
    main()
