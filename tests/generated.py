"""Generated backlogs: any shape, loops and missing ids included."""

import json

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from cub.store.records import STATUSES

seeded = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

HOSTILE = [
    "|",
    "\\",
    "\n",
    "\r",
    "# ",
    "\n## Analysis\n",
    "\x1b[31m",
    "`",
    "</x>",
    "\u2028",
    "{{ 1 }}",
]
texts = st.lists(st.sampled_from([*HOSTILE, "word " * 40]) | st.text(max_size=8), max_size=6).map(
    "".join
)
titles = texts.map(lambda text: f"{text} t".strip())


@st.composite
def backlogs(draw, most=12, text=st.just("t"), prefixes=st.just("t-")):  # noqa: B008
    prefix = draw(prefixes)
    ids = [f"{prefix}{number}" for number in range(draw(st.integers(0, most)))]
    links = st.lists(st.sampled_from([*ids, "missing"]), max_size=2, unique=True)
    return [
        {
            "id": task_id,
            "title": draw(text),
            "description": draw(text),
            "assignee": draw(st.none() | text),
            "labels": draw(st.lists(text, max_size=2)),
            "status": draw(st.sampled_from(["open"] * 5 + list(STATUSES))),
            "priority": draw(st.integers(0, 4)),
            "type": draw(st.sampled_from(["task", "task", "bug", "epic", "gate"])),
            "mark": draw(st.sampled_from([None] * 8 + ["pinned", "ephemeral"])),
            "parents": draw(st.just([]) | links),
            "depends_on": draw(st.just([]) | links),
            "cub_export": 1,
        }
        for task_id in ids
    ]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
