"""Writes the references of commands and settings, at the ends of their pages in docs/.

    .venv/bin/python packaging/references.py

The words come from the commands' help and from the descriptions in settings/schema.py.
"""

import json
import re
import typing
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
from pydantic.fields import FieldInfo

from forkyard.cli.main import forkyard
from forkyard.settings.schema import GLOBAL_ONLY, USER_ONLY, Section, Settings

DOCS = Path(__file__).resolve().parent.parent / "docs"
MARK = "<!-- packaging/references.py writes the rest of this page. -->\n"
SHARED_BY = 3  # An option that this many commands have is described only once.
_RANGE = re.compile(r"(\d+)<=x<=(\d+)")


def pages() -> dict[Path, str]:
    """Each page as it should be."""
    references = {DOCS / "cli.md": _commands(), DOCS / "settings.md": _settings()}
    return {
        page: "\n".join([page.read_text("utf-8").partition(MARK)[0] + MARK, *lines, ""])
        for page, lines in references.items()
    }


def commands(group: click.Group, prefix: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        if (command := group.get_command(context, name)) and not command.hidden:
            yield prefix + name, command
            if isinstance(command, click.Group):
                yield from commands(command, f"{prefix}{name} ")


def _commands() -> Iterator[str]:
    found = dict(commands(forkyard))
    options = {name: _options(command) for name, command in found.items()}
    uses = Counter(option for own in options.values() for option in own)
    # A flag can mean several things. Only its most common meaning is shared.
    shared = {flag: about for (flag, about), n in reversed(uses.most_common()) if n >= SHARED_BY}
    yield from ("## Shared options", "", *_head("Option", "Meaning"))
    yield from (_row(f"`{flag}`", shared[flag]) for flag in sorted(shared))
    yield from ("", "## Commands", "", *_head("Command", "What it does", "Shared options"))
    for name, command in found.items():
        usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))[1:]])
        own = [f"`{flag}` {about}" for flag, about in options[name] if shared.get(flag) != about]
        same = [
            f"`{flag.split()[0]}`" for flag, about in options[name] if shared.get(flag) == about
        ]
        yield _row(f"`{usage}`", "<br>".join([_prose(command.help or ""), *own]), " ".join(same))


def _options(command: click.Command) -> list[tuple[str, str]]:
    options = [each for each in command.params if isinstance(each, click.Option)]
    records = filter(None, (each.get_help_record(click.Context(command)) for each in options))
    return [(flag, _prose(_RANGE.sub(r"\1 to \2", about))) for flag, about in records]


def _settings() -> Iterator[str]:
    marks = dict.fromkeys(USER_ONLY, " †") | dict.fromkeys(GLOBAL_ONLY, " ‡")
    yield from ("## Keys", "", "† Not in `.forkyard.toml`. ‡ Only in `config.toml`.", "")
    yield from _head("Key", "Default", "Meaning")
    for key, field in _fields(Settings):
        mark = marks.get(key.partition(".")[0], "")
        about = _prose(field.description or "")
        yield _row(f"`{key}`{mark}", _default(field), f"{about} {_allowed(field)}".strip())


def _fields(section: type[Section], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        inner = (typing.get_args(field.annotation) or [field.annotation])[-1]
        if not (isinstance(inner, type) and issubclass(inner, Section)):
            yield key, field
            continue
        if field.description:
            yield key, field
        is_named = typing.get_origin(field.annotation) is dict
        yield from _fields(inner, f"{key}.NAME." if is_named else f"{key}.")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "" if field.default in (None, [], {}) else f"`{json.dumps(field.default)}`"


def _allowed(field: FieldInfo) -> str:
    for kind in (field.annotation, *typing.get_args(field.annotation)):
        if typing.get_origin(kind) is typing.Literal:
            return "One of " + ", ".join(f'`"{each}"`' for each in typing.get_args(kind)) + "."
    low = [each.ge for each in field.metadata if hasattr(each, "ge")]
    high = [each.le for each in field.metadata if hasattr(each, "le")]
    return f"From {low[0]} to {high[0]}." if low and high else ""


def _prose(text: str) -> str:
    """Plain text as one line of Markdown, in which only `code` is markup."""
    return re.sub(
        r"`[^`]*`|[<*]", lambda m: m[0] if m[0][1:] else f"\\{m[0]}", " ".join(text.split())
    )


def _head(*titles: str) -> tuple[str, str]:
    return _row(*titles), _row(*("---" for _ in titles))


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


if __name__ == "__main__":
    for path, content in pages().items():
        path.write_text(content, encoding="utf-8", newline="\n")
