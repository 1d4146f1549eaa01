"""Each task of a run, with its evidence."""

from cub.base.commands import command_line
from cub.base.git import try_git
from cub.store.project import Project
from cub.store.records import Fields
from cub.store.store import Store
from cub.work import account, journal, speech, watch
from cub.work.delivery import PLAIN_DIFF, Delivery


def review(delivery: Delivery, store: Store, only: list[str], with_diff: bool) -> Fields:
    project, events = delivery.project, delivery.events
    tasks = [
        _task(delivery, store, held, with_diff)
        for key, held in events.tasks.items()
        if held["outcome"] and (key in only or not only)
    ]
    seen = watch.report(project, events)
    return {
        **{key: seen[key] for key in ("run", "state", "branch", "cost_usd", "cost_incomplete")},
        "verify": events.run["options"]["verify"] or None,
        "decided": events.run.get("decided"),
        "awaits_decision": delivery.has_own_branch and seen["state"] not in watch.ALIVE,
        "cut_short": bool(events.run.get("rejecting")),
        "other_runs": waiting_runs(project, events.name),
        "tasks": tasks,
    }


def waiting_runs(project: Project, but: str) -> list[str]:
    """The runs whose branches have commits that this checkout lacks, the latest first."""
    listing = ("for-each-ref", "--format=%(refname)", "--no-merged=HEAD")
    refs = try_git(project.root, *listing, "refs/heads/cub/run-*", "refs/heads/cub-run-*") or ""
    ahead = {ref.partition("run-")[2] for ref in refs.split()} - {but}
    return [name for name in journal.names(project) if name in ahead]


def _task(delivery: Delivery, store: Store, held: Fields, with_diff: bool) -> Fields:
    """From the events, since an attempt that cost nothing has no ledger entry."""
    task, question = store.tasks.get(held["task"]), held["question"]
    row = {
        "id": held["task"],
        **account.row(delivery.events, held),
        **{key: held[key] for key in ("files", "checks", "proof", "tests_removed")},
        "criteria": task.fields["acceptance_criteria"] if task else [],
        "awaits_answer": bool(question and task and speech.awaits_answer(store, task)),
        "follow_ups": [_follow_up(store, each) for each in held["follow_ups"]],
    }
    if with_diff:
        shown = held["files"] and (held["commit"] or held["saved_ref"])
        shown = shown and delivery.checkout.commit_at(f"{shown}^{{commit}}")
        show = ("show", "--format=", *PLAIN_DIFF)
        row["diff"] = delivery.checkout.git(*show, shown, "--") if shown else ""
    return row


def _follow_up(store: Store, proposed: Fields) -> Fields:
    """A task with the same title is taken to be this one."""
    title, description = proposed["title"], proposed["description"]
    filed = next((key for key, each in store.tasks.column("title").items() if each == title), None)
    words = [f"--description={description}", "--", title] if description else ["--", title]
    command = None if filed else command_line("task create", *words)
    return proposed | {"command": command, "filed_as": filed}
