"""The questions that were routed for certain. Loading the router takes longer than most answers."""

import os
from zlib import crc32

from cub.base.commands import COMMANDS, split_command
from cub.base.files import read_cache, write_cache
from cub.base.paths import PACKAGE, TEMPLATES, user_cache
from cub.route.commands.choices import Decision
from cub.route.learned import phrases
from cub.route.route import Route
from cub.store.project import Place

MOST_QUESTIONS = 100
# The counts of use change all the time. They cannot take this much from a route's confidence.
SPARE_CONFIDENCE = 0.15
_ROUTER = (PACKAGE / "match", PACKAGE / "route", PACKAGE / "route/commands", TEMPLATES / "routing")


class Memory:
    """It is forgotten when cub, the settings or the learned phrases change."""

    def __init__(self, place: Place) -> None:
        self._routing = place.settings["routing"]
        # A fault in either of these is a warning, which every request should give.
        self._is_off = self._routing["embeddings"] or (place.root / ".cub/examples.md").exists()
        files = (file for folder in _ROUTER for file in os.scandir(folder) if file.is_file())
        changed = sorted(file.stat().st_ctime_ns for file in files)
        self._key = crc32(ascii([changed, self._routing, phrases.learned(place)]).encode())
        self._path = user_cache() / "questions" / f"{crc32(bytes(place.root)):08x}"
        self._known = {} if self._is_off else read_cache(self._path, self._key) or {}

    def recall(self, text: str) -> Decision | None:
        if text not in self._known:
            return None
        route, argv = self._known[text]
        return Decision(Route(*route), argv)

    def keep(self, text: str, decision: Decision) -> None:
        """For a decision that was made without a look at the backlog."""
        route, argv = decision.route, decision.argv
        op = COMMANDS.get(split_command(argv)[0])
        is_question = op and op.effect == "reads" and op.takes in ("", "id or none")
        is_timed = any(word.endswith(("-since", "-until")) for word in argv)
        is_certain = route.confident and route.source in ("grammar", "local")
        # Above this, no runner-up can be within the margin.
        least = max(self._routing["command_threshold"], (1 + self._routing["margin"]) / 2)
        has_spare = route.confidence >= least + SPARE_CONFIDENCE
        if is_question and is_certain and has_spare and not (is_timed or self._is_off):
            latest = [*self._known.items(), (text, (route, argv))][-MOST_QUESTIONS:]
            write_cache(self._path, self._key, dict(latest))
