"""Which of the fork's files a tool call reads, as paths relative to the fork."""

import ntpath
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

# Each program that prints files, with its options that take a value.
_READERS = {
    **dict.fromkeys(("cat", "tac", "less", "more", "type"), ""),
    **dict.fromkeys(("head", "tail"), "-n -c --lines --bytes"),
    "nl": "-b -d -f -h -i -l -n -s -v -w",
    "bat": "-r -l --line-range --language --style",
    "sed": "-e -f --expression --file",
    "awk": "-F -v -f",
    "get-content": "-TotalCount -Head -Tail -Encoding",
}
_SHELLS = ("sh", "bash", "zsh", "dash")
_OPERATORS = "();<>|&\n"
_LONGEST_COMMAND = 20_000


def inside(cwd: str, paths: Iterable[str]) -> tuple[str, ...]:
    """The paths that lie in `cwd`, relative to it, without repeats."""
    flavour = posixpath if cwd.startswith("/") else ntpath
    root = flavour.normpath(cwd).rstrip(flavour.sep) + flavour.sep
    found = {}
    for path in paths:
        whole = flavour.normpath(flavour.join(cwd, path))
        if cwd.startswith(("/var/", "/tmp/")):
            whole = whole.removeprefix("/private")  # macOS links these two into /private.
        if flavour.normcase(whole).startswith(flavour.normcase(root)):
            found[whole[len(root) :].replace(flavour.sep, "/")] = True
    return tuple(filter(None, found))


def shown_path(cwd: str, path: str) -> str:
    return next(iter(inside(cwd, [path])), path)


def shell_reads(cwd: str, command: str) -> tuple[str, ...]:
    """Files that a command line plainly prints. Globs and variables are not followed."""
    return inside(cwd, _printed(unwrapped(command)[:_LONGEST_COMMAND]))


def unwrapped(command: str) -> str:
    """The script of `bash -lc SCRIPT`, or the command itself."""
    if len(command) <= _LONGEST_COMMAND and re.match(r"\S*sh -l?c ", command):
        try:
            shell, _, script = shlex.split(command)
        except ValueError:
            return command
        if posixpath.basename(shell) in _SHELLS:
            return script
    return command


def _printed(command: str) -> Iterator[str]:
    folder = ""
    for program, *arguments in _simple_commands(command):
        program = posixpath.basename(program).lower()
        if program in ("cd", "pushd"):
            if len(arguments) != 1 or not _is_literal(arguments[0]):
                return
            folder = posixpath.join(folder, arguments[0])
        elif program in _READERS:
            names = filter(_is_literal, _operands(program, arguments))
            yield from (posixpath.join(folder, name) for name in names)


def _is_literal(word: str) -> bool:
    return word not in ("", "-") and not re.search(r"^~|[*?$`{]", word)


def _simple_commands(command: str) -> Iterator[list[str]]:
    # A here-document's lines are data, and the number in 2>FILE is no operand.
    command = re.sub(r"(?<!\S)\d(?=[<>])", "", command.partition("<<")[0]).replace("\\\n", "")
    lexer = shlex.shlex(command, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = iter([*lexer, ";"])
    except ValueError:
        return
    words: list[str] = []
    for token in tokens:
        if token.strip(_OPERATORS) or not token:
            if words or not re.match(r"\w+=", token):
                words.append(token)
        elif ">" in token:
            next(tokens, None)
        elif token != "<" and words:
            yield words
            words = []


def _operands(program: str, arguments: list[str]) -> list[str]:
    if program == "sed" and any(re.match(r"-[a-zA-Z]*i|--in-place", a) for a in arguments):
        return []
    script_comes_first = program in ("sed", "awk")
    operands = []
    words = iter(arguments)
    for word in words:
        if word.startswith("#"):
            break
        if word == "--":
            operands += list(words)
        elif word in _READERS[program].split():
            next(words, None)
            script_comes_first &= word in ("-F", "-v")
        elif not word.startswith("-"):
            operands.append(word)
    return operands[script_comes_first:]
