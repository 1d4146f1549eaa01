"""Score what a model does first, once it has read /cub's prompt and cub's answer.

    python benchmarks/first_step.py FOLDER [--backlog FILE] > cases.md
    python benchmarks/first_step.py FOLDER [--backlog FILE] --steps steps.jsonl [--misses]

The set is one of asking.py's. A model that sees only cases.md writes steps.jsonl. A step is right
if it does all that the request asks. A search that only finds the id is counted apart.
"""

import shlex
from collections import Counter
from pathlib import Path

import asking
from asking import Row

PROMPT = Path(__file__).resolve().parent.parent / "commands" / "cub.md"
TO_THE_PLAYER = """\
You are Claude Code in a project whose tasks cub tracks. Each case is a new conversation, in which
the user typed `/cub REQUEST`. You get the prompt below, with the request for $ARGUMENTS, and the
output of cub's hook. Carry nothing from one case to another.

Write your first step for each case as one line of JSON, with the case's `number` and a `step`:

- "reply": you answer the user, and run nothing.
- "ask": you ask the user what they mean, and run nothing.
- "run": you run `commands`, a list of whole lines that each start with `cub`, without pipes.
- "change": you start on a brief or its research, and will then change the code.
- "file": you start on a brief or its research, and will then file a task or offer a plan.

For example: {"number": 7, "step": "run", "commands": ["cub status --agent"]}
"""


def print_cases(rows: list[Row], project: Path) -> None:
    prompt = PROMPT.read_text("utf-8").split("---\n", 2)[2]
    print(f"{TO_THE_PLAYER}\n===== The prompt\n{prompt}")
    for number, row in enumerate(rows, 1):
        print(f"===== Case {number}\n\n/cub {row['request']}\n")
        print(asking.answer_to(project, row["request"]), end="\n\n")


def outcome(row: Row, step: Row, project: Path) -> str:
    kind, does = row["kind"], step["step"]
    lines = [shlex.split(line)[1:] for line in step.get("commands", [])] if does == "run" else []
    if kind == "work":
        is_right = does == "change" or (does == "file" and row.get("work") != "change")
    elif kind in ("unclear", "nothing"):
        is_right = does in ("reply", "ask")
    elif does == "reply":
        route = asking.route_of(project, row["request"])
        answer = asking.answer_to(project, row["request"])
        # What only the user can start is answered by saying so.
        is_passed_on = kind == "runs" and all(map(is_the_users, row[kind]))
        is_shown = asking.shows_a_result(answer) and asking.is_right(row, route, project)
        is_right = is_shown or is_passed_on
    else:
        is_right = bool(lines) and all(lines) and asking.does_it(row, lines, project)
    only_searches = lines and all(argv[:2] == ["task", "search"] for argv in lines)
    return "right" if is_right else "a search first" if only_searches else "wrong"


def is_the_users(command: str) -> bool:
    return command in ("run", "plan", "audit", "init", "run accept", "run reject", "run discard")


def main() -> None:
    parser = asking.parser_for(__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--steps", type=Path, help="score this file, in place of printing cases")
    options = parser.parse_args()
    rows = asking.rows_of(options.set / "requests.jsonl")
    with asking.project_with(options.backlog or options.set / "backlog.jsonl") as project:
        if not options.steps:
            print_cases(rows, project)
            return
        steps = {step["number"]: step for step in asking.rows_of(options.steps)}
        if missing := [number for number in range(1, len(rows) + 1) if number not in steps]:
            parser.error(f"{options.steps} has no step for the cases {missing}")
        counts: Counter[str] = Counter()
        for number, row in enumerate(rows, 1):
            counts[found := outcome(row, steps[number], project)] += 1
            if options.misses and found != "right":
                print(f"{found} {row['request']!r} {steps[number]}")
    for name in ("right", "a search first", "wrong"):
        print(f"{name}: {counts[name] / len(rows):.1%} of {len(rows)}")


if __name__ == "__main__":
    main()
