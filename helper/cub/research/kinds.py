"""What a file is for, judged by its path. Research and the specialists both go by this."""

import re
from functools import cache

from cub.research.languages import language_of

_OTHER_SOURCE = re.compile(r"\.(exs?|erl|hs|ml|clj|lua|p[lm]|[rRt]|jl|zig|nim|sql|tf|ps1|vim|el)$")
_DOCS = re.compile(
    r"""\.(mdx?|markdown|rst|a(scii)?doc|txt|rdoc|org|tex|\d)$
    |(^|/)(docs?|documentation)/|^(man|changelog[^/]*)/
    |(^|/)(README|CHANGE|NEWS|HISTORY|LICEN[CS]E|COPYING|AUTHORS|NOTICE|CONTRIBUTING|ChangeLog
    |readme|changelog)[^/.]*$""",
    re.VERBOSE,
)
_NO_PROSE = re.compile(r"(requirements|constraints|CMakeLists|robots)[^/]*(/[^/]*)?\.txt$")
_TEST = re.compile(
    r"""(?i:(^|/)(tests?|__(test|mock|snapshot|fixture)s__|testdata|test[_-]\w+|[^/]+[._-]tests?|e2e|cypress)/
    |^(spec|testing)/|(^|/)(tests?([._-][^/]*)?|conftest\.py)$|[._-]((unit)?tests?|test-d)\.\w+$
    |\.(spec|cy)\.\w+$|_spec\.(rb|lua|[jt]s)$|\.(bats|t|snap|golden)$)
    |(\w(Tests?|TestCase)|[a-z\d]IT)\.\w+$|\wSpec\.(scala|groovy|kt|swift)$|(^|/)Test[A-Z][^/]*$""",
    re.VERBOSE,
)
_ASIDE = re.compile(
    r"""^((?!src/)[^/]+/){0,2}_?(examples?|samples?|demos?|bench(es|marks?)?|fuzz|playground|website)/
    |(^|/)_?(vendor(ed)?|third[_-]?party|fixtures?|locales?)/|\.d\.[cm]?ts$|\.pyi$
    |^(docs?|man|changelog[^/]*)/""",
    re.VERBOSE,
)
_LOCK = re.compile(r"(\.lockb?|-lock\.(json|yaml)|(^|/)(go\.sum|npm-shrinkwrap\.json))$")


def is_lock_file(path: str) -> bool:
    return bool(_LOCK.search(path))


def is_code(path: str, text: str = "") -> bool:
    return bool(language_of(path, text) or _OTHER_SOURCE.search(path))


@cache
def purpose_of(file: str | None) -> str:
    """`test`, `docs` or `source`."""
    path = (file or "").replace("\\", "/")
    if _TEST.search(path):
        return "test"
    is_prose = _DOCS.search(path) and not (is_code(path) or _NO_PROSE.search(path))
    return "docs" if is_prose else "source"


def kind_of(path: str, text: str) -> str:
    """`source`, `test`, `docs`, `aside` (examples, copies and stubs) or `other`, such as config."""
    purpose, has_code = purpose_of(path), is_code(path, text)
    if purpose == "test":
        return "test" if has_code else "aside"
    if purpose == "docs":
        return "aside" if has_code else "docs"
    return "aside" if _ASIDE.search(path) else "source" if has_code else "other"
