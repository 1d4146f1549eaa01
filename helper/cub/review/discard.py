"""Giving up a whole run. Its work stays under a ref, and its cost and notes in the checkout."""

from cub.base.process import uninterrupted
from cub.review.accept import move_checkout
from cub.review.finished_run import FinishedRun
from cub.review.reject import taking_back, update_journal
from cub.sharing.origin import Origin
from cub.store.edit import editing
from cub.store.records import TASK, Fields


def discard(run: FinishedRun) -> Fields:
    """After a kill, doing it again finishes it."""
    ref = f"refs/cub/discarded/{run.name}"
    reasons = {key: "Discarded with its run." for key in run.done if key not in run.merged}
    # The close of a task that is merged elsewhere must come with its code.
    theirs = {*run.merged, *(key for key, e in run.entries.items() if e["task"] in run.merged)}
    if run.run.remote:  # or the next machine would build on it
        run.repo.keep(ref, run.tip)
        Origin(run.repo).delete(run.branch, run.tip)
    with uninterrupted():
        if run.is_here:
            move_checkout(run.repo, run.home, run.repo.tip_of(run.home))
        lines = taking_back(run, "discarded", reasons, dict.fromkeys(reasons, ref), [])
        with editing(run.project) as edit:
            edit.adopt([*(line for line in run.lines if line["id"] not in theirs), *lines])
        if run.journal:
            update_journal(run.anew())
        run.decide("discarded")
    freed = [c["id"] for c in lines if c["kind"] == TASK and "status" in c["set"]]
    return {"freed": freed, "saved_ref": ref, "other_commits": run.other_commits}
