"""For whoever plays the model behind the relay.

    python player.py next DIR              wait for a request, and print what is new in it
    python player.py reply DIR N < FILE    answer request N, then wait for the next

A reply is a JSON list of texts and tool calls: ["I will look.", {"tool": "Read", "input": {...}}].
"""

import json
import sys
import time
from pathlib import Path

DONE = "done"
WAIT_SECONDS = 240
PRINT_LIMIT = 28_000


def put(path: Path, text: str) -> None:
    """The other side never sees half of the text."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text)
    draft.rename(path)


def next_request(folder: Path) -> str:
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        if (folder / DONE).exists():
            return "DONE: there will be no more requests."
        waiting = [p for p in folder.glob("*.request") if not p.with_suffix(".reply").exists()]
        if waiting:
            path = min(waiting, key=lambda p: int(p.stem))
            text = path.read_text()
            too_long = f"REQUEST {path.stem} is long. Read all of {path}"
            return text if len(text) < PRINT_LIMIT else too_long
        time.sleep(0.2)
    return "Nothing yet. Run `next` again."


def is_block(block: object) -> bool:
    is_call = isinstance(block, dict) and "tool" in block and isinstance(block.get("input"), dict)
    return is_call or isinstance(block, str)


def reply(folder: Path, number: str, text: str) -> None:
    answer = folder / f"{number}.reply"
    if answer.exists() or not answer.with_suffix(".request").exists():
        sys.exit(f"Request {number} is not waiting.")
    try:
        blocks = json.loads(text)
    except ValueError as error:
        sys.exit(f"That is not JSON: {error}")
    if not (isinstance(blocks, list) and blocks and all(map(is_block, blocks))):
        sys.exit("A reply is a list of texts and of objects with `tool` and `input`.")
    put(answer, json.dumps(blocks))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["next", folder]:
            print(next_request(Path(folder)))
        case ["reply", folder, number]:
            reply(Path(folder), number, sys.stdin.read())
            print(next_request(Path(folder)))
        case _:
            sys.exit(__doc__)
