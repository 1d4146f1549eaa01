"""Reading a shell command line without running it."""

import re

_IN_QUOTES = r"""(?:[^"\\$]|\\[\s\S]|\$(?!\())*"""
_TOKEN = re.compile(
    rf"""(?P<skip> \\\n | \#.* )
      | (?P<heredoc> <<-?[ \t]*['"\\]?(?P<end>\w+)['"]? )
      | (?P<redirect> [\d&]?>[>&|]? | <<< )
      | (?P<opening> (?:"{_IN_QUOTES}\$)?\( )
      | (?P<separator> [;&|)`\n] )
      | (?P<word> (?: [^\s;&|()`<>'"\\] | \\. | '[^']*' | "{_IN_QUOTES}" )+ )""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)\"""", re.DOTALL)
# What may stand before a program's name: keywords, wrappers, their options and assignments.
# scripts/observe.sh has the same list, since the hook has no time to start Python.
_PREFIX = re.compile(
    r"if|then|elif|else|while|until|do|!|\{|time|env|command|exec|nohup|nice|timeout"
    r"|bash|uv|run|python[\d.]*|-.*|[\d.]+[smhd]?|\w+=.*",
    re.DOTALL,
)


def unquote(word: str) -> str:
    return _QUOTED.sub(lambda found: "".join(found.groups("")), word)


def simple_commands(line: str) -> list[list[str]]:
    """The words of each command, from its program on, less here-documents and output files."""
    commands: list[list[str]] = [[]]
    outer: list[tuple[list[str], str]] = []
    position, is_output, heredoc_end = 0, False, None
    while token := _TOKEN.search(line, position):
        position = token.end()
        if token["heredoc"]:
            heredoc_end = re.compile(rf"^\t*{token['end']}$|\Z", re.MULTILINE)
        elif token["opening"]:
            outer.append((commands.pop(), '"' if token[0] != "(" else ""))
            commands.append([])
        elif token[0] == ")" and outer:
            words, quote = outer.pop()  # the command goes on, inside its quotes if it was
            commands.append(words)
            line, position = quote + line[position:], 0
        elif token["separator"]:
            commands.append([])
            if heredoc_end and token[0] == "\n" and (end := heredoc_end.search(line, position)):
                position, heredoc_end = end.end(), None
        elif token["word"] and not is_output and (commands[-1] or not _PREFIX.fullmatch(token[0])):
            commands[-1].append(unquote(token[0]))
        is_output = bool(token["redirect"])
    commands += [words for words, _ in outer]
    return [[words[0].rpartition("/")[2], *words[1:]] for words in commands if words and words[0]]
