"""A source file's lines in any language: what is code, and what nobody wants a test for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pygments.lexer import Lexer
from pygments.token import Comment, Error, Other, String, Text

# What starts like this is passed over, together with all that is indented below it.
_PASSED_OVER = re.compile(
    r"""(pub(\(\w+\))?\ |export\ (default\ )?|declare\ |public\ |private\ )*
        (import|from\ \S+\ import|use|using|package|extern|require(_relative)?|include)\ (?![=+-])
      | (const|let|var)\ .*=\ *(require\(|primordials) | (module\.)?exports\b[\w.]*\ =\ [\w{]+;?$
      | export\ [{*] | __\w+__\ *(:.*)?= | (const|let|var)\ \{$
      | (pub(\(\w+\))?\ |export\ |declare\ )*(type|typedef|interface)\ \w
      | \w+:\ [\w.]*TypeAlias\ = | _?[A-Z]\w*\ =\ [\w.]*((TypeVar|ParamSpec|NewType)\(|[a-z]\[)
      | (defer\ )?[\w.]+\.R?(Lock|Unlock)\(\)$
      | if\ ([\w.]*TYPE_CHECKING|__name__|sys\.version_info|require\.main)\b | TYPE_CHECKING\b
      | (await\ )?([\w$]+(\(\))?(\.|::|->))*
        _*(log(ger|ging)?|LOG(GER)?|slog|console|warnings|tracing)(\.|::|->)\w+!?\(
      | (\w+\ =\ )?(logging\.getLogger|get_?[lL]ogger)\(
      | (debug|trace|info|warn|dbg|eprintln|(debug_)?assert(_\w+)?|unreachable|todo)!?\(
      | assert\b | raise\ NotImplementedError | def\ __repr__ | @[\w.]+(\(|$) | \.\.\.$
    """,
    re.VERBOSE,
)
DEFINITION = re.compile(r"(\w+(\(\w+\))? )*(def|fn|func|function|class|impl|trait|where)\b")
_INLINE_TEST = re.compile(
    r'#\[(cfg\(.*\btest\b|(\w+::)?(rs)?test\b)|test\ ".*\{$'
    r"|unittest\b(?![.\w])|if\ \(import\.meta\.vitest"
)
_EXAMPLE = re.compile(r">>>\ |iex>\ |//[/!].*\bassert")
_NO_COVER = re.compile(r"pragma: no cover|(istanbul|c8|v8) ignore|LCOV_EXCL")
_CONDITION = re.compile(r"(\} )?(if|elif|else if|unless)\b")
_LIKE_A_COMMENT = ("// {}", "# {}", "-- {}", ";; {}", "% {}", "! {}", "/* {} */", "(* {} *)")


@dataclass(frozen=True)
class Line:
    text: str  # Without its line end.
    code: str  # The same columns, with quotes for each string, and spaces for a comment.
    is_test: bool = False
    is_passed_over: bool = False

    @property
    def bare(self) -> str:
        return self.code.strip()

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())

    @property
    def matters(self) -> bool:
        return not (self.is_test or self.is_passed_over) and bool(re.search(r"\w", self.code))


def read_lines(lexer: Lexer, content: str) -> list[Line]:
    plain = content.replace("\r\n", "\n")
    texts, codes = plain.split("\n"), _masked(lexer, plain).split("\n")
    if list(map(len, texts)) != list(map(len, codes)):  # This lexer does not keep the text.
        return [Line(text, "") for text in texts]
    lines = [Line(text, code.rstrip()) for text, code in zip(texts, codes, strict=True)]
    for at, line in enumerate(lines):
        if _EXAMPLE.match(line.text.strip()):
            lines[at] = replace(line, is_test=True)
        elif _INLINE_TEST.match(line.text.strip()) and not line.is_test:
            start = next((n for n in range(at, len(lines)) if lines[n].bare), at)
            for each in range(at, _block_end(lines, start)):
                lines[each] = replace(lines[each], is_test=True)
        elif DEFINITION.match(line.bare) and line.bare.endswith("("):
            for each in range(at + 1, _block_end(lines, at)):  # Its parameters.
                lines[each] = replace(lines[each], is_passed_over=True)
                if lines[each].bare.startswith(")") or lines[each].bare.endswith(("):", "{")):
                    break
        elif _PASSED_OVER.match(line.bare) or _NO_COVER.search(line.text):
            for each in range(at, _block_end(lines, at)):
                lines[each] = replace(lines[each], is_passed_over=True)
    for at, line in enumerate(lines):  # A condition that only guards logging.
        body = lines[at + 1 : _block_end(lines, at)] if _CONDITION.match(line.bare) else []
        if any(each.is_passed_over for each in body) and not any(each.matters for each in body):
            lines[at] = replace(line, is_passed_over=True)
    return lines


def comment_in(lexer: Lexer, words: str) -> str | None:
    """A comment as this language writes it."""
    for form in _LIKE_A_COMMENT:
        # PHP is code only after its tag.
        start = "<?php\n" if "php" in lexer.aliases else ""
        tokens = _tokens(lexer, start + form.format(words))
        if all(kind in Comment for at, kind, text in tokens if at >= len(start) and text.strip()):
            return form.format(words)
    return None


def _tokens(lexer: Lexer, text: str) -> Iterator[tuple[int, Any, str]]:
    return lexer.get_tokens_unprocessed(f"{text}\n")


def _masked(lexer: Lexer, content: str) -> str:
    def parts() -> Iterator[str]:
        for _, kind, text in _tokens(lexer, content):
            if kind in Comment or kind in String.Doc or kind in Other or kind in Error:
                yield re.sub(r"[^\n]", " ", text)
            elif kind in String:
                yield re.sub(r"[^\n]", '"', text)
            else:
                yield re.sub(r"[^\w\s./-]", " ", text) if kind is Text else text

    return "".join(parts()).removesuffix("\n")


def _block_end(lines: list[Line], start: int) -> int:
    """After the last line that is indented below this one."""
    end = start + 1
    for at in range(start + 1, len(lines)):
        bare = lines[at].bare
        # A long header closes its brackets on a line of its own, and a string may start anywhere.
        goes_on = bare.startswith((")", '"')) or bare == "{"
        if bare and lines[at].indent <= lines[start].indent and not goes_on:
            break
        end = at + 1 if bare else end
    return end
