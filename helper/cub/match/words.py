"""The one tokenizer and stemmer, for requests, descriptions and source code alike."""

import re
from collections.abc import Callable
from functools import cache
from itertools import groupby
from unicodedata import normalize

# An acronym, a word or a number. `parseHTTPHeader` and `parse_http_header` give the same three.
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
_APOSTROPHE = re.compile(r"\b'(?=(?:[stdmSTDM]|re|ve|ll)\b)")

SHORTEST_TYPO, LONG_WORD = 4, 6

_STOP_WORDS = """
    a about after again all also am an and any anything are arent as at be because been before
    being both but by can cannot cant could did didnt do does doesnt doing dont during each
    either else etc even ever every for from had has have having he hello her here hey hi him his
    how i if im in into is isnt it its ive just let lets may me might more most much must my no
    nor not now of off on one only onto or other our out over own per please really s same shall
    she should so some someone something such t than thank thanks that thats the their them then
    there theres these they this those through to too up upon us very via was wasnt we were weve
    what whats when where whether which while who whom whose why will with within without wont
    would yet you your youre
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def words(text: str) -> list[str]:
    """Every word in lower case, with identifiers split and `what's` made `whats`."""
    if not text.isascii():  # macOS stores an accent apart from its letter
        text = normalize("NFC", text).replace("\u2019", "'")
    joined = _APOSTROPHE.sub("", text)
    return [word.lower() for word in _WORD.findall(joined)]


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning, in order."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]


def is_typo(typed: str, word: str) -> bool:
    """Whether it is the word with two letters swapped, one doubled, or an inner one left out."""
    if abs(len(typed) - len(word)) > 1 or typed == word:
        return False
    at = next((n for n, (a, b) in enumerate(zip(typed, word, strict=False)) if a != b), len(word))
    head, tail = word[:at], word[at:]
    swapped = head + tail[1:2] + tail[:1] + tail[2:]
    return typed in (swapped, head + head[-1:] + tail) or typed == head + tail[1:] != head


def is_slip(typed: str, word: str) -> bool:
    """A typo, or in a long word any one wrong letter: `card` is no slip for `cart`."""
    if abs(len(typed) - len(word)) > 1 + word.endswith("s"):
        return False
    if is_typo(typed, word) or is_typo(typed, word.removesuffix("s")):
        return True
    same = shared_start(typed, word)
    is_one_off = typed[same + 1 :] in (word[same + 1 :], word[same:])
    return len(word) >= LONG_WORD and (is_one_off or _undoubled(typed) == _undoubled(word))


def _undoubled(word: str) -> list[str]:
    return [letter for letter, _ in groupby(word)]


def shared_start(one: str, other: str) -> int:
    """How many letters two words start with alike."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


@cache
def stem(word: str) -> str:
    return _stemmer()(word)


@cache
def _stemmer() -> Callable[[str], str]:
    # Both run the Snowball algorithm. The compiled one loads some twenty times faster, but
    # lacks wheels for the newest Python.
    try:
        from Stemmer import Stemmer as stemmer
    except ImportError:
        from snowballstemmer import stemmer
    stem_word: Callable[[str], str] = stemmer("english").stemWord
    return stem_word
