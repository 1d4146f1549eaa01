"""Publishing a run. What has been pushed is only ever added to."""

from typing import NamedTuple, TextIO
from urllib.parse import quote

from cub.base import redact
from cub.base.errors import CubError
from cub.base.text import first_few, one_line
from cub.pulls import parts, text
from cub.pulls.github import GitHub
from cub.repo import private_text
from cub.repo.commits import CLOSING, tasks_named
from cub.repo.repository import Repository
from cub.review import show
from cub.review.accept import move_branch, require_wanted
from cub.review.copies import caught_up
from cub.review.finished_run import FinishedRun
from cub.review.rebuild import MisfitError, checks_for, replay, require_green
from cub.run import history
from cub.run.checks import Checks
from cub.run.journal import Journal
from cub.sharing.origin import Origin
from cub.store.records import Fields
from cub.store.store import load


class Offer(NamedTuple):
    """One branch of the remote, and its pull request."""

    branch: str
    commits: list[str]  # of the run's branch
    pull: Fields | None


class Publication:
    def __init__(self, run: FinishedRun, origin: Origin, each: bool = False) -> None:
        """This fetches, and changes nothing else."""
        self.run, self.origin, self.repo, self.hub = run, origin, run.repo, GitHub.of(origin)
        bases = (run.run.started_from, origin.default)
        self.base = next((b for b in bases if b in origin.tips and b != run.branch), "")
        if not self.base:
            raise CubError(f"{origin.name} has no branch to merge into. Push your main one first.")
        self.is_split = bool(parts.published(run, origin))
        if each and not self.is_split and self._is_published_whole():
            raise CubError(
                f"{run.branch} is published whole, and --each would leave that pull request "
                f"behind. Publish without it, or first delete the branch from {origin.name}."
            )
        self.is_split |= each
        self.left_out: list[Fields] = []  # answers to reviewers that do not fit
        origin.fetch([self.base, run.branch, *parts.published(run, origin)])
        self.run = run.anew()  # with the fetched copy
        self.offers = self._offers()
        redact.know(private_text.values_passed_in(self.repo, run.own_commit))

    def _is_published_whole(self) -> bool:
        """A branch that machines share is on the remote from its first task on."""
        if self.run.branch not in self.origin.tips:
            return False
        return bool(self.hub.pull_of(self.run.branch)) if self.hub else not self.run.run.remote

    def _offers(self) -> list[Offer]:
        run, origin = self.run, self.origin
        pending = history.unmerged(self.repo, run.run.base, run.tip, origin.tips[self.base])
        if not pending:
            raise CubError(
                f"{origin.name}/{self.base} has all of {run.branch} already. After a `git pull`, "
                "its tasks are closed here too."
            )
        found = {run.branch: pending}
        found = parts.split(run, origin, self.base, pending) if self.is_split else found
        return [Offer(b, found[b], self.hub.pull_of(b) if self.hub else None) for b in found]

    def preview(self) -> Fields:
        run, tips, rows = self.run, self.origin.tips, []
        for offer in self.offers:
            there = [f"^{tips[b]}" for b in (self.base, offer.branch) if b in tips]
            new = self.repo.git("rev-list", "--reverse", run.tip, run.own_tip, *there, "--").split()
            new = self._lacking(offer) if self.is_split else new
            rows.append(
                {"branch": offer.branch, "url": offer.pull and offer.pull["html_url"]}
                | {"commits": [self._described(commit) for commit in new]}
            )
        return {"remote": self.origin.address, "base": self.base, "pull_requests": rows}

    def _described(self, commit: str) -> Fields:
        message = self.repo.git("log", "-1", "--format=%B", commit, "--")
        facts = {"commit": commit, "subject": one_line(message.partition("\n")[0])}
        closes = [issue for _, issue in CLOSING.findall(one_line(message))]
        return facts | {"is_the_runs": commit in self.run.commits, "closes": closes}

    def catch_up(self, stream: TextIO) -> None:
        if (run := caught_up(self.run, self.origin, stream)) is not self.run:
            self.run = run
            self.offers = self._offers()

    def move_to(self, tip: str) -> None:
        if tip != self.run.own_tip:
            move_branch(self.run, tip, "cub run publish")
            self.run = self.run.anew()
            self.origin.tips |= {self.run.branch: tip} if self.run.run.remote else {}
            self.offers = self._offers()

    def publish(self, stream: TextIO) -> Fields:
        self.catch_up(stream)
        require_wanted(self.run)
        review, opened, left = show.evidence(self.run, [], with_diff=False), [], []
        with checks_for(self.run, stream) as checks:
            for offer in self.offers:
                try:
                    tip = self._on_the_base(checks, offer) if self.is_split else self.run.tip
                except MisfitError as error:
                    left.append({"tasks": self.tasks_of(offer), "reason": str(error)})
                else:
                    opened.append(self._open(offer, tip, review))
        names = {"run": self.run.name, "branch": self.run.branch, "base": self.base}
        return names | {"pull_requests": opened, "not_published": left}

    def tasks_of(self, offer: Offer) -> list[str]:
        return list(
            dict.fromkeys(k for c in offer.commits for k in tasks_named(self.run.commits[c]))
        )

    def _start_of(self, offer: Offer) -> str:
        return self.origin.tips.get(offer.branch) or self.origin.tips[self.base]

    def _lacking(self, offer: Offer) -> list[str]:
        lacking = history.unmerged(
            self.repo, self.run.run.base, self.run.tip, self._start_of(offer)
        )
        return [commit for commit in offer.commits if commit in lacking]

    def _on_the_base(self, checks: Checks, offer: Offer) -> str:
        tip = self._start_of(offer)
        for commit in self._lacking(offer):
            if (tip := replay(checks, commit, tip)) == commit and not self.run.journal:
                require_green(checks, tip)  # another machine's word for it is not enough
        return tip

    def _open(self, offer: Offer, tip: str, review: Fields) -> Fields:
        held, site, hub, pull = self.tasks_of(offer), self.origin.site, self.hub, offer.pull
        has_notes = any(not tasks_named(self.run.commits[commit]) for commit in offer.commits)
        rows = [
            row
            for row in review["tasks"]
            if row["id"] in held or (row["outcome"] != "done" and has_notes)
        ]
        said = text.describe(self.run, review, rows, site)
        first = None if offer.branch in self.origin.tips else said  # people edit it afterwards
        options = _for_gitlab(self.base, first) if site and "gitlab" in site.host else []
        link = self.origin.push(tip, offer.branch, options)
        if hub and not pull:
            pull = hub.open_pull(offer.branch, self.base, *said)
        elif hub and pull and (said := said.over(pull)) != (pull["title"], pull["body"]):
            pull = hub.write("PATCH", f"pulls/{pull['number']}", **said._asdict())
        compare = site and f"{site.url}/compare/{quote(self.base)}...{quote(offer.branch)}"
        facts = {"url": pull["html_url"] if pull else link or compare, "is_new": not offer.pull}
        facts |= {"number": pull and pull["number"], "branch": offer.branch, "commit": tip}
        return facts | {"tasks": held, **said._asdict()}


def _for_gitlab(base: str, said: text.PullText | None) -> list[str]:
    """An option holds no line break, and GitLab reads `\\n` as one."""
    options = ["create", f"target={base}"]
    if said:
        body = said.body.replace("\\n", "\\\u200bn").replace("\n", "\\n")
        options += [f"title={said.title}", f"description={body}"]
    return [f"merge_request.{option}" for option in options]


def failure_of(published: Fields) -> CubError | None:
    faults = [
        f"{row['task']}: {row['reason']} It is kept under {row['saved_ref']}."
        for row in published.get("left_out", ())
    ]
    if left := [key for part in published.get("not_published", ()) for key in part["tasks"]]:
        faults.append(f"Not everything was published: {first_few(left)}.")
    return CubError("\n".join(faults)) if faults else None


def foreseen(repo: Repository) -> str:
    """Before a run spends anything: that it can publish, and words for what it will push."""
    origin = Origin(repo)
    if hub := GitHub.of(origin):
        hub.get("pulls?per_page=1")
    origin.fetch([repo.branch(), origin.default])
    own = int(repo.git("rev-list", "--count", "HEAD", "--not", f"--remotes={origin.name}"))
    also = f", with {own} unpushed commit{'s' * (own > 1)} of yours" if own else ""
    return f"push the result to {origin.address}{also}"


def after(repo: Repository, events: Journal) -> Publication:
    """For a run that has just ended."""
    name = events.run.known_as or events.name
    run = FinishedRun(repo, load(repo.project), name, events.run.options.no_sandbox)
    return Publication(run, Origin(repo))
