"""What can be known before spending: the set-up, the verify command, the slot and git."""

import shlex
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cub.base.errors import CubError, notify, warn
from cub.base.folders import remove
from cub.base.progress import Progress
from cub.repo.commits import TRAILER, Style, likely_styles
from cub.repo.detect import detect_commands, fetches_when_tested, registry_questions
from cub.repo.project_commands import Ran
from cub.repo.slots import outside
from cub.repo.trees import OwnTree
from cub.run import history
from cub.run.checks import Checks, CommitRefusedError, flakiness
from cub.run.own_code import check_own_code
from cub.run.state import RunState
from cub.sandbox import hosts
from cub.store.edit import Edit
from cub.store.project import trust
from cub.store.store import load

UNTRACKED = ("ls-files", "--others", "--directory", "--no-empty-directory")
# Always the same name, or a hook that looks at names would refuse a trial only now and then.
TRIAL_FILE = "cub-trial-of-hooks.txt"
MAY_BE_THE_SANDBOX = (
    "It ran in cub's sandbox. If it needs a file, a variable or a server of yours, allow that "
    "under run.sandbox in .cub/settings.local.json, or pass --no-sandbox."
)


def check(checks: Checks, tip: str, progress: Progress) -> None:
    """Raise if the run would be in vain, and note in its state what was learnt."""
    if not checks.tree.sandbox:
        _check(checks, tip, progress)
        return
    is_fresh = learn_hosts(checks)
    own, own_commit = _own(checks)
    if tip == own_commit:
        checks = own
    elif not is_fresh:  # no other commit may bring the cache up to date
        own.tree.fill(own_commit)
        own.set_up(own.tree)
    try:
        try:
            _check(checks, tip, progress)
        except CubError:
            if is_fresh or not checks.tree.refused:
                raise
            learn_hosts(checks, anew=True)  # the project may have a new registry
            _check(checks, tip, progress)
    except CubError as error:
        why = hosts.refusal(checks.tree.refused) if checks.tree.refused else MAY_BE_THE_SANDBOX
        raise CubError(f"{error}\n{why}") from error


def _own(checks: Checks) -> tuple[Checks, str]:
    """Checks that write the lasting package cache, and the only commit that they may run."""
    remove(checks.tree.top.parent)  # with the build caches, which a worker's code may have written
    return replace(checks, kind=OwnTree, prepare=None), checks.run.own_commit or checks.run.base


def learn_hosts(checks: Checks, anew: bool = False) -> bool:
    """Find the project's registries, if its set-up command is new. Returns whether it looked.

    The yes to a command covers the hosts that it reaches at first, but none that a later commit
    adds, nor one that the user was asked about in vain.
    """
    sandbox, setup = checks.tree.sandbox, checks.run.options.setup
    if not sandbox or sandbox.settings["share_network"]:
        return False
    if sandbox.hosts.learnt.setup == setup and not anew:
        return False
    checks.tree.refused, declined = set(), sandbox.hosts.without_yes()
    remove(sandbox.cache)  # or the set-up would have no need of its hosts
    with sandbox.hosts.opened(setup):
        found = _registries(*_own(checks), sandbox.hosts)
    if found is not None:
        sandbox.hosts.remember(setup, found)
    for name in sorted(sandbox.hosts.without_yes() - declined):
        if anew:
            warn(f"the set-up now reaches {name}. It stays shut, and cub will ask next time.")
        else:
            notify(f"The set-up has reached {name}, so agents may too.")
            trust(checks.repo.project, hosts.widening(name))
    sandbox.hosts.settle()
    return True


def _registries(own: Checks, commit: str, opened: hosts.Hosts) -> set[str] | None:
    """What the set-up reaches, or None if it fails.

    What the hooks fetch is only cached, since that is often from a site where anybody can publish.
    """
    (tree := own.tree).fill(commit)
    if not own.set_up(tree).ran.passed:
        return None
    if not own.run.options.setup and fetches_when_tested(tree.root):
        own.test(tree)
    asked = registry_questions(tree.root, bool(opened.reached))
    found = hosts.named_in("\n".join(tree.run(each).output for each in asked)) | opened.reached
    if tree.has_hooks():
        refusal(own, commit, commit, _trial_message(Style("", True)))
    return found


def _check(checks: Checks, tip: str, progress: Progress) -> None:
    run = checks.run
    run.warnings, run.commits_records = [], history.are_tracked(checks.repo)
    baseline = _baseline(checks, tip)
    run.already_red = not baseline.passed
    if run.already_red:
        progress.say(
            f"The verify command is already red ({baseline.status}): it fails before any work. "
            "A task is done only when it passes."
        )
    run.style = _style_that_commits(checks, tip)
    for warning in run.warnings:
        progress.say(f"warning: {warning}")


def _style_that_commits(checks: Checks, tip: str) -> Style:
    run, first = checks.run, None
    # A hook that runs the tests is red for as long as they are.
    for flags in ([], ["--no-verify"]) if run.options.allow_red else ([],):
        for with_records in dict.fromkeys((run.commits_records, False)):
            files = _with_a_record(checks, tip) if with_records else tip
            for style in likely_styles(checks.repo, tip):
                if not (refused := refusal(checks, tip, files, _trial_message(style), *flags)):
                    if run.commits_records and not with_records:
                        _do_without_records(run, "A git hook")
                    return style
                first = first or refused
    assert first
    way_out = "Mend that. For a hook, set run.commit_prefix, or pass --allow-red if the tasks will."
    raise _in_vain(f"git cannot make a commit here ({first.status})", first, way_out)


def _with_a_record(checks: Checks, tip: str) -> str:
    """Each task's commit will have a change file, whose long lines a linter may not like."""
    edit = Edit(load(checks.repo.project))
    edit.record(task="cub-trial", outcome="failed", summary="A trial of the checks. " * 50)
    return history.with_lines(checks.repo, tip, tip, "0000", edit.changes)


def _do_without_records(run: RunState, who: str) -> None:
    run.commits_records = False
    run.warnings.append(
        f"{who} refuses cub's records, so they go to your checkout and no other clone can review "
        "this run. Have it leave out .cub/."
    )


def _trial_message(style: Style) -> str:
    return f"{style.subject('Try whether git commits')}\n\n{TRAILER}cub-trial"


def refusal(checks: Checks, base: str, files: str, message: str, *flags: str) -> Ran | None:
    """What stops a harmless commit with this message: a hook, a key or the identity."""
    repo = checks.repo
    # Many a hook fails when nothing is staged, which its author never sees.
    blob = repo.git("hash-object", "-w", "--stdin", stdin=b"A trial of the hooks.\n").strip()
    files = repo.with_entries(files, {TRIAL_FILE: f"100644 {blob}"}, base)
    try:
        checks.git(files, base, "commit", "-q", *flags, "-m", message)
    except CommitRefusedError as error:
        return error.ran
    return None


def _in_vain(what: str, outcome: Ran, way_out: str) -> CubError:
    said = "\n".join(outcome.output.splitlines()[-5:])
    return CubError(f"{what}, so nothing was spent{': ' if said else '.'}{said}\n{way_out}")


def _baseline(checks: Checks, tip: str) -> Ran:
    tree, run = checks.tree, checks.run
    tree.fill(sample := _with_a_record(checks, tip) if run.commits_records else tip)
    if not (ran := checks.set_up(tree).ran).passed:
        raise _in_vain(f"The set-up failed ({ran.status})", ran, "Mend run.setup.")
    if not run.options.verify:
        return ran
    before = tree.listed(*UNTRACKED)
    with tempfile.TemporaryDirectory(dir=tree.top / ".git") as cache:
        # Python then mirrors there the path of every file that it loads.
        began = time.monotonic()
        first = checks.test(tree, {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""})
        run.verify_seconds = time.monotonic() - began
        loaded = {
            Path("/", pyc.parent.relative_to(cache), f"{pyc.name.partition('.')[0]}.py").resolve()
            for pyc in Path(cache).rglob("*.pyc")
        }
    run.by_products, ran = outside(tree.listed(*UNTRACKED), before), first.ran
    usual = detect_commands(checks.repo.project.root).setup or "CMD"
    hint = f" A slot has only what is committed: it may need --setup {shlex.quote(usual)}."
    hint = "" if run.options.setup else hint
    if not ran.started:
        way_out = f"Mend run.verify in .cub/settings.json, or pass --verify.{hint}"
        raise _in_vain("The verify command cannot start", ran, way_out)
    if not ran.passed and (ran := checks.once(tip).ran).passed:
        if sample != tip and checks.once(sample).fault:
            _do_without_records(run, "The verify command")
        else:
            run.warnings.append(f"Before any work. {flakiness(first)}")
    check_own_code(checks, tip, loaded, ran.passed)
    if not (ran.passed or run.options.allow_red):
        way_out = f"Pass --allow-red if the tasks will mend it.{hint}"
        raise _in_vain(f"The verify command is already red ({ran.status})", ran, way_out)
    return ran
