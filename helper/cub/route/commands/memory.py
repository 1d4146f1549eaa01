"""The questions that were routed for certain. Loading the router takes longer than most answers."""

from zlib import crc32

from cub.base.commands import COMMANDS, split_command
from cub.base.errors import CubError
from cub.base.files import last_change, read_cache, write_cache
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
    def __init__(self, place: Place) -> None:
        self._place, self._key = place, _key(place)
        self._path = user_cache() / "questions" / f"{crc32(bytes(place.root)):08x}"
        self._known = read_cache(self._path, self._key) or {}

    def recall(self, text: str) -> Decision | None:
        if text not in self._known:
            return None
        route, argv = self._known[text]
        return Decision(Route(*route), argv)

    def keep(self, text: str, decision: Decision) -> None:
        """For a decision that was made without a look at the backlog."""
        route, argv = decision.route, decision.argv
        if self._key is not None and _is_a_timeless_question(argv) and self._is_certain(route):
            latest = [*self._known.items(), (text, (route, argv))][-MOST_QUESTIONS:]
            write_cache(self._path, self._key, dict(latest))

    def _is_certain(self, route: Route) -> bool:
        routing = self._place.settings["routing"]
        beyond_any_rival = (1 + routing["margin"]) / 2
        least = max(routing["command_threshold"], beyond_any_rival) + SPARE_CONFIDENCE
        return (
            route.confident and route.source in ("grammar", "local") and route.confidence >= least
        )


def _key(place: Place) -> int | None:
    """It changes with cub, the settings and the learned phrases. None where nothing is kept."""
    try:
        routing = place.settings["routing"]
    except CubError:
        return None  # a command line, such as `doctor`, is routed without them
    if routing["embeddings"] or (place.root / ".cub/examples.md").exists():
        return None  # a fault in either is a warning, which every request should give
    if not place.settings["learning"]["phrases"]:
        return None  # the user wants no request's words kept
    return crc32(ascii([last_change(_ROUTER), routing, phrases.learned(place)]).encode())


def _is_a_timeless_question(argv: list[str]) -> bool:
    op = COMMANDS.get(split_command(argv)[0])
    is_a_question = op is not None and op.effect == "reads" and op.takes in ("", "id or none")
    return is_a_question and not any(word.endswith(("-since", "-until")) for word in argv)
