"""The filters that a request mentions, as the flags of a list."""

from collections.abc import Sequence

from cub.base import times
from cub.base.commands import flags_of
from cub.base.periods import read_time
from cub.route.commands.frames import Mention
from cub.route.commands.known import Knowledge
from cub.route.commands.orders import last
from cub.route.commands.reading import Reading, first_doubt

Flags = dict[str, list[str]]

OWN_LISTS = {"ready": "task ready", "waiting": "task blocked"}
_ORDER = ("--status", "--epic", "--type", "--priority", "--label", "--assignee")
_ONCE = ("--epic", "--not-epic", "--matching", "--by")
_OWNERS = ("--mine", "--unassigned")
# The levels that each word adds to the priority that it follows.
_RANGES = {
    "higher": lambda level: f"0-{level}",
    "lower": lambda level: f"{level}-4",
    "above": lambda level: f"0-{max(level - 1, 0)}",
    "below": lambda level: f"{min(level + 1, 4)}-4",
}
_UNTIMED = "it does not say what happened when"
_EDGES = {
    "--during": ("since", "until"),
    "--since": ("since",),
    "--after": ("since",),
    "--until": ("until",),
    "--before": ("until",),
}


def filters_of(reading: Reading, known: Knowledge, is_ledger: bool = False) -> tuple[Flags, str]:
    """The flags, and what stands in the way of being sure of them."""
    flags: Flags = {}
    keys = [each.key for each in reading.found]
    for before, each in zip(["", *keys], reading.found, strict=False):
        key, value = each.key, each.value
        levels = flags.get("--priority") or flags.get("--not-priority") or ["0"]
        if key in _RANGES:
            levels[-1] = _RANGES[key](int(levels[-1][0]))
        elif key == "range":
            levels[-2:] = ["-".join(level[0] for level in levels[-2:])]
        elif key.startswith("--") and key not in _EDGES:
            key, value = _opposite(key, value, known) if before == "not" else (key, value)
            flags.setdefault(key, []).append(value)
    if {"--label"} in _alternatives(reading):
        flags["--any-label"] = flags.pop("--label", [])
    flags = {key: list(dict.fromkeys(values)) for key, values in flags.items() if values}
    doubt = _add_times(flags, reading.found, is_ledger)
    return flags, _doubt(flags, reading, known) or doubt


def _doubt(flags: Flags, reading: Reading, known: Knowledge) -> str:
    twice = next((key for key in _ONCE if flags.get(key, [])[1:]), "")
    scopes = (key for key in flags.get("--epic", ()) if key in known.tasks)
    childless = next((key for key in scopes if key not in known.epics.tasks), "")
    is_unclear = "--status" in flags and flags.get("--not-status", [])[1:]
    is_mixed = any(len(keys) > 1 for keys in _alternatives(reading))
    is_by_someone = reading.has("by") and reading.has("event")
    doubts = {
        f"it gives more than one value for {twice}": twice,
        f"{childless} has no tasks under it": childless,
        "it is unclear which statuses are left out": is_unclear,
        "filters of different kinds cannot be joined by `or`": is_mixed,
        "only `cub log --by NAME` tells who created or changed a task": is_by_someone,
    }
    return first_doubt(doubts)


def _opposite(key: str, value: str, known: Knowledge) -> tuple[str, str]:
    if key in _OWNERS:
        return "--not-assignee", known.user if key == "--mine" else ""
    if (key, value) == ("--not-assignee", ""):
        return "--unassigned", ""
    return (key.replace("not-", "") if "not-" in key else f"--not-{key[2:]}"), value


def _alternatives(reading: Reading) -> list[set[str]]:
    """For each `or`, the kinds of filter on its two sides."""
    found = []
    for at, token in enumerate(reading.tokens):
        before = [m.key for m in reading.found if m.end <= at and m.key[:2] == "--"][-1:]
        after = [m.key for m in reading.found if m.end > at][:1]
        if token.word == "or" and before and after and after[0][:2] == "--":
            found.append({"--assignee" if key in _OWNERS else key for key in before + after})
    return found


def _add_times(flags: Flags, found: Sequence[Mention], is_ledger: bool) -> str:
    """Each time goes with the event before it: `created yesterday and closed today`."""
    ends = [("--status", "closed"), ("--status", "cancelled")] if "--status" in flags else []
    events = [each for each in found if each.key == "event" or (each.key, each.value) in ends]
    periods = [each for each in found if each.key in _EDGES]
    is_history = is_ledger and not any(each.key == "event" for each in events)
    if is_history and flags.get("--status") == ["closed"]:  # which is what the ledger holds
        del flags["--status"]
    if not (events or is_history):
        return "" if [m.value for m in periods] in ([], ["today"]) else _UNTIMED
    is_stale = any(each.key == "stale" for each in found)
    timed = []
    for time in periods:
        earlier = [each for each in events if each.end <= time.start]
        event = (earlier[-1:] or events[:1] or [time])[0]
        name = "-" if is_history else f"--{event.value if event.key == 'event' else 'closed'}"
        time = time._replace(key="--before") if is_stale and time.key != "--until" else time
        timed += [f"{name}-{edge}" for edge in _edges(time)]
        flags |= {f"{name}-{edge}": [_moment(time)] for edge in _edges(time)}
    if len({*timed}) < len(timed):
        return "it gives more than one time"
    untimed = [m for m in events if m.key == "event" and not any(m.value in key for key in timed)]
    return _UNTIMED if untimed else ""


def _edges(time: Mention) -> Sequence[str]:
    """A period that runs to the present needs no end."""
    is_current = time.key == "--during" and read_time(time.value).end > times.now()
    return ("since",) if is_current else _EDGES[time.key]


def _moment(time: Mention) -> str:
    """The flags take a period in, so `before` and `after` need its edge."""
    period = read_time(time.value)
    return {"--before": period.start, "--after": period.end}.get(time.key, time.value)


def command_for(flags: Flags, otherwise: str) -> str:
    """The list that the statuses call for. Its own status is then taken out of the flags."""
    statuses = flags.get("--status", [])
    if flags.get("--not-status") in (["waiting"], ["ready"]) and statuses in ([], ["open"]):
        statuses = list(OWN_LISTS.keys() - flags.pop("--not-status"))
    own = [status for status in statuses if status != "open"]
    if len(own) == 1 and own[0] in OWN_LISTS:
        flags.pop("--status", None)
        return OWN_LISTS[own[0]]
    return "task list" if own or (statuses and otherwise == "task list") else otherwise


def line_of(command: str, flags: Flags) -> list[str]:
    """The command, with those of the flags that it knows. A search takes its words last."""
    line = command.split()
    query = last(" ".join(flags.pop("--matching"))) if command == "task search" else []
    for key in dict.fromkeys([*_ORDER, *flags]):
        if key not in flags or key not in flags_of(command):
            continue
        values = flags[key] if "assignee" in key else [",".join(flags[key])]
        if key in _ONCE:
            values = flags[key][:1]
        line += [key] if key in _OWNERS else [word for value in values for word in (key, value)]
    return line + query
