"""The ways to spoil one line, best first. Each keeps the layout, so that a formatter passes it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forkyard.evidence.lines import DEFINITION, Line
from forkyard.system.text import first_line


@dataclass(frozen=True)
class Spoil:
    """It replaces `count` lines, from the line with the index `start`."""

    start: int
    count: int
    texts: tuple[str, ...]
    tried: str


_PAIRS = [
    *(("===", "!=="), ("==", "!="), ("<", ">="), (">", "<="), ("is not", "is"), ("-eq", "-ne")),
    *(("&&", "||"), ("and", "or"), ("true", "false"), ("True", "False"), ("+=", "-="), ("+", "-")),
]
_OPPOSITES = {**dict(_PAIRS), **{new: old for old, new in _PAIRS}} | {
    "not in": "in",
    "*": "+",
    "/": "*",
    "//": "*",
    "<<": ">>",
    ">>": "<<",
    "min": "max",
    "max": "min",
}
# With a space on each side, these are not a generic's brackets, an arrow, a sign or a pointer.
_FLIPS = (
    re.compile(r"(?<![=!<>])(===|!==|==|!=)(?!=)|(?<= )(<=|>=|<|>|is not|not in|is|-eq|-ne)(?= )"),
    re.compile(r"\b(true|false|True|False)\b"),
    re.compile(r"(?<=[\w)\]\"] )(&&|\|\||and|or)(?= |$)"),
    re.compile(r"(?<=[\w)\]] )(\+=|-=|\+|-|\*|//|/|<<|>>)(?= [\w(])|\b(min|max)(?=\()"),
)
_CONDITIONS = (
    (re.compile(r"(?:el)?if (?P<it>.+):"), "not "),
    (re.compile(r"(?:\} )?(?:else ?)?if ?\((?P<it>[^{]+)\)(?: ?\{)?"), "!"),
    (re.compile(r"(?:\} )?(?:else )?if (?!let )(?:.*; )?(?P<it>[^;]+) \{"), "!"),
)
_EXIT = re.compile(r"(return|raise|throw|break|continue|yield|del(ete)?|defer)\b")
_CALL = re.compile(r"(await )?(?!(if|for|while|switch|catch|with)\b)[\w$@][\w$.:>\[\]\"-]*!?\(")
_STORE = re.compile(r"[\w$@*][\w$.:>\[\]\" +-]*?(?<=\S)(\+\+|--| [-+*|&^]?= )")
_GUARD = re.compile(r"if ?\(.+\) .+;( \})?$")
_DECLARATION = re.compile(r"(const|let|var|val|static|pub|export|final|local)\b|\w+: ")
_ERROR = re.compile(r"(?i)\b(raise|throw|panic|expect|msg|message|help)\b|err(or)?\w*[(.]|\bErr\(")
_NUMBER = re.compile(r"(?<![\w.\"])(0|[1-9]\d{0,8})(?![\w.\"])")
_TUNING = re.compile(r"(?i)capacity|reserve|\bgrow\b|\bmake\(|cache\(|stacklevel|buf\w*size")
_STRING = re.compile(r'"{3,}')
_UNFINISHED = (*",([\\=+-*/&|.?<", " and", " or")
_MOST_LINES = 12


def spoils_of(lines: Sequence[Line], at: int, *, is_python: bool) -> Iterator[Spoil]:
    line = lines[at]
    if not line.matters:
        return
    if DEFINITION.match(line.bare):  # Its types have operators too.
        body = re.search(r"\) ?(-> .+? |[\w*]+ +)?\{ ?\S|\): \S", line.code)
        yield from _flips(line, at, body.end() - 1) if body else ()
        return
    if flip := next(_flips(line, at, 0), None):
        yield flip
    else:
        yield from _negated(line, at)
    yield from _dropped(lines, at, is_python)
    if not (_TUNING.search(line.code) or _is_about_an_error(lines, at)):
        yield from _other_value(line, at)


def _flips(line: Line, at: int, start: int) -> Iterator[Spoil]:
    for pattern in _FLIPS:
        if found := pattern.search(line.code, start):
            yield _replaced(line, at, found.span(), _OPPOSITES[found[0]])


def _negated(line: Line, at: int) -> Iterator[Spoil]:
    for pattern, negation in _CONDITIONS:
        if (found := pattern.fullmatch(line.code, line.indent)) and not _depth(found["it"]):
            start, end = found.span("it")
            condition = line.text[start:end]
            is_simple = " " not in re.sub(r"\(.*\)", "", found["it"])
            if condition.startswith(negation):
                opposite = condition.removeprefix(negation)
            else:
                opposite = negation + (condition if is_simple else f"({condition})")
            yield _replaced(line, at, (start, end), opposite)
            return


def _dropped(lines: Sequence[Line], at: int, is_python: bool) -> Iterator[Spoil]:
    line = lines[at]
    before = next((lines[n] for n in range(at - 1, -1, -1) if lines[n].bare), None)
    is_statement = any(pattern.match(line.bare) for pattern in (_EXIT, _CALL, _STORE, _GUARD))
    if not is_statement or _DECLARATION.match(line.bare):
        return
    if before and before.bare.endswith(_UNFINISHED) and not before.bare.endswith(("++", "--")):
        return
    if re.fullmatch(r"return( None| nil| undefined)?;?|\w+ = None", line.bare):
        return  # Often the same as nothing.
    for end in range(at + 1, min(at + _MOST_LINES, len(lines)) + 1):
        if not _depth("".join(each.code for each in lines[at:end])):
            break
    else:
        return
    last = lines[end - 1].bare
    after = next((lines[n] for n in range(end, len(lines)) if lines[n].bare), None)
    if last.endswith((*_UNFINISHED, "{", ":")) and not last.endswith(("++", "--")):
        return
    if (after and after.indent > line.indent) or re.match(r"[\w$]+\(.*\) ?\{", line.bare):
        return  # A chain of calls, or a method's definition.
    is_alone = (
        before and before.indent < line.indent and not (after and after.indent == line.indent)
    )
    filler = (line.text[: line.indent] + "pass",) if is_python and is_alone else ()
    yield Spoil(at, end - at, filler, f"Removed “{_shown(line.text)}”")


def _other_value(line: Line, at: int) -> Iterator[Spoil]:
    if found := _NUMBER.search(line.code):
        yield _replaced(line, at, found.span(), str(int(found[0]) + 1))
    elif found := _STRING.search(line.code):
        text = line.text[found.start() : found.end()]
        if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'" and text[1] != text[0]:
            yield _replaced(line, at, found.span(), f"{text[0]}X{text[1:]}")


def _is_about_an_error(lines: Sequence[Line], at: int) -> bool:
    """Nobody wants a test of each message's wording."""
    for each in reversed(lines[max(at - _MOST_LINES, 0) : at + 1]):
        is_same_statement = each is lines[at] or (
            each.indent < lines[at].indent and each.bare.endswith(_UNFINISHED)
        )
        if is_same_statement and _ERROR.search(each.code):
            return True
    return False


def _replaced(line: Line, at: int, span: tuple[int, int], new: str) -> Spoil:
    start, end = span
    text = line.text[:start] + new + line.text[end:]
    return Spoil(at, 1, (text,), f"Changed “{_shown(line.text[start:end])}” to “{_shown(new)}”")


def _depth(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


def _shown(text: str) -> str:
    return first_line(text.strip(), 80)
