#!/usr/bin/env python3
"""Copy templates/prompts/phase0.md between the phase0 markers of agent files.

Usage: scripts/stamp_phase0.py agents/*.md

The host has no way to include one file in another, so each agent carries a copy.
"""

import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "templates" / "prompts" / "phase0.md"
START, END = "<!-- phase0 -->\n", "<!-- /phase0 -->"


def stamp(path: Path) -> None:
    text = path.read_text("utf-8")
    before, _, rest = text.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        sys.exit(f"{path}: add the lines {START.strip()} and {END} where Phase 0 belongs.")
    stamped = before + START + SOURCE.read_text("utf-8") + END + after
    if stamped != text:
        path.write_text(stamped, "utf-8")
        print(f"stamped {path}")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[1:]:
        try:
            stamp(Path(name))
        except OSError as error:
            sys.exit(f"{name}: {error.strerror}.")


if __name__ == "__main__":
    main()
