"""Finding task ids in a sentence, whether or not the store has them."""

import re
from collections.abc import Callable

ID = "TASKID"

_JOINED = r"(?<![\w/.@-])\w+-\w+(?:[.-]\w+)*(?![\w/@-]|\.\w)"
# What an id looks like when the store does not vouch for it: no date, and no file name.
_ID_FORM = r"[A-Za-z]\w*(?:-\w+)+(?:\.\d\w*(?:-\d+)?)*"
_BEFORE_A_NAME = ("labelled", "labeled", "tagged", "assigned to", "owned by", "claimed by")
# A digit after the prefix, a prefix of cub or of what it imports, capitals, or no vowel.
_ID_SHAPE = r"\w+-.*\d.*|(?i:cub|bd|gt|tm)-\w{3,6}|[a-z]+-[A-Z]{3,5}|[a-z]+-[b-df-hj-np-tv-xz]{4,6}"
_NOT_AN_ID = (
    r"(utf|sha|iso|aes|md|rfc|cve|cwe|pep|http|tls|x86|arm|base|gpt|python|node|java|ubuntu|es"
    r"|covid|top|mid|pre|post|non|day|week|step|phase|level|tier|priority|p|v)-\d[\d.-]*"
    r"|(non|anti|pre|post|per|cross|multi|auto|in|no|re)-\D+|p\d-p\ds?|.*-(i18n|l10n|a11y|e2e|v\d|2fa)"
)


def mask_ids(text: str, is_task: Callable[[str], bool] | None = None) -> tuple[str, list[str]]:
    """The text with `ID` for each id, and the ids. `is_task` settles words such as `web-auth`."""
    ids = []

    def mask(found: re.Match[str]) -> str:
        word = found[0]
        shaped = (
            re.fullmatch(_ID_FORM, word)
            and re.fullmatch(_ID_SHAPE, word)
            and not re.fullmatch(_NOT_AN_ID, word.lower())
            and not text[: found.start()].rstrip().lower().endswith(_BEFORE_A_NAME)
        )
        if not (shaped or (is_task and is_task(word))):
            return word
        ids.append(word)
        return ID

    return re.sub(_JOINED, mask, text) if "-" in text else text, ids
