"""A file's language, and what its code defines and imports.

Patterns serve better than parsers here: they need no grammar per language, and they read code
that is half written.
"""

import re

# Three patterns a language, for classes, functions and imports. Each is matched at the start of a
# line, after its indent, and the last group that took part holds the name.
_PYTHON = (
    r"class (\w+)",
    r"(?:async )?def (\w+)",
    r"from ([\w.]+) import\b|import ([\w.]+)",
)
_JAVASCRIPT = (
    r"(?:(?:export|default|declare|abstract|const|module\.exports =) )*"
    r"(?:class|interface|enum|type(?= \w+ ?[=<])) (?!extends\b)([\w$]+)",
    r"(?:(?:export|default|declare|async|module\.exports =) )*function\b[ *]*([\w$]+)"
    r"|(?:(?:export|const|let|var) )*(?:[\w$]+\.)*([\w$]+)(?::[^=\n]+)? ?[=:] ?(?:async )?"
    r"(?:function\b|(?:<[^\n>]*>)?\([^()]*\)(?::[^=\n]+)? ?=>|[\w$]+ ?=>)"
    r"|(?:(?:public|private|protected|static|async|override|get|set) )*"
    r"(?!(?:if|for|while|switch|catch|function|return|constructor)\b)([\w$#]+) ?"
    r"(?:<[^\n>]*>)?\([^()]*\)(?::[^{};\n]+)? ?\{",
    r"""(?:import|export|\})(?:[^'"\n]*\bfrom)? ?['"]([^'"\n]+)|.*\brequire\(['"]([^'"\n]+)""",
)
_GO = (
    r"type (\w+)|(\w+) +(?:struct|interface) \{$",
    r"func (?:\([^)\n]*\) )?(\w+)",
    r'(?:import )?(?:[\w.]+ )?(?<!return )"([\w./-]+)"$',
)
_RUST = (
    r"(?:pub(?:\([\w :]+\))? )?(?:unsafe )?(?:struct|enum|trait|union|type) (\w+)",
    r'(?:(?:pub(?:\([\w :]+\))?|async|const|unsafe|extern|"C") )*(?:fn|macro_rules!) (\w+)',
    r"(?:pub(?:\([\w :]+\))? )?(?:use|extern crate) (\w+(?:::\w+)*)",
)
_JAVA = (  # near enough for Kotlin, Scala, C# and Swift
    r"(?:[a-z@]\w* )*(?:class|@?interface|enum|record|struct|object|protocol|trait) ([A-Z]\w*)",
    r"(?:[a-z]+ )*(?:fun|func|def) (\w+)"
    r"|(?!(?:return|new|else|throw|await|assert|case|yield)\b)(?:[\w<@][\w<>\[\],.?]* )+"
    r"(?<!new )(?<!record )(?!(?:if|for|while|switch|catch)\b)(\w+)\(",
    r"(?:import|using) (?:static )?(\w+(?:\.\w+)*)",
)
_SHELL = (
    r"(?!)",
    r"function ([\w:.-]+)|([\w:.-]+) ?\(\)",
    r"""(?:source|\.) ["']?([^\s;&|"']+)""",
)
_C = (
    r"(?:typedef )?(?:class|struct|enum|union) (\w+)[^;()\n]*$",
    r"(?<![ \t])(?:[\w:<>]+[ *&]+)*([\w:]+) ?\([^;\n]*$",
    r'# ?include ?["<]([^">\n]+)',
)
_RUBY = (  # and PHP
    r"(?:(?:final|abstract) )?(?:class|module|interface|trait) ([\w:]+)",
    r"def (?:self\.)?(\w+)|(?:[a-z]+ )*function (\w+)",
    r"""require\w* ['"]([^'"\n]+)|use ([\w\\]+)""",
)
_LANGUAGES = {
    extension: language
    for extensions, language in {
        "py pyi pyx": _PYTHON,
        "js jsx mjs cjs ts tsx mts cts vue svelte astro": _JAVASCRIPT,
        "go": _GO,
        "rs": _RUST,
        "java kt scala groovy cs swift dart": _JAVA,
        "sh bash zsh ksh fish bats": _SHELL,
        "c h cc cpp cxx hh hpp m mm": _C,
        "rb php": _RUBY,
    }.items()
    for extension in extensions.split()
}
_INTERPRETERS = {"python": "py", "node": "js", "ruby": "rb", "sh": "sh"}


def language_of(path: str, text: str) -> str | None:
    """The extension that stands for the file's language. A script's first line tells too."""
    extension = path.rpartition(".")[2]
    if extension in _LANGUAGES:
        return extension
    first = text.partition("\n")[0] if text.startswith("#!") else ""
    return next((known for name, known in _INTERPRETERS.items() if name in first), None)


def outline(path: str, text: str) -> list[list[str]]:
    """The classes, functions and imports. Interfaces, structs and traits count as classes."""
    language = language_of(path, text)
    return [list(_names(each, text)) for each in _LANGUAGES[language]] if language else [[], [], []]


def definitions(path: str, text: str) -> dict[str, int]:
    """The classes and the functions, found in one pass, each with its offset in the text."""
    language = language_of(path, text)
    return _names("|".join(_LANGUAGES[language][:2]), text) if language else {}


def _names(pattern: str, text: str) -> dict[str, int]:
    # A literal newline lets the engine skip ahead, which `^` does not, and it cannot go back into
    # an indent that a lookahead took. A very long line is data, on which a pattern may crawl.
    in_line = rf"(?m)\n(?=([ \t]*))\1(?!.{{400}})(?:{pattern})"
    return {
        match[match.lastindex or 0]: match.start() for match in re.finditer(in_line, "\n" + text)
    }
