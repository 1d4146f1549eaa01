"""From a chosen command and the user's words to a command line: ids, reasons and filters."""

import re
import time
from collections.abc import Callable

from cub.match.words import STOP_WORDS
from cub.route.commands.sentence import Said, new_task, split_reason, unquoted
from cub.tasks import values

SECONDS_A_DAY = 86400
DAYS_BACK = {"today": 0, "yesterday": 1, "week": 7, "month": 30}
_CLOSED = f"(?:{values.spellings('closed')}|finished|resolved)"
_UNFINISHED = "open,in_progress,blocked,deferred"
STATUS_PHRASES = {
    "in_progress": values.spellings("in_progress")
    + "|in flight|wip|active|work(ed|ing) on|under ?way",
    "deferred": f"{values.spellings('deferred')}|defer|postponed|parked|shelved",
    "cancelled": values.spellings("cancelled"),
    _UNFINISHED: rf"unfinished|outstanding|remain\w+|left|(not|\w+n'?t) {_CLOSED}",
    "closed": rf"(?<!not )(?<!n't )(?<!ent )(?<!snt ){_CLOSED}",
    "open": values.spellings("open"),
}
NEW_STATUS_WORDS = {
    "open": "undefer|no longer",
    "deferred": r"defer\w*|postpone|shelve|snooze",
    "blocked": "blocked",
}
FILTER_HINTS = (
    *("bug", "feature", "chore", "epic", "priority", "critical", "urgent", "label", "tag"),
    *("assigned", " by ", "my ", "mine", "am i", "'s t", "working on", "owner", *"01234"),
)
# What may follow a new task's title: `..., priority 1, label api`.
TRAILING_FIELDS = (
    r'((, |(?<=") (with )?)'
    r"(p[0-4]|priority \w+|\w+[ -]priority|(label|labell?ed|tagged|assigned to) \S+))+$"
)
# cub has no filter that excludes, and the opposite filter would be the worst answer.
EXCLUDED = r"\b(except|(?<=all )but|(?<=thing )but|excluding|other than|without) [^,]*"
DISMISSING = r"cancell?ed\W*$|won.?t ?(fix|do)|not needed"
NOT_A_NAME = r"(?!(?:what|that|who|let|it|there|here|today|everyone|anyone|team|week|sprint)\b)"
SEARCH_FILLER = r"(search|find|look|grep|task|ticket|issue|backlog|mention|talk|match|contain|word)"


def arguments_for(choice: str, said: Said) -> list[str]:
    """The arguments for `cub`. Empty when there is nothing to run, or an id or title is missing."""
    return _BUILDERS[choice](said) if choice in _BUILDERS else choice.split(".")


def _options(**given: str) -> list[str]:
    return [word for name, value in given.items() if value for word in (f"--{name}", value)]


def _flags(said: Said, **patterns: str) -> list[str]:
    return [f"--{name}" for name, pattern in patterns.items() if said.find(pattern)]


def _last(text: str) -> list[str]:
    """Free text as the last argument, where it cannot pass for an option."""
    return ["--", text] if text.startswith("-") else [text]


def _priorities(said: Said) -> list[str]:
    named = "|".join(values.PRIORITY_NAMES)
    found = said.find_all(
        rf"p([0-4])s?|priority (?:of \S+ )?(?:to )?([0-4]|{named})|(?!backlog)({named})[ -]priority"
        r"|(critical(?! (?:path|chain))|urgent)"
    )
    return list(dict.fromkeys(str(values.priority(word)) for word in found))


def _priority(said: Said) -> str:
    """The last that is named, for `from p1 to p3`."""
    return "".join(_priorities(said)[-1:])


def _label(said: Said) -> str:
    after = r"(?:labell?ed|tagged|label|tag):? (?:as |with )?[\"']?([\w:./-]*\w)"
    return said.find(rf"the ([\w:./-]+) (?:label|tag)|{after}")


def _without_exclusions(said: Said) -> Said:
    text = re.sub(
        r"(?i)\b(except|but|excluding)( the)? (?=closed|done|finished)", "not ", said.text
    )
    return said._replace(text=re.sub(EXCLUDED, "", text, flags=re.IGNORECASE))


def _filters(said: Said) -> list[str]:
    if not (said.ids or any(hint in said.text.lower() for hint in FILTER_HINTS)):
        return []  # compiling the patterns below takes longer than routing does
    nobodys = ["--assignee", ""] if said.find("unassigned|(?:no|without an) owner") else []
    said = _without_exclusions(said)
    owner = said.find(
        rf"(?:assigned to|owned by|claimed by) @?([\w.-]*\w)"
        rf"|{NOT_A_NAME}([\w.-]+)'s (?:tasks|tickets)"
        rf"|what(?:'?s| is) {NOT_A_NAME}@?([\w.-]+) working on"
    )
    types = said.find_all(r"(?<!not )(?:(bug|feature|chore)s?|(epic)s)")
    mine = owner.lower() == "me" or said.find(
        r"my(?= \w+ ?\w*$| plate)|mine|am I working|I'?m assigned"
    )
    return nobodys + _options(
        epic=said.ids[0] if said.ids else "",
        type=",".join(dict.fromkeys(map(str.lower, types))),
        priority=",".join(_priorities(said)),
        label=_label(said),
        assignee=said.user()
        if mine and not said.find("my (backlog|options|epic|project|repo|board)")
        else owner,
    )


def _status(said: Said) -> list[str]:
    said = _without_exclusions(said)
    statuses = [status for status, pattern in STATUS_PHRASES.items() if said.find(pattern)]
    everything = said.find("including|regardless|both|or not")
    return _options(status="" if everything else ",".join(statuses))


def _ready(said: Said) -> list[str]:
    return ["task", "ready", *_options(by=said.find("by (priority)").lower()), *_filters(said)]


def _show(said: Said) -> list[str]:
    return ["task", "show", said.ids[0], *_flags(said, full="full|whole")] if said.ids else []


def _blocked(said: Said) -> list[str]:
    if said.ids and not said.is_epic(said.ids[0]) and not said.find("in|under|epic"):
        return ["task", "show", said.ids[0]]  # it lists what that one task waits on
    return ["task", "blocked", *_filters(said)]


def _search(said: Said) -> list[str]:
    topic = said.find(r"(?:for|about|mention\w*|related to|matching|containing|on) (.+)")
    kept = [
        word
        for word in re.findall(r"\w[\w./-]*\w|\w", topic or said.text)
        if word.lower() not in STOP_WORDS and not re.fullmatch(rf"{SEARCH_FILLER}(s|ing)?", word)
    ]
    query = " ".join(kept) or topic
    status = _status(said._replace(text=said.text.rpartition(topic)[0])) if topic else []
    return ["task", "search", *status, *_last(query)] if query else []


def _create(said: Said) -> list[str]:
    lead, text, _ = new_task(said.text)
    title, _, description = text.partition("\n")
    if fields := re.search(TRAILING_FIELDS, title, re.IGNORECASE):
        title, lead = unquoted(title[: fields.start()]), f"{lead} {fields[0]}"
    asked = said._replace(text=lead)
    options = _options(
        type=asked.find("bug|feature|chore|epic").lower(),
        priority=_priority(asked),
        label=_label(asked),
        assignee=asked.find(r"assigned to @?(?!me\b)([\w.-]*\w)"),
        parent=next((i for i in said.ids if asked.find(f"(?:under|of) {re.escape(i)}")), ""),
        description=description.strip(),
    )
    return ["task", "create", *options, *_last(title.strip())] if title.strip() else []


def _with_reason(verb: str, said: Said) -> list[str]:
    head, reason = split_reason(said.text, said.ids)
    ids = [each for each in dict.fromkeys(said.ids) if each.lower() in head.lower()]
    if re.fullmatch(
        r"(please|thanks|done|complete\w*|finished|closed|(\w+ ){1,2}it( out)?)\W*", reason
    ):
        reason = ""
    cancel = verb == "close" and ("cancel" in head.lower() or said.find(DISMISSING))
    options = [*(["-r", reason] if reason else []), *(["--cancel"] if cancel else [])]
    return ["task", verb, *(ids if verb == "close" else ids[:1]), *options] if ids else []


def _claim(said: Said) -> list[str]:
    target = list(said.ids[:1]) or (["--next"] if said.find("next|top|first") else [])
    owner = said.find(r"(?:assign|give) \S+ to @?([\w.-]*\w)")
    named = _options(assignee="" if owner.lower() in ("me", "myself") else owner)
    return ["task", "claim", *target, *named] if target else []


def _update(said: Said) -> list[str]:
    changes = _new_text(said) or _new_fields(said)
    return ["task", "update", said.ids[0], *changes] if said.ids and changes else []


def _new_text(said: Said) -> list[str]:
    title = said.find(r"(?:rename|retitle|title of) \S+-\S+ to (.+)")
    note = said.find(r"note (?:to|on) \S+-[\w.]*\w(?::|,| that| saying)? (.+)")
    return _options(title=unquoted(title), notes=unquoted(note))


def _new_fields(said: Said) -> list[str]:
    status = next((s for s, pattern in NEW_STATUS_WORDS.items() if said.find(pattern)), "")
    label = said.find(r"(?:label|tag) \S+-\S+ (?:as |with )?(\S+)") or _label(said)
    change = "remove-label" if said.find("remove|drop|untag") else "add-label"
    owner = said.find(r"(?:re)?assign \S+ to @?([\w.-]*\w)")
    return _options(
        priority=_priority(said),
        status=status,
        assignee=said.user() if owner.lower() == "me" else owner,
        **{change: label},
    )


def _dependency(said: Said) -> list[str]:
    if len(said.ids) != 2:
        return []
    backwards = said.find(r"blocks?|before|(?:prerequisite|a dependency) (?:of|for)")
    verb = "remove" if said.find("remove|drop|delete|longer") else "add"
    return ["task", "dep", verb, *(reversed(said.ids) if backwards else said.ids)]


def _ledger(said: Said) -> list[str]:
    totals = said.find(r"costs?|spen[dt]\w*|tokens?|money|bill|budget|stats|how (?:much|many|long)")
    if said.ids or not totals:
        return ["ledger", "show", *said.ids[:1]]
    counted = said.find(r"(?:last|past) (\d{1,4}) days")
    days = int(counted) if counted else DAYS_BACK.get(said.find("|".join(DAYS_BACK)).lower())
    start = time.gmtime(time.time() - (days or 0) * SECONDS_A_DAY)
    since = "" if days is None else time.strftime("%Y-%m-%d", start)
    return ["ledger", "stats", *_options(since=said.find(r"since (\d{4}-\d\d-\d\d)") or since)]


def _run(said: Said) -> list[str]:
    first = said.ids[0] if said.ids else ""
    target = "epic" if said.find("epic|under") or (first and said.is_epic(first)) else "task"
    budget = said.find(r"(?:\$|budget (?:of )?\$?)(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) (?:dollars|usd)")
    once = not first and said.find(r"once|(?:one|single|next) (?:ready )?(?:task|pass|iteration)")
    flags = _flags(said, background="background", **{"dry-run": "dry.run|preview"})
    return ["run", *_options(**{target: first}, budget=budget), *["--once"] * bool(once), *flags]


def _routes(said: Said) -> list[str]:
    verbs = {
        "compile": r"(?:re)?compiler?|rebuild|refresh|regenerate|relearn|update",
        "clear": "clear|reset|forget",
        "stats": "(?:route|routing) stat\\w+",
    }
    if said.find("show|when|don.?t"):
        del verbs["compile"], verbs["clear"]
    return ["routes", next((verb for verb in verbs if said.find(verbs[verb])), "show")]


def _research(said: Said) -> list[str]:
    return ["research", *(_options(task=said.ids[0]) if said.ids else _last(said.text))]


_BUILDERS: dict[str, Callable[[Said], list[str]]] = {
    "task.ready": _ready,
    "task.show": _show,
    "task.list": lambda said: ["task", "list", *_status(said), *_filters(said)],
    "task.blocked": _blocked,
    "task.search": _search,
    "task.create": _create,
    "task.claim": _claim,
    "task.close": lambda said: _with_reason("close", said),
    "task.reopen": lambda said: _with_reason("reopen", said),
    "task.release": lambda said: _with_reason("release", said),
    "task.delete": lambda said: ["task", "delete", said.ids[0]] if said.ids else [],
    "task.update": _update,
    "task.dep": _dependency,
    "graph": lambda said: ["graph", *said.ids[:1], *_flags(said, mermaid="mermaid")],
    "status": lambda said: _show(said) or ["status"],  # one epic's progress is in its own view
    "ledger": _ledger,
    "run": _run,
    "routes": _routes,
    "agents": lambda _: ["agents", "list"],
    "briefs": lambda _: ["briefs", "list"],
    "research": _research,
    "help": lambda _: ["--help"],
    "work": lambda said: ["briefs", "match", *_last(said.text)],
    "none": lambda _: [],
}
