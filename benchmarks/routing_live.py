"""The live check of routing by model: 20 real calls, which need a Claude Code login.

    python benchmarks/routing_live.py [--timeout 10]

The timeout is longer than cub's, so that a slow call is measured and not cut off. It exits 1
when a route, the p95 or the mean cost misses its target.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from routing import Row, route, scratch_project

TARGET_SECONDS = 2.0
TARGET_USD = 0.005
CUSTOM_BRIEF = """---
description: Market research into competitors, trends, customers and opportunities.
---
Ask which market, which period, and which decision the analysis serves.
"""


class Case(NamedTuple):
    text: str
    briefs: str  # any of these is right
    least: float = 0.0
    most: float = 1.0

    def met_by(self, found: Row) -> bool:
        right = found["choice"].removesuffix("-brief") in self.briefs.split()
        return (
            right and found["source"] == "model" and self.least <= found["confidence"] <= self.most
        )


CASES = (
    Case("investigate why /upgrade-to-templates command isn't there", "bug", least=0.85),
    Case("fix the bug", "bug"),
    Case("can we add dark mode to the UI", "feature", least=0.9),
    Case("refactor the payment module to remove the duplicated code", "refactor", least=0.9),
    Case("need to analyze market trends for Q4", "market-analysis", least=0.9),
    Case("the system is slow", "bug refactor", most=0.85),
    Case("since Tuesday the export has no header row", "bug"),
    Case("I pressed save and my draft was gone", "bug"),
    Case("totals on the invoice and in the cart disagree", "bug"),
    Case("the installer stops at 90% on a clean machine", "bug"),
    Case("customers keep asking to pay by bank transfer", "feature"),
    Case("it should be possible to archive a project", "feature"),
    Case("an RSS feed for the changelog", "feature"),
    Case("let admins see who changed a setting", "feature"),
    Case("nobody dares to touch the 900-line request handler", "refactor"),
    Case("the same date parsing is pasted into five files", "refactor"),
    Case("move the SQL out of the views, with no change in behaviour", "refactor"),
    Case("who else sells this in Europe, and at what price", "market-analysis"),
    Case("is there demand for a self-hosted edition", "market-analysis"),
    Case("size up the small-business segment", "market-analysis"),
)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--timeout", default="10", metavar="SECONDS")
    timeout = parser.parse_args().timeout
    with tempfile.TemporaryDirectory() as folder:
        root = scratch_project(Path(folder), {})
        (root / ".cub" / "briefs").mkdir()
        (root / ".cub" / "briefs" / "market-analysis-brief.md").write_text(CUSTOM_BRIEF)
        rows = [{"text": case.text} for case in CASES]
        routes = route(root, "briefs", rows, "--online", "--timeout", timeout)
    met = [case.met_by(found) for case, found in zip(CASES, routes, strict=True)]
    for ok, case, found in zip(met, CASES, routes, strict=True):
        chosen = f"{found['choice']} {found['confidence']:.2f} ({found['source']})"
        print(f"{'ok  ' if ok else 'MISS'} {chosen}: {case.text}")
    answered = [found for found in routes if found["source"] == "model"]
    print(f"{sum(met)} of {len(CASES)} as expected; the model answered {len(answered)}.")
    if not answered:
        return 1
    seconds = sorted(found["duration_ms"] / 1000 for found in routes)
    p95 = seconds[math.ceil(0.95 * len(seconds)) - 1]
    costs = [found["cost_usd"] for found in answered if found["cost_usd"] is not None]
    cost = sum(costs) / len(costs) if costs else math.nan
    print(f"p95 {p95:.2f} s (target {TARGET_SECONDS:g}); mean ${cost:.5f} (target {TARGET_USD:g}).")
    return 0 if all(met) and p95 <= TARGET_SECONDS and cost <= TARGET_USD else 1


if __name__ == "__main__":
    sys.exit(main())
