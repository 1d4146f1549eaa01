"""Answering reviewers. The branch records what has been worked on, and GitHub what has a reply."""

import re
from dataclasses import asdict, replace
from typing import NamedTuple, TextIO

from cub.base.errors import CubError, warn
from cub.pulls import text
from cub.pulls.feedback import MARK, Feedback, Point
from cub.pulls.publishing import Publication
from cub.review.finished_run import FinishedRun
from cub.review.rebuild import MisfitError, checks_for, replay
from cub.run import history, journal, revision
from cub.run.journal import Journal
from cub.run.state import Options, RunState
from cub.store.changes import Change
from cub.store.records import Fields

MAX_REPLY = 3000
_REPLIES = re.compile(r"(?m)^[ \t>*`-]*REPLY (\d+)[*`]*:\**")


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
    run, feedback = publication.run, dict[str, list[Fields]]()
    for point in (point for point in points if point.key not in run.answers):
        feedback.setdefault(point.task, []).append(point._asdict())
    state = RunState(options, base=run.tip, started_from=run.home, revises=run.name)
    state.feedback, state.own_commit = feedback, run.own_commit
    return revision.begin(run.repo, state) if feedback else None


def _keys_in(lines: list[Change]) -> set[str]:
    return {k for line in lines for k in line.get("set", {}).get("extra", {}).get("answers", ())}


def _take_answers(publication: Publication, stream: TextIO) -> None:
    """From this clone's revisions to the run's branch, which may have moved meanwhile."""
    publication.catch_up(stream)
    repo, name = publication.repo, publication.run.name
    for events in journal.newest_first(repo.project):
        if events.run.revises == name and (tip := repo.tip_of(events.run.branch)):
            repo.keep(f"refs/cub/revised/{events.name}", tip)
            publication.move_to(_joined(publication.run, events.run.base, tip, stream))
            if not (events.run.stopped and events.tasks):  # or else it can be resumed
                repo.ask("branch", "-D", events.run.branch)


def _joined(run: FinishedRun, base: str, answers: str, stream: TextIO) -> str:
    tip, theirs = run.tip, _keys_in(run.lines)
    with checks_for(run, stream) as checks:
        for commit in history.unmerged(run.repo, base, answers, run.tip):
            try:
                if theirs & _keys_in(history.lines_added(run.repo, f"{commit}^", commit)):
                    raise MisfitError("another clone has answered the same.")
                tip = replay(checks, commit, tip)
            except MisfitError as error:
                warn(f"the answer {commit[:7]} is left out, as {error}")
    return tip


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
        reply = _reply_to(point, entry["extra"])
        assert publication.hub
        publication.hub.write("POST", point.reply_to, body=_body(point, commit, reply))
        replies.append({"task": point.task, "about": point.about, "commit": commit, "reply": reply})
    return published | {"replies": replies}


def _body(point: Point, commit: str | None, reply: str) -> str:
    about = "" if point.reply_to.endswith("/replies") else f"On {text.plain(point.about)}: "
    what = f"cub's worker answered in {commit}." if commit else "cub's worker changed nothing."
    return f"{MARK.format(point.key)}\n{about}{what} {text.plain(reply, MAX_REPLY)}"


def _reply_to(point: Point, extra: Fields) -> str:
    """The worker's line for this point, or else all that it said."""
    whole, *parts = _REPLIES.split(extra.get("reply", ""))
    lines = dict(zip(parts[::2], parts[1::2], strict=True))
    own: str = lines.get(str(extra["answers"].index(point.key) + 1), "").partition("\n\n")[0]
    return own.strip() or " ".join([whole, *lines.values()]).strip()
