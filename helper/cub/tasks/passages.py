"""Imported texts that hold part of what a task asks for: shown, searched and given to agents."""

from cub.store.records import Fields

_TEXTS = ("section", "details", "design", "testStrategy")


def comments(extra: Fields) -> list[Fields]:
    """Oldest first, each with its `text` and, if they are known, its `author` and `created_at`."""
    given = extra.get("comments") or []
    found = given if isinstance(given, list) else [given]
    return [each if isinstance(each, dict) else {"text": each} for each in found]


def passages(extra: Fields) -> dict[str, str]:
    found = {key: str(extra[key]) for key in _TEXTS if extra.get(key)}
    if said := "\n\n".join(map(_signed, comments(extra))):
        found["comments"] = said
    return found


def _signed(comment: Fields) -> str:
    signature = ", ".join(str(comment[key]) for key in ("author", "created_at") if comment.get(key))
    text = comment.get("text") or comment.get("body") or ""
    return f"{signature}: {text}" if signature else str(text)
