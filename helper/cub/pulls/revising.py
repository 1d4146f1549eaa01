"""Answering reviewers. The branch records what has been worked on, and GitHub what has a reply."""

from dataclasses import asdict, replace
from typing import NamedTuple, TextIO

from cub.base.errors import CubError
from cub.pulls import text
from cub.pulls.feedback import MARK, Feedback, Point, reply_in
from cub.pulls.publishing import Publication
from cub.repo.commits import Style, tasks_named
from cub.repo.repository import task_ref
from cub.review.finished_run import FinishedRun
from cub.review.rebuild import MisfitError, checks_for, replay
from cub.run import history, journal, records, revision
from cub.run.checks import Checks
from cub.run.journal import Journal
from cub.run.state import Options, RunState
from cub.store.changes import Change
from cub.store.edit import Edit
from cub.store.records import ENTRY, Fields

MAX_REPLY = 3000


class Asked(NamedTuple):
    points: list[Point]
    strangers: list[str]


def asked_of(publication: Publication) -> Asked:
    run, hub, points, strangers = publication.run, publication.hub, [], set()
    if not hub:
        raise CubError(
            f"Comments are read with `gh`, from GitHub. Install it and log in, if "
            f"{publication.origin.address} is there. Otherwise `cub run reject` sends a task back."
        )
    if not any(offer.pull for offer in publication.offers):
        raise CubError(f"{run.branch} has no open pull request. `cub run publish` opens one.")
    for offer in publication.offers:
        if offer.pull:
            feedback = Feedback(hub, run, offer.pull, publication.tasks_of(offer))
            points += feedback.points(publication.origin.tips[offer.branch])
            strangers |= feedback.strangers
    return Asked(points, sorted(strangers))


def options_for(run: FinishedRun, given: Options) -> Options:
    """The checks and the agents of the run, within the limits that were given now."""
    old, settings = run.options_here(), run.project.settings["run"]
    hosts = asdict(old) if run.journal else settings
    return replace(
        given,
        budget=given.budget or settings["budget_usd"],
        worker=given.worker or hosts["worker"],
        reviewer=given.reviewer or hosts["reviewer"],
        verify=old.verify,
        setup=old.setup,
        no_research=old.no_research,
    )


def begin(
    publication: Publication, points: list[Point], options: Options, stream: TextIO
) -> Journal | None:
    """None, if all of them have answers that only wait to go out."""
    _take_answers(publication, stream)
    for events in _revisions_of(publication.run):  # a resume would pay for the same points again
        publication.repo.ask("branch", "-D", events.run.branch)
        if events.run.stopped:
            events.run.stopped, events.run.decided = None, "superseded"
            events.save(events.run, "superseded")
    run, feedback = publication.run, dict[str, list[Fields]]()
    for point in (point for point in points if point.key not in run.answers):
        feedback.setdefault(point.task, []).append(point._asdict())
    state = RunState(options, base=run.tip, started_from=run.home, revises=run.name)
    state.feedback, state.own_commit = feedback, run.own_commit
    return revision.begin(run.repo, state) if feedback else None


def _keys_in(lines: list[Change]) -> set[str]:
    return {k for line in lines for k in line.get("set", {}).get("extra", {}).get("answers", ())}


def _revisions_of(run: FinishedRun) -> list[Journal]:
    return [each for each in journal.newest_first(run.project) if each.run.revises == run.name]


def _untaken(run: FinishedRun, events: Journal) -> dict[str, list[Change]]:
    """The commits of a revision that the run's branch does not tell of, with their records."""
    known, repo = {line["id"] for line in run.lines if line["kind"] == ENTRY}, run.repo
    commits = history.unmerged(repo, events.run.base, events.run.ref, run.tip)
    told = {commit: history.lines_added(repo, f"{commit}^", commit) for commit in commits}
    return {c: lines for c, lines in told.items() if known.isdisjoint(x["id"] for x in lines)}


def has_unsent(publication: Publication) -> bool:
    """Answers that are paid for. Their points may be gone, as a check's is after any push."""
    run, pulls = publication.run, publication.preview()["pull_requests"]
    unpushed = (row["commit"] for pull in pulls for row in pull["commits"] if row["is_the_runs"])
    return any(_keys_in(history.lines_added(run.repo, f"{c}^", c)) for c in unpushed) or any(
        _untaken(run, events) for events in _revisions_of(run)
    )


def _take_answers(publication: Publication, stream: TextIO) -> None:
    """From this clone's revisions to the run's branch, which may have moved meanwhile."""
    publication.catch_up(stream)
    repo = publication.repo
    for events in _revisions_of(publication.run):
        if tip := repo.tip_of(events.run.branch):
            repo.keep(f"refs/cub/revised/{events.name}", tip)
            publication.move_to(_joined(publication, events, stream))
            if not (events.run.stopped and events.tasks):  # or else it can be resumed
                repo.ask("branch", "-D", events.run.branch)


def _joined(publication: Publication, events: Journal, stream: TextIO) -> str:
    run = publication.run
    tip, theirs = run.tip, _keys_in(run.lines)
    with checks_for(run, stream) as checks:
        for commit, lines in _untaken(run, events).items():
            tasks = tasks_named(run.repo.git("log", "-1", "--format=%B", commit, "--"))
            try:
                if tasks and theirs & _keys_in(lines):
                    raise MisfitError("another clone has answered the same.")
                if not run.done.keys() >= set(tasks):
                    raise MisfitError("its task has been rejected.")
                tip = replay(checks, commit, tip)
            except MisfitError as error:
                if not tasks:  # records alone
                    raise
                why = records.gist(f"The answer is left out, as on the newer branch {error}")
                run.repo.keep(ref := task_ref("failed", tasks[0]), commit)
                publication.left_out.append({"task": tasks[0], "reason": why, "saved_ref": ref})
                task = events.tasks[tasks[0]]
                task.stage, task.summary, task.saved_ref, task.commit = "failed", why, ref, None
                events.save(task, "failed")
                tip = _with_failure(run, checks, events, tip, _as_failed(run, lines, why, ref))
    return tip


def _as_failed(run: FinishedRun, lines: list[Change], why: str, ref: str) -> list[Change]:
    """An answer's records, so that its cost stays and its points get a reply."""
    (store := run.store_if_merged()).include(lines)
    edit = Edit(store)
    for line in (line for line in lines if line["kind"] == ENTRY and _keys_in([line])):
        extra = line["set"]["extra"] | {"outcome": "failed", "reply": why, "saved_ref": ref}
        fields = {"outcome": "failed", "verified": None, "summary": why, "extra": extra}
        edit.stage(ENTRY, line["id"], "update", set=fields)
    return lines + edit.changes


def _with_failure(
    run: FinishedRun, checks: Checks, events: Journal, tip: str, lines: list[Change]
) -> str:
    if not lines:  # git ignores the records here
        return tip
    subject = Style(*events.run.style).subject("Record an answer that was left out")
    files = history.with_lines(run.repo, tip, tip, events.name, lines)
    return checks.commit_records(files, tip, subject)


def finish(publication: Publication, stream: TextIO) -> Fields:
    """Push the answers, and then reply. After a kill or a refusal, it can be done again."""
    points = asked_of(publication).points  # before the push, after which no check has failed yet
    _take_answers(publication, stream)
    published, run, replies = publication.publish(stream), publication.run, []
    heads = {key: pull["commit"] for pull in published["pull_requests"] for key in pull["tasks"]}
    for point in (point for point in points if point.key in run.answers and point.task in heads):
        entry, commit = run.answers[point.key], None
        if entry["outcome"] == "done":  # in a part, it is not the commit that the run's branch has
            search = (f'-S"{point.key}"', head := heads[point.task], f"^{run.run.base}", "--")
            commit = run.repo.git("log", "-1", "--format=%H", *search).strip() or head
        reply = reply_in(entry, point.key)
        assert publication.hub
        publication.hub.write("POST", point.reply_to, body=_body(point, commit, reply))
        replies.append({"task": point.task, "about": point.about, "commit": commit, "reply": reply})
    return published | {"replies": replies, "left_out": publication.left_out}


def _body(point: Point, commit: str | None, reply: str) -> str:
    about = "" if point.reply_to.endswith("/replies") else f"On {text.plain(point.about)}: "
    what = f"cub's worker answered in {commit}." if commit else "cub's worker changed nothing."
    return f"{MARK.format(point.key)}\n{about}{what} {text.plain(reply, MAX_REPLY)}"
