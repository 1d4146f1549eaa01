"""`cub report`: Markdown for people who have no cub."""

import re
from datetime import datetime, timezone

import click

from cub.base import times
from cub.base.errors import MisuseError
from cub.base.git import try_git, user_name
from cub.base.periods import try_time
from cub.base.result import Result
from cub.base.text import one_line
from cub.ops.context import Context
from cub.store.store import Store
from cub.tasks import diagram
from cub.tasks.graph import Graph
from cub.tasks.recap import Baseline, lines_in, recap
from cub.tasks.report import Reports

MAX_DRAWN = 30  # a larger graph explains nothing
# What Markdown acts on anywhere, at the edge of a word, and at the start of a list item.
_MARKUP = r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= |$)"
# A forge notifies whoever is named so, even after a backslash, but not from inside code.
_MENTION = r"(?<![^\W_])@[\w/@-]*\w"


@click.option("--since", metavar="REF", help="A branch, tag or commit, or a time such as monday.")
def report(cx: Context, since: str | None) -> Result:
    """Write Markdown for a pull request: what was closed, opened and changed, and the cost.

    Example: cub report --since main
    """
    baseline = Baseline() if since is None else _baseline(cx.store, since)
    data = {"since": since, **recap(cx.store, baseline)}
    graph = Graph(cx.store.tasks)
    edges = diagram.edges(graph, [task["id"] for task in data["closed"] + data["opened"]])
    linked = dict.fromkeys(edge[end] for edge in edges for end in ("from", "to"))
    helps = len(linked) <= MAX_DRAWN and any(edge["kind"] == "blocks" for edge in edges)
    drawing = helps and {"nodes": Reports(graph, linked), "edges": edges}
    values = {"drawing": drawing, "label": diagram.mermaid_label, "text": _as_text}
    return Result("report", data, values, whole=cx.user.view == "people")


def _as_text(value: object) -> str:
    def escaped(found: re.Match[str]) -> str:
        return f"`{found[0]}`" if found["mention"] else f"\\{found[0]}"

    return re.sub(f"(?P<mention>{_MENTION})|{_MARKUP}", escaped, one_line(str(value)))


def _baseline(store: Store, since: str) -> Baseline:
    root = store.project.root
    one = ("-1", "--format=%H %ct", "--end-of-options", f"{since}^{{commit}}", "--")
    if ".." not in since and (found := try_git(root, "log", *one)):
        commit, seconds = found.split()
        at = times.stamp(datetime.fromtimestamp(int(seconds), timezone.utc))
        return Baseline(at, lines_in(root, commit), user_name(root) if store.shared.is_on else "")
    if period := try_time(since):
        return Baseline(period.start)
    raise MisuseError(
        f"{one_line(since, 60)!r} is neither one commit here nor a time. "
        "Give a branch, a tag, a date, or words such as 'last week'."
    )
