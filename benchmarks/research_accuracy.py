"""How often a file that a commit changed is among the first five found for its subject.

python benchmarks/research_accuracy.py TREE CASES.jsonl [TREE CASES.jsonl ...] [--misses]

TREE is the code from before the commits. A case is {"text": subject, "files": [paths in TREE]}.
Plain BM25 over the path and content of the same files, tests left out, runs beside cub.
"""

import argparse
import math
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "helper"))

from cub.base.files import json_lines, read_text
from cub.match.words import words
from cub.research.kinds import kind_of
from cub.research.search import Search, research
from cub.research.sources import read_source, searchable
from cub.store.project import Place
from cub.store.settings import load_settings

TOP = 5
K1, B = 1.2, 0.75


class PlainBM25:
    def __init__(self, root: Path) -> None:
        texts = {path: read_source(root, path) for path in searchable(root, load_settings(None))}
        self.counts = {
            path: Counter(words(f"{path} {text}"))
            for path, text in texts.items()
            if text is not None and kind_of(path, text) != "test"
        }
        self.holders = Counter(word for counts in self.counts.values() for word in counts)
        self.mean_length = sum(c.total() for c in self.counts.values()) / len(self.counts)

    def best(self, text: str) -> list[str]:
        query = set(words(text))
        return sorted(self.counts, key=lambda path: -self._score(self.counts[path], query))

    def _score(self, counts: Counter[str], query: set[str]) -> float:
        damping = K1 * (1 - B + B * counts.total() / self.mean_length)
        return sum(self._rarity(word) * counts[word] / (counts[word] + damping) for word in query)

    def _rarity(self, word: str) -> float:
        holders = self.holders[word]
        return math.log(1 + (len(self.counts) - holders + 0.5) / (holders + 0.5))


def measure(root: Path, cases: Path, show_misses: bool) -> Counter[str]:
    baseline = PlainBM25(root)
    tally: Counter[str] = Counter()
    for _, case in json_lines(read_text(cases), str(cases)):
        changed = set(case["files"])
        found = research(Place(root), Search(case["text"]))["files_found"][:TOP]
        tally["cases"] += 1
        tally["cub"] += not changed.isdisjoint(found)
        tally["first"] += not changed.isdisjoint(found[:1])
        tally["bm25"] += not changed.isdisjoint(baseline.best(case["text"])[:TOP])
        if show_misses and changed.isdisjoint(found):
            print(f"  missed {case['files']} for {case['text']!r}")
    return tally


def report(name: str, tally: Counter[str]) -> None:
    cases = tally["cases"]
    cells = (f"{tally[key]:4} {tally[key] / cases:6.1%}" for key in ("cub", "bm25", "first"))
    print(f"{name:28} {cases:5}", *cells, sep="   ")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("pairs", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    if len(options.pairs) % 2:
        parser.error("each TREE needs its CASES.jsonl")
    print(f"{'':28} cases     cub top 5    BM25 top 5     cub first")
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        for root, cases in zip(options.pairs[::2], options.pairs[1::2], strict=True):
            tally = measure(root.resolve(), cases, options.misses)
            report(cases.stem, tally)
            total += tally
    report("all", total)


if __name__ == "__main__":
    main()
