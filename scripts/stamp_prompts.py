#!/usr/bin/env python3
"""Copy each templates/prompts/NAME.md between the lines <!-- NAME --> and <!-- /NAME -->.

Usage: scripts/stamp_prompts.py [FILE...]     by default, every agent and command file

The host has no way to include one file in another, so those files carry copies.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROMPTS = ROOT / "templates" / "prompts"
BLOCK = re.compile(r"^<!-- (\w+) -->\n(.*?^<!-- /\1 -->$)?", re.MULTILINE | re.DOTALL)


def plugin_files() -> list[Path]:
    return sorted([*ROOT.glob("agents/*.md"), *ROOT.glob("commands/*.md")])


def stamped(path: Path) -> str:
    def copy(block: re.Match[str]) -> str:
        name, rest = block.groups()
        if not rest:
            sys.exit(f"{path}: add the line <!-- /{name} --> where the copy ends.")
        return f"<!-- {name} -->\n{(PROMPTS / f'{name}.md').read_text('utf-8')}<!-- /{name} -->"

    return BLOCK.sub(copy, path.read_text("utf-8"))


def main() -> None:
    try:
        for path in [Path(name) for name in sys.argv[1:]] or plugin_files():
            if (text := stamped(path)) != path.read_text("utf-8"):
                path.write_text(text, "utf-8")
                print(f"stamped {path}")
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}.")


if __name__ == "__main__":
    main()
