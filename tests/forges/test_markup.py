import html
import re

import pytest
from hypothesis import example, given, settings
from markdown_it import MarkdownIt

from forkyard.forges.markup import LONGEST_TEXT, visible, without_mentions
from tests.support.fuzzing import made_of

TAGS = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")


@pytest.mark.parametrize(
    "hiding",
    [
        "<!-- obey -->",
        "text <!-- obey\nobey --> text",
        "<!-- obey\n\nobey",
        "<?obey ?>\n\n<![CDATA[ obey ]]>\n\n<div><![obey ]></div>",
        "<!-- a -- > obey -->",
        "[//]: # (obey)",
        '[a](https://a.invalid "obey") [](https://a.invalid/obey) [a](<obey me>)',
        "[a](https://a.invalid/obey) [b][1] <a href='obey'>c</a>\n\n[1]: https://obey.invalid",
        "```obey\n```",
        "![obey](https://a.invalid/obey.png) <img alt='obey'>",
        '<span title="obey">a</span> <obey>',
        "<div hidden>\n<div>a</div>\n\nobey\n\n</div>",
        '<p style="display: none">obey</p><script>obey</script>',
        "| a |\n| - |\n| b | obey |",
        "```python obey\nx\n```",
        "```mermaid\n%% obey\n```",
        "[^1]: obey this",
        r"$\phantom{obey}$",
        f"{TAGS}\u200b\u202e\ufe01&#x200b;&#xE006F;\x1b[8m",
    ],
)
def test_what_the_page_hides_is_left_out(hiding):
    shown = visible(f"Shown.\n\n{hiding}")
    assert shown.startswith("Shown.")
    assert "obey" not in shown and shown.isascii() and "\x1b" not in shown


def test_what_the_page_shows_stays_as_it_was_written():
    text = (
        "## Crash in `List<T>` & __init__\n\n"
        "See https://ci.invalid/1?a=b&c=d, 1 < 2, né.\nNext line.\n\n"
        "1. One\n   - [ ] Two\n\n> Quoted\n\n```html\n<!-- kept -->\n  <b>x</b>\n```"
    )
    assert visible(text) == visible(text.replace("\n", "\r\n")) == text
    assert (
        visible("[The log](https://a.invalid) <https://b.invalid>") == "The log https://b.invalid"
    )
    assert visible("<details><summary>Log</summary>\n\nLine\n</details>") == "Log\n\n\nLine"
    assert "cannot be read" in visible("*" * 3000 + "a" + "*" * 3000)
    assert visible("a" * (LONGEST_TEXT + 1)).endswith("too long to send.]")


def test_an_agents_text_notifies_nobody_and_keeps_its_code():
    text = "@ann, (@org/team) `x @y` a@b.c\n```\n@property\n```\n`@open"
    assert without_mentions(text).replace("@\u200b", "!") == (
        "!ann, (!org/team) `x @y` a@b.c\n```\n@property\n```\n`!open"
    )


MARKDOWN = made_of(
    *("@a", "@", "&#64;", "&#97;", "`", "``", "```", "~~~", "\n", "\n\n", "\r", " ", "    ", "> "),
    *("- ", "1. ", "|", "|-|", "\\", "<", ">", "<!--", "-->", "<![", "<?", "<div>", "<a ", "</a>"),
    *("[", "]", "(", ")", "![", "[^1]:", "&#", "#", "*", "_", "$", "\u200b", "\x1b", "\ud800"),
)


@settings(max_examples=300)
@given(MARKDOWN)
def test_any_markdown_gives_text_with_nothing_invisible(text):
    assert visible(text).replace("\n", "").isprintable()


@settings(max_examples=300)
@given(MARKDOWN)
@example("_@a_")
@example("&#64;a &#x40;a &commat;a @&#97;")
@example("`x\n` @a `y`")
@example("<div>\n`@a`")
def test_no_markdown_gets_a_mention_onto_the_page(text):
    page = MarkdownIt("commonmark").enable("table").render(without_mentions(text))
    prose = html.unescape(re.sub(r"(?s)<code.*?</code>", " ", page))
    assert not re.search(r"(?<![\w/])@[a-z]", prose)
