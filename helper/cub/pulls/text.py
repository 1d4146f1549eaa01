"""What cub writes on a forge. Nobody's words in it can mention, close or format anything."""

import re
from typing import NamedTuple
from zlib import crc32

from cub.base.redact import redact
from cub.base.render import render_text
from cub.base.text import one_line
from cub.repo.commits import likely_styles
from cub.review.finished_run import FinishedRun
from cub.sharing.origin import Site
from cub.store.records import Fields

MAX_BYTES = 60_000  # GitHub takes 65,536 characters, and a push option 65,516 bytes
MAX_LINE = 600
# An invisible space goes here. Escaping would not do, as a squash makes the text a commit message.
_ACTIVE = re.compile(r"(?i)(@(?=\w)|(?:#|\bGH-|/(?:issues|pull|work_items)/)(?=\d))")
_MARKUP = re.compile(r"((?<!\S)`[^`|]+`(?!`))|[\\`*_\[\]<>|~&$]")  # simple code is text already
_OURS = re.compile(r"<!-- cub (\w+) -->.*<!-- /cub -->", re.DOTALL)


class PullText(NamedTuple):
    title: str
    body: str

    def over(self, pull: Fields) -> "PullText":
        """A person's own title stays, and so does what they wrote around cub's text."""
        old = pull["body"] or ""
        if not (ours := _OURS.search(old)):
            return PullText(pull["title"], f"{old}\n\n{self.body}".strip())
        title = self.title if ours[1] == _mark_of(pull["title"]) else pull["title"]
        return PullText(title, old[: ours.start()] + self.body + old[ours.end() :])


def _mark_of(title: str) -> str:
    return f"{crc32(title.encode()):08x}"


def inert(text: str, width: int = MAX_LINE) -> str:
    return _ACTIVE.sub("\\1\u200b", one_line(redact(text, "code"), width))


def plain(text: str, width: int = MAX_LINE) -> str:
    """For Markdown, anywhere but at the start of a line."""
    return _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", inert(text, width))


def describe(run: FinishedRun, review: Fields, rows: list[Fields], site: Site | None) -> PullText:
    """`rows` are those tasks of the review that the pull request holds."""
    done = [row for row in rows if row["outcome"] == "done"]
    store, more = run.store_if_merged(), f", and {len(done) - 1} more" * (len(done) > 1)
    name = done[0]["title"] if done else f"Record run {run.name}"
    title = inert(likely_styles(run.repo, run.tip)[0].subject(redact(name, "code"))) + more
    urls = (store.tasks[r["id"]].fields["extra"].get("url") for r in done if r["id"] in store.tasks)
    issue = site and rf"(?i)https?://{re.escape(site.host)}(?::\d+)?/{re.escape(site.path)}/issues/"
    closes = [m[1] for url in urls if issue and (m := re.fullmatch(rf"{issue}(\d+)", str(url)))]
    values: Fields = {"review": review, "rows": rows, "closes": closes, "plain": plain}
    # The review has the command that this clone would use, and not the one that was used.
    ran = (e["extra"].get("manifest") for e in run.entries.values() if e["outcome"] == "done")
    values["commands"] = sorted({manifest["verify"] for manifest in ran if manifest})
    room = 2 * len(rows)  # first the tasks' details give way, and then their rows
    while True:
        shown = {"listed": min(room, len(rows)), "detailed": max(0, room - len(rows))}
        text = render_text("pull_request.md", **values, **shown)
        if len(text.encode()) + text.count("\n") < MAX_BYTES or not room:
            return PullText(title, f"<!-- cub {_mark_of(title)} -->\n{text}<!-- /cub -->")
        room -= 1 + room // 20
