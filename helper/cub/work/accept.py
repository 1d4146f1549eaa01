"""Accepting a run. The merge is made and verified elsewhere, and the checkout only follows it."""

import shlex
from typing import TextIO

from cub.base.errors import CubError
from cub.base.git import git, try_git
from cub.base.process import uninterrupted
from cub.base.text import first_few
from cub.store.records import Fields
from cub.work.bench import bench_for
from cub.work.delivery import Delivery
from cub.work.worktree import Worktree


def home_branch(delivery: Delivery) -> str:
    """The user's branch: this one or, from the run's own, the one that it started from."""
    home: str = delivery.run["started_from"] if delivery.is_here else delivery.users_branch
    delivery.checkout.require_no_merge()
    if not delivery.checkout.tip_of(home):
        raise CubError("Switch to a branch of your own first.")
    if delivery.is_here:
        delivery.require_unused(home)
    return home


def move_checkout(checkout: Worktree, branch: str, commit: str, forward: bool = False) -> None:
    """Put the checkout on a branch at a commit, unless that touches anything uncommitted."""
    edited, moved = (
        set(checkout.listed("diff", "--name-only", "--no-renames", *pair, "--"))
        for pair in (["HEAD"], ["HEAD", commit])
    )
    if clash := sorted(edited & moved):  # git itself would bring back a file that was deleted
        raise CubError(
            f"That would overwrite your uncommitted changes to {first_few(clash, 10)}, so nothing "
            "was changed. Commit or stash them, and try again."
        )
    how = ("merge", "--ff-only") if forward else ("switch", "-C", branch)
    try:
        with uninterrupted():
            words = (*how, "--quiet", "--no-overwrite-ignore", commit)
            git(checkout.top, *words, timeout=None, config=["merge.autoStash=false"])
    except CubError as error:
        if (checkout.branch(), checkout.head()) != (branch, commit):  # or only a hook complained
            raise CubError(f"Nothing was changed, as {error}") from error


def accept(delivery: Delivery, home: str, stream: TextIO) -> Fields:
    checkout, tip = delivery.checkout, delivery.tip
    ours = checkout.tip_of(home)
    common = (try_git(checkout.top, "merge-base", ours, tip) or "").strip()
    result = {ours: tip, tip: ours}.get(common) or _merged(delivery, home, ours, stream)
    delivery.require_unmoved({home: ours})
    with uninterrupted():
        move_checkout(checkout, home, result, forward=not delivery.is_here)
        checkout.git("branch", "--quiet", "-D", delivery.branch)
        delivery.note("accepted", decided="accepted")
    return {"into": home, "commit": result, "tasks": list(delivery.done)}


def _merged(delivery: Delivery, home: str, ours: str, stream: TextIO) -> str:
    branch, tip = delivery.branch, delivery.tip
    by_hand = f"git merge {branch}"
    if delivery.is_here:
        by_hand = f"git switch {shlex.quote(home)} && {by_hand}"
    way_out = f"Merge by hand with `{by_hand}`; `cub run accept` then cleans up."
    with bench_for(delivery, stream) as bench:
        bench.move(ours)
        if files := bench.combine("merge", "--no-ff", "-m", f"Merge branch '{branch}'", tip):
            raise CubError(
                f"{branch} conflicts with {home} in {files}. Nothing was changed. "
                f"{way_out} Or `cub run reject` the task that changed them."
            )
        merged = bench.tree.head()
        if bench.tree.differ(tip, merged) and bench.tree.differ(ours, merged):
            try:
                bench.calibrate(tip, may_be_red=True)
            except CubError as error:
                raise CubError(f"{error}\n{way_out}") from error
            bench.move(merged)
            if fault := bench.fault("the merge"):
                raise CubError(f"Merged with {home}, {fault}\nNothing was changed. {way_out}")
    return merged
