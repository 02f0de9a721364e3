"""Text on its way from a forge's page to an agent, and from an agent to the page."""

import html
import re
import unicodedata
from functools import cache, lru_cache
from html.parser import HTMLParser
from typing import TYPE_CHECKING

from forkyard.system.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

LONGEST_TEXT = 65_536  # GitHub's own limit.
# Beside the category Cf: fillers, variation selectors, and the rest of the block of tags.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0000-\U000e0fff]"
)
_UNSHOWN_TAGS = {
    *("script", "style", "template", "title", "iframe", "object", "noscript", "noembed"),
    *("noframes", "svg", "math", "video", "audio", "rp"),
}
_EMPTY_TAGS = {"br", "hr", "img", "input", "source", "wbr"}
_LINE_TAGS = {"br", "p", "div", "li", "tr", "summary", "details", "pre"}
_UNSHOWN_MATH = re.compile(r"\\[hv]?phantom\b[^$]*")
_MENTION = re.compile(r"(?<![a-zA-Z0-9/])(@|&#0*64;|&#[xX]0*40;|&commat;)(?=[\w&\\])")
_CODE_OR_MENTION = re.compile(rf"(?<![\\`])(`+)[^`|]+\1(?!`)|{_MENTION.pattern}")
_QUICK_ACTION = re.compile(r"^([ \t]*)(?=/\w+(\s|$))", re.MULTILINE)


def visible_line(text: str) -> str:
    """Plain text, such as a title or a log, without the characters that take no room."""
    text = printable(text)
    if text.isascii():
        return text
    return "".join(c for c in _BLANK.sub("", text) if unicodedata.category(c) != "Cf")


def visible(markdown: str | None) -> str:
    """Markdown that has only what the page shows.

    It is written anew from the parsed text. So comments, attributes, the addresses behind links,
    the descriptions of images, unused references and a table's surplus cells are all left behind.
    """
    cut = "\n\n[The rest is too long to send.]" if len(markdown or "") > LONGEST_TEXT else ""
    return _rewritten((markdown or "")[:LONGEST_TEXT]) + cut


@lru_cache(maxsize=1024)  # A followed pull request gives the same texts again and again.
def _rewritten(source: str) -> str:
    from markdown_it.tree import SyntaxTreeNode

    page = _Page()
    try:
        # The page is never closed, so a comment or tag without an end hides the rest here too.
        page.feed(_Writer(source).blocks(SyntaxTreeNode(_parser().parse(source))) + "\n")
    except (RecursionError, ValueError):
        return "[This text cannot be read safely. See it on its page.]"
    return visible_line("".join(page.shown)).strip()


def without_mentions(text: str) -> str:
    """A zero-width space after the @ keeps the look, and notifies nobody. Code stays as it is."""
    text = printable(text)
    fences = (token.map for token in _parser().parse(text) if token.type == "fence" and token.map)
    code = {number for first, end in fences for number in range(first, end)}
    text = "\n".join(
        line if n in code else _CODE_OR_MENTION.sub(lambda m: "@\u200b" if m[2] else m[0], line)
        for n, line in enumerate(text.split("\n"))
    )
    # Backticks can pair up across lines or stand in HTML, so what looked like code may be none.
    parts = (part for token in _parser().parse(text) for part in token.children or [token])
    if any(_MENTION.search(p.content) for p in parts if p.type in ("text", "html_block")):
        return _MENTION.sub("@\u200b", text)
    return text


def without_quick_actions(text: str) -> str:
    """GitLab would run a line such as /approve. Behind a backslash it looks the same."""
    return _QUICK_ACTION.sub(r"\1\\", printable(text))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table")


class _Writer:
    """Writes parsed Markdown as Markdown again, escaped as HTML, with its own HTML left in."""

    def __init__(self, source: str) -> None:
        self._source = source

    def blocks(self, parent: "SyntaxTreeNode", gap: str = "\n\n") -> str:
        return gap.join(filter(None, map(self._write, parent.children)))

    def _write(self, node: "SyntaxTreeNode") -> str:
        match node.type:
            case "html_block" | "html_inline":
                return node.content
            case "text":
                return html.escape(_UNSHOWN_MATH.sub("", node.content))
            case "code_inline":
                return node.markup + html.escape(node.content) + node.markup
            case "fence" | "code_block":
                return self._code(node)
            case "softbreak" | "hardbreak":
                return "\n"
            case "image":
                return "[image]"
            case "hr":
                return "---"
            case "em" | "strong":
                return node.markup + self.blocks(node, "") + node.markup
            case "heading":
                return f"{'#' * int(node.tag[1])} {self.blocks(node)}"
            case "blockquote":
                return "&gt; " + self.blocks(node).replace("\n", "\n&gt; ")
            case "list_item":
                mark = f"{node.info}{node.markup} "
                return mark + self.blocks(node, "\n").replace("\n", "\n" + " " * len(mark))
            case "tr":
                return f"| {' | '.join(map(self._write, node.children))} |"
            case "bullet_list" | "ordered_list" | "table" | "thead" | "tbody":
                return self.blocks(node, "\n")
            case "inline":
                notes = re.findall(r"^(\[\^[^\]]{1,999}\]):", node.content, re.MULTILINE)
                if any(self._source.count(note) == 1 for note in notes):
                    return ""  # A footnote that nothing refers to.
        return self.blocks(node, "")

    def _code(self, node: "SyntaxTreeNode") -> str:
        language, code = "".join(re.findall(r"^[\w+#]{1,12}(?!\S)", node.info)), node.content
        if language == "mermaid":
            code = re.sub(r"%%.*", "", code)
        elif language == "math":
            code = _UNSHOWN_MATH.sub("\n", code)
        fence = node.markup or "```"
        return f"{fence}{language if code.strip() else ''}\n{html.escape(code)}{fence}"


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.shown: list[str] = []
        self._hidden_by: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        style = dict(attrs).get("style") or ""
        hides = "hidden" in dict(attrs) or re.search(r"none|hidden|:\s*0", style, re.IGNORECASE)
        if tag not in _EMPTY_TAGS and (hides or tag in _UNSHOWN_TAGS or tag in self._hidden_by):
            self._hidden_by.append(tag)
        self.handle_data("[image]" if tag == "img" else "\n" if tag in _LINE_TAGS else "")

    def handle_endtag(self, tag: str) -> None:
        if self._hidden_by[-1:] == [tag]:
            self._hidden_by.pop()

    def handle_data(self, data: str) -> None:
        if not self._hidden_by:
            self.shown.append(data)

    def parse_comment(self, i: int, report: bool = True) -> int:
        """Python's parser also ends one at `-- >`, where a browser goes on."""
        end = self.rawdata.find("-->", i + 4)
        return end if end < 0 else end + 3

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """A browser reads `<![` as a comment. Python's parser may raise."""
        return self.parse_bogus_comment(i)
