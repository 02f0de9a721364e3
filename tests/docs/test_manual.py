"""The manual keeps up with the product."""

import re
import typing
from pathlib import Path

import click

from forkyard.cli.main import forkyard
from forkyard.settings.schema import Section, Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        if not (command := group.get_command(context, name)).hidden:
            yield prefix + name, command
            if isinstance(command, click.Group):
                yield from commands(command, f"{prefix}{name} ")


def keys(section, prefix=""):
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        inner = (typing.get_args(field.annotation) or [field.annotation])[-1]
        if isinstance(inner, type) and issubclass(inner, Section):
            is_named = typing.get_origin(field.annotation) is dict
            yield from keys(inner, f"{key}.NAME." if is_named else f"{key}.")
        else:
            yield key


def test_every_command_is_listed():
    listed = text("docs/cli.md")
    assert [name for name, _ in commands(forkyard) if f"`{name}" not in listed] == []


def test_every_option_that_the_command_line_page_names_exists():
    known = {name for _, found in commands(forkyard) for p in found.params for name in p.opts}
    assert set(re.findall(r"(?<![\w-])--\w[\w-]*", text("docs/cli.md"))) <= known | {
        "--help",
        "--on",
    }


def test_the_settings_page_has_every_key_and_no_other():
    table = text("docs/settings.md").partition("## Keys")[2]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    assert set(re.findall(r"`(.*?)`", " ".join(cells))) == set(keys(Settings))


def test_every_link_leads_somewhere_and_every_page_is_linked():
    links = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text(page))
    }
    assert [link for link in links if not link.exists()] == []
    assert {page.resolve() for page in [*PAGES[1:], *ROOT.glob("docs/images/*")]} <= links
