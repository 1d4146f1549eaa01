"""For whoever plays the model behind the relay.

    python player.py next DIR...                   wait for a request, and print what is new in it
    python player.py reply DIR N [DIR...] < FILE   answer request N, then wait for the next

With --reviews a player gets only the conversations that have no tool to edit with, such as the
verifiers', and with --work only the others. Give each to a player of its own, so that no reviewer
remembers doing the work. After a reply, the player waits on all of the folders that it names.

A reply is a JSON list of texts and tool calls: ["I will look.", {"tool": "Read", "input": {...}}].
"""

import argparse
import json
import sys
import time
from pathlib import Path

DONE = "done"
WORK, REVIEW = "work", "review"  # the suffixes of requests' files
WAIT_SECONDS = 240
PRINT_LIMIT = 28_000


def put(path: Path, text: str) -> None:
    """The other side never sees half of the text."""
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text)
    draft.rename(path)


def waiting_in(folder: Path, kinds: list[str]) -> list[Path]:
    asked = [path for kind in kinds for path in folder.glob(f"*.{kind}")]
    return [path for path in asked if not path.with_suffix(".reply").exists()]


def next_request(folders: list[Path], kinds: list[str]) -> str:
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        running = [folder for folder in folders if not (folder / DONE).exists()]
        if not running:
            return "DONE: there will be no more requests."
        if waiting := [path for folder in running for path in waiting_in(folder, kinds)]:
            path = min(waiting, key=lambda path: (path.stat().st_mtime, int(path.stem)))
            text = path.read_text()
            too_long = f"REQUEST {path.stem} is long. Read all of {path}"
            return f"FOLDER {path.parent}\n{text if len(text) < PRINT_LIMIT else too_long}"
        time.sleep(0.2)
    return "Nothing yet. Run `next` again."


def is_block(block: object) -> bool:
    is_call = isinstance(block, dict) and "tool" in block and isinstance(block.get("input"), dict)
    return is_call or isinstance(block, str)


def reply(folder: Path, number: int, kinds: list[str], text: str) -> None:
    if number not in [int(path.stem) for path in waiting_in(folder, kinds)]:
        sys.exit(f"Request {number} in {folder} is not waiting for this player.")
    try:
        blocks = json.loads(text)
    except ValueError as error:
        sys.exit(f"That is not JSON: {error}")
    if not (isinstance(blocks, list) and blocks and all(map(is_block, blocks))):
        sys.exit("A reply is a list of texts and of objects with `tool` and `input`.")
    put(folder / f"{number}.reply", json.dumps(blocks))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(dest="part", required=True)
    asking, replying = parts.add_parser("next"), parts.add_parser("reply")
    for part in (asking, replying):
        part.add_argument("folder", type=Path)
        only = part.add_mutually_exclusive_group()
        only.add_argument("--work", dest="kinds", action="store_const", const=[WORK])
        only.add_argument("--reviews", dest="kinds", action="store_const", const=[REVIEW])
        part.set_defaults(kinds=[WORK, REVIEW])
    replying.add_argument("number", type=int)
    for part in (asking, replying):
        part.add_argument("others", type=Path, nargs="*", help="more folders to wait on")
    return parser.parse_args()


if __name__ == "__main__":
    given = arguments()
    if given.part == "reply":
        reply(given.folder, given.number, given.kinds, sys.stdin.read())
    print(next_request([given.folder, *given.others], given.kinds))
